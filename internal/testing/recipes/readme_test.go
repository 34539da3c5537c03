package recipes

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/faultinject"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
	"github.com/ptaas/ptaas/watch/boltstore"
)

// pendingFindings lists with a filter and a sort.
func pendingFindings(ctx context.Context, client *ptaas.Client) ([]*ptaas.Finding, error) {
	options := &ptaas.FindingListOptions{State: ptaas.FindingStateNeedFix, Sort: ptaas.FindingSortSeverity.Desc()}
	return client.Findings.List(options).Collect(ctx)
}

// askForRetest changes a finding's state. After a carry-over, pass the copy's id.
func askForRetest(ctx context.Context, client *ptaas.Client, id string) error {
	finding, err := client.Findings.Get(ctx, id, nil)
	if err != nil {
		return err
	}
	if finding.State == ptaas.FindingStateCheckFix {
		return nil
	}
	return client.Findings.SetState(ctx, id, ptaas.FindingStateCheckFix)
}

// ensureAsset looks before it creates, because a create that failed may have been applied.
func ensureAsset(ctx context.Context, client *ptaas.Client, title string) (*ptaas.Asset, error) {
	for asset, err := range client.Assets.List(nil).All(ctx) {
		if err != nil {
			return nil, err
		}
		if asset.Title == title {
			return asset, nil
		}
	}
	return client.Assets.Create(ctx, ptaas.AssetParams{Title: title, AssetType: ptaas.AssetTypeWeb})
}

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

func TestPendingFindings(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		srv.AddFinding(ptaas.Finding{ID: "low", Severity: "low"})
		srv.AddFinding(ptaas.Finding{ID: "fixed", State: "valid_fix"})
		srv.AddFinding(ptaas.Finding{ID: "high", Severity: "high"})
		var got []*ptaas.Finding
		job = func() (err error) {
			got, err = pendingFindings(t.Context(), srv.Client())
			return err
		}
		return job, func() {
			require.Len(t, got, 2)
			assert.Equal(t, "high", got[0].ID)
		}
	})
}

func TestAskForRetest(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		id := srv.AddFinding(ptaas.Finding{}).ID
		job = func() error { return askForRetest(t.Context(), srv.Client(), id) }
		return job, func() {
			f, err := srv.Inspect().Findings.Get(t.Context(), id, nil)
			require.NoError(t, err)
			assert.Equal(t, ptaas.FindingStateCheckFix, f.State)
		}
	})
}

func TestEnsureAsset(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		srv.AddAsset(ptaas.Asset{Title: "Other"})
		var got *ptaas.Asset
		job = func() (err error) {
			got, err = ensureAsset(t.Context(), srv.Client(), "Shop")
			return err
		}
		return job, func() {
			assets, err := srv.Inspect().Assets.List(nil).Collect(t.Context())
			require.NoError(t, err)
			require.Len(t, assets, 2)
			assert.Equal(t, assets[1].ID, got.ID)
		}
	})
	client := ptaastest.NewServer(t).Client()
	_, err := ensureAsset(t.Context(), client, "")
	require.ErrorContains(t, err, "Title is required")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = ensureAsset(cancelled, client, "Shop")
	require.ErrorIs(t, err, context.Canceled)
}

func TestSyncTickets(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		srv.AddFinding(ptaas.Finding{ID: "vl_1", Title: "XSS"})
		srv.CarryOver("vl_1", srv.AddPentest(ptaas.Pentest{}).ID)
		srv.AddOrg("Other").AddFinding(ptaas.Finding{ID: "vl_2", Title: "CSRF"})
		tracker, path := Tracker{}, filepath.Join(t.TempDir(), "watch.db")
		job = func() error { return syncTickets(t.Context(), srv.Client(), tracker, path) }
		return job, func() { assert.Equal(t, Tracker{"vl_1": "XSS", "vl_2": "CSRF"}, tracker) }
	})
}
