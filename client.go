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

// Client calls the service. Make one with [NewClient]. It is safe for concurrent use, and
// has nothing to close. Make one client for each user and share it, because the service limits the
// requests of each user, and a client paces only its own calls.
type Client struct {
	Orgs     *OrgsService
	Assets   *AssetsService
	Pentests *PentestsService
	Findings *FindingsService
	Webhooks *WebhooksService

	// A deployment may lack these. See "Sources" in the package's documentation.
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

// NewClient returns a client, or an error that names each bad setting. It needs a
// token and an address, and does no I/O. Later options win over earlier ones.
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

// ForOrg returns a client for org that shares c's settings, connections and rate limit.
// If org is nil or has no token, calls that need one fail: c's own is never used instead.
func (c *Client) ForOrg(org *Org) *Client {
	var token string
	if org != nil {
		token = string(org.Token)
	}
	cfg := *c.cfg
	cfg.OrgToken = func() string { return token }
	return newClient(&cfg, c.limiter)
}

// Do calls a route that has no method here, with the same authentication, retries
// and errors. The path is escaped, lies under the base address, and may have a
// query. The organization token is sent if the client has one. A write keeps its idempotency key
// on every attempt, because the route may not be safe to repeat.
//
// A body that is not nil is sent as JSON. If out is not nil, the response is decoded
// into it with no envelope removed. A 204, or an empty response to a write, leaves out alone.
//
// Your types are treated as encoding/json would treat them, with these exceptions. They also
// apply to [NewPager] and [WithBodyField].
//
//   - In a body, invalid UTF-8 is an error, and the characters <, > and & are not escaped.
//   - A field that does not fit is left at zero, and reported as a [*DecodeError].
//   - Times are read in more layouts than RFC 3339, and are converted to UTC.
//   - An int, float64 or bool may be in quotes. A string may be a number, or an array of one string.
//   - Null sets a field to zero, also if it had a value before.
//   - A Go array needs a JSON array of the same length, and bytes must be in base64.
//   - The ",string" option does not remove the inner quotes of a string field.
//   - A struct cannot be decoded if all its fields are unexported, or if an unexported one has a tag.
//   - The methods MarshalJSONTo and UnmarshalJSONFrom of the JSON v2 package are honoured.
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
		// A write is not resent, so its object is worth having if only the end of the
		// response was lost. A refreshed token is shown only once.
		if r.write && decode.IsObject(res.Body) && decode.Complete(res.Body) == nil {
			return decodeBody(r, res, decode.Value, out)
		}
		return parsedBody{err: r.wrap(res.Err)}
	case res.Status == http.StatusNoContent, r.method != http.MethodGet && decode.Blank(res.Body):
		return parsedBody{}
	}
	return decodeBody(r, res, decode.Value, out)
}
