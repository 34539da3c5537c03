package recipes

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
	"github.com/ptaas/ptaas/webhook"
)

type Customer struct {
	Region        ptaas.Region
	APIToken      ptaas.Secret
	WebhookSecret ptaas.Secret
	Store         watch.Store
	Tracker       Tracker
}

// Connection is what your program keeps for each customer.
type Connection struct {
	Client   *ptaas.Client
	Watcher  *watch.Watcher
	Receiver http.Handler
}

func connect(c Customer, opts ...ptaas.Option) (*Connection, error) {
	client, err := newClient(c.Region, string(c.APIToken), opts...)
	if err != nil {
		return nil, err
	}
	watcher, err := newWatcher(client, c.Store, c.Tracker)
	if err != nil {
		return nil, err
	}
	receiver, err := webhook.NewHandler(c.WebhookSecret, watcher.Notify)
	if err != nil {
		return nil, err
	}
	return &Connection{Client: client, Watcher: watcher, Receiver: receiver}, nil
}

func TestEachCustomerGetsItsOwnFindings(t *testing.T) {
	for name, region := range map[string]ptaas.Region{"acme": ptaas.RegionUS, "globex": ptaas.RegionEU} {
		srv := ptaastest.NewServer(t, ptaastest.WithTenant(name), ptaastest.WithRegion(region), ptaastest.WithVendor("cobalt"))
		finding := srv.AddFinding(ptaas.Finding{Title: name})
		tracker := memoryTracker{} // A Tracker that keeps each open ticket's title in a map.

		connection, err := connect(Customer{
			Region: region, APIToken: ptaas.Secret(srv.APIToken()), WebhookSecret: "s3cret",
			Store: watch.NewMemoryStore(), Tracker: tracker,
		}, ptaas.WithEndpoints(srv.Endpoints()))
		if err != nil {
			t.Fatal(err)
		}
		if err := connection.Watcher.Sync(t.Context()); err != nil {
			t.Fatal(err)
		}
		if len(tracker) != 1 || tracker[finding.ID] != name {
			t.Errorf("%s has the tickets %v", name, tracker)
		}
	}
}

func TestAnEventWakesTheCustomersWatcher(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		srv := ptaastest.NewServer(t, ptaastest.WithVendor("cobalt"))
		finding, tracker := srv.AddFinding(ptaas.Finding{}), memoryTracker{}
		customer := Customer{ptaas.RegionUS, ptaas.Secret(srv.APIToken()), "s3cret", watch.NewMemoryStore(), tracker}
		connection, err := connect(customer, ptaas.WithHTTPClient(srv.HTTPClient()))
		require.NoError(t, err)
		srv.Receive(hookURL, connection.Receiver)
		require.NoError(t, forEachOrg(t.Context(), connection.Client, func(_ *ptaas.Org, client *ptaas.Client) error {
			return register(t.Context(), client, hookURL, customer.WebhookSecret, findingEvents)
		}))
		go func() { assert.ErrorIs(t, connection.Watcher.Run(t.Context()), context.Canceled) }()
		synctest.Wait()
		assert.Len(t, tracker, 1)

		srv.SetFindingState(finding.ID, ptaas.FindingStateValidFix)
		synctest.Wait()
		assert.Empty(t, tracker)
	})
}
