package watch_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/watch"
)

func logTo(log *bytes.Buffer) watch.Option {
	return watch.WithLogger(slog.New(slog.NewTextHandler(log, nil)))
}

// outageStore fails while down is true.
type outageStore struct {
	watch.Store
	down *atomic.Bool
}

func (s outageStore) Load(ctx context.Context, orgID string) (map[string]string, error) {
	if s.down.Load() {
		return nil, errInjected
	}
	return s.Store.Load(ctx, orgID)
}

func TestATroubleIsReportedAfterItsGraceAndUntilItEnds(t *testing.T) {
	t.Parallel()
	mendService := func(s *service) { s.fail("", 0, "") }
	for name, tt := range map[string]struct {
		begin, end func(*service)
		says       string
		wraps      error
	}{
		"the organizations cannot be listed": {func(s *service) { s.fail("/orgs", 401, "") }, mendService, "cannot be listed", ptaas.ErrUnauthorized},
		"there is none":                      {func(s *service) { s.fail("/orgs", 200, `{"data":[]}`) }, mendService, "no organization to watch", nil},
		"one is no longer listed": {
			func(s *service) { s.fail("/orgs", 200, `{"data":[{"resource":{"id":"b","token":"b"}}]}`) }, mendService, `"a" has not been listed`, nil,
		},
		"its findings cannot be read": {func(s *service) { s.fail("/findings?", 500, "") }, mendService, "catching up", ptaas.ErrServer},
		"the scanner's list is lost":  {func(s *service) { s.fail(scanner, 403, ownError) }, mendService, "lost access to its dast findings", ptaas.ErrForbidden},
		"the store fails": {
			func(s *service) { s.store.(outageStore).down.Store(true) }, func(s *service) { s.store.(outageStore).down.Store(false) }, "loading from the store", errInjected,
		},
		"a mass deletion waits": {
			func(s *service) { s.fail(scanner, 200, `{"data":[]}`) }, mendService, "WithMassDeletions", watch.ErrMassDeletion,
		},
		"a finding keeps failing": {
			func(s *service) { s.put("a", row{id: "bad"}) }, func(s *service) { s.put("a", row{id: "bad", state: "valid_fix"}) }, `: finding "bad"`, errRefused,
		},
	} {
		scenario(t, name, func(t *testing.T, s *service) {
			s.org("b")
			s.seedOthers("a", scanner, "d", 30)
			s.store = outageStore{s.store, new(atomic.Bool)}
			s.handle = func(_ context.Context, c watch.Change) error {
				return map[bool]error{true: errRefused}[c.ID == "bad" && c.Finding.IsOutstanding()]
			}
			w := s.run(allKinds...)
			wait(time.Minute)
			require.NoError(t, w.CheckHealth(0))

			tt.begin(s)
			wait(time.Hour)
			require.NoError(t, w.CheckHealth(time.Hour))
			wait(time.Hour)
			err := w.CheckHealth(time.Hour)
			require.ErrorContains(t, err, tt.says)
			if tt.wraps != nil {
				require.ErrorIs(t, err, tt.wraps)
			}

			tt.end(s)
			wait(11 * time.Minute)
			require.NoError(t, w.CheckHealth(0))
			assert.Empty(t, s.closedTickets())
		})
	}
}

