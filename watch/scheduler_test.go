package watch_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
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
)

// timeToDeliver adds a finding, tells a watcher that is running, and waits for its ticket.
func (s *service) timeToDeliver(w *watch.Watcher, org, id string) time.Duration {
	start := time.Now()
	s.put(org, row{id: id})
	require.NoError(s.t, w.Notify(s.t.Context(), event(ptaas.EventFindingPublished, id)))
	for done := false; !done && time.Since(start) < time.Hour; wait(time.Second) {
		s.locked(func() { done = s.tickets[id] != "" })
	}
	return time.Since(start)
}

func takesASecond(context.Context, watch.Change) error {
	wait(time.Second)
	return nil
}

func TestOrganizationsDoNotWaitForEachOther(t *testing.T) {
	t.Parallel()
	for busy, limit := range map[int]time.Duration{1: 5 * time.Second, 8: time.Minute, 20: 5 * time.Minute} {
		scenario(t, fmt.Sprint(busy, " are busy"), func(t *testing.T, s *service) {
			for i := range busy {
				s.seed(fmt.Sprint("busy", i), 10_000/busy)
			}
			s.org("quiet")
			s.handle = takesASecond
			w := s.run()
			wait(4 * time.Minute)
			assert.Less(t, s.timeToDeliver(w, "quiet", "new"), limit)
		})
	}
	scenario(t, "eight hang", func(t *testing.T, s *service) {
		for i := range 8 {
			s.org(fmt.Sprint("stuck", i))
		}
		s.org("quiet")
		s.fault = func(r *http.Request) (int, string) {
			if strings.HasPrefix(r.Header.Get("X-Org-Token"), "stuck") {
				return hang, ""
			}
			return 0, ""
		}
		assert.Less(t, s.timeToDeliver(s.run(), "quiet", "new"), 70*time.Second)
	})
	scenario(t, "nor what is new for a long audit", func(t *testing.T, s *service) {
		s.seed("a", 2000)
		s.sync()
		s.handle = takesASecond
		require.NoError(t, s.watcher().Resend(t.Context()))
		w := s.run()
		wait(2 * time.Minute)
		assert.Less(t, s.timeToDeliver(w, "a", "new"), 5*time.Second)
		wait(35 * time.Minute)
		assert.Len(t, s.told(), 2001, "each once")
	})
	scenario(t, "more are busy than can run at once", func(t *testing.T, s *service) {
		for i := range 20 {
			s.seed(fmt.Sprint("busy", i), 100)
		}
		s.handle = takesASecond
		require.Error(t, s.syncWithin(5*time.Minute))
		for i := range 20 {
			assert.Contains(t, s.tickets, fmt.Sprint("busy", i, "-0"))
		}
	})
	scenario(t, "one is busy beside many that are idle", func(t *testing.T, s *service) {
		for i := range 300 {
			s.org(fmt.Sprint("idle", i))
		}
		s.seed("busy", 600)
		s.handle = takesASecond
		s.run(watch.WithInterval(time.Minute))
		wait(20 * time.Minute)
		assert.Len(t, s.told(), 600)
	})
	scenario(t, "Sync finishes those that yielded", func(t *testing.T, s *service) {
		for i := range 20 {
			s.seed(fmt.Sprint("busy", i), 30)
		}
		calls := s.refuse("busy", time.Second)
		require.ErrorIs(t, s.watcher().Sync(t.Context()), errRefused)
		assert.Equal(t, int64(600), calls.Load())
	})
}

