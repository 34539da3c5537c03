package watch_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
	"github.com/ptaas/ptaas/webhook"
)

// rig is a fake, a store and a handler that records each change.
type rig struct {
	*ptaastest.Server
	t       *testing.T
	client  *ptaas.Client
	store   watch.Store
	options []watch.Option
	act     func(watch.Change) error // runs after a change is recorded

	mu      sync.Mutex
	changes []watch.Change
}

func newRig(t *testing.T, opts ...watch.Option) *rig {
	t.Helper()
	srv := ptaastest.NewServer(t, ptaastest.WithOffsetCursors())
	return &rig{Server: srv, t: t, client: srv.Client(), store: watch.NewMemoryStore(), options: opts, act: func(watch.Change) error { return nil }}
}

// watcher returns a new watcher on the same store, as after a restart.
func (r *rig) watcher() *watch.Watcher {
	r.t.Helper()
	w, err := watch.New(r.client, r.store, func(_ context.Context, c watch.Change) error {
		r.mu.Lock()
		r.changes = append(r.changes, c)
		r.mu.Unlock()
		return r.act(c)
	}, r.options...)
	require.NoError(r.t, err)
	return w
}

func (r *rig) add(ids ...string) {
	for _, id := range ids {
		r.AddFinding(ptaas.Finding{ID: id})
	}
}

func (r *rig) addMany(n int) (ids []string) {
	for range n {
		ids = append(ids, r.AddFinding(ptaas.Finding{}).ID)
	}
	return ids
}

func (r *rig) carry(id string) string { return r.CarryOver(id, r.AddPentest(ptaas.Pentest{}).ID).ID }

// told returns the changes since it was last called.
func (r *rig) told() (lines []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	lines, r.changes = describe(r.changes), nil
	return lines
}

// describe returns each change as "kind id", then "<root" if that differs, and "*" if it is superseded.
func describe(changes []watch.Change) (lines []string) {
	for _, c := range changes {
		line := fmt.Sprint(c.Kind, " ", c.ID)
		if c.RootID != c.ID {
			line += "<" + c.RootID
		}
		if c.Superseded {
			line += "*"
		}
		lines = append(lines, line)
	}
	return lines
}

// sync makes a pass that must succeed, and returns what it told.
func (r *rig) sync() []string {
	r.t.Helper()
	require.NoError(r.t, r.watcher().Sync(r.t.Context()))
	return r.told()
}

func (r *rig) fullSync() []string {
	r.t.Helper()
	r.Advance(24 * time.Hour)
	return r.sync()
}

// requests returns how many requests f makes.
func (r *rig) requests(f func()) int {
	before := len(r.Requests())
	f()
	return len(r.Requests()) - before
}

func deletion(id string) *ptaas.Event {
	return &ptaas.Event{Action: ptaas.EventFindingDeleted, Subject: ptaas.EventSubject{ID: id}}
}

func TestWhatAChangeHolds(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	pentest := r.AddPentest(ptaas.Pentest{Title: "Q1", AssetID: r.AddAsset(ptaas.Asset{Title: "Shop"}).ID})
	r.AddFinding(ptaas.Finding{ID: "a", Description: "<ServiceImageAttachment at_1>", Attachments: []ptaas.Attachment{{ID: "at_1"}}})
	w := r.watcher()
	require.NoError(t, w.Sync(t.Context()))
	r.SetFindingState("a", "valid_fix")
	require.NoError(t, w.Sync(t.Context()))
	r.DeleteFinding("a")
	require.NoError(t, w.Notify(t.Context(), deletion("a")))
	require.NoError(t, w.Sync(t.Context()))

	require.Len(t, r.changes, 3)
	added, updated, deleted := r.changes[0], r.changes[1], r.changes[2]
	assert.Equal(t, []string{"Acme", "Shop", "<ServiceImageAttachment at_1>"}, []string{added.Org.Name, added.Asset.Title, added.Finding.Description})
	assert.Equal(t, pentest, added.Pentest)
	assert.Equal(t, []ptaas.FindingState{"", "need_fix", "valid_fix"}, []ptaas.FindingState{added.PreviousState, updated.PreviousState, updated.Finding.State})
	assert.Equal(t, watch.Change{Kind: watch.Deleted, Org: added.Org, ID: "a", RootID: "a", PreviousState: "valid_fix"}, deleted)
	assert.Equal(t, []string{"added a", "updated a", "deleted a"}, r.told())

	var logged bytes.Buffer
	slog.New(slog.NewJSONHandler(&logged, nil)).Info(fmt.Sprintf("%s %+v", added, added), "c", added)
	assert.NotRegexp(t, "signature|"+regexp.QuoteMeta(r.OrgToken()), logged.String())
}

