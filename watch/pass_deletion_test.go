package watch_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/watch"
)

// loseRoute gives a false 404 to each request that it picks. They are numbered from 1, from now on.
func (s *service) loseRoute(body string, picks func(n int, r *http.Request) bool) {
	n := 0
	s.fault = func(r *http.Request) (int, string) {
		if n++; picks(n, r) {
			return http.StatusNotFound, body
		}
		return 0, ""
	}
}

func isForOneFinding(r *http.Request) bool { return strings.Contains(r.URL.Path, "findings/") }

// The sweep's story gives every reason to ask for a finding: an event, a retry, an original and an expected copy.
func TestNo404ClosesALiveTicket(t *testing.T) {
	t.Parallel()
	reallyDeleted := []string{"a-1", "review-1", "scanned-1"}
	story := func(t *testing.T, s *service, body string, picks func(int, *http.Request) bool) (requests int) {
		t.Helper()
		s.pageSize = 2
		s.seed("a", 4)
		s.seedOthers("a", engagements, "review", 3)
		s.seedOthers("a", scanner, "scanned", 3)
		s.put("a", row{id: "first", state: "carried_over", successor: "copy"}, row{id: "copy", pentest: "pt_2", predecessor: "first"}, row{id: "unseen"})
		wait(time.Hour)
		s.refuse("a-3", 0)
		w := s.watcher(allKinds...)
		require.Error(t, w.Sync(t.Context()))
		s.refuse("nothing", 0)
		s.remove("a", "a-1", "review-1", "scanned-1", "copy")
		s.put("a", row{id: "first"}, row{id: "unseen", state: "carried_over", successor: "its-copy"})
		wait(time.Hour)

		s.loseRoute(body, picks)
		requests = len(s.requestsOf(func() {
			for _, pause := range []time.Duration{time.Minute, day, 0} {
				_ = s.notify(w, "a-0", "a-1", "first", "copy", "scanned-0").Sync(t.Context())
				wait(pause)
			}
		}))
		require.Subset(t, reallyDeleted, s.closed)

		s.fault = nil
		wait(day)
		require.NoError(t, w.Sync(t.Context()))
		assert.ElementsMatch(t, reallyDeleted, s.closed)
		assert.Len(t, s.tickets, 9)
		return requests
	}
	const length = 50
	scenario(t, "no fault", func(t *testing.T, s *service) {
		assert.Less(t, story(t, s, "", func(int, *http.Request) bool { return false }), length, "the sweep covers every request")
	})
	for nth := 1; nth <= length; nth++ {
		for name, picks := range map[string]func(int, *http.Request) bool{
			"from":                 func(n int, _ *http.Request) bool { return n >= nth },
			"only":                 func(n int, _ *http.Request) bool { return n == nth },
			"single findings from": func(n int, r *http.Request) bool { return n >= nth && isForOneFinding(r) },
		} {
			for _, body := range []string{"", ownError} {
				scenario(t, fmt.Sprint(name, " ", nth, " ", body), func(t *testing.T, s *service) { story(t, s, body, picks) })
			}
		}
	}
}

