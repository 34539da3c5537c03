package ptaastest_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
)

func TestInspectLeavesNoTrace(t *testing.T) {
	t.Parallel()
	// firstRequest makes a request that meets a fault, and a retry that uses up the rate limit.
	firstRequest := func(before func(*ptaastest.Server)) (ptaas.Response, []ptaastest.Request) {
		srv := ptaastest.NewServer(t, ptaastest.WithRateLimit(1, 0))
		srv.Handle("GET /credits", wiretest.Reply(http.StatusServiceUnavailable, ""))
		srv.Inject(ptaastest.Fault{Times: 1, Status: http.StatusBadGateway})
		before(srv)
		assert.Zero(t, srv.Waited())
		var response ptaas.Response
		_, err := srv.Client().Pentests.List(nil).Page(t.Context(), ptaas.WithResponse(&response))
		require.NoError(t, err)
		return response, srv.Requests()
	}
	wantResponse, wantRequests := firstRequest(func(*ptaastest.Server) {})

	response, requests := firstRequest(func(srv *ptaastest.Server) {
		client, ctx := srv.Inspect(), t.Context()
		asset, err := client.Assets.Create(ctx, wiretest.AssetParams)
		require.NoError(t, err)
		id, err := client.Assets.UploadAttachment(ctx, asset.ID, "scope.txt", strings.NewReader("all"))
		require.NoError(t, err)
		var file strings.Builder
		require.NoError(t, client.Assets.DownloadAttachment(ctx, asset, id, &file))
		assert.Equal(t, "all", file.String())
		require.ErrorIs(t, client.Do(ctx, http.MethodGet, "/credits", nil, nil), ptaas.ErrServer)

		_, err = srv.AddOrg("Other").Inspect().Assets.Get(ctx, asset.ID)
		require.ErrorIs(t, err, ptaas.ErrForbidden)
	})

	assert.Equal(t, 2, response.Attempts)
	assert.Equal(t, wantResponse, response)
	assert.Equal(t, wantRequests, requests)
}

func TestInspectSendsEventsUntilTheFakeIsClosed(t *testing.T) {
	t.Parallel()
	srv := ptaastest.NewServer(t)
	client, deliveries := srv.Inspect(), 0
	srv.Receive(wiretest.WebhookParams.URL, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { deliveries++ }))
	_, err := client.Webhooks.Create(t.Context(), wiretest.WebhookParams)
	require.NoError(t, err)
	require.NoError(t, client.Findings.SetState(t.Context(), srv.AddFinding(ptaas.Finding{State: "new"}).ID, "triaging"))
	assert.Equal(t, 2, deliveries)

	srv.Close()
	_, err = client.Orgs.List(nil).Page(t.Context())
	require.ErrorIs(t, err, http.ErrServerClosed)
}
