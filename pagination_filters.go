package ptaas

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/ptaas/ptaas/internal/errs"
	"github.com/ptaas/ptaas/internal/settings"
)

// The API's documentation does not say what the service does with a filter value that it does not know. It could return
// an empty list, and then a mistyped filter would look like "no results". So this file validates the filters when a
// list is empty. It does not validate them otherwise, so a value that the service has recently added still works and
// costs no extra request.

// checking adds checks that run if the list is empty, and returns the pager.
func (p *Pager[T]) checking(checks ...CallOption) *Pager[T] {
	p.opts = append(p.opts, checks...)
	return p
}

// invalidIf makes every read of the list fail with err before anything is sent. It does nothing if err is nil.
func (p *Pager[T]) invalidIf(err error) *Pager[T] {
	p.request = p.request.invalidIf(err)
	return p
}

// isKnown returns a check that an enum filter has one of the known values. The field is its name in the options.
func isKnown[S ~string](field string, value S, known []S) CallOption {
	return settings.IfEmpty(func(context.Context, http.Header) error {
		if value == "" || slices.Contains(known, value) {
			return nil
		}
		const format = "the list is empty, and its filter %s %q is not known: want one of %v, or use WithQuery"
		return errs.Invalid(fmt.Errorf(format, field, value, known))
	})
}

// exists returns a check that an ID filter names an existing object. The check fetches the object from pattern.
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

// confirmEmpty returns an error if one of the list's filters cannot be confirmed as valid.
func (r request) confirmEmpty(ctx context.Context) error {
	for _, check := range r.options.IfEmpty {
		if err := check(ctx, r.options.Header); err != nil {
			return r.wrap(err)
		}
	}
	return nil
}
