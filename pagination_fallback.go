package ptaas

import (
	"context"
	"errors"
	"slices"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/paging"
)

// localFilter is the fallback for a filter value that the service may not support. We ask the service to filter
// first. If it returns nothing, rejects the query or returns items that do not match, we read the list without
// that filter and apply it here.
type localFilter[T any] struct {
	filtered   *Pager[T]
	unfiltered *Pager[T] // nil if the list starts at a cursor, which only the filtered list can use
	matches    func(decode.Item[T]) bool
}

var errNeedsFallback = errors.New("the service may not support this filter value")

// eachPage is [Pager.eachPage] for a pager with a local filter. The items that the fallback finds are visited as one
// final page.
func (f *localFilter[T]) eachPage(
	ctx context.Context, opts []CallOption, pages pageSource[T], visit func(paging.Decoded[T]) error,
) error {
	isOther := func(item decode.Item[T]) bool { return !f.matches(item) }
	if f.unfiltered == nil {
		return f.filtered.eachPage(ctx, opts, pages, func(page paging.Decoded[T]) error {
			page.Items = slices.DeleteFunc(page.Items, isOther)
			return visit(page)
		})
	}

	visited := map[string]bool{}
	err := f.filtered.eachPage(ctx, opts, pages, func(page paging.Decoded[T]) error {
		isEmptyList := len(visited) == 0 && page.WasEmpty && page.IsLast()
		if isEmptyList || slices.ContainsFunc(page.Items, isOther) {
			return errNeedsFallback
		}
		for _, item := range page.Items {
			visited[item.Key.ID] = true
		}
		return visit(page)
	})
	isRejected := errors.Is(err, ErrBadRequest) || errors.Is(err, ErrUnprocessable)
	if !isRejected && !errors.Is(err, errNeedsFallback) {
		return err
	}

	delete(visited, "")
	var rest paging.Decoded[T]
	err = f.unfiltered.eachPage(ctx, opts, paging.Whole[T], func(page paging.Decoded[T]) error {
		for _, item := range page.Items {
			if f.matches(item) && !visited[item.Key.ID] {
				rest.Items = append(rest.Items, item)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return unlessStop(visit(rest))
}
