package ptaas

import (
	"log/slog"
	"net/http"
)

// OrgsService lists the organizations that the API token's user belongs to.
type OrgsService struct{ client *Client }

// Org is an organization. Pass it to [Client.ForOrg] to work with its data.
type Org struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Token scopes calls to the organization. It looks partly masked, and works as it is.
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
