package ptaastest_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/webhook"
)

func TestScenario(t *testing.T) {
	t.Parallel()
	t.Run("in memory", func(t *testing.T) {
		t.Parallel()
		srv := ptaastest.NewServer(t)
		scenario(t, srv, srv.Client(), func(h http.Handler) string {
			srv.Receive(hookURL, h)
			return hookURL
		})
	})
	t.Run("over sockets", func(t *testing.T) {
		t.Parallel()
		srv := ptaastest.NewServer(t, ptaastest.WithDeliveryClient(&http.Client{}))
		client, err := ptaas.NewClient(ptaas.WithBaseURL(srv.URL()), ptaas.WithToken(srv.APIToken()), ptaas.WithOrgToken(srv.OrgToken()))
		require.NoError(t, err)
		scenario(t, srv, client, func(h http.Handler) string {
			receiver := httptest.NewServer(h)
			t.Cleanup(receiver.Close)
			return receiver.URL
		})
	})
}

func scenario(t *testing.T, srv *ptaastest.Server, client *ptaas.Client, serve func(http.Handler) (url string)) {
	t.Helper()
	ctx := t.Context()
	asset, err := client.Assets.Create(ctx, ptaas.AssetParams{Title: "Shop", AssetType: ptaas.AssetTypeWeb})
	require.NoError(t, err)
	pentest, err := client.Pentests.Create(ctx, ptaas.PentestParams{AssetID: asset.ID, Title: "Q1", Description: "All", TechnologyStack: []string{"go"}})
	require.NoError(t, err)

	var (
		down atomic.Bool
		mu   sync.Mutex
		seen []string
	)
	handler, err := webhook.NewHandler("s3", func(ctx context.Context, e *ptaas.Event) error {
		f, err := client.Findings.Get(ctx, e.Subject.ID, nil)
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			seen = append(seen, fmt.Sprint(e.Action, " ", f.State))
		}
		return err
	})
	require.NoError(t, err)
	url := serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	}))
	hook, err := client.Webhooks.Create(ctx, ptaas.WebhookCreateParams{
		Name: "in", URL: url, Secret: "s3", SubscribedEventTypes: []ptaas.EventAction{ptaas.EventFindingPublished, ptaas.EventFindingStateUpdated},
	})
	require.NoError(t, err)

	srv.SetPentestState(pentest.ID, ptaas.PentestStateLive)
	f := srv.AddFinding(ptaas.Finding{PentestID: pentest.ID, State: ptaas.FindingStateNew, Impact: 5, Likelihood: 4})
	srv.SetFindingState(f.ID, ptaas.FindingStateNeedFix)
	srv.SetFindingState(f.ID, ptaas.FindingStateValidFix)
	report, err := client.Pentests.Report(ctx, pentest.ID)
	require.NoError(t, err)
	assert.Equal(t, []ptaas.Ref{{ID: f.ID}}, report.Findings.State[ptaas.FindingStateValidFix])

	down.Store(true)
	srv.SetFindingState(f.ID, ptaas.FindingStateNeedFix)
	srv.Advance(49 * time.Hour)
	hook, err = client.Webhooks.Get(ctx, hook.ID)
	require.NoError(t, err)
	assert.False(t, hook.Active)

	down.Store(false)
	hook, err = client.Webhooks.Update(ctx, hook.ID, ptaas.WebhookUpdateParams{Active: new(true)})
	require.NoError(t, err)
	assert.Zero(t, hook.UnhealthySince)
	srv.SetFindingState(f.ID, ptaas.FindingStateCheckFix)

	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, []string{
		"FINDING_PUBLISHED need_fix", "FINDING_STATE_UPDATED need_fix", "FINDING_STATE_UPDATED valid_fix", "FINDING_STATE_UPDATED check_fix",
	}, seen)
}