func TestParentsThatAreNewOrOutOfReach(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.addMany(1500)
	r.Inject(ptaastest.Fault{Route: "GET /assets", Status: 403})
	late := sync.OnceFunc(func() { r.AddFinding(ptaas.Finding{PentestID: r.AddPentest(ptaas.Pentest{ID: "pt_new"}).ID}) })
	r.act = func(watch.Change) error { late(); return nil }
	require.NoError(t, r.watcher().Sync(t.Context()))
	assert.Nil(t, r.changes[0].Asset)
	assert.Equal(t, "pt_new", r.changes[1500].Pentest.ID)
}

func TestEveryOrganizationUnlessNarrowed(t *testing.T) {
	t.Parallel()
	r := newRig(t, watch.WithOrgs(func(o *ptaas.Org) bool { return o.Name != "Other" }))
	r.add("a")
	r.AddOrg("Other").AddFinding(ptaas.Finding{ID: "b"})
	assert.Equal(t, []string{"added a"}, r.sync())
	r.options = nil
	assert.Equal(t, []string{"added b"}, r.sync())
}

func TestNothingUnchangedComesAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.add("a")
	r.AddAttachment("a", "shot.png", nil)
	assert.Equal(t, []string{"added a"}, r.sync())
	assert.Empty(t, r.sync(), "in the overlap")
	assert.Empty(t, r.fullSync(), "with a new signed URL")

	r.client = r.Client(ptaas.WithHTTPClient(&http.Client{Transport: wiretest.Transport(func(req *http.Request) (*http.Response, error) {
		req.Header.Set("X-Org-Token", r.OrgToken())
		return r.HTTPClient().Do(req)
	})}))
	r.Inject(ptaastest.Fault{Route: "GET /orgs", Body: wiretest.PageOf("", `{"id":"`+r.OrgID()+`","token":"replaced"}`)})
	assert.Empty(t, r.sync(), "under a replaced organization token")
	assert.Equal(t, 2, r.requests(func() { r.sync() }), "and its new checkpoint is kept")
}

func TestAFullPassFindsWhatUpdatedAtHides(t *testing.T) {
	t.Parallel()
	r := newRig(t, watch.WithFullPassEvery(6*time.Hour))
	r.add("edited", "gone")
	r.Advance(time.Hour)
	r.sync()
	r.AddAttachment("edited", "shot.png", nil)
	r.AddFinding(ptaas.Finding{ID: "old", CreatedAt: r.Now().AddDate(-1, 0, 0)})
	r.DeleteFinding("gone")

	r.Advance(5 * time.Hour)
	assert.Empty(t, r.sync())
	r.Advance(time.Hour)
	assert.Equal(t, []string{"added old", "updated edited", "deleted gone"}, r.sync())
	assert.Empty(t, r.fullSync())
}

func TestOnlyA404IsADeletion(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.add("a")
	r.Advance(time.Hour)
	r.sync()

	w := r.watcher()
	require.NoError(t, errors.Join(w.Notify(t.Context(), deletion("a")), w.Notify(t.Context(), deletion("unknown")), w.Sync(t.Context())))
	assert.Empty(t, r.told(), "an event is not")

	r.DeleteFinding("a")
	unlisted := r.Inject(ptaastest.Fault{Route: "GET /orgs", Body: `{"data":[]}`})
	r.Advance(day)
	require.Error(t, r.watcher().Sync(t.Context()))
	assert.Empty(t, r.told(), "nor an organization that is no longer listed")
	unlisted()

	r.Inject(ptaastest.Fault{Route: "GET /findings/a", Times: 1, Status: 403})
	assert.Empty(t, r.fullSync(), "nor a 403")
	assert.Equal(t, 2, r.requests(func() { r.sync() }))

	r.Inject(ptaastest.Fault{Route: "GET /findings/a", Times: 5, Status: 500})
	r.Advance(24 * time.Hour)
	require.ErrorIs(t, w.Sync(t.Context()), ptaas.ErrServer)
	assert.Equal(t, []string{"deleted a"}, r.sync(), "what could not be asked is asked in the next pass")
}

