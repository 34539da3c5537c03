package ptaas

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/paging"
	"github.com/ptaas/ptaas/internal/settings"
)

// The service gives an empty list for a filter that it does not know, so a mistyped filter would pass for
// "nothing there". This file confirms an empty list. Its checks run only for one, so a value that the
// service has newly added still works, and a list that has items costs no further request.

// checking returns the pager with more checks of its filters.
func (p *Pager[T]) checking(checks ...CallOption) *Pager[T] {
	p.opts = append(p.opts, checks...)
	return p
}

// refusedIf makes every read of the list fail with err, unless that is nil, before anything is sent.
func (p *Pager[T]) refusedIf(err error) *Pager[T] {
	p.request = p.request.refusedIf(err)
	return p
}

// isKnown checks the filter in a field of the options, whose value is an enum.
func isKnown[S ~string](field string, value S, known []S) CallOption {
	return settings.IfEmpty(func(context.Context, http.Header) error {
		if value == "" || slices.Contains(known, value) {
			return nil
		}
		const format = "the list is empty, and its filter %s %q is not known: want one of %v, or use WithQuery"
		return fmt.Errorf(format, field, value, known)
	})
}

// exists checks the filter in a field of the options, whose value is the id of the object at pattern.
func (c *Client) exists(field, id, pattern string) CallOption {
	return settings.IfEmpty(func(ctx context.Context, header http.Header) error {
		if id == "" {
			return nil
		}
		object, err := get[Ref](ctx, c.newRequest(sameHeaders(header), http.MethodGet, pattern, id))
		if object != nil {
			return nil
		}
		return settings.UnconfirmedFilter(field, id, err)
	})
}

// confirmEmpty returns an error if one of the list's filters is not known to be right.
func (r request) confirmEmpty(ctx context.Context) error {
	for _, check := range r.options.IfEmpty {
		if err := check(ctx, r.options.Header); err != nil {
			return r.wrap(err)
		}
	}
	return nil
}

// localFilter is a filter that the service may lack. If it gives an empty list, the list is read without
// it, and filtered here.
type localFilter[T any] struct {
	without *Pager[T]
	matches func(decode.Item[T]) bool
}

// confirmed returns the last page of a list in which the service had no item, or else the reason why the
// list may not be empty. The page has all that a local filter finds.
func (p *Pager[T]) confirmed(ctx context.Context, r request, page paging.Page[T], opts []CallOption) (paging.Page[T], error) {
	if p.local == nil {
		return page, r.confirmEmpty(ctx)
	}
	for unfiltered, err := range p.local.without.readWhole(ctx, opts) {
		if err != nil {
			return page, err
		}
		for _, item := range unfiltered.Items {
			if p.local.matches(item) {
				page.Items = append(page.Items, item)
			}
		}
	}
	return page, nil
}
