package ptaas

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/ptaas/ptaas/internal/decode"
)

// OrgsService lists the organizations that the API token's user belongs to.
type OrgsService struct{ client *Client }

// Org is an organization. Pass it to [Client.ForOrg] to work with its data.
type Org struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Token scopes calls to the organization. Use it as it is, even if it looks partly masked.
	Token Secret `json:"token"`
	// WebURL leads to the organization in the web application.
	WebURL string `json:"web_url,omitempty"`
}

// LogValue keeps the token out of logs.
func (o Org) LogValue() slog.Value {
	type plain Org
	o.Token = Secret(o.Token.String())
	return slog.AnyValue(plain(o))
}

// OrgListOptions are the options of [OrgsService.List].
type OrgListOptions struct {
	// PageSize is the number of items to ask for at a time. The default is 1000.
	PageSize int `url:"limit,omitempty"`
	// Cursor resumes at a [Page.NextCursor] or [Page.PrevCursor].
	Cursor string `url:"cursor,omitempty"`
}

// List returns a pager over the organizations. It needs no organization token, and
// sends none. The options may be nil.
//
// Route: GET /orgs.
func (s *OrgsService) List(options *OrgListOptions, opts ...CallOption) *Pager[Org] {
	return newPager[Org](s.client.ForOrg(nil).newRawRequest(nil, http.MethodGet, "/orgs").withQuery(options), opts)
}

// Find returns the organization that has an id, or else a name in any letter case. It reads the
// whole list, so keep the result.
//
// If there is no such organization, the error matches [ErrNotFound] and is no [*APIError]. If the list
// cannot be read, the error never matches ErrNotFound, even after a 404. If several organizations have
// the name, the error gives their ids. An unreadable field of another organization is ignored.
func (s *OrgsService) Find(ctx context.Context, idOrName string, opts ...CallOption) (*Org, error) {
	idOrName = strings.TrimSpace(idOrName)
	pager := s.List(nil, opts...).invalidIf(required("the id or name", idOrName))
	orgs, err := pager.collectItems(ctx, nil)
	if err != nil {
		return nil, listError{err}
	}
	org, err := matchOrg(orgs, idOrName)
	if err != nil {
		return nil, pager.request.wrap(err)
	}
	return org.Value, pager.request.client.decodeErrors(org.Faults)
}

type orgItem = decode.Item[Org]

func matchOrg(orgs []orgItem, idOrName string) (orgItem, error) {
	var named orgItem
	var ids []string
	for _, org := range orgs {
		if org.Value.ID == idOrName {
			return org, nil
		}
		if strings.EqualFold(strings.TrimSpace(org.Value.Name), idOrName) {
			named = org
			ids = append(ids, org.Value.ID)
		}
	}
	switch {
	case len(ids) == 1:
		return named, nil
	case len(ids) > 1:
		return orgItem{}, fmt.Errorf("%q is ambiguous: %d organizations have that name, with the ids %q", idOrName, len(ids), ids)
	case slices.ContainsFunc(orgs, hasUnreadableIdentity):
		return orgItem{}, fmt.Errorf("no organization matches %q, but the id or name of one is unreadable", idOrName)
	}
	return orgItem{}, fmt.Errorf("the organization %q: %w", idOrName, ErrNotFound)
}

// hasUnreadableIdentity reports whether there is no telling which organization an item is.
func hasUnreadableIdentity(org orgItem) bool {
	return org.IsUnreadable("id") || org.IsUnreadable("name")
}

// listError is a list that [OrgsService.Find] could not read. It matches all that its cause
// does, except for [ErrNotFound].
type listError struct{ cause error }

func (e listError) Error() string        { return e.cause.Error() }
func (e listError) Is(target error) bool { return target != ErrNotFound && errors.Is(e.cause, target) }
func (e listError) As(target any) bool   { return errors.As(e.cause, target) }
