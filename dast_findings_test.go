package ptaas_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func dastFindingEndpoints(ctx context.Context, c *ptaas.Client) []wiretest.Endpoint {
	return []wiretest.Endpoint{{
		Name: "DASTFindings.List",
		Call: func() (any, error) {
			return c.DASTFindings.List(&ptaas.DASTFindingListOptions{TargetID: "dt_1", ScanID: "dsc_1"}).Collect(ctx)
		},
		Request:  "GET /dast/findings?limit=1000&scan=dsc_1&target=dt_1",
		Response: wiretest.ListOf(wiretest.DASTFindingJSON), Want: []*ptaas.DASTFinding{wiretest.WantDASTFinding},
	}, {
		Name:     "DASTFindings.Get",
		Call:     func() (any, error) { return c.DASTFindings.Get(ctx, "dfi_1") },
		Request:  "GET /dast/findings/dfi_1",
		Response: wiretest.Bare(200, wiretest.DASTFindingJSON), Want: wiretest.WantDASTFinding,
	}, {
		Name:    "DASTFindings.SetState",
		Call:    func() (any, error) { return nil, c.DASTFindings.SetState(ctx, "dfi_1", ptaas.FindingStateWontFix) },
		Request: "PATCH /dast/findings/dfi_1", Body: `{"state":"wont_fix"}`,
		Response: wiretest.Bare(200, wiretest.DASTFindingJSON),
	}, {
		Name:     "DASTFindings.Retest",
		Call:     func() (any, error) { return nil, c.DASTFindings.Retest(ctx, "dfi_1") },
		Request:  "POST /dast/findings/dfi_1/retest",
		Response: wiretest.Reply(200, ""),
	}}
}

func TestDASTFindingEndpoints(t *testing.T) {
	t.Parallel()
	wiretest.CheckEndpoints(t, ptaas.NewClient, dastFindingEndpoints)
}

func TestAsFinding(t *testing.T) {
	t.Parallel()
	assert.Equal(t, &ptaas.Finding{
		ID: "dfi_1", Title: "XSS", Severity: "high", State: "need_fix", AffectedTargets: []string{"a"}, Description: "b", ProofOfConcept: "c", SuggestedFix: "d", WebURL: wiretest.WebURL,
	}, wiretest.WantDASTFinding.AsFinding())
	assert.Equal(t, &ptaas.Finding{
		ID: "scrf_1", Tag: "#SCR1_1", Title: "XSS", Description: "a", TypeCategory: "b", AffectedTargets: []string{"c"}, ProofOfConcept: "d", SuggestedFix: "e",
		Severity: "high", SeverityJustification: "f", Impact: 5, Likelihood: 4, State: "need_fix", CreatedAt: wiretest.Instant("2024-03-01T10:00:00Z"),
		AssetID: "as_1", Prerequisites: "h", Attachments: wiretest.WantAttachments, WebURL: wiretest.WebURL,
	}, wiretest.WantEngagementFinding.AsFinding())

	for sent, want := range map[string]ptaas.Severity{
		`0`: "informational", `10`: "low", `"20"`: "medium", `30.0`: "high", `40`: "critical", `"50"`: "critical", `5`: "5", `35`: "35", `-1`: "-1",
		`" High"`: "high", `"critical"`: "critical", `null`: "",
	} {
		f, err := wiretest.New(t, wiretest.Reply(200, `{"resource":{"severity":`+sent+`}}`)).Client().DASTFindings.Get(t.Context(), "dfi_1")
		require.NoError(t, err)
		assert.Equal(t, want, f.AsFinding().Severity, sent)
	}
}
