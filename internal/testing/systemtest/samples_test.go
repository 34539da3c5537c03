package systemtest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	v1 "github.com/ptaas/ptaas/v1"
	"github.com/ptaas/ptaas/webhook"
)

// readSample takes a sample through the call that it is the answer of.
func readSample(t *testing.T, name, body string) (any, error) {
	t.Helper()
	if strings.HasPrefix(name, "v2/delivery-") {
		var event *ptaas.Event
		handler, err := webhook.NewHandler("", func(ctx context.Context, e *ptaas.Event) error {
			event = e
			return webhook.DecodeErr(ctx)
		}, webhook.WithInsecureNoSecret())
		require.NoError(t, err)
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(body)))
		require.Equal(t, 204, w.Code)
		return event, nil
	}
	srv, ctx := wiretest.New(t, wiretest.Reply(200, body)), t.Context()
	c := srv.Client()
	old, err := v1.NewClient(srv.Options()...)
	require.NoError(t, err)
	newBrief := wiretest.PentestParams
	newBrief.ClearOmitted = true
	read := map[string]func() (any, error){
		"later/dast/finding-get":   func() (any, error) { return c.DASTFindings.Get(ctx, "x") },
		"later/dast/findings-list": func() (any, error) { return c.DASTFindings.List(nil).Page(ctx) },
		"later/dast/scan-create":   func() (any, error) { return c.DASTScans.Start(ctx, "x") },
		"later/dast/scan-get":      func() (any, error) { return c.DASTScans.Get(ctx, "x") },
		"later/dast/scans-list":    func() (any, error) { return c.DASTScans.List(nil).Page(ctx) },
		"later/dast/target-get":    func() (any, error) { return c.DASTTargets.Get(ctx, "x") },
		"later/dast/targets-list":  func() (any, error) { return c.DASTTargets.List(nil).Page(ctx) },
		"later/dast/scheduled-scan-create": func() (any, error) {
			return c.DASTScans.Schedule(ctx, "x", ptaas.DASTScheduleParams{At: time.Now()})
		},

		"later/engagement-finding-get":   func() (any, error) { return c.EngagementFindings.Get(ctx, "x") },
		"later/engagement-findings-list": func() (any, error) { return c.EngagementFindings.List(nil).Page(ctx) },
		"later/engagement-get":           func() (any, error) { return c.Engagements.Get(ctx, "x") },
		"later/engagements-list":         func() (any, error) { return c.Engagements.List(nil).Page(ctx) },
		"later/finding-possible-states":  func() (any, error) { return c.Findings.PossibleStates(ctx, "x") },
		"later/ticket-create": func() (any, error) {
			return c.Tickets.Create(ctx, ptaas.TicketParams{FindingID: "a", Title: "b", TicketingSystem: "c", ExternalID: "d", ExternalURL: "e"})
		},
		"later/ticket-update": func() (any, error) { return c.Tickets.Update(ctx, "x", ptaas.TicketParams{}) },
		"later/tickets-search": func() (any, error) {
			tickets, err := c.Tickets.Search(ctx, ptaas.TicketSearch{})
			return ptaas.Page[ptaas.Ticket]{Items: tickets}, err
		},

		"v1/assets-list":       func() (any, error) { return old.Assets.List(nil).Page(ctx) },
		"v1/events-list":       func() (any, error) { return old.Events.List(nil).Page(ctx) },
		"v1/findings-list":     func() (any, error) { return old.Findings.List(nil).Page(ctx) },
		"v1/orgs-list":         func() (any, error) { return old.Orgs.List(nil).Page(ctx) },
		"v1/pentests-list":     func() (any, error) { return old.Pentests.List(nil).Page(ctx) },
		"v1/token-refresh":     func() (any, error) { return old.Tokens.Refresh(ctx, "x") },
		"v1/tokens-list":       func() (any, error) { return old.Tokens.List(nil).Page(ctx) },
		"v2/asset-create":      func() (any, error) { return c.Assets.Create(ctx, wiretest.AssetParams) },
		"v2/asset-get":         func() (any, error) { return c.Assets.Get(ctx, "x") },
		"v2/asset-update":      func() (any, error) { return c.Assets.Update(ctx, "x", wiretest.AssetParams) },
		"v2/assets-list":       func() (any, error) { return c.Assets.List(nil).Page(ctx) },
		"v2/finding-get":       func() (any, error) { return c.Findings.Get(ctx, "x", nil) },
		"v2/findings-list":     func() (any, error) { return c.Findings.List(nil).Page(ctx) },
		"v2/orgs-list":         func() (any, error) { return c.Orgs.List(nil).Page(ctx) },
		"v2/pentest-create":    func() (any, error) { return c.Pentests.Create(ctx, wiretest.PentestParams) },
		"v2/pentest-duplicate": func() (any, error) { return c.Pentests.Duplicate(ctx, "x") },
		"v2/pentest-get":       func() (any, error) { return c.Pentests.Get(ctx, "x") },
		"v2/pentest-report":    func() (any, error) { return c.Pentests.Report(ctx, "x") },
		"v2/pentest-update":    func() (any, error) { return c.Pentests.Update(ctx, "x", newBrief) },
		"v2/pentests-list":     func() (any, error) { return c.Pentests.List(nil).Page(ctx) },
		"v2/webhook-create":    func() (any, error) { return c.Webhooks.Create(ctx, wiretest.WebhookParams) },
		"v2/webhook-get":       func() (any, error) { return c.Webhooks.Get(ctx, "x") },
		"v2/webhook-update":    func() (any, error) { return c.Webhooks.Update(ctx, "x", ptaas.WebhookUpdateParams{}) },
		"v2/webhooks-list":     func() (any, error) { return c.Webhooks.List(nil).Page(ctx) },
	}[strings.TrimSuffix(name, ".json")]
	require.NotNil(t, read, "no call is listed for this sample")
	return read()
}

