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
	// WebURL links to the organization in the web application.
	WebURL string `json:"web_url,omitempty"`
}

// LogValue redacts the token when the organization is logged directly with slog. It does not apply to a slice of
// organizations, whose tokens slog's JSON handler writes in full.
func (o Org) LogValue() slog.Value {
	type plain Org
	o.Token = Secret(o.Token.String())
	return slog.AnyValue(plain(o))
}

// OrgListOptions are the options of [OrgsService.List].
type OrgListOptions struct {
	// PageSize is the number of items to request in each page. The default is 1000.
	PageSize int `url:"limit,omitempty"`
	// Cursor resumes an earlier listing. Set it to a [Page.NextCursor] or [Page.PrevCursor].
	Cursor string `url:"cursor,omitempty"`
}

// List returns a pager over the organizations. It needs no organization token, and
// sends none. The options may be nil.
//
// Route: GET /orgs.
func (s *OrgsService) List(options *OrgListOptions, opts ...CallOption) *Pager[Org] {
	return newPager[Org](s.client.ForOrg(nil).newRawRequest(nil, http.MethodGet, "/orgs").withQuery(options), opts)
}

// Find returns the organization with the given ID or, if no ID matches, with the given name. Names are compared without
// regard to letter case. Find reads the whole list of organizations, so keep the result instead of calling it again.
//
// If there is no such organization, the error matches [ErrNotFound] but is not an [*APIError]. If the list cannot be
// read, the error never matches ErrNotFound, even after a 404. If several organizations have the name, the error lists
// their IDs. Unreadable fields of other organizations are ignored, except that Find does not report ErrNotFound if an
// ID or a name was unreadable.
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
		return orgItem{}, fmt.Errorf("no organization matches %q, but one organization's id or name is unreadable", idOrName)
	}
	return orgItem{}, fmt.Errorf("the organization %q: %w", idOrName, ErrNotFound)
}

// hasUnreadableIdentity reports whether an organization's ID or name could not be decoded.
func hasUnreadableIdentity(org orgItem) bool {
	return org.IsUnreadable("id") || org.IsUnreadable("name")
}

// listError means that [OrgsService.Find] could not read the list. It matches every error that its cause matches,
// except for [ErrNotFound].
type listError struct{ cause error }

func (e listError) Error() string        { return e.cause.Error() }
func (e listError) Is(target error) bool { return target != ErrNotFound && errors.Is(e.cause, target) }
func (e listError) As(target any) bool   { return errors.As(e.cause, target) }
