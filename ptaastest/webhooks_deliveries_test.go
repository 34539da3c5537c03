package ptaastest_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
	sdkwebhook "github.com/ptaas/ptaas/webhook"
)

// subscribe registers handler for changes of state. It does not get the test event.
func subscribe(t *testing.T, srv *ptaastest.Server, handler http.Handler) {
	t.Helper()
	srv.Receive(hookURL, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	_, err := srv.Client().Webhooks.Create(t.Context(), ptaas.WebhookCreateParams{
		Name: "in", URL: hookURL, Secret: "s3", SubscribedEventTypes: []ptaas.EventAction{ptaas.EventFindingStateUpdated},
	})
	require.NoError(t, err)
	srv.Receive(hookURL, handler)
}

func TestAReceiverInMemoryGetsTenSeconds(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		srv := ptaastest.NewServer(t)
		var calls atomic.Int32
		subscribe(t, srv, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			calls.Add(1)
			<-time.After(40 * time.Second)
		}))
		began := time.Now()
		srv.SetFindingState(srv.AddFinding(ptaas.Finding{}).ID, "valid_fix")
		assert.Equal(t, 10*time.Second, time.Since(began))
		srv.Advance(5 * time.Second)
		assert.Equal(t, int32(2), calls.Load(), "it counts as failed")
	})
}

func TestCloseCancelsDeliveriesAndWaits(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		srv := ptaastest.NewServer(t, ptaastest.WithBackgroundDeliveries())
		var ended atomic.Bool
		handler, err := sdkwebhook.NewHandler("s3", func(ctx context.Context, _ *ptaas.Event) error {
			<-ctx.Done()
			<-time.After(time.Second)
			ended.Store(true)
			return nil
		})
		require.NoError(t, err)
		subscribe(t, srv, handler)
		srv.SetFindingState(srv.AddFinding(ptaas.Finding{}).ID, "valid_fix")
		synctest.Wait()
		began := time.Now()
		srv.Close()
		assert.True(t, ended.Load())
		assert.Equal(t, time.Second, time.Since(began))
		<-time.After(time.Hour)
	})
}

func TestAdvanceRunsBackgroundRetriesAtTheirOwnTimes(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		srv := ptaastest.NewServer(t, ptaastest.WithBackgroundDeliveries())
		subscribe(t, srv, http.NotFoundHandler())
		srv.SetFindingState(srv.AddFinding(ptaas.Finding{}).ID, "valid_fix")
		srv.Advance(49 * time.Hour)
		hooks, err := srv.Client().Webhooks.List(nil).Collect(t.Context())
		require.NoError(t, err)
		assert.False(t, hooks[0].Active)
	})
}