// No member of a sample is lost. These are kept under another name or in another form.
var renamed = []struct {
	reason   string
	from, to string
}{
	{"a page's items are its Items", `^/data/(\d+)/`, "/Items/$1/"},
	{"the data envelope is removed", `^/data/`, "/"},
	{"the resource envelope is removed", `/resource/`, "/"},
	{"the two names of a ticket's system are one field", `/reference_type$`, "/ticketing_system"},
	{"the link is WebURL", `/links/ui/url$`, "/web_url"},
	{"a page link is kept as its cursor", `^/pagination/next_page$`, "/NextCursor"},
	{"a page link is kept as its cursor", `^/pagination/prev_page$`, "/PrevCursor"},
}

func TestNoMemberOfASampleIsLost(t *testing.T) {
	t.Parallel()
	for _, name := range wiretest.SampleNames(t) {
		wiretest.Bubble(t, name, func(t *testing.T) {
			// The links in the scanner's lists have a placeholder for their path.
			sample := strings.ReplaceAll(wiretest.Sample(t, name), `"/resource?`, `"?`)
			value, err := readSample(t, name, sample)
			require.NoError(t, err)
			stored, err := json.Marshal(value)
			require.NoError(t, err)

			got := wiretest.Leaves(t, string(stored))
			for path, want := range wiretest.Leaves(t, sample) {
				for _, r := range renamed {
					path = regexp.MustCompile(r.from).ReplaceAllString(path, r.to)
				}
				if day, err := time.Parse("Jan 2 2006", fmt.Sprint(want)); err == nil {
					want = day.Format(time.DateOnly)
				}
				if at, err := time.Parse(time.RFC3339, fmt.Sprint(want)); err == nil {
					want = at.Format(time.RFC3339Nano) // It has no trailing zeros.
				}
				switch {
				case want == nil:
					assert.Empty(t, got[path], "%s: null is the zero value", path)
				case strings.HasSuffix(path, "Cursor"):
					assert.Regexp(t, fmt.Sprintf(`\?cursor=%s$`, got[path]), want)
				default:
					assert.Equal(t, want, got[path], path)
				}
			}
		})
	}
}
