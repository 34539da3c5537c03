package ptaas

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"net/http"
	"net/url"
	"slices"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/errs"
	"github.com/ptaas/ptaas/internal/paging"
	"github.com/ptaas/ptaas/internal/route"
	"github.com/ptaas/ptaas/internal/send"
	"github.com/ptaas/ptaas/internal/settings"
)

// Pager reads a list. It is immutable and safe for concurrent use: each loop starts
// anew, and nothing is sent before one does.
//
// With no page size set it asks for 1000 items. It asks for fewer if the service refuses that, or
// if the first page is too large or slow. It follows the link to the next page even if this one was
// empty, and adds back the filters that a link lacks. A link to another origin, or to a page seen
// before, is an error.
//
// A [*DecodeError] is yielded together with its values, and a loop may continue past it. Any other
// error is yielded with nil, and ends the loop. An error never looks like the end of the list.
//
// A mistyped filter could give an empty list, so when a list is empty, the pager checks its filters. An enum
// value that the SDK does not know is then an error. An id that no object has gives an error that matches
// [ErrNotFound]. Labels and tags are not checked.
type Pager[T any] struct {
	request request // with the filters as its query, and no options yet
	opts    []CallOption
	byTime  bool            // the service can sort and filter the list by created_at
	local   *localFilter[T] // nil if there is none
}

// Page is one page of a list.
type Page[T any] struct {
	Items []*T
	// NextCursor and PrevCursor lead to the pages around this one, or are empty. To
	// resume, list again with the same options and one of these as the Cursor. They
	// are opaque, and are not always the service's own text.
	NextCursor string
	PrevCursor string
}

// NewPager returns a pager over any list of the service. T is what each item's
// "resource" is decoded into: a struct of yours, which may embed one of ours to reach
// more fields, or json.RawMessage. The query holds the filters, and may hold "limit"
// and "cursor". The organization token is sent if the client has one.
func NewPager[T any](client *Client, path string, query url.Values, opts ...CallOption) *Pager[T] {
	r := client.newRawRequest(nil, http.MethodGet, path)
	r.query = route.JoinQuery(query.Encode(), r.query)
	pager := newPager[T](r, opts)
	pager.byTime = r.path == "/findings" && client.cfg.Version == 2 // as FindingsService.List does
	return pager
}

// list is the body of a List method. The options are its struct of filters, and the ids fill the
// {name} segments of pattern.
func list[T any](client *Client, options any, opts []CallOption, pattern string, ids ...string) *Pager[T] {
	return newPager[T](client.newRequest(nil, http.MethodGet, pattern, ids...).withQuery(options), opts)
}

func newPager[T any](r request, opts []CallOption) *Pager[T] {
	return &Pager[T]{request: r.expecting(send.ListPage), opts: slices.Clone(opts)}
}