func TestAGatewayThatLosesItsRoute(t *testing.T) {
	t.Parallel()
	scenario(t, "after an event", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.sync()
		s.loseRoute(ownError, func(n int, _ *http.Request) bool { return n >= 3 })
		require.ErrorIs(t, s.notify(s.watcher(), "a-0").Sync(t.Context()), ptaas.ErrNotFound)
		assert.Empty(t, s.closed)
	})
	scenario(t, "halfway through a Resend", func(t *testing.T, s *service) {
		s.seed("a", 4000)
		s.sync()
		require.NoError(t, s.watcher().Resend(t.Context()))
		s.loseRoute(ownError, func(n int, _ *http.Request) bool { return n > 8 })
		assert.Less(t, len(s.requestsOf(func() { require.Error(t, s.watcher().Sync(t.Context())) })), 120)
		assert.Empty(t, s.closed)
		assert.InDelta(t, 3000, len(s.changes), 100)
		s.fault = nil
		assert.Len(t, s.sync(), 4000)
	})
	scenario(t, "after a list that skipped a finding", func(t *testing.T, s *service) {
		s.pageSize = 2
		s.seedOthers("a", scanner, "d", 4)
		w := s.watcher(allKinds...)
		require.NoError(t, w.Sync(t.Context()))
		isLost := false
		s.fault = func(r *http.Request) (int, string) {
			if isLost {
				return http.StatusNotFound, ownError
			}
			if isLost = r.URL.Query().Has("cursor"); isLost { // A deletion between two pages moves d-2 to the first.
				s.org("a").others[scanner] = s.org("a").others[scanner][1:]
			}
			return 0, ""
		}
		require.ErrorIs(t, w.Sync(t.Context()), ptaas.ErrNotFound)
		assert.Empty(t, s.closed)
	})
}

func TestADeletionNeedsACompleteList(t *testing.T) {
	t.Parallel()
	scenario(t, "which takes under a minute", func(t *testing.T, s *service) {
		s.seed("a", 3000)
		s.latency, s.limited = time.Second, true
		w := s.run()
		wait(2 * time.Minute)
		s.remove("a", "a-7")
		s.notify(w, "a-7")
		wait(15 * time.Second)
		assert.Equal(t, []string{"a-7"}, s.closedTickets())
	})
	scenario(t, "so events a second apart do not get past the guard", func(t *testing.T, s *service) {
		ids := s.seed("a", 100)
		s.sync()
		s.remove("a", ids...)
		w := s.run()
		for _, id := range ids {
			s.notify(w, id)
			wait(time.Second)
		}
		wait(time.Minute)
		assert.Empty(t, s.closedTickets())
		require.ErrorIs(t, w.Status().Orgs[0].Err, watch.ErrMassDeletion)
		assert.Less(t, len(s.requestsOf(func() { wait(time.Hour) })), 100, "an audit in each interval, and no more")
	})
	scenario(t, "and a list of the pentests", func(t *testing.T, s *service) {
		s.seed("a", 3)
		s.sync()
		delete(s.org("a").pentests, "pt_1")
		s.fail("/pentests", 403, ownError)
		for w := s.notify(s.watcher(), "a-0"); len(s.requests) < 30; {
			require.ErrorIs(t, w.Sync(t.Context()), ptaas.ErrForbidden)
		}
		assert.Empty(t, s.closed)
	})
	scenario(t, "which is later than the 404", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.sync()
		s.remove("a", "a-0")
		s.fault = func(r *http.Request) (int, string) {
			return map[bool]int{true: 403}[r.URL.Path == "/pentests" && s.requests[len(s.requests)-2] == "/findings/a-0"], ownError
		}
		wait(day)
		assert.Equal(t, "a-0", findingError(t, s.watcher().Sync(t.Context())).FindingID)
		assert.Empty(t, s.closed)
	})
	scenario(t, "and the wish for one survives a restart", func(t *testing.T, s *service) {
		s.seed("a", 2)
		s.sync()
		s.remove("a", "a-0")
		s.fail("/findings/a-1", hang, "")
		ctx, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		require.Error(t, s.notify(s.watcher(), "a-0", "a-1").Sync(ctx))
		s.fail("", 0, "")
		assert.Equal(t, []string{"deleted a-0"}, s.sync())
	})
	scenario(t, "that began after the 404", func(t *testing.T, s *service) {
		s.seed("a", 1500)
		s.sync()
		wait(day)
		s.fault = failAfterTheFirstPage
		require.Error(t, s.watcher().Sync(t.Context()))
		s.fault = nil
		s.remove("a", "a-0")
		require.NoError(t, s.notify(s.watcher(), "a-0").Sync(t.Context()))
		assert.Equal(t, []string{"a-0"}, s.closed)
	})
	scenario(t, "so the first pass after a migration audits", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.sync()
		require.NoError(t, s.store.Save(t.Context(), "a", map[string]string{"version": "1", "f/a-0": `{"ok":true,"state":"need_fix"}`}))
		s.sync()
		delete(s.org("a").pentests, "pt_1")
		require.NoError(t, s.notify(s.watcher(), "a-0").Sync(t.Context()))
		assert.Empty(t, s.closed)
	})
}