func TestAnEventOutlivesAPassThatFails(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.add("a")
	r.sync()
	r.DeleteFinding("a")
	w := r.watcher()
	require.NoError(t, w.Notify(t.Context(), deletion("a")))
	r.Inject(ptaastest.Fault{Route: "GET /orgs", Times: 1, Status: 403})
	require.Error(t, w.Sync(t.Context()))
	require.NoError(t, w.Sync(t.Context()))
	assert.Equal(t, []string{"deleted a"}, r.told())
}

func TestMassDeletions(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		of, deleted int
		refused     bool
	}{{20, 20, false}, {42, 21, false}, {41, 21, true}} {
		r := newRig(t)
		ids := r.addMany(tt.of)
		r.sync()
		w := r.watcher()
		for _, id := range ids[:tt.deleted] {
			r.DeleteFinding(id)
			require.NoError(t, w.Notify(t.Context(), deletion(id)))
		}
		if tt.refused {
			r.add("new")
			require.ErrorIs(t, w.Sync(t.Context()), watch.ErrMassDeletion)
			require.ErrorIs(t, r.watcher().Sync(t.Context()), watch.ErrMassDeletion)
			assert.Equal(t, []string{"added new"}, r.told())
			r.options = []watch.Option{watch.WithMassDeletions()}
			w = r.watcher()
		}
		require.NoError(t, w.Sync(t.Context()))
		assert.Len(t, r.told(), tt.deleted)
	}
}

func TestHiddenFindingsDoNotAddUpToAMassDeletion(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ids := r.addMany(30)
	r.sync()
	r.Inject(ptaastest.Fault{Route: "GET /findings/{id}", Status: 403})
	for some := range slices.Chunk(ids, 15) {
		for _, id := range some {
			r.DeleteFinding(id)
		}
		assert.Empty(t, r.fullSync())
	}
}

func TestAFindingThatWasHandedOverBeforeACrashGetsItsDeletion(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.add("a")
	var atCrash map[string]string
	r.act = func(watch.Change) (err error) {
		atCrash, err = r.store.Load(t.Context(), r.OrgID())
		return err
	}
	require.NoError(t, r.watcher().Sync(t.Context()))
	r.store = watch.NewMemoryStore()
	require.NoError(t, r.store.Save(t.Context(), r.OrgID(), atCrash))
	r.DeleteFinding("a")
	r.act = func(watch.Change) error { return nil }
	assert.Equal(t, []string{"added a", "deleted a"}, r.sync())
}

func TestWhatFailsComesAgainAndHoldsUpNothing(t *testing.T) {
	t.Parallel()
	r, down := newRig(t), errors.New("the tracker refuses")
	r.add("a", "b")
	broken := r.AddOrg("Broken")
	broken.AddFinding(ptaas.Finding{ID: "c"})
	r.Advance(time.Hour)
	repair := r.Inject(ptaastest.Fault{OrgID: broken.OrgID(), Status: 503})
	r.act = func(c watch.Change) error { return map[string]error{"a": down}[c.ID] }

	for _, want := range [][]string{{"added a", "added b"}, {"added a"}} {
		err := r.watcher().Sync(t.Context())
		require.ErrorIs(t, err, down)
		require.ErrorIs(t, err, ptaas.ErrServer)
		assert.Equal(t, want, r.told())
	}
	repair()
	r.act = func(watch.Change) error { return nil }
	assert.ElementsMatch(t, []string{"added a", "added c"}, r.sync())
}