func TestHundredsOfOrganizations(t *testing.T) {
	t.Parallel()
	scenario(t, "are all reached by short syncs", func(t *testing.T, s *service) {
		for i := range 500 {
			s.seed(fmt.Sprint("org", i), 1)
		}
		s.limited, s.latency = true, 100*time.Millisecond
		for range 5 {
			_ = s.syncWithin(4 * time.Minute)
			wait(time.Minute)
		}
		assert.Len(t, s.tickets, 500)
	})
	scenario(t, "leave room for other calls", func(t *testing.T, s *service) {
		wiretest.Long(t)
		for i := range 500 {
			s.org(fmt.Sprint("org", i))
		}
		s.limited, s.latency = true, 100*time.Millisecond
		w := s.run(watch.WithFullPassEvery(20 * time.Minute))
		for range 360 {
			next := time.After(10 * time.Second)
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			_, err := s.client.ForOrg(&ptaas.Org{Token: "org0"}).Assets.List(nil).Collect(ctx)
			cancel()
			require.NoError(t, err)
			<-next
		}
		s.locked(func() {
			for minute, reads := range s.used {
				assert.LessOrEqual(t, reads, 40+6, "at %v", minute)
			}
		})
		assert.False(t, slices.ContainsFunc(w.Status().Orgs, func(o watch.OrgStatus) bool { return time.Since(o.SyncedAt) > 45*time.Minute }))
	})
	scenario(t, "and so do the pages of long lists", func(t *testing.T, s *service) {
		s.seed("a", 6000)
		s.seedOthers("a", scanner, "d", 75)
		s.pageSize = 1
		require.NoError(t, s.watcher(allKinds...).Sync(t.Context()))
		wait(day)
		clear(s.used)
		s.run(watch.WithDASTFindings(), watch.WithInterval(time.Minute))
		wait(6 * time.Minute)
		s.locked(func() { assert.InDelta(t, 40, slices.Max(slices.Collect(maps.Values(s.used))), 2) })
	})
	scenario(t, "are not paced under a short interval", func(t *testing.T, s *service) {
		for i := range 100 {
			s.org(fmt.Sprint("org", i))
		}
		assert.Len(t, s.requestsOf(func() { s.run(watch.WithInterval(59 * time.Second)); wait(time.Second) }), 101)
	})
	scenario(t, "are not paced while they have changes", func(t *testing.T, s *service) {
		for i := range 100 {
			s.seed(fmt.Sprint("org", i), 1)
		}
		s.run()
		wait(time.Second)
		assert.Len(t, s.told(), 100)
		assert.Len(t, s.requestsOf(func() { wait(5 * time.Minute) }), 40, "but they are again in the next round")
	})
	scenario(t, "do not wait for those that another watcher holds", func(t *testing.T, s *service) {
		for i := range 8 {
			s.org(fmt.Sprint(i))
			_, _, err := s.store.(watch.Locker).Lock(t.Context(), fmt.Sprint(i))
			require.NoError(t, err)
		}
		s.org("free")
		w := s.run()
		wait(50 * time.Second)
		assert.Less(t, s.timeToDeliver(w, "free", "new"), 5*time.Second)
	})
}

func TestAReadThatCannotResumeDoesNotYield(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, watch.WithInterval(time.Minute))
		for i := range 1100 {
			r.AddFinding(ptaas.Finding{ID: fmt.Sprint("vl_", i), CreatedAt: r.Now()}) // They share one updated_at.
		}
		r.Advance(time.Hour)
		r.sync()
		r.DeleteFinding("vl_7")
		r.Advance(day)
		r.client = realClient(t, r.Server)
		r.Inject(ptaastest.Fault{Route: "GET /findings", Delay: 30 * time.Second})
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		r.act = func(watch.Change) error { cancel(); return nil }
		require.Error(t, r.watcher().Run(ctx))
		assert.Equal(t, []string{"deleted vl_7"}, r.told())
	})
}

// unshared hides that a store is a Locker.
type unshared struct{ watch.Store }

