package ptaas

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/ptaas/ptaas/internal/errs"
	"github.com/ptaas/ptaas/internal/settings"
)

// No source says what the service does with a filter value that it does not know. It could return an empty
// list, and then a mistyped filter would pass for "nothing there". So this file checks the filters of an empty list.
// It checks no other list, so a value that the service has newly added still works, and costs no further request.

// checking returns the pager with more checks of its filters.
func (p *Pager[T]) checking(checks ...CallOption) *Pager[T] {
	p.opts = append(p.opts, checks...)
	return p
}

// invalidIf makes every read of the list fail with err, unless that is nil, before anything is sent.
func (p *Pager[T]) invalidIf(err error) *Pager[T] {
	p.request = p.request.invalidIf(err)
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
		return errs.UnconfirmedFilter(field, id, err)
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
