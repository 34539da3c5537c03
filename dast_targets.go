package ptaas

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
)

// DASTTargetsService reads the targets of the scanner (dynamic application security testing).
type DASTTargetsService struct{ client *Client }

// DASTTarget is a web application that the scanner can scan. It is not an [Asset], and does not refer to an asset.
type DASTTarget struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	URL     string `json:"url"`
	Enabled bool   `json:"enabled"`
	// Extra contains the top-level JSON fields that this type has no field for, or is nil. LogValue omits it, but fmt
	// prints it.
	Extra map[string]json.RawMessage `json:"extra,omitempty"`
}

// LogValue omits Extra when the value is logged directly with slog. See [Secret] for the limits.
func (t DASTTarget) LogValue() slog.Value {
	type plain DASTTarget
	t.Extra = nil
	return slog.AnyValue(plain(t))
}

// DASTTargetListOptions are the options of [DASTTargetsService.List].
type DASTTargetListOptions struct {
	// PageSize is the number of items to request in each page. The default is 1000.
	PageSize int `url:"limit,omitempty"`
	// Cursor resumes an earlier listing. Set it to a [Page.NextCursor] or [Page.PrevCursor].
	Cursor string `url:"cursor,omitempty"`
}

// List returns a pager over the organization's targets. The options may be nil.
//
// Route: GET /dast/targets.
func (s *DASTTargetsService) List(options *DASTTargetListOptions, opts ...CallOption) *Pager[DASTTarget] {
	return list[DASTTarget](s.client, options, opts, "/dast/targets")
}

// Get returns one target.
//
// Route: GET /dast/targets/{target_id}.
func (s *DASTTargetsService) Get(ctx context.Context, id string, opts ...CallOption) (*DASTTarget, error) {
	return get[DASTTarget](ctx, s.client.newRequest(opts, http.MethodGet, "/dast/targets/{target_id}", id))
}
