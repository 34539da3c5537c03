package ptaas_test

import (
	"context"
	"testing"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func engagementEndpoints(ctx context.Context, c *ptaas.Client) []wiretest.Endpoint {
	return []wiretest.Endpoint{{
		Name: "Engagements.List",
		Call: func() (any, error) {
			return c.Engagements.List(&ptaas.EngagementListOptions{Sort: ptaas.EngagementSortEndDate.Desc()}).Collect(ctx)
		},
		Request:  "GET /engagements?limit=1000&sort=-end_date",
		Response: wiretest.ListOf(wiretest.EngagementJSON), Want: []*ptaas.Engagement{wiretest.WantEngagement},
	}, {
		Name:     "Engagements.Get",
		Call:     func() (any, error) { return c.Engagements.Get(ctx, "scr_1") },
		Request:  "GET /engagements/scr_1",
		Response: wiretest.Wrapped(200, wiretest.EngagementJSON), Want: wiretest.WantEngagement,
	}}
}

func TestEngagementEndpoints(t *testing.T) {
	t.Parallel()
	wiretest.CheckEndpoints(t, ptaas.NewClient, engagementEndpoints)
}
