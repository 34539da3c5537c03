package watch_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/watch"
)

func TestWhichEventsCostARequest(t *testing.T) {
	t.Parallel()
	scenario(t, "only those about a live pentest finding", func(t *testing.T, s *service) {
		s.put("a", row{id: "first", state: "carried_over"}, row{id: "copy", predecessor: "first"})
		s.seedOthers("a", scanner, "d", 1)
		w := s.watcher(allKinds...)
		require.NoError(t, w.Sync(t.Context()))
		s.remove("a", "first")
		wait(day)
		require.NoError(t, w.Sync(t.Context()))
		assert.Equal(t, 2, w.Status().Orgs[0].Findings)
		stored, err := s.store.Load(t.Context(), "a")
		require.NoError(t, err)

		s.fail(scanner+"?", 403, ownError)
		require.ErrorContains(t, w.Sync(t.Context()), "now hidden")
		assert.NotContains(t, fmt.Sprint(s.requestsOf(func() { _ = s.notify(w, "first", "d-0", "unknown").Sync(t.Context()) })), "findings/")
		after, err := s.store.Load(t.Context(), "a")
		require.NoError(t, err)
		assert.Equal(t, stored["f/first"], after["f/first"])
		require.NoError(t, w.Notify(t.Context(), nil))
	})
	scenario(t, "only the last 100,000", func(t *testing.T, s *service) {
		s.seed("a", 2)
		s.sync()
		wait(time.Hour)
		s.sync()
		w := s.notify(s.watcher(), "a-0", "a-1")
		s.notify(w, slices.Repeat([]string{"unknown"}, 99_999)...)
		s.notify(w, "")
		assert.Equal(t, []string{"/orgs", "/findings", "/findings/a-1"}, s.requestsOf(func() { require.NoError(t, w.Sync(t.Context())) }))
	})
	scenario(t, "and many at a time wait for the pause between audits", func(t *testing.T, s *service) {
		ids := s.seed("a", 3000)
		s.sync()
		s.latency, s.audits = 2*time.Second, 0
		w := s.run()
		for range 6 {
			s.notify(w, ids[:20]...)
			wait(15 * time.Second)
		}
		s.locked(func() { assert.Equal(t, 1, s.audits) })
	})
}

func TestRetriesOfAnotherKind(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T, s *service) {
		t.Helper()
		s.seed("a", 1)
		s.seedOthers("a", scanner, "d", 10)
		s.refuse("d", 0)
		require.Error(t, s.watcher(allKinds...).Sync(t.Context()))
		s.refuse("nothing", 0)
		s.told()
	}
	scenario(t, "wait for their list, and cause no audit", func(t *testing.T, s *service) {
		start(t, s)
		s.fail(scanner+"?", 400, "")
		s.audits = 0
		require.Error(t, s.watcher(allKinds...).Sync(t.Context()))
		assert.Empty(t, s.told())
		assert.Zero(t, s.audits)
	})
	scenario(t, "stop when the option is taken away", func(t *testing.T, s *service) {
		start(t, s)
		w := s.watcher()
		require.NoError(t, w.Sync(t.Context()))
		assert.Empty(t, s.told())
		assert.Equal(t, 1, w.Status().Orgs[0].Findings)
	})
}

