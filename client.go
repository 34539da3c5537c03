package ptaas

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/errs"
	"github.com/ptaas/ptaas/internal/ratelimit"
	"github.com/ptaas/ptaas/internal/send"
	"github.com/ptaas/ptaas/internal/settings"
)

// Client calls the service. Create a Client with [NewClient]. It is safe for concurrent use, and does not need to be
// closed. Create one client for each user and share it, because the service rate limits each user, and a client can
// only pace its own calls.
type Client struct {
	Orgs     *OrgsService
	Assets   *AssetsService
	Pentests *PentestsService
	Findings *FindingsService
	Webhooks *WebhooksService

	// Some deployments do not support these services. See "Sources" in the package documentation.
	Tickets            *TicketsService
	Engagements        *EngagementsService
	EngagementFindings *EngagementFindingsService
	DASTTargets        *DASTTargetsService
	DASTScans          *DASTScansService
	DASTFindings       *DASTFindingsService
	Comments           *CommentsService

	cfg     *settings.Resolved
	limiter *ratelimit.Limiter
}

// NewClient returns a client, or an error that names each invalid setting and matches [ErrInvalid]. An API token and a
// base address are required. NewClient does no I/O. Later options override earlier options.
func NewClient(opts ...Option) (*Client, error) {
	s := settings.Defaults()
	for _, opt := range opts {
		if opt != nil {
			opt(s)
		}
	}
	cfg, err := s.Resolve()
	if err != nil {
		return nil, fmt.Errorf("ptaas: %w", errs.Invalid(err))
	}
	return newClient(cfg, ratelimit.New(cfg)), nil
}

func newClient(cfg *settings.Resolved, limiter *ratelimit.Limiter) *Client {
	c := &Client{cfg: cfg, limiter: limiter}
	c.Orgs = &OrgsService{c}
	c.Assets = &AssetsService{c}
	c.Pentests = &PentestsService{c}
	c.Findings = &FindingsService{c}
	c.Webhooks = &WebhooksService{c}
	c.Tickets = &TicketsService{c}
	c.Engagements = &EngagementsService{c}
	c.EngagementFindings = &EngagementFindingsService{c}
	c.DASTTargets = &DASTTargetsService{c}
	c.DASTScans = &DASTScansService{c}
	c.DASTFindings = &DASTFindingsService{c}
	c.Comments = &CommentsService{c}
	return c
}

// ForOrg returns a client for org that shares c's settings, connections and rate limit. If org is nil or has no token,
// calls that need an organization token fail. They never fall back to c's organization token.
func (c *Client) ForOrg(org *Org) *Client {
	var token string
	if org != nil {
		token = string(org.Token)
	}
	cfg := *c.cfg
	cfg.OrgToken = func() string { return token }
	return newClient(&cfg, c.limiter)
}

// Do calls a route that this package has no method for, with the same authentication, retries and errors as any other
// call. The path must already be escaped. It is relative to the base address, and may include a query. The organization
// token is sent if the client has one. A write keeps the same idempotency key on every attempt, because the route may
// not be safe to repeat.
//
// If body is not nil, it is sent as JSON. If out is not nil, the whole response is decoded into it, including any
// envelope such as "data" or "resource". A 204, or an empty response to a write, leaves out unchanged.
//
// Your types are encoded and decoded as encoding/json would do it, with the following exceptions. The exceptions also
// apply to [NewPager] and [WithBodyField].
//
//   - In a request body, invalid UTF-8 is an error, and the characters <, > and & are not escaped.
//   - A field that cannot be decoded is left at its zero value, and reported as a [*DecodeError].
//   - Times are accepted in more layouts than RFC 3339, and are converted to UTC.
//   - An int, float64 or bool also accepts a quoted value. A string also accepts a number, or an array that contains
//     one string.
//   - A JSON null sets a field to its zero value, even if the field had a value before.
//   - A Go array needs a JSON array of the same length, and bytes must be in base64.
//   - The ",string" option does not remove the inner quotes of a string field.
//   - A struct cannot be decoded if all its fields are unexported, or if an unexported field has a tag.
//   - The MarshalJSONTo and UnmarshalJSONFrom methods of the JSON v2 package are honoured.
func (c *Client) Do(ctx context.Context, method, path string, body, out any, opts ...CallOption) error {
	r := c.newRawRequest(opts, strings.ToUpper(method), path)
	if method == "" {
		r = r.invalidIf(errors.New("the method is empty"))
	}
	if body != nil {
		r = r.withJSON(body)
	}
	if out == nil {
		return r.run(ctx)
	}
	if v := reflect.ValueOf(out); v.Kind() != reflect.Pointer || v.IsNil() {
		r = r.invalidIf(errors.New("out must be nil, or a pointer to a value"))
	}
	res := r.expecting(send.JSON).send(ctx)
	return r.finish(res, r.decodeAsIs(res, out))
}

// decodeAsIs reads the response of [Client.Do] into out, if it has a body to read.
func (r request) decodeAsIs(res *send.Result, out any) parsedBody {
	switch {
	case !res.Accepted():
		return parsedBody{}
	case res.Err != nil:
		// A write that succeeded is not resent, so use its object if only the end of the response was lost. This
		// matters for a refreshed token, which the service shows only once.
		if r.write && decode.IsObject(res.Body) && decode.Complete(res.Body) == nil {
			return decodeBody(r, res, decode.Value, out)
		}
		return parsedBody{err: r.wrap(res.Err)}
	case res.Status == http.StatusNoContent, r.method != http.MethodGet && decode.Blank(res.Body):
		return parsedBody{}
	}
	return decodeBody(r, res, decode.Value, out)
}