// failAfterTheFirstPage fails each read that resumes before the last 400 findings that were seeded.
func failAfterTheFirstPage(r *http.Request) (int, string) {
	from, err := time.Parse(time.RFC3339, r.URL.Query().Get("updated_at_gte"))
	return map[bool]int{true: 500}[err == nil && from.Before(epoch.Add(-time.Hour-400*time.Second))], ""
}

// epoch is the time at which each scenario starts.
var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

func TestAnAuditThatResumesAfterAPeriodIsFollowedByAnother(t *testing.T) {
	t.Parallel()
	scenario(t, "", func(t *testing.T, s *service) {
		s.seed("a", 1500)
		s.sync()
		wait(day)
		s.fault = failAfterTheFirstPage
		require.Error(t, s.watcher().Sync(t.Context()))
		s.fault = nil
		s.remove("a", "a-0")
		wait(day)
		assert.Equal(t, []string{"deleted a-0"}, s.sync())
	})
}

func TestAnAuditThatIsStoppedIsNotDroppedForItsAge(t *testing.T) {
	t.Parallel()
	scenario(t, "", func(t *testing.T, s *service) {
		s.seed("a", 1500)
		s.sync()
		s.audits = 0
		s.fault = func(r *http.Request) (int, string) {
			status, _ := failAfterTheFirstPage(r)
			return map[int]int{500: hang}[status], ""
		}
		for range 3 {
			wait(day)
			require.ErrorIs(t, s.syncWithin(time.Second), context.DeadlineExceeded)
		}
		assert.Equal(t, 1, s.audits)
	})
}

