// Package v1 is a client for version 1 of the API. That version is read-only but for
// the refresh of a token. Use it for what version 2 lacks: the list of events, and API
// tokens.
//
// Its ids and organization tokens do not work in version 2, nor the other way round, so
// it has types of its own. Options, pagers, errors and enums are those of package ptaas.
package v1

import (
	"slices"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/settings"
)

// Client calls version 1 of the service. Make one with [NewClient]. It is immutable and
// safe for concurrent use.
type Client struct {
	Orgs     *OrgsService
	Assets   *AssetsService
	Pentests *PentestsService
	Findings *FindingsService
	Events   *EventsService
	Tokens   *TokensService

	core *ptaas.Client
}

// NewClient returns a client, from the options that [ptaas.NewClient] takes. It uses
// [ptaas.Endpoints.V1] whatever the region or, if that is empty, the region's address.
//
// An organization token must be one of version 1. If PTAAS_ORG_TOKEN holds that of
// version 2, list the organizations and use [Client.ForOrg].
func NewClient(opts ...ptaas.Option) (*Client, error) {
	core, err := ptaas.NewClient(append(slices.Clip(opts), func(c *settings.Client) { c.Version = 1 })...)
	if err != nil {
		return nil, err
	}
	return newClient(core), nil
}

func newClient(core *ptaas.Client) *Client {
	return &Client{
		Orgs:     &OrgsService{core},
		Assets:   &AssetsService{core},
		Pentests: &PentestsService{core},
		Findings: &FindingsService{core},
		Events:   &EventsService{core},
		Tokens:   &TokensService{core},
		core:     core,
	}
}

// ForOrg returns a client for org that shares c's settings and connections.
func (c *Client) ForOrg(org *Org) *Client { return newClient(c.core.ForOrg((*ptaas.Org)(org))) }

// ListOptions are the options of a list that has no filters.
type ListOptions struct {
	// PageSize is the number of items to ask for at a time. The default is 1000.
	PageSize int `url:"limit,omitempty"`
	// Cursor resumes at a [ptaas.Page.NextCursor] or [ptaas.Page.PrevCursor].
	Cursor string `url:"cursor,omitempty"`
}

func list[T any](core *ptaas.Client, path string, scope settings.Scope, options any, opts []ptaas.CallOption) *ptaas.Pager[T] {
	return ptaas.NewPager[T](core, path, nil, append(slices.Clip(opts), settings.List(scope, options))...)
}
