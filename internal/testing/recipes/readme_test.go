package recipes

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/faultinject"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
	"github.com/ptaas/ptaas/watch/boltstore"
)

func syncTickets(ctx context.Context, client *ptaas.Client, tracker Tracker, path string) error {
	store, err := boltstore.Open(path)
	if err != nil {
		return err
	}
	defer store.Close()
	w, err := watch.New(client, store, func(ctx context.Context, c watch.Change) error {
		switch {
		case c.Superseded:
			return nil // The ticket follows another finding with the same RootID.
		case c.Kind == watch.Deleted || !c.Finding.IsOutstanding():
			return tracker.Close(ctx, c.RootID) // It does nothing if there is no open ticket.
		default:
			return tracker.Upsert(ctx, c.RootID, c.Finding)
		}
	}, watch.WithEngagementFindings(), watch.WithDASTFindings())
	if err != nil {
		return err
	}
	return w.Sync(ctx) // This makes one pass. Use w.Run(ctx) to keep watching.
}

func TestSyncTickets(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		srv.AddFinding(ptaas.Finding{ID: "vl_1", Title: "XSS"})
		srv.CarryOver("vl_1", srv.AddPentest(ptaas.Pentest{}).ID)
		srv.AddOrg("Other").AddFinding(ptaas.Finding{ID: "vl_2", Title: "CSRF"})
		tracker, path := memoryTracker{}, filepath.Join(t.TempDir(), "watch.db")
		job = func() error { return syncTickets(t.Context(), srv.Client(), tracker, path) }
		return job, func() { assert.Equal(t, memoryTracker{"vl_1": "XSS", "vl_2": "CSRF"}, tracker) }
	})
}

func TestAShortOutageLosesNothing(t *testing.T) {
	srv := ptaastest.NewServer(t)
	srv.AddFinding(ptaas.Finding{Title: "XSS", State: ptaas.FindingStateNeedFix})
	srv.Inject(ptaastest.Fault{Route: "GET /findings", Times: 2, Status: 503})

	findings, err := pendingFindings(t.Context(), srv.Client())
	if err != nil || len(findings) != 1 {
		t.Fatalf("got %d findings and %v", len(findings), err)
	}
}