func TestAuditsOnRequestAreBounded(t *testing.T) {
	t.Parallel()
	auditsIn := func(s *service, d time.Duration) (n int) {
		s.locked(func() { s.audits = 0 })
		wait(d)
		s.locked(func() { n = s.audits })
		return n
	}
	scenario(t, "for a finding that is listed and always gives 404", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.sync()
		s.fail("/findings/a-0", 404, ownError)
		w := s.notify(s.watcher(), "a-0")
		s.audits = 0
		for attempt := 1; attempt <= 3; attempt++ {
			assert.Equal(t, attempt, findingError(t, w.Sync(t.Context())).Attempts)
		}
		assert.Equal(t, 1, s.audits)

		s.remove("a", "a-0")
		require.NoError(t, s.notify(w, "a-0").Sync(t.Context()))
		assert.Equal(t, []string{"a-0"}, s.closed, "an event asks for another")
	})
	scenario(t, "also after an audit for another finding", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.put("a", row{id: "first", state: "carried_over"}, row{id: "copy", predecessor: "first"})
		s.sync()
		s.remove("a", "copy")
		s.fail("/findings/first", 404, ownError)
		w := s.notify(s.watcher(), "copy")
		require.NoError(t, w.Sync(t.Context()))
		require.Error(t, w.Sync(t.Context()))
		s.remove("a", "a-0")
		s.notify(w, "a-0")
		s.audits = 0
		for range 3 {
			require.Error(t, w.Sync(t.Context()))
		}
		assert.Equal(t, 1, s.audits)
	})
	scenario(t, "to one in a pass", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.put("a", row{id: "first", state: "carried_over"}, row{id: "copy", predecessor: "first"})
		s.sync()
		s.remove("a", "copy")
		s.fail("/findings/first", 404, ownError)
		s.audits = 0
		require.NoError(t, s.notify(s.watcher(), "copy").Sync(t.Context()))
		assert.Equal(t, 1, s.audits)
	})
	scenario(t, "while one fails, which is resumed after each interval", func(t *testing.T, s *service) {
		s.seed("a", 1500)
		s.sync()
		s.remove("a", "a-0")
		s.fault = func(r *http.Request) (int, string) {
			status, body := failAfterTheFirstPage(r)
			return min(status, http.StatusConflict), body
		}
		s.audits = 0
		assert.Less(t, len(s.requestsOf(func() { s.notify(s.run(), "a-0"); wait(time.Hour) })), 60)
		s.locked(func() { assert.Equal(t, 1, s.audits) })
	})
	scenario(t, "by their whole length, if they take several passes", func(t *testing.T, s *service) {
		s.seed("a", 5000)
		s.sync()
		s.latency = 40 * time.Second
		w := s.run(watch.WithInterval(time.Minute))
		s.remove("a", "a-0")
		s.notify(w, "a-0")
		wait(15 * time.Minute)
		s.remove("a", "a-1")
		s.notify(w, "a-1")
		wait(40 * time.Minute)
		assert.Equal(t, []string{"a-0"}, s.closedTickets())
	})
	scenario(t, "for two such originals", func(t *testing.T, s *service) {
		for _, id := range []string{"x", "y"} {
			s.put("a", row{id: id, state: "carried_over"}, row{id: "copy-" + id, predecessor: id})
		}
		wait(time.Hour)
		s.sync()
		s.loseRoute(ownError, func(_ int, r *http.Request) bool { return isForOneFinding(r) })
		w := s.run()
		for _, id := range []string{"copy-x", "copy-y"} {
			s.remove("a", id)
			s.notify(w, id)
			wait(time.Minute)
		}
		assert.Zero(t, auditsIn(s, 12*time.Hour))
		assert.Empty(t, s.closedTickets())
		require.ErrorContains(t, s.watcher().Sync(t.Context()), "reading its original: the service lists the finding")
	})
	for name, mend := range map[string]func(*service){
		"its GET works":    func(s *service) { s.sync() },
		"a periodic audit": func(s *service) { s.fail("/findings/a-0", 500, ""); wait(day); _ = s.watcher().Sync(s.t.Context()) },
	} {
		scenario(t, "until "+name, func(t *testing.T, s *service) {
			s.seed("a", 1)
			s.sync()
			s.fail("/findings/a-0", 404, ownError)
			require.Error(t, s.notify(s.watcher(), "a-0").Sync(t.Context()))
			s.fail("", 0, "")
			mend(s)
			s.fail("", 0, "")
			s.remove("a", "a-0")
			require.NoError(t, s.watcher().Resend(t.Context()))
			assert.Equal(t, []string{"deleted a-0"}, s.sync())
		})
	}
	scenario(t, "for a stream of deletions", func(t *testing.T, s *service) {
		ids := s.seed("a", 3000)
		s.sync()
		s.latency = 2 * time.Second
		w := s.run()
		go func() {
			for _, id := range ids[:60] {
				s.remove("a", id)
				s.notify(w, id)
				wait(5 * time.Second)
			}
		}()
		assert.InDelta(t, 2, auditsIn(s, 5*time.Minute), 1, "each takes 14 seconds")
		wait(4 * time.Minute)
		assert.Len(t, s.closedTickets(), 60, "the last of them wait for the pause, and not for the interval")
	})
	scenario(t, "by their own length, and not by the idle passes of other organizations", func(t *testing.T, s *service) {
		ids := s.seed("a", 3000)
		for i := range 49 {
			s.org(fmt.Sprint("idle-", i))
		}
		s.sync()
		s.latency = 300 * time.Millisecond
		w := s.run()
		// The organizations queue in any order, so a deletion takes from 2 minutes to over 4. If the wait in
		// the queue counted as the audit's length, the next deletion would take over 10. The test allows 7.
		for i, id := range ids[:3] {
			s.remove("a", id)
			for range 21 {
				s.notify(w, id)
				wait(20 * time.Second)
			}
			require.Len(t, s.closedTickets(), i+1)
		}
	})
	scenario(t, "for a mass deletion, if each outlasts the interval", func(t *testing.T, s *service) {
		wiretest.Long(t)
		ids := s.seed("a", 9000)
		s.sync()
		s.remove("a", ids[:5000]...)
		s.latency = 20 * time.Second
		wait(day)
		s.run(watch.WithInterval(time.Minute))
		assert.Less(t, auditsIn(s, time.Hour), 15, "with no pause between them, there would be 17")
	})
	scenario(t, "for events about many hidden findings", func(t *testing.T, s *service) {
		ids := s.seed("a", 10)
		s.sync()
		s.remove("a", ids...)
		s.fail("/findings/a-", 403, ownError)
		wait(day)
		s.sync()
		s.notify(s.run(), ids...)
		assert.Zero(t, auditsIn(s, time.Hour))
	})
	scenario(t, "and do not put off the periodic one, which alone asks for hidden findings", func(t *testing.T, s *service) {
		s.seed("a", 3)
		s.sync()
		s.remove("a", "a-0")
		s.fail("/findings/a-0", 403, ownError)
		require.NoError(t, s.notify(s.watcher(), "a-0").Sync(t.Context()))
		s.fail("", 0, "")
		wait(day / 2)
		s.remove("a", "a-1")
		require.NoError(t, s.notify(s.watcher(), "a-1").Sync(t.Context()))
		assert.Equal(t, []string{"deleted a-1"}, s.told())
		wait(day / 2)
		assert.Equal(t, []string{"deleted a-0"}, s.sync())
	})
}