func TestOnePassAtATime(t *testing.T) {
	t.Parallel()
	together := func(t *testing.T, s *service, watchers ...*watch.Watcher) {
		t.Helper()
		s.seed("a", 10)
		s.handle = takesASecond
		var syncs sync.WaitGroup
		for _, w := range watchers {
			syncs.Go(func() { assert.NoError(t, w.Sync(t.Context())) })
		}
		syncs.Wait()
		assert.Len(t, s.told(), 10)
	}
	scenario(t, "in one watcher", func(t *testing.T, s *service) {
		s.store = unshared{s.store}
		w := s.watcher()
		together(t, s, w, w)
	})
	scenario(t, "among watchers that share a Locker", func(t *testing.T, s *service) { together(t, s, s.watcher(), s.watcher()) })
	scenario(t, "and Run comes back with its events", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.sync()
		s.seed("b", 1)
		s.remove("a", "a-0")
		_, unlock, err := s.store.(watch.Locker).Lock(t.Context(), "a")
		require.NoError(t, err)
		w := s.run(watch.WithErrorHandler(func(err error) { t.Error(err) }))
		require.NoError(t, w.Notify(t.Context(), deletion("a-0")))
		wait(time.Minute)
		assert.Equal(t, []string{"added b-0"}, s.told())
		unlock()
		wait(2 * time.Second)
		assert.Equal(t, []string{"deleted a-0"}, s.told())
	})
}

// losable is a Locker whose lock the test can take away. Its lockCtx does not end with ctx.
type losable struct {
	watch.Store
	lose context.CancelFunc
}

func (l *losable) Lock(context.Context, string) (lockCtx context.Context, unlock func(), err error) {
	lockCtx, l.lose = context.WithCancel(context.Background())
	return lockCtx, l.lose, nil
}

