// Package v1 is a client for version 1 of the API. Version 1 is read-only, except for refreshing a token. Use it to
// list events and to manage API tokens, which package ptaas has no methods for.
//
// IDs and organization tokens from one version of the API do not work in the other, so this package has its own
// resource types. It shares its options, pagers, errors and enums with package ptaas.
package v1

import (
	"context"
	"net/http"
	"slices"

	"github.com/google/go-querystring/query"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/errs"
	"github.com/ptaas/ptaas/internal/settings"
)

// Client calls version 1 of the service. Create a Client with [NewClient]. It is safe for concurrent use.
type Client struct {
	Orgs     *OrgsService
	Assets   *AssetsService
	Pentests *PentestsService
	Findings *FindingsService
	Events   *EventsService
	Tokens   *TokensService

	core *ptaas.Client
}

// NewClient returns a client. It takes the same options as [ptaas.NewClient]. It uses the address in
// [ptaas.Endpoints.V1] for every region, and falls back to the region's address if V1 is empty.
//
// The organization token must be a version 1 token. If PTAAS_ORG_TOKEN contains a version 2 token, list the
// organizations with this client and use [Client.ForOrg].
func NewClient(opts ...ptaas.Option) (*Client, error) {
	var hasOrgToken bool
	core, err := ptaas.NewClient(append(slices.Clip(opts), func(c *settings.Client) {
		c.Version = 1
		token, _ := settings.CleanToken(c.OrgToken) // NewClient reports an invalid token.
		hasOrgToken = token != ""
	})...)
	if err != nil {
		return nil, err
	}
	return newClient(orgScope{core, hasOrgToken}), nil
}

// orgScope is a client for the routes that need an organization token.
type orgScope struct {
	core     *ptaas.Client
	hasToken bool
}

func newClient(org orgScope) *Client {
	noOrg := org.core.ForOrg(nil)
	return &Client{
		Orgs:     &OrgsService{noOrg},
		Assets:   &AssetsService{org},
		Pentests: &PentestsService{org},
		Findings: &FindingsService{org},
		Events:   &EventsService{noOrg},
		Tokens:   &TokensService{noOrg},
		core:     org.core,
	}
}

// ForOrg returns a client for org that shares c's settings, connections and rate limit.
func (c *Client) ForOrg(org *Org) *Client {
	return newClient(orgScope{c.core.ForOrg((*ptaas.Org)(org)), org != nil && org.Token != ""})
}

// ListOptions are the options of a list that has no filters.
type ListOptions struct {
	// PageSize is the number of items to request in each page. The default is 1000.
	PageSize int `url:"limit,omitempty"`
	// Cursor resumes an earlier listing. Set it to a [ptaas.Page.NextCursor] or [ptaas.Page.PrevCursor].
	Cursor string `url:"cursor,omitempty"`
}

// list implements a List method. The options argument is the method's struct of filters.
func list[T any](core *ptaas.Client, path string, options any, opts []ptaas.CallOption) *ptaas.Pager[T] {
	filters, _ := query.Values(options) // Strings and numbers always encode.
	return ptaas.NewPager[T](core, path, filters, opts...)
}

// listInOrg is list for a route that must not be called without an organization token.
func listInOrg[T any](org orgScope, path string, options any, opts []ptaas.CallOption) *ptaas.Pager[T] {
	if !org.hasToken {
		opts = append(slices.Clip(opts), func(c *settings.Call) { c.Err = settings.ErrNoOrgToken })
	}
	return list[T](org.core, path, options, opts)
}

// isListed returns a check for the ID filter of an empty list. The check looks for the ID in the list at path, because
// version 1 has no route to get a single object.
func (org orgScope) isListed(field, id, path string) ptaas.CallOption {
	return settings.IfEmpty(func(ctx context.Context, header http.Header) error {
		if id == "" {
			return nil
		}
		for object, err := range ptaas.NewPager[ptaas.Ref](org.core, path, nil, settings.WithHeaders(header)).All(ctx) {
			if object == nil {
				return errs.UnconfirmedFilter(field, id, err)
			}
			if object.ID == id {
				return nil
			}
		}
		return errs.UnconfirmedFilter(field, id, ptaas.ErrNotFound)
	})
}