func TestATrackerThatWasDownCostsAFullReadAndNotARequestEach(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.addMany(300)
	r.Advance(time.Hour)
	r.act = func(watch.Change) error { return errors.New("down") }
	require.ErrorContains(t, r.watcher().Sync(t.Context()), "and 200 more errors")
	r.told()
	r.act = func(watch.Change) error { return nil }
	assert.Equal(t, 5, r.requests(func() { assert.Len(t, r.sync(), 300) }))
}

func TestACleanStopRepeatsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.add("a", "b")
	ctx, stop := context.WithCancel(t.Context())
	r.act = func(watch.Change) error { stop(); return nil }
	require.ErrorIs(t, r.watcher().Sync(ctx), context.Canceled)
	assert.Equal(t, []string{"added a", "added b"}, r.sync())
}

func TestAHandlerThatEndsItsGoroutineFailsOnlyItsFinding(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.add("a", "b")
		r.act = func(c watch.Change) error {
			if <-time.After(2 * time.Second); c.ID == "b" {
				runtime.Goexit()
			}
			return nil
		}
		require.ErrorContains(t, r.watcher().Sync(t.Context()), "Goexit")
		r.act = func(watch.Change) error { return nil }
		assert.Equal(t, []string{"added a", "added b", "added b"}, r.sync())
	})
}

func TestAnUnreadableFieldIsDeliveredAndReported(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Inject(ptaastest.Fault{Route: "GET /findings", Body: wiretest.PageOf("", `{"id":"a","impact":"dire"}`, `{"title":"no id"}`)})
	err := r.watcher().Sync(t.Context())
	require.ErrorAs(t, err, new(*ptaas.DecodeError))
	require.ErrorContains(t, err, "has no id")
	assert.Equal(t, []string{"added a"}, r.told())
}

func TestCarryOvers(t *testing.T) {
	t.Parallel()
	t.Run("keep their root when it is deleted", func(t *testing.T) {
		r := newRig(t)
		r.add("a")
		r.sync()
		b := r.carry("a")
		assert.Equal(t, []string{"updated a*", "added " + b + "<a"}, r.sync())
		r.DeleteFinding("a")
		assert.Equal(t, []string{"deleted a*"}, r.fullSync())
		c := r.carry(b)
		r.DeleteFinding(b)
		assert.Equal(t, []string{"added " + c + "<a", "deleted " + b + "<a*"}, r.fullSync())
		r.DeleteFinding(c)
		assert.Equal(t, []string{"deleted " + c + "<a"}, r.fullSync())
		assert.Empty(t, r.fullSync())
	})
	t.Run("find their root when it comes pages later", func(t *testing.T) {
		r := newRig(t)
		r.add("a")
		b := r.carry("a")
		c := r.carry(b)
		r.addMany(1500)
		r.DeleteFinding(b)
		r.UpdateFinding("a", func(f *ptaas.Finding) { f.Title = "Edited" })
		assert.Subset(t, r.sync(), []string{"added a*", "added " + c + "<a"})
	})
	t.Run("ask for a predecessor that the read did not bring", func(t *testing.T) {
		r := newRig(t)
		r.add("a")
		b := r.carry("a")
		c := r.carry(b)
		r.DeleteFinding("a")
		r.Inject(ptaastest.Fault{Route: "GET /findings", Body: wiretest.PageOf("", `{"id":"`+c+`","predecessor_id":"`+b+`"}`)})
		assert.Equal(t, []string{"added " + b + "<a*", "added " + c + "<a"}, r.sync())
	})
	t.Run("that loop are still delivered", func(t *testing.T) {
		r := newRig(t)
		r.Inject(ptaastest.Fault{Route: "GET /findings", Body: wiretest.PageOf("", `{"id":"a","predecessor_id":"b"}`, `{"id":"b","predecessor_id":"a"}`)})
		assert.Len(t, r.sync(), 2)
	})
	t.Run("that are undone leave the original in charge", func(t *testing.T) {
		for _, deletedFirst := range []bool{true, false} {
			r := newRig(t)
			r.add("a")
			b := r.carry("a")
			r.sync()
			r.DeleteFinding(b)
			if deletedFirst {
				r.fullSync()
			}
			r.UpdateFinding("a", func(f *ptaas.Finding) { f.State, f.SuccessorID = "need_fix", "" })
			told := append(r.fullSync(), r.sync()...)
			assert.Equal(t, "updated a", told[len(told)-1])
			assert.Empty(t, r.fullSync())
		}
	})
	t.Run("that are linked late leave each finding its own ticket", func(t *testing.T) {
		r := newRig(t)
		r.add("a", "b")
		r.sync()
		r.UpdateFinding("a", func(f *ptaas.Finding) { f.State, f.SuccessorID = "carried_over", "b" })
		assert.Equal(t, []string{"updated a"}, r.sync())
	})
	t.Run("leave their ticket alone when the copy was never seen", func(t *testing.T) {
		r := newRig(t)
		r.add("a")
		r.sync()
		b := r.carry("a")
		r.DeleteFinding(b)
		assert.Equal(t, []string{"updated a*"}, r.sync())
		assert.Empty(t, r.fullSync())
	})
}

