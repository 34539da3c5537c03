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

// Pager reads a paginated list. It is immutable and safe for concurrent use. It sends no request until you read from
// it, and each loop reads the list again from the start.
//
// If you set no page size, the pager requests 1000 items at a time. It requests fewer if the service rejects that size,
// or if the first page is too large or too slow. It follows the link to the next page even if the current page is
// empty, and it restores any filters that the link leaves out. A link to another origin, or to a page that was already
// read, is an error.
//
// A [*DecodeError] is yielded together with its item or page, and the loop can continue after it. Any other error is
// yielded with a nil value and ends the loop. A failure never looks like the end of the list.
//
// When a filtered list is empty, the pager checks that the filters were valid. See [Pager.All] for the checks.
type Pager[T any] struct {
	request request // with the filters as its query, and no options yet
	opts    []CallOption
	byTime  bool            // the service can sort and filter the list by created_at
	local   *localFilter[T] // nil if there is none
}

// Page is one page of a list.
type Page[T any] struct {
	Items []*T
	// NextCursor and PrevCursor identify the next and the previous page, and are empty if there is no such page. To
	// resume, call List again with the same options, and set Cursor to one of these values. Treat cursors as opaque.
	// They are not always the text that the service sent.
	NextCursor string
	PrevCursor string
}

// NewPager returns a pager over any of the service's lists, including a list that this package has no method for. Each
// item's "resource" field is decoded into a T, which can be json.RawMessage or your own struct. To read extra fields,
// embed one of this package's types in your struct. The query contains the filters, and may also set "limit" and
// "cursor". The organization token is sent if the client has one.
func NewPager[T any](client *Client, path string, query url.Values, opts ...CallOption) *Pager[T] {
	r := client.newRawRequest(nil, http.MethodGet, path)
	r.query = route.JoinQuery(query.Encode(), r.query)
	pager := newPager[T](r, opts)
	pager.byTime = r.path == "/findings" && client.cfg.Version == 2 // as FindingsService.List does
	return pager
}

// list implements a List method. The options argument is the method's struct of filters, and the ids fill the {name}
// segments of pattern.
func list[T any](client *Client, options any, opts []CallOption, pattern string, ids ...string) *Pager[T] {
	return newPager[T](client.newRequest(nil, http.MethodGet, pattern, ids...).withQuery(options), opts)
}

func newPager[T any](r request, opts []CallOption) *Pager[T] {
	return &Pager[T]{request: r.expecting(send.ListPage), opts: slices.Clone(opts)}
}

// All yields each item of the list once. The list may change while you read it, and the body of your loop may change it
// too, within the limits described below. An item that is added or removed during the loop may or may not appear, but
// it never appears twice.
//
// All prefetches one page while the body of your loop runs. If you leave the loop early, it stops reading and leaves no
// goroutine behind.
//
// Items can move from one page to another between two requests, so following the cursors once could skip some. How All
// avoids that depends on the list:
//
//   - A list that fits on one page is read in one request.
//   - Findings with no Sort and no Cursor are read by created_at, oldest first. Adding, editing or deleting findings
//     cannot make All miss another finding. But if the service rewrites a finding's created_at during the loop, that
//     finding can be missed.
//   - A sorted list is read once in the requested order, and then a second time as a list with no sort. This is because
//     the service may order ties differently on each page, and so skip items. Any items that the sorted pages missed
//     come last, out of order. The second read uses pages of at least 10 items, unless those are too large.
//   - Any other list is read forward and then backward, and up to twice more if its items keep moving. An item is
//     missed only if the list shifts past it in every pass. A list that starts at a Cursor is always read this way,
//     even if it is sorted.
//
// Findings also fall back to the last method if their creation times cannot be relied on, for example because one is
// null. All notices a null created_at only if the service sorts it first in either ascending or descending order, as
// SQL databases do by default. Otherwise that finding can be missed.
//
// A mistyped filter could produce an empty list, so when a list is empty, the pager checks its filters:
//
//   - An enum value that the SDK does not know causes an error that lists the known values.
//   - An ID is looked up. If there is no such object, the error matches [ErrNotFound].
//   - For the severities critical and informational, which the service's filter may not support, the pager reads all
//     the findings and filters them itself. See [FindingsService.List].
//   - Labels, tags and parameters from [WithQuery] are not checked.
func (p *Pager[T]) All(ctx context.Context, opts ...CallOption) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		err := p.eachPage(ctx, opts, paging.Whole[T], func(page paging.Decoded[T]) error {
			for i, item := range page.Items {
				if ctx.Err() != nil {
					return p.request.wrap(errs.OfContext(ctx))
				}
				page.Items[i] = decode.Item[T]{} // Let the garbage collector free the item once the caller drops it.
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

// Collect returns all the items that [Pager.All] would yield. If some fields could not be decoded, it returns the items
// together with the [*DecodeError] values, joined. After any other error it returns a nil slice, so that you cannot
// mistake part of a list for the whole list.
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

// Pages yields the pages as the service returns them, each with its [*DecodeError] values joined. It does not prefetch.
// Items can move from one page to another between two requests, so use [Pager.All] if you need each item once.
func (p *Pager[T]) Pages(ctx context.Context, opts ...CallOption) iter.Seq2[*Page[T], error] {
	return func(yield func(*Page[T], error) bool) {
		err := p.eachPage(ctx, opts, paging.Pages[T], func(page paging.Decoded[T]) error {
			if page.LinkErr != nil && page.NextCursor == "" {
				return nil // It would look like the last page, so skip it. Its error is yielded next.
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

// Page returns a single page, with its [*DecodeError] values joined. It is the first page, unless the list options set
// a Cursor.
func (p *Pager[T]) Page(ctx context.Context, opts ...CallOption) (*Page[T], error) {
	var first paging.Decoded[T]
	err := p.eachPage(ctx, opts, paging.Pages[T], func(page paging.Decoded[T]) error {
		first = page
		return errStop
	})
	if err != nil {
		return nil, err
	}
	if first.LinkErr != nil { // The page could be mistaken for the last page.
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
func (p *Pager[T]) eachPage(
	ctx context.Context,
	opts []CallOption,
	pages pageSource[T],
	visit func(paging.Decoded[T]) error,
) error {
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

// finishPage returns the error of a request that did not produce a page, or nil.
func finishPage[T any](r request, page paging.Decoded[T]) error {
	var parsed parsedBody
	if page.BodyErr != nil {
		parsed.err = r.unreadable(page.Result, page.BodyErr)
	}
	err := r.finish(page.Result, parsed)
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

// LogValue redacts each item in the same way as if you had logged the item directly.
func (p Page[T]) LogValue() slog.Value {
	return slog.GroupValue(
		slog.Any("Items", loggedEach(p.Items)),
		slog.String("NextCursor", p.NextCursor),
		slog.String("PrevCursor", p.PrevCursor),
	)
}

// String returns the same redacted text that LogValue logs. Without it, the verb %s would print the items' secrets.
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