func TestHealth(t *testing.T) {
	t.Parallel()
	scenario(t, "when every audit fails for four days", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.sync()
		s.fault = func(r *http.Request) (int, string) { return map[bool]int{true: 403}[isAudit(r)], "" }
		w := s.run()
		wait(day + 2*time.Hour)
		for range 4 * 24 {
			require.ErrorContains(t, w.CheckHealth(time.Hour), "reading every finding")
			wait(time.Hour)
		}
	})
	scenario(t, "when a mass deletion waits, and each audit takes several passes", func(t *testing.T, s *service) {
		ids := s.seed("a", 9000)
		s.sync()
		s.remove("a", ids[:5000]...)
		s.latency = 20 * time.Second
		w := s.run()
		for range 30 {
			s.notify(w, ids[0])
			wait(time.Minute)
		}
		require.ErrorIs(t, w.CheckHealth(15*time.Minute), watch.ErrMassDeletion)
	})
	scenario(t, "when the tracker hangs for 20 organizations", func(t *testing.T, s *service) {
		for i := range 20 {
			s.seed(fmt.Sprint("org", i), 3)
		}
		var isMended atomic.Bool
		s.handle = func(ctx context.Context, _ watch.Change) error {
			if !isMended.Load() {
				<-ctx.Done()
			}
			return ctx.Err()
		}
		w := s.run()
		wait(time.Hour)
		require.NoError(t, w.CheckHealth(time.Hour))
		wait(29 * time.Minute)
		for range 60 {
			require.ErrorContains(t, w.CheckHealth(time.Hour), "every call of the handler has failed")
			wait(7 * time.Minute)
		}
		isMended.Store(true)
		wait(2 * time.Hour)
		require.NoError(t, w.CheckHealth(time.Hour))
	})
	scenario(t, "when calls have failed in a row, and another replica has delivered them", func(t *testing.T, s *service) {
		s.seed("a", 9)
		var isMended atomic.Bool
		s.handle = func(ctx context.Context, _ watch.Change) error {
			if !isMended.Load() {
				<-ctx.Done()
			}
			return ctx.Err()
		}
		w := s.watcher()
		require.Error(t, w.Sync(t.Context()))
		require.Error(t, w.CheckHealth(time.Hour))
		isMended.Store(true)
		s.sync()
		wait(15 * time.Minute)
		require.NoError(t, w.CheckHealth(time.Hour))

		isMended.Store(false)
		s.put("a", row{id: "new"})
		require.Error(t, w.Sync(t.Context()))
		require.NoError(t, w.CheckHealth(time.Hour), "one more failure, after a pause, is a single one")
	})
	scenario(t, "when the error handler does not return", func(t *testing.T, s *service) {
		s.org("a")
		s.fail("/findings", 403, ownError)
		w := s.run(watch.WithErrorHandler(func(error) { wait(2 * time.Hour) }))
		wait(time.Minute)
		s.fail("", 0, "")
		wait(time.Hour)
		require.NoError(t, w.CheckHealth(time.Hour))
		wait(10 * time.Minute)
		require.ErrorContains(t, w.CheckHealth(time.Hour), "the error handler")
		wait(time.Hour)
		require.NoError(t, w.CheckHealth(0))
	})
	scenario(t, "when a finding is refused six minutes into a first import", func(t *testing.T, s *service) {
		s.seed("a", 5000)
		var refusals atomic.Int32
		s.handle = func(_ context.Context, c watch.Change) error {
			wait(time.Second)
			return map[bool]error{true: errRefused}[c.ID == "a-360" && refusals.Add(1) == 1]
		}
		w := s.run()
		for range 90 {
			wait(time.Minute)
			require.NoError(t, w.CheckHealth(0))
		}
		assert.Equal(t, int32(2), refusals.Load())
	})
	scenario(t, "when a finding has an unreadable field", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.org("a").rows[0].more = `,"impact":"dire"`
		w := s.run(watch.WithFullPassEvery(time.Minute))
		wait(time.Hour)
		require.ErrorAs(t, w.Status().Orgs[0].Err, new(*ptaas.DecodeError))
		require.NoError(t, w.CheckHealth(0))
	})
	scenario(t, "when another replica holds the organization, and then delivers a finding", func(t *testing.T, s *service) {
		s.seed("a", 1)
		var isDown atomic.Bool
		s.handle = func(context.Context, watch.Change) error { return map[bool]error{true: errRefused}[isDown.Load()] }
		isDown.Store(true)
		_, unlock, err := s.store.(watch.Locker).Lock(t.Context(), "a")
		require.NoError(t, err)
		w := s.run()
		wait(2 * time.Hour)
		require.NoError(t, w.CheckHealth(0))
		unlock()
		wait(2 * time.Hour)
		require.Error(t, w.CheckHealth(time.Hour))
		isDown.Store(false)
		s.sync()
		wait(6 * time.Minute)
		require.NoError(t, w.CheckHealth(0))
	})
	scenario(t, "when calls of Sync are cut short", func(t *testing.T, s *service) {
		s.seed("a", 100)
		s.handle = takesASecond
		w := s.watcher()
		syncBriefly := func() {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			require.Error(t, w.Sync(ctx))
		}
		syncBriefly()
		syncBriefly()
		require.NoError(t, w.CheckHealth(0), "that is no failure")

		s.fail("/findings", 403, ownError)
		syncBriefly()
		wait(time.Hour)
		syncBriefly()
		s.fail("", 0, "")
		syncBriefly()
		require.ErrorIs(t, w.CheckHealth(time.Minute), ptaas.ErrForbidden, "and no success")
	})
	scenario(t, "when nothing is running", func(t *testing.T, s *service) {
		s.org("a")
		w := s.watcher()
		for range 2 {
			wait(time.Hour)
			require.NoError(t, w.CheckHealth(time.Hour))
			wait(time.Second)
			require.ErrorContains(t, w.CheckHealth(time.Hour), "neither Run nor Sync")
			require.NoError(t, w.Sync(t.Context()))
		}
		w = s.run()
		wait(time.Second)
		require.NoError(t, w.Sync(t.Context()))
		wait(time.Second)
		require.NoError(t, w.CheckHealth(0))
	})
	scenario(t, "when the handler ignores its timeout", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.handle = func(context.Context, watch.Change) error { wait(2 * time.Hour); return nil }
		w := s.run()
		wait(70 * time.Minute)
		require.NoError(t, w.CheckHealth(time.Hour))
		wait(time.Second)
		require.ErrorContains(t, w.CheckHealth(time.Hour), "ignored its timeout")
	})
	scenario(t, "when WithOrgs comes to exclude organizations", func(t *testing.T, s *service) {
		s.seed("listed", 1)
		s.org("unlisted")
		s.org("kept")
		s.handle = func(context.Context, watch.Change) error { wait(8 * time.Minute); return nil }
		var narrowed atomic.Bool
		w := s.run(watch.WithOrgs(func(org *ptaas.Org) bool { return org.ID == "kept" || !narrowed.Load() }))
		wait(time.Minute)
		narrowed.Store(true)
		s.locked(func() { delete(s.orgs, "unlisted") })
		wait(time.Hour)
		require.NoError(t, w.CheckHealth(0))
		assert.Len(t, w.Status().Orgs, 1)
	})
	scenario(t, "when WithOrgs matches none", func(t *testing.T, s *service) {
		s.org("a")
		var log bytes.Buffer
		require.NoError(t, s.watcher(logTo(&log), watch.WithOrgs(func(*ptaas.Org) bool { return false })).Sync(t.Context()))
		assert.Regexp(t, "WARN.*no organization to watch", log.String())
	})
}

