package ptaas_test

import (
	"context"
	"testing"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func targetEndpoints(ctx context.Context, c *ptaas.Client) []wiretest.Endpoint {
	return []wiretest.Endpoint{{
		Name:     "DASTTargets.List",
		Call:     func() (any, error) { return c.DASTTargets.List(nil).Collect(ctx) },
		Request:  "GET /dast/targets?limit=1000",
		Response: wiretest.ListOf(wiretest.TargetJSON), Want: []*ptaas.DASTTarget{wiretest.WantTarget},
	}, {
		Name:     "DASTTargets.Get",
		Call:     func() (any, error) { return c.DASTTargets.Get(ctx, "dt_1") },
		Request:  "GET /dast/targets/dt_1",
		Response: wiretest.Bare(200, wiretest.TargetJSON), Want: wiretest.WantTarget,
	}}
}

func TestTargetEndpoints(t *testing.T) {
	t.Parallel()
	wiretest.CheckEndpoints(t, ptaas.NewClient, targetEndpoints)
}