func TestADeletionIsNotLost(t *testing.T) {
	t.Parallel()
	scenario(t, "if it comes between the read of a failed finding and its retry", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.sync()
		s.put("a", row{id: "x"})
		s.refuse("x", 0)
		require.Error(t, s.watcher().Sync(t.Context()))
		s.refuse("nothing", 0)
		wait(day)
		s.fault = func(r *http.Request) (int, string) {
			if isAudit(r) {
				s.org("a").rows = s.org("a").rows[:1]
			}
			return 0, ""
		}
		s.sync()
		s.sync()
		assert.Equal(t, []string{"x"}, s.closed)
	})
	scenario(t, "nor put off, if its original once gave a 404 while it was listed", func(t *testing.T, s *service) {
		s.seed("a", 1500)
		s.org("a").rows[0].state, s.org("a").rows[1].predecessor = "carried_over", "a-0"
		s.sync()
		s.fail("/findings/a-0", 404, ownError)
		require.Error(t, s.notify(s.watcher(), "a-0").Sync(t.Context()))
		s.remove("a", "a-1")
		s.fault = func(r *http.Request) (int, string) {
			status, _ := failAfterTheFirstPage(r)
			return max(status, map[bool]int{true: 404}[isForOneFinding(r)]), ownError
		}
		require.Error(t, s.notify(s.watcher(), "a-1").Sync(t.Context()))
		s.fault = nil
		s.remove("a", "a-0")
		wait(day)
		s.sync()
		assert.Equal(t, []string{"a-0"}, s.closed)
	})
	scenario(t, "if each step yields after its 404", func(t *testing.T, s *service) {
		s.seed("a", 3)
		s.sync()
		s.remove("a", "a-0")
		s.seedOthers("a", scanner, "d", 10)
		wait(day)
		var tries int
		s.handle = func(ctx context.Context, c watch.Change) error {
			if c.Source == watch.SourceDAST {
				<-ctx.Done()
				return ctx.Err()
			}
			tries++
			return map[bool]error{true: errRefused}[tries == 1]
		}
		s.run(watch.WithDASTFindings())
		wait(10 * time.Hour)
		assert.Equal(t, []string{"a-0"}, s.closedTickets())
	})
}