func TestRetriesMakeNoNeedlessRequest(t *testing.T) {
	t.Parallel()
	scenario(t, "for findings that the catch-up has read", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.sync()
		s.editLast("a", 10, 10)
		s.refuse("a", 0)
		require.Error(t, s.watcher().Sync(t.Context()))
		s.audits = 0
		require.Error(t, s.watcher().Sync(t.Context()))
		assert.Zero(t, s.audits)
	})
	scenario(t, "for one that the audit is about to read", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.refuse("a", 0)
		require.Error(t, s.watcher().Sync(t.Context()))
		s.refuse("nothing", 0)
		wait(day)
		assert.Zero(t, s.timesAsked("/findings/a-0", func() { assert.Len(t, s.sync(), 1) }))
	})
	scenario(t, "for one that the retry of its copy has read", func(t *testing.T, s *service) {
		s.put("a", row{id: "second", predecessor: "first", state: "carried_over"}, row{id: "copy", predecessor: "second"})
		wait(time.Hour)
		s.fail("/findings/first", 400, "")
		require.Error(t, s.watcher().Sync(t.Context()))
		s.fail("", 0, "")
		assert.Equal(t, 1, s.timesAsked("/findings/second", func() { assert.Len(t, s.sync(), 2) }))
	})
	scenario(t, "for a predecessor, until the backoff has passed or the copy changes", func(t *testing.T, s *service) {
		s.put("a", row{id: "copy", predecessor: "first"})
		s.fail("/findings/first", 400, "")
		var w *watch.Watcher
		assert.Equal(t, 2, s.timesAsked("/findings/first", func() {
			w = s.run()
			for range 10 {
				wait(5 * time.Second)
				s.notify(w, "unknown")
			}
		}))
		s.fail("", 0, "")
		s.put("a", row{id: "copy", predecessor: "first", state: "check_fix"})
		s.notify(w, "unknown")
		wait(5 * time.Second)
		assert.Equal(t, []string{"added copy<first"}, s.told())
	})
	scenario(t, "for one that is hidden, after a Resend", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.sync()
		s.remove("a", "a-0")
		s.fail("/findings/a-0", 403, ownError)
		var log bytes.Buffer
		w := s.watcher(logTo(&log))
		for range 2 {
			wait(day)
			require.NoError(t, w.Sync(t.Context()))
		}
		assert.Equal(t, 1, strings.Count(log.String(), "no longer visible"))
		require.NoError(t, w.Resend(t.Context()))
		assert.Zero(t, s.timesAsked("/findings/a-0", func() { s.sync() }))
	})
}

func TestAListOfAnotherKindIsReadTwice(t *testing.T) {
	t.Parallel()
	scenario(t, "only when it first lacks a finding", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.seedOthers("a", scanner, "d", 2)
		w := s.watcher(allKinds...)
		reads := func() int { return s.timesAsked(scanner, func() { _ = w.Sync(t.Context()) }) }
		assert.Equal(t, 1, reads())
		s.fail(scanner+"?", 409, "")
		assert.Equal(t, 1, reads(), "and not when it fails")
		s.remove("a", "d-0")
		s.fail(scanner+"/d-0", 400, "")
		assert.Equal(t, []int{2, 1}, []int{reads(), reads()})
		require.ErrorContains(t, w.Sync(t.Context()), "attempt 3")
	})
	scenario(t, "and to its end, even if the step yields", func(t *testing.T, s *service) {
		s.seedOthers("a", scanner, "old", 2)
		require.NoError(t, s.watcher(allKinds...).Sync(t.Context()))
		s.seedOthers("a", scanner, "new", 200)
		slices.Reverse(s.org("a").others[scanner])
		s.pageSize, s.handle = 50, takesASecond
		hasSkipped := false
		s.fault = func(r *http.Request) (int, string) {
			if r.URL.Query().Get("cursor") == "200" && !hasSkipped {
				hasSkipped = true
				return http.StatusOK, wiretest.PageOf("")
			}
			return map[bool]int{true: 404}[isForOneFinding(r)], ownError
		}
		s.run(watch.WithDASTFindings(), watch.WithInterval(time.Minute))
		wait(10 * time.Minute)
		assert.Len(t, s.told(), 202)
		assert.Empty(t, s.closedTickets())
	})
}

func TestEachRequestOfAListHasItsOwnTime(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"/findings", scanner} {
		start := func(s *service) {
			if path == scanner {
				s.seedOthers("a", scanner, "a", 1500)
			} else {
				s.seed("a", 1500)
			}
		}
		syncInTime := func(t *testing.T, s *service) error {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), 25*time.Second)
			defer cancel()
			return s.watcher(allKinds...).Sync(ctx)
		}
		scenario(t, path+" with a slow handler", func(t *testing.T, s *service) {
			start(s)
			s.handle = func(_ context.Context, c watch.Change) error {
				wait(map[string]time.Duration{"a-0": 20 * time.Second}[c.ID])
				return nil
			}
			require.NoError(t, syncInTime(t, s))
		})
		scenario(t, path+" whose second page hangs", func(t *testing.T, s *service) {
			start(s)
			s.fault = func(r *http.Request) (int, string) {
				return map[bool]int{true: hang}[r.URL.Path == path && len(s.changes) > 0], ""
			}
			require.ErrorContains(t, syncInTime(t, s), "most of the time before the deadline")
		})
	}
}