func TestRun(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var (
			logged   bytes.Buffer
			reported atomic.Int32
		)
		r := newRig(t, watch.WithLogger(slog.New(slog.NewTextHandler(&logged, nil))), watch.WithErrorHandler(func(error) { reported.Add(1) }))
		r.client = realClient(t, r.Server)
		r.add("a")
		r.Inject(ptaastest.Fault{Route: "GET /findings", Times: 1, Status: 403})
		w, ended := r.watcher(), make(chan error)
		ctx, stop := context.WithCancel(t.Context())
		go func() { ended <- w.Run(ctx) }()

		<-time.After(5*time.Minute - time.Second)
		assert.Empty(t, r.told())
		<-time.After(2 * time.Second)
		assert.Equal(t, []string{"added a"}, r.told(), "it goes on after an error")

		handler, err := webhook.NewHandler("s3", w.Notify)
		require.NoError(t, err)
		r.Receive("https://in.test", handler)
		_, err = r.client.Webhooks.Create(ctx, ptaas.WebhookCreateParams{
			Name: "in", URL: "https://in.test", Secret: "s3", SubscribedEventTypes: []ptaas.EventAction{ptaas.EventFindingDeleted, ptaas.EventFindingUpdated},
		})
		require.NoError(t, err)
		r.DeleteFinding("a")
		synctest.Wait()
		assert.Equal(t, []string{"deleted a"}, r.told(), "an event wakes it")

		r.add("b")
		requests := r.requests(func() {
			start := time.Now()
			for i := range 5000 {
				r.UpdateFinding("b", func(f *ptaas.Finding) { f.Title = fmt.Sprint(i) })
			}
			assert.Zero(t, time.Since(start), "events are answered at once")
			<-time.After(time.Minute)
		})
		assert.Equal(t, 3, requests, "one pass for 5,000 events")

		stop()
		require.ErrorIs(t, <-ended, context.Canceled)
		assert.Equal(t, int32(1), reported.Load())
		assert.Contains(t, logged.String(), "403 Forbidden")
	})
}

// realClient returns a client that sleeps, for use under synctest.
func realClient(t *testing.T, srv *ptaastest.Server) *ptaas.Client {
	t.Helper()
	client, err := ptaas.NewClient(ptaas.WithBaseURL(wiretest.Base), ptaas.WithToken(srv.APIToken()), ptaas.WithOrgToken(srv.OrgToken()), ptaas.WithHTTPClient(srv.HTTPClient()))
	require.NoError(t, err)
	return client
}

func TestOrganizationsAreReadTogetherAndToldOneAtATime(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.client = realClient(t, r.Server)
		r.add("a")
		for range 11 {
			r.AddOrg("Other").AddFinding(ptaas.Finding{})
		}
		r.Inject(ptaastest.Fault{Delay: 2 * time.Second})
		var calls atomic.Int32
		r.act = func(watch.Change) error {
			defer calls.Add(-1)
			assert.Equal(t, int32(1), calls.Add(1))
			<-time.After(time.Millisecond)
			return nil
		}
		start := time.Now()
		oneAfterAnother := time.Duration(r.requests(func() { assert.Len(t, r.sync(), 12) })) * 2 * time.Second
		t.Logf("%v of %v", time.Since(start), oneAfterAnother)
		assert.Less(t, time.Since(start), oneAfterAnother/3)

		r.Advance(time.Hour)
		r.sync()
		assert.Equal(t, 13, r.requests(func() { r.sync() }), "an idle pass")
	})
}