func TestHiddenFindingsAndTheGuard(t *testing.T) {
	t.Parallel()
	scenario(t, "those that an earlier release hid do not count", func(t *testing.T, s *service) {
		ids := s.seed("a", 70)
		s.sync()
		s.remove("a", append(ids[:30:30], "a-69")...)
		entries := map[string]string{}
		for _, id := range ids[:30] {
			entries["f/"+id] = `{"ok":true,"hidden":true}`
		}
		require.NoError(t, s.store.Save(t.Context(), "a", entries))
		s.fault = func(r *http.Request) (int, string) {
			return map[bool]int{true: 403}[isForOneFinding(r) && r.URL.Path != "/findings/a-69"], ownError
		}
		wait(day)
		assert.Equal(t, []string{"deleted a-69"}, s.sync())
	})
	scenario(t, "those that were hidden with their pentest count later", func(t *testing.T, s *service) {
		ids := s.seed("a", 30)
		s.sync()
		delete(s.org("a").pentests, "pt_1")
		wait(day)
		s.sync()
		s.org("a").pentests["pt_1"] = true
		s.remove("a", ids...)
		wait(day)
		require.ErrorContains(t, s.watcher().Sync(t.Context()), "30 of 30 pentest findings")
	})
}

func TestDeletedFindingsCountForNothing(t *testing.T) {
	t.Parallel()
	scenario(t, "in the guard", func(t *testing.T, s *service) {
		originals := s.seed("a", 30)
		for _, id := range originals {
			s.put("a", row{id: "copy-" + id, predecessor: id})
		}
		s.sync()
		s.remove("a", originals...)
		wait(day)
		assert.Len(t, s.sync(), 30)
		s.org("a").rows = nil
		wait(day)
		require.ErrorContains(t, s.watcher().Sync(t.Context()), "30 of 30")
	})
	scenario(t, "and an organization with none left is still audited", func(t *testing.T, s *service) {
		s.put("a", row{id: "x"})
		s.sync()
		s.remove("a", "x")
		wait(day)
		s.sync()
		s.org("a").rows = []*row{{id: "old", pentest: "pt_1", updated: epoch.Add(-day)}}
		wait(day)
		assert.Equal(t, []string{"added old"}, s.sync())
	})
}

func TestA404ForAPredecessorThatIsItselfWaiting(t *testing.T) {
	t.Parallel()
	scenario(t, "does not split its chain", func(t *testing.T, s *service) {
		s.put("a", row{id: "second", predecessor: "first", state: "carried_over"})
		wait(time.Hour)
		s.fail("/findings/first", 500, "")
		require.Error(t, s.watcher().Sync(t.Context()))
		s.put("a", row{id: "third", predecessor: "second"})
		s.fail("/findings/second", 404, ownError)
		assert.Equal(t, "second", findingError(t, s.watcher().Sync(t.Context())).FindingID)
		assert.Equal(t, map[string]string{"first": "third"}, s.tickets)
	})
	scenario(t, "holds up its copy, with an error, until an audit can end", func(t *testing.T, s *service) {
		s.put("a", row{id: "second", predecessor: "first", state: "carried_over"}, row{id: "other"})
		s.fail("/findings/first", 500, "")
		require.Error(t, s.watcher().Sync(t.Context()))
		s.remove("a", "second", "other")
		s.put("a", row{id: "third", predecessor: "second"})
		s.fail("/pentests", 500, "")
		w := s.watcher()
		require.ErrorContains(t, w.Sync(t.Context()), "checking whether missing findings are deleted or only hidden")
		assert.Equal(t, []string{"added other"}, s.told())
		s.fail("", 0, "")
		s.sync()
		assert.Equal(t, map[string]string{"second": "third"}, s.tickets)
	})
}
