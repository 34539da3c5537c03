package recipes

import (
	"context"
	"net/http"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch/boltstore"
	"github.com/ptaas/ptaas/webhook"
)

type Customer struct {
	ID            string // your own id, which is safe to use in a URL
	Region        ptaas.Region
	APIToken      ptaas.Secret
	WebhookSecret ptaas.Secret
	StorePath     string
	Tracker       Tracker
}

// serveCustomer runs until ctx ends. Call it once for each customer, in a goroutine of its own.
func serveCustomer(ctx context.Context, c Customer, mux *http.ServeMux, opts ...ptaas.Option) error {
	client, err := newClient(c.Region, string(c.APIToken), opts...)
	if err != nil {
		return err
	}
	store, err := boltstore.Open(c.StorePath)
	if err != nil {
		return err
	}
	defer store.Close()
	w, err := newWatcher(client, store, c.Tracker)
	if err != nil {
		return err
	}
	receiver, err := webhook.NewHandler(c.WebhookSecret, w.Notify)
	if err != nil {
		return err
	}
	mux.Handle("POST /hooks/"+c.ID, receiver)
	return w.Run(ctx)
}

func TestEachCustomerGetsOnlyItsOwnFindings(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		mux := http.NewServeMux()
		for _, name := range []string{"acme", "globex"} {
			srv := ptaastest.NewServer(t, ptaastest.WithTenant(name), ptaastest.WithVendor("cobalt"))
			finding, tracker := srv.AddFinding(ptaas.Finding{Title: name}), memoryTracker{}
			customer := Customer{name, ptaas.RegionUS, ptaas.Secret(srv.APIToken()), ptaas.Secret("of-" + name), filepath.Join(t.TempDir(), "db"), tracker}
			go func() {
				assert.ErrorIs(t, serveCustomer(t.Context(), customer, mux, ptaas.WithHTTPClient(srv.HTTPClient())), context.Canceled)
			}()
			t.Cleanup(synctest.Wait) // The watcher closes its store before the folder is removed.
			synctest.Wait()
			assert.Equal(t, memoryTracker{finding.ID: name}, tracker)

			address := "https://hooks.example.com/hooks/" + name
			srv.Receive(address, mux)
			require.NoError(t, register(t.Context(), srv.Client(), address, customer.WebhookSecret, []ptaas.EventAction{ptaas.EventFindingStateUpdated}))
			srv.SetFindingState(finding.ID, ptaas.FindingStateValidFix)
			synctest.Wait()
			assert.Empty(t, tracker)
		}
	})
}
