package ptaas_test

import (
	"context"
	"testing"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func engagementFindingEndpoints(ctx context.Context, c *ptaas.Client) []wiretest.Endpoint {
	return []wiretest.Endpoint{{
		Name: "EngagementFindings.List",
		Call: func() (any, error) {
			return c.EngagementFindings.List(&ptaas.EngagementFindingListOptions{Sort: ptaas.EngagementFindingSortLikelihood}).Collect(ctx)
		},
		Request:  "GET /engagement_findings?limit=1000&sort=likelihood",
		Response: wiretest.ListOf(wiretest.EngagementFindingJSON), Want: []*ptaas.EngagementFinding{wiretest.WantEngagementFinding},
	}, {
		Name:     "EngagementFindings.Get",
		Call:     func() (any, error) { return c.EngagementFindings.Get(ctx, "scrf_1") },
		Request:  "GET /engagement_findings/scrf_1",
		Response: wiretest.Wrapped(200, wiretest.EngagementFindingJSON), Want: wiretest.WantEngagementFinding,
	}, {
		Name: "EngagementFindings.SetState",
		Call: func() (any, error) {
			return nil, c.EngagementFindings.SetState(ctx, "scrf_1", ptaas.FindingStateWontFix)
		},
		Request: "PATCH /engagement_findings/scrf_1", Body: `{"state":"wont_fix"}`, Response: wiretest.Reply(200, ""),
	}}
}

func TestEngagementFindingEndpoints(t *testing.T) {
	t.Parallel()
	wiretest.CheckEndpoints(t, ptaas.NewClient, engagementFindingEndpoints)
}
