package ptaas_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func findingEndpoints(ctx context.Context, c *ptaas.Client) []wiretest.Endpoint {
	paris := time.FixedZone("", 3600)
	return []wiretest.Endpoint{{
		Name: "Findings.List",
		Call: func() (any, error) {
			return c.Findings.List(&ptaas.FindingListOptions{
				PentestID: "pt_1", AssetID: "as_1", State: ptaas.FindingStateNeedFix, Severity: ptaas.SeverityHigh, Labels: []string{"x", "é+"},
				CreatedAtGTE: time.Date(2024, 3, 1, 1, 0, 0, 0, paris), CreatedAtLTE: wiretest.Instant("2024-03-02T00:00:00.5Z"),
				UpdatedAtGTE: wiretest.Instant("2024-03-03T00:00:00.123Z"), UpdatedAtLTE: wiretest.Instant("2024-03-04T00:00:00.123999Z"),
				Sort: ptaas.FindingSortUpdatedAt.Desc(), ImageFormat: ptaas.ImageFormatToken,
			}).Collect(ctx)
		},
		Request: "GET /findings?asset=as_1&created_at_gte=2024-03-01T00%3A00%3A00Z&created_at_lte=2024-03-02T00%3A00%3A00.5Z" +
			"&image_attachments_render_format=token&labels_contains_all%5B%5D=x&labels_contains_all%5B%5D=%C3%A9%2B&limit=1000&pentest=pt_1" +
			"&severity=high&sort=-updated_at&state=need_fix&updated_at_gte=2024-03-03T00%3A00%3A00.123Z&updated_at_lte=2024-03-04T00%3A00%3A00.123999Z",
		Response: wiretest.ListOf(wiretest.FindingJSON), Want: []*ptaas.Finding{wiretest.WantFinding},
	}, {
		Name: "Findings.Get",
		Call: func() (any, error) {
			return c.Findings.Get(ctx, "vl_1", &ptaas.FindingGetOptions{ImageFormat: ptaas.ImageFormatMarkdown})
		},
		Request:  "GET /findings/vl_1?image_attachments_render_format=markdown",
		Response: wiretest.Reply(200, `{"resource":`+wiretest.FindingJSON+`,`+wiretest.LinksJSON+`}`), Want: wiretest.WantFinding,
	}, {
		Name:    "Findings.SetState",
		Call:    func() (any, error) { return nil, c.Findings.SetState(ctx, "vl_1", ptaas.FindingStateCheckFix) },
		Request: "PATCH /findings/vl_1", Body: `{"state":"check_fix"}`, Response: wiretest.Reply(204, ""),
	}, {
		Name:     "Findings.PossibleStates",
		Call:     func() (any, error) { return c.Findings.PossibleStates(ctx, "vl_1") },
		Request:  "GET /findings/vl_1/possible_states",
		Response: wiretest.Reply(200, `{"resource":{"current_state":"need_fix","possible_states":["check_fix","wont_fix"]}}`),
		Want:     &ptaas.PossibleStates{Current: "need_fix", Possible: []ptaas.FindingState{"check_fix", "wont_fix"}},
	}}
}

func TestFindingEndpoints(t *testing.T) {
	t.Parallel()
	wiretest.CheckEndpoints(t, ptaas.NewClient, findingEndpoints)
}

func TestSlogHidesAFindingsHTTPRequest(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	finding := &ptaas.Finding{ID: "vl_1", HTTPRequest: "Cookie: session=hunter2"}
	slog.New(slog.NewJSONHandler(&log, nil)).Info("", "finding", finding, "chain", ptaas.Chain{finding})
	assert.Contains(t, log.String(), "vl_1")
	assert.NotContains(t, log.String(), "hunter2")
	assert.Contains(t, finding.HTTPRequest, "hunter2")
}

func TestReplaceImageTokens(t *testing.T) {
	t.Parallel()
	got := wiretest.WantFinding.ReplaceImageTokens("<ServiceImageAttachment at_1> <AcmeImageAttachment at_1> <ServiceImageAttachment at_9> <b>",
		func(a ptaas.Attachment) string { return "$1" + a.FileName })
	assert.Equal(t, "$1a.png $1a.png <ServiceImageAttachment at_9> <b>", got)
}
