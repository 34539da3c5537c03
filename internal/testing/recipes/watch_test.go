package recipes

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/faultinject"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
)

// Tracker is your own client for Jira, GitHub or another issue tracker. Both methods can be called twice for one change.
type Tracker interface {
	// Upsert updates the ticket for rootID. It reopens the ticket if it is closed, and creates it if there is none.
	Upsert(ctx context.Context, rootID string, finding *ptaas.Finding) error
	// Close closes the ticket for rootID. It returns nil if there is no open ticket.
	Close(ctx context.Context, rootID string) error
}

func newWatcher(client *ptaas.Client, store watch.Store, tracker Tracker) (*watch.Watcher, error) {
	return watch.New(client, store, newHandler(tracker), watch.WithEngagementFindings(), watch.WithDASTFindings())
}

func newHandler(tracker Tracker) func(context.Context, watch.Change) error {
	return func(ctx context.Context, c watch.Change) error {
		switch {
		case c.Superseded:
			return nil // The ticket follows another finding with the same RootID.
		case c.Kind == watch.Deleted || !c.Finding.IsOutstanding():
			return tracker.Close(ctx, c.RootID) // It does nothing if there is no open ticket.
		default:
			return tracker.Upsert(ctx, c.RootID, c.Finding)
		}
	}
}

// adopt needs the same options as your real watcher. Otherwise engagement or scanner findings look new to it.
func adopt(ctx context.Context, client *ptaas.Client, store watch.Store,
	match func(context.Context, watch.Change) error, opts ...watch.Option,
) error {
	w, err := watch.New(client, store, match, opts...)
	if err != nil {
		return err
	}
	return w.Sync(ctx)
}

// approveMassDeletion needs the same store, handler and options as your real watcher.
func approveMassDeletion(ctx context.Context, client *ptaas.Client, store watch.Store, orgID string,
	handle func(context.Context, watch.Change) error, opts ...watch.Option,
) error {
	org, err := client.Orgs.Find(ctx, orgID)
	if err != nil {
		return err
	}
	onlyThatOrg := watch.WithOrgs(func(o *ptaas.Org) bool { return o.ID == org.ID })
	w, err := watch.New(client, store, handle, append(opts, onlyThatOrg, watch.WithMassDeletions())...)
	if err != nil {
		return err
	}
	return w.Sync(ctx)
}

func copyStore(ctx context.Context, client *ptaas.Client, from, to watch.Store) error {
	for org, err := range client.Orgs.List(nil).All(ctx) {
		if err != nil {
			return err
		}
		entries, err := from.Load(ctx, org.ID)
		if err != nil {
			return err
		}
		if err := to.Save(ctx, org.ID, entries); err != nil {
			return err
		}
	}
	return nil
}

// memoryTracker holds the title of each open ticket, by its RootID.
type memoryTracker map[string]string

func (t memoryTracker) Upsert(_ context.Context, rootID string, f *ptaas.Finding) error {
	t[rootID] = f.Title
	return nil
}

func (t memoryTracker) Close(_ context.Context, rootID string) error {
	delete(t, rootID)
	return nil
}

var allKinds = []watch.Option{watch.WithEngagementFindings(), watch.WithDASTFindings()}

// syncOnce makes a pass over all kinds of finding.
func syncOnce(t *testing.T, client *ptaas.Client, store watch.Store, handle func(context.Context, watch.Change) error) error {
	t.Helper()
	w, err := watch.New(client, store, handle, allKinds...)
	require.NoError(t, err)
	return w.Sync(t.Context())
}

func TestAdopt(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		finding := srv.AddFinding(ptaas.Finding{})
		srv.AddEngagementFinding(ptaas.EngagementFinding{})
		srv.AddDASTFinding(ptaas.DASTFinding{})
		store := watch.NewMemoryStore()
		adopted := memoryTracker{}
		job = func() error { return adopt(t.Context(), srv.Client(), store, newHandler(adopted), allKinds...) }
		return job, func() {
			assert.Contains(t, adopted, finding.ID)
			// The real watcher meets the same service, where a list that gives 404 has no findings.
			tracker := memoryTracker{}
			require.NoError(t, syncOnce(t, srv.Client(), store, newHandler(tracker)))
			assert.Empty(t, tracker)
		}
	})
}

func TestApproveMassDeletion(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		other := srv.AddOrg("Other")
		var deletions []func()
		for range 21 {
			approved := srv.AddFinding(ptaas.Finding{}).ID
			notApproved := other.AddFinding(ptaas.Finding{}).ID
			deletions = append(deletions, func() { srv.DeleteFinding(approved) }, func() { other.DeleteFinding(notApproved) })
		}
		store, tracker := watch.NewMemoryStore(), memoryTracker{}
		require.NoError(t, syncOnce(t, srv.Inspect(), store, newHandler(tracker)))
		for _, deleteFinding := range deletions {
			deleteFinding()
		}
		srv.Advance(24 * time.Hour)
		require.ErrorIs(t, syncOnce(t, srv.Inspect(), store, newHandler(tracker)), watch.ErrMassDeletion)

		job = func() error {
			return approveMassDeletion(t.Context(), srv.Client(), store, srv.OrgID(), newHandler(tracker), allKinds...)
		}
		return job, func() { assert.Len(t, tracker, 21) }
	})
	client := ptaastest.NewServer(t).Client()
	err := approveMassDeletion(t.Context(), client, watch.NewMemoryStore(), "or_mistyped", newHandler(memoryTracker{}))
	require.ErrorIs(t, err, ptaas.ErrNotFound)
}

func TestCopyStore(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		srv.AddFinding(ptaas.Finding{})
		srv.AddOrg("Other").AddFinding(ptaas.Finding{})
		from, to := watch.NewMemoryStore(), watch.NewMemoryStore()
		require.NoError(t, syncOnce(t, srv.Inspect(), from, newHandler(memoryTracker{})))
		job = func() error { return copyStore(t.Context(), srv.Client(), from, to) }
		return job, func() {
			tracker := memoryTracker{}
			require.NoError(t, syncOnce(t, srv.Inspect(), to, newHandler(tracker)))
			assert.Empty(t, tracker)
		}
	})
}

func TestTheFirstWatcherMissesNoKindOfFinding(t *testing.T) {
	t.Parallel()
	srv, tracker := ptaastest.NewServer(t), memoryTracker{}
	srv.AddFinding(ptaas.Finding{})
	srv.AddEngagementFinding(ptaas.EngagementFinding{})
	srv.AddDASTFinding(ptaas.DASTFinding{})
	w, err := newWatcher(srv.Client(), watch.NewMemoryStore(), tracker)
	require.NoError(t, err)
	require.NoError(t, w.Sync(t.Context()))
	assert.Len(t, tracker, 3)
}

var findingEvents = []ptaas.EventAction{
	ptaas.EventFindingPublished, ptaas.EventFindingUpdated, ptaas.EventFindingStateUpdated, ptaas.EventFindingDeleted,
	ptaas.EventEngagementFindingPublished, ptaas.EventEngagementFindingUpdated, ptaas.EventEngagementFindingStateUpdated,
	ptaas.EventDASTFindingDetected, ptaas.EventDASTFindingFixed,
}