func TestAListOfAnotherKindThatIsRefused(t *testing.T) {
	t.Parallel()
	scenario(t, "for a week", func(t *testing.T, s *service) {
		s.seedOthers("a", scanner, "old", 1)
		w := s.watcher(allKinds...)
		require.NoError(t, w.Sync(t.Context()))
		s.fail(scanner, 403, ownError)
		s.seedOthers("a", scanner, "new", 7)
		require.ErrorIs(t, w.Sync(t.Context()), ptaas.ErrForbidden)
		for range 7 {
			wait(day)
			require.NoError(t, w.Sync(t.Context()))
			require.ErrorIs(t, w.CheckHealth(time.Hour), ptaas.ErrForbidden)
		}
		assert.Equal(t, 1, w.Status().Orgs[0].Hidden)
		s.fail("", 0, "")
		require.NoError(t, w.Sync(t.Context()))
		assert.Len(t, s.told(), 8)
	})
	scenario(t, "and comes back empty", func(t *testing.T, s *service) {
		s.seedOthers("a", scanner, "d", 30)
		w := s.watcher(allKinds...)
		require.NoError(t, w.Sync(t.Context()))
		s.fail(scanner, 403, ownError)
		require.Error(t, w.Sync(t.Context()))
		s.fail("", 0, "")
		s.org("a").others[scanner] = nil
		require.NoError(t, w.Sync(t.Context()))
		wait(day)
		for range 2 {
			require.ErrorIs(t, w.Sync(t.Context()), watch.ErrMassDeletion)
		}
		require.NoError(t, s.watcher(watch.WithDASTFindings(), watch.WithMassDeletions()).Sync(t.Context()))
		assert.Len(t, s.closed, 30)
	})
	scenario(t, "after its first page", func(t *testing.T, s *service) {
		s.seedOthers("a", scanner, "d", 2)
		s.pageSize = 1
		s.fail("cursor=", 403, ownError)
		for w := s.watcher(allKinds...); len(s.requests) < 12; {
			require.ErrorIs(t, w.Sync(t.Context()), ptaas.ErrForbidden)
			assert.Zero(t, w.Status().Orgs[0].Hidden)
		}
	})
	scenario(t, "and has never had a finding", func(t *testing.T, s *service) {
		s.org("a")
		s.fail(scanner, 403, ownError)
		var log bytes.Buffer
		w := s.watcher(logTo(&log), watch.WithDASTFindings())
		for range 3 {
			wait(day)
			require.NoError(t, w.Sync(t.Context()))
		}
		require.NoError(t, w.CheckHealth(0))
		assert.Equal(t, 1, strings.Count(log.String(), "WARN"))
	})
}

func TestAFindingThatKeepsFailingIsNamedInTheAlert(t *testing.T) {
	t.Parallel()
	scenario(t, "", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.refuse("a", 0)
		w := s.run()
		wait(80 * time.Minute)
		assert.Equal(t, "a-0", findingError(t, w.CheckHealth(time.Hour)).FindingID)
	})
}