func TestALockThatEnds(t *testing.T) {
	t.Parallel()
	scenario(t, "ends the handler's context, and nothing more is saved", func(t *testing.T, s *service) {
		s.seed("a", 2)
		store := &losable{Store: s.store}
		s.store = store
		s.handle = func(ctx context.Context, _ watch.Change) error {
			store.lose()
			return map[bool]error{true: errRefused}[ctx.Err() == nil]
		}
		require.ErrorContains(t, s.watcher().Sync(t.Context()), "lock was lost")
		s.refuse("nothing", 0)
		assert.Equal(t, []string{"added a-0", "added a-0", "added a-1"}, s.sync())
	})
	scenario(t, "is not needed to stop a pass", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.store = &losable{Store: s.store}
		s.refuse("a", day)
		start := time.Now()
		require.ErrorIs(t, s.syncWithin(time.Minute), context.DeadlineExceeded)
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

// faultyStore runs fault before each load of the organization "a".
type faultyStore struct {
	watch.Store
	fault func(context.Context) error
}

func (s faultyStore) Load(ctx context.Context, orgID string) (map[string]string, error) {
	if orgID == "a" {
		return nil, s.fault(ctx)
	}
	return s.Store.Load(ctx, orgID)
}

func TestAStoreThatFailsForOneOrganization(t *testing.T) {
	t.Parallel()
	for want, fault := range map[string]func(context.Context) error{
		"a bug":             func(context.Context) error { panic("a bug") },
		"deadline exceeded": func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		scenario(t, want, func(t *testing.T, s *service) {
			s.seed("a", 1)
			s.seed("b", 1)
			s.store = faultyStore{s.store, fault}
			require.ErrorContains(t, s.watcher().Sync(t.Context()), want)
			assert.Equal(t, []string{"added b-0"}, s.told())
		})
	}
}

func TestTheHandlersNeverOverlap(t *testing.T) {
	t.Parallel()
	scenario(t, "", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.seed("b", 10)
		var running, reports atomic.Int32
		alone := func() {
			defer running.Add(-1)
			assert.Equal(t, int32(1), running.Add(1))
			wait(time.Second)
		}
		s.handle = func(context.Context, watch.Change) error { alone(); return errRefused }
		s.run(watch.WithErrorHandler(func(error) { alone(); reports.Add(1) }))
		wait(time.Minute)
		assert.Equal(t, int32(2), reports.Load())
	})
}

func TestStatus(t *testing.T) {
	t.Parallel()
	scenario(t, "", func(t *testing.T, s *service) {
		s.seed("a", 3)
		s.seed("b", 1)
		s.refuse("a-1", 0)
		w, start := s.watcher(), time.Now()
		assert.Equal(t, watch.Status{}, w.Status())
		require.Error(t, w.Sync(t.Context()))
		status := w.Status()
		require.ErrorIs(t, status.Orgs[0].Err, errRefused)
		status.Orgs[0].Err = nil
		assert.Equal(t, watch.Status{Orgs: []watch.OrgStatus{
			{ID: "a", Name: "Name of a", SyncedAt: start, Findings: 3, Pending: 1}, {ID: "b", Name: "Name of b", SyncedAt: start, Findings: 1},
		}}, status)

		wait(time.Hour)
		s.fail("/orgs", 401, "")
		require.Error(t, w.Sync(t.Context()))
		require.ErrorIs(t, w.Status().Err, ptaas.ErrUnauthorized)

		delete(s.orgs, "b")
		s.fail("/findings", 500, "")
		require.Error(t, w.Sync(t.Context()))
		status = w.Status()
		require.NoError(t, status.Err)
		require.ErrorIs(t, status.Orgs[0].Err, ptaas.ErrServer)
		assert.Equal(t, start, status.Orgs[0].SyncedAt)
		require.ErrorContains(t, status.Orgs[1].Err, "no longer listed")
	})
}

func TestResendKeepsRootsAndDeletions(t *testing.T) {
	t.Parallel()
	scenario(t, "", func(t *testing.T, s *service) {
		s.put("a", row{id: "copy", predecessor: "first"}, row{id: "first", predecessor: "lost"}, row{id: "gone"})
		s.sync()
		s.remove("a", "first", "gone")
		require.NoError(t, s.watcher().Resend(t.Context()))
		assert.ElementsMatch(t, []string{"updated copy<lost", "deleted first<lost*", "deleted gone"}, s.sync())
		assert.Empty(t, s.sync())
	})
}

func TestReportingAnErrorStopsNoPass(t *testing.T) {
	t.Parallel()
	scenario(t, "", func(t *testing.T, s *service) {
		s.seed("slow", 1)
		s.org("failing")
		s.org("third")
		s.handle = func(context.Context, watch.Change) error { wait(10*time.Minute + 30*time.Second); return nil }
		passes := map[string]int{}
		s.fault = func(r *http.Request) (int, string) {
			org := r.Header.Get("X-Org-Token")
			passes[org]++
			return map[string]int{"failing": 403}[org], ""
		}
		var reported atomic.Int32
		s.run(watch.WithInterval(time.Minute), watch.WithErrorHandler(func(err error) {
			reported.Add(int32(strings.Count(err.Error(), "403")))
		}))
		wait(10*time.Minute + time.Second)
		s.locked(func() { assert.Equal(t, []int{11, 11}, []int{passes["failing"], passes["third"]}) })
		wait(30 * time.Second)
		assert.Equal(t, int32(11), reported.Load(), "and none is lost")
	})
}

func TestRunFollowsTheListOfOrganizations(t *testing.T) {
	t.Parallel()
	scenario(t, "", func(t *testing.T, s *service) {
		s.org("a")
		s.org("b")
		w := s.run()
		wait(time.Minute)
		s.fail("/orgs", 403, ownError)
		assert.Less(t, s.timeToDeliver(w, "a", "new"), 5*time.Second, "the last list serves while that fails")

		s.fail("/orgs", 200, wiretest.PageOf("", `{"id":"a","token":"b"}`))
		s.put("b", row{id: "under-a-new-token"})
		wait(11 * time.Minute)
		s.told()
		assert.Equal(t, []string{"/findings", "/orgs"}, slices.Sorted(slices.Values(s.requestsOf(func() { wait(5 * time.Minute) }))), "b has gone")
		entries, err := s.store.Load(t.Context(), "a")
		require.NoError(t, err)
		assert.Contains(t, entries, "f/under-a-new-token")
	})
}

func TestCronUnderALowRateLimitReachesEveryOrganization(t *testing.T) {
	t.Parallel()
	scenario(t, "", func(t *testing.T, s *service) {
		for i := range 200 {
			s.org(fmt.Sprint("org", i))
		}
		read := map[string]bool{}
		s.fault = func(r *http.Request) (int, string) {
			read[r.Header.Get("X-Org-Token")] = true
			return 0, ""
		}
		for range 5 {
			s.connect(ptaas.WithRateLimit(25, 5))
			require.Error(t, s.syncWithin(2*time.Minute))
			wait(5 * time.Minute)
		}
		assert.Len(t, read, 1+200)
	})
}

func TestConcurrentOrgs(t *testing.T) {
	t.Parallel()
	scenario(t, "let one tracker hang and hold up no other", func(t *testing.T, s *service) {
		s.seed("hung", 100)
		s.seed("other", 100)
		s.handle = func(ctx context.Context, c watch.Change) error {
			if wait(250 * time.Millisecond); c.Org.ID == "hung" {
				<-ctx.Done()
			}
			return ctx.Err()
		}
		s.run(watch.WithConcurrentOrgs(2))
		wait(26 * time.Second)
		assert.Len(t, s.told(), 100)
	})
	scenario(t, "are at most n, each in order", func(t *testing.T, s *service) {
		want := map[string][]string{}
		for i := range 5 {
			want[fmt.Sprint(i)] = s.seed(fmt.Sprint(i), 20)
		}
		got, running, most := map[string][]string{}, map[string]bool{}, 0
		s.handle = func(_ context.Context, c watch.Change) error {
			s.locked(func() {
				assert.NotContains(t, running, c.Org.ID)
				running[c.Org.ID], got[c.Org.ID] = true, append(got[c.Org.ID], c.ID)
				most = max(most, len(running))
			})
			wait(time.Second)
			s.locked(func() { delete(running, c.Org.ID) })
			return nil
		}
		require.NoError(t, s.watcher(watch.WithConcurrentOrgs(3)).Sync(t.Context()))
		assert.Equal(t, 3, most)
		assert.Equal(t, want, got)
	})
	scenario(t, "do not keep the error handler waiting", func(t *testing.T, s *service) {
		s.seed("x", 1)
		s.seed("y", 1)
		s.refuse("", day)
		var reports atomic.Int32
		s.run(watch.WithConcurrentOrgs(2), watch.WithInterval(time.Minute), watch.WithErrorHandler(func(error) { reports.Add(1) }))
		wait(time.Second)
		s.fail("/orgs", 403, ownError)
		wait(time.Minute)
		assert.Equal(t, int32(1), reports.Load())
	})
}

func TestListingTheOrganizations(t *testing.T) {
	t.Parallel()
	scenario(t, "warns only if there is none to watch", func(t *testing.T, s *service) {
		var log bytes.Buffer
		w := s.watcher(logTo(&log), watch.WithOrgs(func(o *ptaas.Org) bool { return o.ID == "a" }))
		s.org("excluded")
		require.NoError(t, w.Sync(t.Context()))
		s.org("a")
		require.NoError(t, w.Sync(t.Context()))
		s.fail("/orgs", 400, "")
		require.Error(t, w.Sync(t.Context()))
		assert.Equal(t, 1, strings.Count(log.String(), "no organization to watch"))
	})
	scenario(t, "asks WithOrgs once about each", func(t *testing.T, s *service) {
		s.org("a")
		calls := 0
		w := s.watcher(watch.WithOrgs(func(*ptaas.Org) bool { calls++; return true }))
		require.NoError(t, errors.Join(w.Sync(t.Context()), w.Sync(t.Context())))
		assert.Equal(t, 2, calls)
	})
	scenario(t, "starts again on one that comes back", func(t *testing.T, s *service) {
		s.org("a")
		w := s.run()
		wait(time.Minute)
		s.fail("/orgs", 200, wiretest.PageOf(""))
		wait(5 * time.Minute)
		s.fail("", 0, "")
		assert.Less(t, s.timeToDeliver(w, "a", "new"), 5*time.Second)
	})
}