// All yields every item once, even if the list changes meanwhile or the body of the loop changes it. An item
// that is added or removed during the loop may or may not appear, but it never appears twice.
//
// A list that fits on one page takes one request. Findings with no Sort and no Cursor are read by their time of
// creation, oldest first, so they are complete however often the list changes, unless the service rewrites a
// finding's created_at. Other lists are read forward and then backward, and up to four times while their rows
// keep moving. An item is then missed only if the list shifts past it in every pass. Findings are read that way
// too if their times cannot be relied on.
//
// The service may order ties differently on each page, and so skip items. So a sorted list of several pages is read
// once in the requested order, and then again as a list with no sort is read, in pages of at least 10. Any items
// that the sorted pages missed come last, out of order. A list that starts at a Cursor is only read forward and
// backward.
//
// All fetches one page ahead while the body of the loop runs. If you leave the loop early, it reads no further and
// leaves no goroutine behind.
func (p *Pager[T]) All(ctx context.Context, opts ...CallOption) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		err := p.eachPage(ctx, opts, paging.Whole[T], func(page paging.Decoded[T]) error {
			for i, item := range page.Items {
				if ctx.Err() != nil {
					return p.request.wrap(errs.OfContext(ctx))
				}
				page.Items[i] = decode.Item[T]{} // What the caller drops can be collected.
				if !yield(item.Value, p.request.client.decodeErrors(item.Faults)) {
					return errStop
				}
			}
			return nil
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// Collect returns what [Pager.All] yields, with any [*DecodeError] values joined. After any other
// error it returns nil, so part of a list cannot pass for the whole.
func (p *Pager[T]) Collect(ctx context.Context, opts ...CallOption) ([]*T, error) {
	all, err := p.collectItems(ctx, opts)
	if err != nil {
		return nil, err
	}
	values, faults := splitItems(all)
	return values, p.request.client.decodeErrors(faults)
}

// collectItems returns every item with its unreadable fields.
func (p *Pager[T]) collectItems(ctx context.Context, opts []CallOption) ([]decode.Item[T], error) {
	var all []decode.Item[T]
	err := p.eachPage(ctx, opts, paging.Whole[T], func(page paging.Decoded[T]) error {
		all = append(all, page.Items...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// Pages yields the service's own pages, each with its [*DecodeError] values joined. It never reads ahead.
// Rows can move from one page to another between two requests, so use [Pager.All] to get every item once.
func (p *Pager[T]) Pages(ctx context.Context, opts ...CallOption) iter.Seq2[*Page[T], error] {
	return func(yield func(*Page[T], error) bool) {
		err := p.eachPage(ctx, opts, paging.Pages[T], func(page paging.Decoded[T]) error {
			if page.LinkErr != nil && page.NextCursor == "" {
				return nil // It would pass for the last page. Its error comes next.
			}
			if !yield(p.publicPage(page)) {
				return errStop
			}
			return nil
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// Page returns the first page, or the one at the options' Cursor, with its
// [*DecodeError] values joined.
func (p *Pager[T]) Page(ctx context.Context, opts ...CallOption) (*Page[T], error) {
	var first paging.Decoded[T]
	err := p.eachPage(ctx, opts, paging.Pages[T], func(page paging.Decoded[T]) error {
		first = page
		return errStop
	})
	if err != nil {
		return nil, err
	}
	if first.LinkErr != nil { // The page could pass for the last one.
		return nil, p.request.wrap(first.LinkErr)
	}
	return p.publicPage(first)
}

// pageSource is [paging.Pages] or [paging.Whole].
type pageSource[T any] func(context.Context, *paging.List) iter.Seq[paging.Decoded[T]]

// errStop is what the visit function of [Pager.eachPage] returns to stop with no error.
var errStop = errors.New("stop reading the list")

// eachPage calls visit with each page, until the list ends, a page fails or visit returns an error. When it
// returns, no request is in flight.
func (p *Pager[T]) eachPage(ctx context.Context, opts []CallOption, pages pageSource[T], visit func(paging.Decoded[T]) error) error {
	if p.local != nil {
		return p.local.eachPage(ctx, opts, pages, visit)
	}
	r, list, err := p.open(opts)
	if err != nil {
		return err
	}
	isEmptySoFar := !list.StartsAtCursor() // What follows a cursor is only part of the list.
	for page := range pages(ctx, list) {
		if err := finishPage(r, page); err != nil {
			return err
		}
		isEmptySoFar = isEmptySoFar && page.WasEmpty
		if isEmptySoFar && page.IsLast() {
			if err := r.confirmEmpty(ctx); err != nil {
				return err
			}
			return unlessStop(visit(page))
		}
		if err := visit(page); err != nil {
			return unlessStop(err)
		}
		if page.LinkErr != nil {
			return r.wrap(page.LinkErr)
		}
	}
	return nil
}

func unlessStop(err error) error {
	if errors.Is(err, errStop) {
		return nil
	}
	return err
}

// open starts a read of the list, with the pager's options and then opts.
func (p *Pager[T]) open(opts []CallOption) (request, *paging.List, error) {
	r := p.request
	r.options = settings.NewCall(p.opts, opts)
	query, err := url.ParseQuery(route.JoinQuery(r.query, r.options.Query.Encode()))
	r = r.invalidIf(err)
	list, err := paging.New(r.client.cfg.Base, r.path, query, r.sendWithQuery)
	r = r.invalidIf(err)
	if r.invalid != nil {
		return r, nil, r.reject(r.invalid)
	}
	list.HasCreationTimes = p.byTime
	return r, list, nil
}

// finishPage returns the error of a request that gave no page.
func finishPage[T any](r request, page paging.Decoded[T]) error {
	var body parsedBody
	if page.BodyErr != nil {
		body.err = r.unreadable(page.Result, page.BodyErr)
	}
	err := r.finish(page.Result, body)
	if err != nil && page.Result.TooLargeOrSlow && page.CouldBeSmaller {
		return fmt.Errorf("%w; if the page is too large or slow, set a smaller PageSize", err)
	}
	return err
}

func (p *Pager[T]) publicPage(page paging.Decoded[T]) (*Page[T], error) {
	items, faults := splitItems(page.Items)
	return &Page[T]{Items: items, NextCursor: page.NextCursor, PrevCursor: page.PrevCursor}, p.request.client.decodeErrors(faults)
}

// splitItems returns the values of items, and all their unreadable fields.
func splitItems[T any](items []decode.Item[T]) (values []*T, faults []decode.Fault) {
	values = make([]*T, len(items))
	for i, item := range items {
		values[i] = item.Value
		faults = append(faults, item.Faults...)
	}
	return values, faults
}

// LogValue logs each item as it would be logged alone, so with its secrets hidden.
func (p Page[T]) LogValue() slog.Value {
	return slog.GroupValue(
		slog.Any("Items", loggedEach(p.Items)),
		slog.String("NextCursor", p.NextCursor),
		slog.String("PrevCursor", p.PrevCursor),
	)
}

// String returns what LogValue logs. Without it, the verb %s would print the items' secrets.
func (p Page[T]) String() string { return p.LogValue().String() }

// loggedEach applies the LogValue of each item, which slog does not do inside a slice.
func loggedEach[T any](items []*T) []any {
	logged := make([]any, len(items))
	for i, item := range items {
		if item != nil {
			logged[i] = slog.AnyValue(item).Resolve().Any()
		}
	}
	return logged
}
