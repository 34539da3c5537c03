package ptaas

import (
	"context"
	"iter"
	"net/url"
	"slices"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/settings"
)

// Pager reads a list. It is immutable and safe for concurrent use: each loop starts
// anew, and nothing is sent before one does.
//
// With no page size set it asks for 1000 items, and steps down if the service refuses
// that. It follows each link whatever the page held, and adds back the filters that a
// link lacks. A link to another origin, or to a page seen before, is an error.
//
// A [*DecodeError] comes beside its values, and a loop may go on past it. Any other
// error comes with nil and ends the loop. An error never looks like the end of the list.
//
// A service's cursors may be offsets, so items can be missed or repeated if the list
// changes during a loop. [FindingsService.Changes] is proof against that.
type Pager[T any] struct {
	client *Client
	path   string
	opts   []CallOption
}

// Page is one page of a list.
type Page[T any] struct {
	Items []*T
	// NextCursor and PrevCursor lead to the pages around this one, or are empty. To
	// resume, list again with the same options and one of these as the Cursor.
	NextCursor string
	PrevCursor string
}

// NewPager returns a pager over any list of the service. T is what each item's
// "resource" is decoded into: a struct of yours, which may embed one of ours to reach
// more members, or json.RawMessage. The query holds the filters, and may hold "limit"
// and "cursor". The organization token is sent if the client has one.
func NewPager[T any](client *Client, path string, query url.Values, opts ...CallOption) *Pager[T] {
	snapshot := settings.NewCall[CallOption]()
	snapshot.AddQuery(query)
	filters := func(c *settings.Call) { c.AddQuery(snapshot.Query) }
	return &Pager[T]{client, path, slices.Concat([]CallOption{filters}, opts)}
}

// list is the body of a List method.
func list[T any](client *Client, path string, scope settings.Scope, options any, opts []CallOption) *Pager[T] {
	return NewPager[T](client, path, nil, append([]CallOption{settings.List(scope, options)}, opts...)...)
}

// All yields every item. It fetches one page ahead while the loop's body runs, and
// leaves no goroutine behind when the loop is left early.
func (p *Pager[T]) All(ctx context.Context, opts ...CallOption) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		w := p.walk(opts)
		for items, err := range readAhead[T](ctx, w) {
			if err != nil {
				yield(nil, err)
				return
			}
			for i, item := range items {
				if err := ctx.Err(); err != nil {
					yield(nil, w.wrap(err))
					return
				}
				items[i] = decode.Item[T]{} // What the caller drops can be collected.
				if !yield(item.Value, decodeErrors(item.Faults)) {
					return
				}
			}
		}
	}
}

// Collect returns every item, with any [*DecodeError] values joined. After any other
// error it returns nil, so part of a list cannot pass for the whole.
func (p *Pager[T]) Collect(ctx context.Context, opts ...CallOption) ([]*T, error) {
	var all []decode.Item[T]
	for items, err := range readAhead[T](ctx, p.walk(opts)) {
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
	}
	return values(all)
}

// Pages yields every page, with its [*DecodeError] values joined. It never reads ahead.
func (p *Pager[T]) Pages(ctx context.Context, opts ...CallOption) iter.Seq2[*Page[T], error] {
	return func(yield func(*Page[T], error) bool) {
		for w := p.walk(opts); w.more; {
			raw := w.next(ctx)
			page, err := toPage[T](raw)
			if raw.linkErr != nil && raw.next.Cursor == "" { // It would pass for the last page.
				page, err = nil, raw.linkErr
			}
			if !yield(page, err) || page == nil {
				return
			}
			if raw.linkErr != nil {
				yield(nil, raw.linkErr)
				return
			}
		}
	}
}

// Page returns the first page, or the one at the options' Cursor, with its
// [*DecodeError] values joined.
func (p *Pager[T]) Page(ctx context.Context, opts ...CallOption) (*Page[T], error) {
	raw := p.walk(opts).next(ctx)
	page, err := toPage[T](raw)
	if page != nil && raw.linkErr != nil {
		return nil, raw.linkErr
	}
	return page, err
}

func (p *Pager[T]) walk(opts []CallOption) *walk {
	return newWalk(p.client, p.path, settings.NewCall(p.opts, opts))
}

func toPage[T any](raw *rawPage) (*Page[T], error) {
	raw.record()
	items, err := decodePage[T](raw)
	if err != nil {
		return nil, err
	}
	page := &Page[T]{NextCursor: raw.next.Cursor, PrevCursor: raw.prev.Cursor}
	page.Items, err = values(items)
	return page, err
}

// values parts items into their values and their DecodeErrors.
func values[T any](items []decode.Item[T]) ([]*T, error) {
	var faults []decode.Fault
	out := make([]*T, len(items))
	for i, item := range items {
		out[i] = item.Value
		faults = append(faults, item.Faults...)
	}
	return out, decodeErrors(faults)
}