func TestRequestsForTenThousandFindings(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ids, later := r.addMany(9000), r.AddPentest(ptaas.Pentest{})
	for _, id := range ids[:1000] {
		r.CarryOver(id, later.ID)
	}
	for _, id := range ids[:500] { // These originals now come after their copies.
		r.UpdateFinding(id, func(f *ptaas.Finding) { f.Title = "Edited" })
	}
	r.Advance(time.Hour)
	assert.Equal(t, 15, r.requests(func() { assert.Len(t, r.sync(), 10_000) }))
	assert.Equal(t, 2, r.requests(func() { assert.Empty(t, r.sync()) }))
	assert.Equal(t, 14, r.requests(func() { assert.Empty(t, r.fullSync()) }))

	r.DeleteFinding(ids[5000])
	w := r.watcher()
	require.NoError(t, w.Notify(t.Context(), deletion(ids[5000])))
	assert.Equal(t, 18, r.requests(func() { require.NoError(t, w.Sync(t.Context())) }))
	assert.Equal(t, []string{"deleted " + ids[5000]}, r.told())
}

func TestTheStoreHoldsNoTextOrToken(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.AddFinding(ptaas.Finding{ID: "a", Title: "hunter2", Description: "hunter2"})
	r.sync()
	entries, err := r.store.Load(t.Context(), r.OrgID())
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"version", "checkpoint", "full_pass", "f/a"}, slices.Collect(maps.Keys(entries)))
	assert.NotRegexp(t, "hunter2|"+r.APIToken()+"|"+regexp.QuoteMeta(r.OrgToken()), fmt.Sprint(entries))
}

func TestABadStoreIsNeverTakenForAnEmptyOne(t *testing.T) {
	t.Parallel()
	for want, damage := range map[string]map[string]string{
		"later format, version 3":     {"version": "3"},
		"no format version":           {"version": ""},
		`damaged at key "f/a"`:        {"f/a": `{"hash":`},
		`damaged at key "checkpoint"`: {"checkpoint": "cp1_"},
		`damaged at key "g/a"`:        {"g/a": "{}"},
	} {
		r := newRig(t)
		r.add("a")
		r.sync()
		require.NoError(t, r.store.Save(t.Context(), r.OrgID(), damage))
		require.ErrorContains(t, r.watcher().Sync(t.Context()), want)
		assert.Empty(t, r.told())
	}
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	client, store, handle := ptaastest.NewServer(t).Client(), watch.NewMemoryStore(), func(context.Context, watch.Change) error { return nil }
	errOf := func(_ *watch.Watcher, err error) error { return err }
	for want, err := range map[string]error{
		"the client":         errOf(watch.New(nil, store, handle)),
		"the store":          errOf(watch.New(client, nil, handle)),
		"the handler is nil": errOf(watch.New(client, store, nil)),
		"WithInterval":       errOf(watch.New(client, store, handle, watch.WithInterval(0))),
		"WithHandlerTimeout": errOf(watch.New(client, store, handle, watch.WithHandlerTimeout(0))),
		"WithConcurrentOrgs": errOf(watch.New(client, store, handle, watch.WithConcurrentOrgs(0))),
		"WithFullPassEvery":  errOf(watch.New(client, store, handle, watch.WithFullPassEvery(-1))),
	} {
		t.Run(want, func(t *testing.T) {
			require.ErrorContains(t, err, want)
		})
	}
}

func TestABadArgumentMatchesErrInvalid(t *testing.T) {
	t.Parallel()
	require.ErrorIs(t, wiretest.ErrOf(watch.New(nil, nil, nil)), ptaas.ErrInvalid)
	require.ErrorIs(t, wiretest.ErrOf(watch.New(nil, nil, nil, watch.WithInterval(-1))), ptaas.ErrInvalid)
}
