package ptaastest_test

import (
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

func TestWaitedTellsHowLongAJobWouldTake(t *testing.T) {
	t.Parallel()
	for _, workers := range []int{1, 8, 200} {
		synctest.Test(t, func(t *testing.T) {
			srv := ptaastest.NewServer(t, ptaastest.WithRateLimit(100, 20))
			client, asset, start := srv.Client(), srv.AddAsset(ptaas.Asset{}), time.Now()
			var running sync.WaitGroup
			for range workers {
				running.Go(func() {
					for range 1000 / workers {
						_, err := client.Assets.Get(t.Context(), asset.ID)
						assert.NoError(t, err)
					}
				})
			}
			running.Wait()
			assert.Equal(t, 9*time.Minute, srv.Waited(), "%d workers", workers)
			assert.LessOrEqual(t, len(srv.Requests()), 1000+workers)
			assert.Zero(t, time.Since(start), "nothing sleeps")
		})
	}
}

func TestAHandlerMayWriteWhileItsCauseHoldsTheLastTurn(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		srv := ptaastest.NewServer(t, ptaastest.WithRateLimit(100, 2))
		client, source := srv.Client(), srv.AddPentest(ptaas.Pentest{})
		var nested []error
		srv.Receive("https://in.test", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, err := client.Assets.Create(r.Context(), ptaas.AssetParams{Title: "From the handler", AssetType: ptaas.AssetTypeWeb})
			nested = append(nested, err)
		}))
		_, err := client.Webhooks.Create(t.Context(), ptaas.WebhookCreateParams{
			Name: "in", URL: "https://in.test", SubscribedEventTypes: []ptaas.EventAction{ptaas.EventPentestCreated},
		})
		require.NoError(t, err)
		for range 3 {
			_, err = client.Pentests.Duplicate(t.Context(), source.ID)
			require.NoError(t, err)
		}
		assert.Equal(t, make([]error, 4), nested)
	})
}
