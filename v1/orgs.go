package v1

import (
	"log/slog"

	"github.com/ptaas/ptaas"
)

// OrgsService lists the organizations that the API token's user belongs to.
type OrgsService struct{ core *ptaas.Client }

// Org is an organization, with its version 1 id and token.
type Org struct {
	ID     string       `json:"id"`
	Name   string       `json:"name"`
	Token  ptaas.Secret `json:"token"`
	WebURL string       `json:"web_url,omitempty"`
}

// LogValue redacts the token when the organization is logged directly with slog. It does not apply to a slice of
// organizations, whose tokens slog's JSON handler writes in full.
func (o Org) LogValue() slog.Value { return ptaas.Org(o).LogValue() }

// List returns a pager over the organizations. It sends no organization token. The
// options may be nil.
//
// Route: GET /orgs.
func (s *OrgsService) List(options *ListOptions, opts ...ptaas.CallOption) *ptaas.Pager[Org] {
	return list[Org](s.core, "/orgs", options, opts)
}
