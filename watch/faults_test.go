package watch_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/watch"
)

var errRefused = errors.New("the tracker refuses")

// scenario runs a parallel subtest under synctest, with a new service.
func scenario(t *testing.T, name string, test func(*testing.T, *service)) {
	t.Helper()
	wiretest.Bubble(t, name, func(t *testing.T) { test(t, newService(t)) })
}

func event(action ptaas.EventAction, id string) *ptaas.Event {
	return &ptaas.Event{Action: action, Subject: ptaas.EventSubject{ID: id}}
}

func findingError(t *testing.T, err error) watch.FindingError {
	t.Helper()
	var failed *watch.FindingError
	require.ErrorAs(t, err, &failed)
	return *failed
}

// refuse has the handler refuse each finding whose id starts with prefix, after a delay.
func (s *service) refuse(prefix string, delay time.Duration) (calls *atomic.Int64) {
	calls = new(atomic.Int64)
	s.handle = func(ctx context.Context, c watch.Change) error {
		if !strings.HasPrefix(c.ID, prefix) {
			return nil
		}
		calls.Add(1)
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
		return errRefused
	}
	return calls
}

func TestShortDeadlinesGetEverythingDone(t *testing.T) {
	t.Parallel()
	scenario(t, "a long first read and a long audit", func(t *testing.T, s *service) {
		wiretest.Long(t)
		s.seed("a", 20_000)
		s.latency = 4 * time.Second
		require.ErrorIs(t, s.syncWithin(time.Minute), context.DeadlineExceeded)
		_ = s.syncWithin(time.Minute)
		require.NoError(t, s.syncWithin(time.Minute))
		require.Len(t, s.told(), 20_000)

		wait(day)
		s.remove("a", "a-7")
		runs := 0
		for err := errRefused; err != nil; runs++ {
			require.Less(t, runs, 4)
			s.put("a", row{id: fmt.Sprint("new", runs)})
			err = s.syncWithin(time.Minute)
			assert.Contains(t, s.told(), fmt.Sprint("added new", runs))
		}
		assert.Greater(t, runs, 1)
		assert.Equal(t, []string{"a-7"}, s.closed)
	})
	scenario(t, "slow failures do not starve what would succeed", func(t *testing.T, s *service) {
		s.seed("a", 100)
		s.put("a", row{id: "z"})
		wait(time.Hour)
		s.refuse("", time.Second)
		require.Error(t, s.watcher().Sync(t.Context()))
		s.refuse("a-", time.Second)
		for range 4 {
			require.Error(t, s.syncWithin(30*time.Second))
		}
		assert.Equal(t, []string{"added z"}, s.told())
	})
	scenario(t, "slow failures do not stop an audit", func(t *testing.T, s *service) {
		s.seed("a", 1500)
		s.sync()
		s.refuse("a-1", time.Second)
		s.remove("a", "a-7")
		require.NoError(t, s.watcher().Resend(t.Context()))
		for range 4 {
			require.Error(t, s.syncWithin(200*time.Second))
		}
		assert.Equal(t, []string{"a-7"}, s.closed)
	})
	scenario(t, "a handler that uses up every deadline", func(t *testing.T, s *service) {
		s.seed("a", 3)
		s.refuse("a-0", day)
		assert.Equal(t, "a-0", findingError(t, s.syncWithin(time.Minute)).FindingID)
		require.Error(t, s.syncWithin(time.Minute))
		assert.Equal(t, []string{"added a-1", "added a-2"}, s.told())
	})
	scenario(t, "a list of assets that hangs", func(t *testing.T, s *service) {
		s.seed("a", 3)
		s.fail("/assets", hang, "")
		require.ErrorContains(t, s.syncWithin(time.Minute), "listing the assets")
		assert.Len(t, s.told(), 3)
	})
	scenario(t, "an audit that takes longer than its period", func(t *testing.T, s *service) {
		wiretest.Long(t)
		s.seed("a", 4000)
		s.sync()
		s.remove("a", "a-7")
		s.latency = 20 * time.Second
		for range 8 {
			wait(day)
			_ = s.syncWithin(125 * time.Second)
		}
		assert.Equal(t, []string{"a-7"}, s.closed)
	})
	scenario(t, "a finding whose request hangs", func(t *testing.T, s *service) {
		s.seed("a", 2)
		s.sync()
		s.remove("a", "a-1")
		s.fail("/findings/a-0", hang, "")
		require.NoError(t, s.watcher().Resend(t.Context()))
		for range 2 {
			require.ErrorIs(t, s.syncWithin(3*time.Second), context.DeadlineExceeded)
			wait(10 * time.Second)
		}
		assert.Contains(t, s.requests, "/findings/a-1")
	})
	scenario(t, "many deletions on a slow service", func(t *testing.T, s *service) {
		ids := s.seed("a", 100)
		s.sync()
		s.remove("a", ids[:30]...)
		s.latency = 4 * time.Second
		wait(day)
		for range 6 {
			_ = s.syncWithin(time.Minute)
		}
		assert.Len(t, s.closed, 30)
	})
}

// failOldPage gives a status to the second page of a full read.
func (s *service) failOldPage(status int) {
	oldest := time.Now().Add(-time.Hour)
	s.fault = func(r *http.Request) (int, string) {
		if from, err := time.Parse(time.RFC3339, r.URL.Query().Get("updated_at_gte")); err == nil && from.Before(oldest.Add(-time.Minute)) {
			return status, ""
		}
		return 0, ""
	}
}

func TestAnOldPageThatAlwaysFails(t *testing.T) {
	t.Parallel()
	for _, status := range []int{500, hang} {
		scenario(t, fmt.Sprint(status), func(t *testing.T, s *service) {
			ids := s.seed("a", 1500)
			s.sync()
			s.failOldPage(status)
			s.refuse("new", 0)
			for i := range 10 {
				s.put("a", row{id: fmt.Sprint("new", i)})
			}
			wait(time.Hour)
			require.Error(t, s.syncWithin(time.Minute))

			wait(day)
			s.refuse("nothing", 0)
			s.put("a", row{id: "newer"})
			require.ErrorContains(t, s.syncWithin(time.Minute), "reading every finding")
			assert.Len(t, s.told(), 11, "what is new, and the retries")

			w := s.watcher()
			s.remove("a", ids[:900]...)
			for _, id := range ids[:900] {
				require.NoError(t, w.Notify(t.Context(), deletion(id)))
			}
			require.Error(t, w.Sync(t.Context()))
			assert.Empty(t, s.closed, "single requests do not get around ErrMassDeletion")
		})
	}
	for _, status := range []int{500, hang} {
		scenario(t, fmt.Sprint(status, " leaves the pages before it audited"), func(t *testing.T, s *service) {
			s.seed("a", 1100)
			s.sync()
			s.failOldPage(status)
			wait(day)
			require.Error(t, s.watcher().Sync(t.Context()))
			s.org("a").rows[0].more = `,"title":"Edited"`
			wait(day)
			for range 2 {
				require.ErrorContains(t, s.watcher().Sync(t.Context()), "reading every finding")
			}
			assert.Equal(t, []string{"updated a-0"}, s.told())
		})
	}
}

func TestAListOfParentsThatIsDown(t *testing.T) {
	t.Parallel()
	for path, has := range map[string]func(watch.Change) bool{
		"/assets":   func(c watch.Change) bool { return c.Asset != nil },
		"/pentests": func(c watch.Change) bool { return c.Pentest != nil },
	} {
		scenario(t, path, func(t *testing.T, s *service) {
			s.seed("a", 2000)
			s.fail(path, 503, "")
			w := s.watcher()
			require.ErrorIs(t, w.Sync(t.Context()), ptaas.ErrServer)
			assert.False(t, slices.ContainsFunc(s.changes, has))
			assert.Len(t, s.told(), 2000)
			assert.Equal(t, 2000, w.Status().Orgs[0].Pending)

			require.ErrorIs(t, w.Sync(t.Context()), ptaas.ErrServer)
			assert.Empty(t, s.told(), "not before it can be had")

			s.fail(path, 0, "")
			require.NoError(t, w.Sync(t.Context()))
			assert.Len(t, slices.DeleteFunc(s.changes, func(c watch.Change) bool { return !has(c) || c.Kind != watch.Updated }), 2000)
			assert.Len(t, s.requestsOf(func() { s.sync() }), 2)
		})
		scenario(t, path+" that may not be read", func(t *testing.T, s *service) {
			s.seed("a", 1)
			s.fail(path, 404, `{"error":{}}`)
			assert.Len(t, s.sync(), 1)
			assert.Len(t, s.requestsOf(func() { s.sync() }), 2)
		})
	}
}

func TestAPredecessorThatCannotBeRead(t *testing.T) {
	t.Parallel()
	start := func(s *service, status int, body string) {
		s.seed("a", 1)
		s.sync()
		s.remove("a", "a-0")
		s.put("a", row{id: "copy", predecessor: "bad"}, row{id: "next", predecessor: "copy"}, row{id: "other", predecessor: "gone"})
		s.fail("/findings/bad", status, body)
		wait(day)
	}
	scenario(t, "410", func(t *testing.T, s *service) {
		start(s, 410, ownError)
		assert.ElementsMatch(t, []string{"added copy<bad*", "added next<bad", "added other<gone", "deleted a-0"}, s.sync())
	})
	for status, body := range map[int]string{500: "", 404: "<html>"} {
		scenario(t, fmt.Sprint(status), func(t *testing.T, s *service) {
			start(s, status, body)
			assert.Equal(t, "copy", findingError(t, s.watcher().Sync(t.Context())).FindingID)
			assert.LessOrEqual(t, strings.Count(fmt.Sprint(s.requests), "/findings/bad"), 5, "one call, with its retries")
			assert.ElementsMatch(t, []string{"added other<gone", "deleted a-0"}, s.told())

			s.fail("", 0, "")
			s.put("a", row{id: "bad", predecessor: "first", state: "carried_over"}, row{id: "first", state: "carried_over"})
			assert.ElementsMatch(t, []string{"added first*", "added bad<first*", "added copy<first*", "added next<first"}, s.sync())
		})
	}
	scenario(t, "and a copy that is deleted while it waits", func(t *testing.T, s *service) {
		start(s, 500, "")
		require.Error(t, s.watcher().Sync(t.Context()))
		s.told()
		s.remove("a", "copy", "next")
		assert.Empty(t, s.sync())
		assert.Len(t, s.requestsOf(func() { s.sync() }), 2)
	})
}

func panicInTheHandler() { panic("a bug") }

func TestAHandlerThatFails(t *testing.T) {
	t.Parallel()
	scenario(t, "by waiting on its context", func(t *testing.T, s *service) {
		s.seed("a", 2)
		s.seed("b", 1)
		s.refuse("a-0", day)
		start := time.Now()
		require.ErrorContains(t, s.watcher().Sync(t.Context()), "timed out after 10m0s")
		assert.Equal(t, 10*time.Minute, time.Since(start))
		assert.ElementsMatch(t, []string{"added a-1", "added b-0"}, s.told())
	})
	scenario(t, "by ignoring its context", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.handle = func(context.Context, watch.Change) error { wait(time.Hour); return nil }
		w := s.run(watch.WithHandlerTimeout(time.Minute))
		wait(time.Minute - time.Second)
		require.NoError(t, w.Status().Err)
		wait(2 * time.Second)
		require.ErrorContains(t, w.Status().Err, `"a-0"`)
		wait(time.Hour)
		require.NoError(t, w.Status().Err)
	})
	scenario(t, "by a panic for every finding", func(t *testing.T, s *service) {
		s.seed("a", 150)
		s.handle = func(context.Context, watch.Change) error { panicInTheHandler(); return nil }
		for range 2 {
			text := s.watcher().Sync(t.Context()).Error()
			assert.Equal(t, 1, strings.Count(text, "panicInTheHandler"), "one stack is enough")
			assert.Equal(t, 100, strings.Count(text, "panic: a bug"))
		}
	})
	scenario(t, "by a panic", func(t *testing.T, s *service) {
		s.seed("a", 2)
		s.handle = func(_ context.Context, c watch.Change) error {
			if c.ID == "a-0" {
				panicInTheHandler()
			}
			return nil
		}
		for attempt := 1; attempt <= 2; attempt++ {
			failed := findingError(t, s.watcher().Sync(t.Context()))
			assert.Regexp(t, "(?s)a bug.*panicInTheHandler", failed.Err)
			assert.Equal(t, watch.FindingError{OrgID: "a", FindingID: "a-0", Attempts: attempt, Err: failed.Err}, failed)
		}
		assert.Equal(t, []string{"added a-1"}, s.told())
	})
	scenario(t, "most often for one finding, which errors.As finds", func(t *testing.T, s *service) {
		s.put("b", row{id: "old"})
		s.refuse("", 0)
		require.Error(t, s.watcher().Sync(t.Context()))
		s.put("a", row{id: "other"})
		for i := range 150 {
			s.put("b", row{id: fmt.Sprint("new", i)})
		}
		assert.Equal(t, "old", findingError(t, s.watcher().Sync(t.Context())).FindingID)
	})
	scenario(t, "for every finding, however many events come", func(t *testing.T, s *service) {
		ids := s.seed("a", 500)
		calls := s.refuse("a-", 0)
		w := s.run()
		for i := range 120 {
			wait(30 * time.Second)
			require.NoError(t, w.Notify(t.Context(), event(ptaas.EventFindingUpdated, ids[i])))
		}
		assert.Equal(t, int64(2000), calls.Load())
	})
	scenario(t, "less and less often, but at once for a new version", func(t *testing.T, s *service) {
		s.seed("a", 1)
		start, called := time.Now(), make(chan int, 100)
		s.handle = func(context.Context, watch.Change) error {
			called <- int(time.Since(start) / (5 * time.Minute))
			return errRefused
		}
		s.run()
		for _, want := range []int{0, 1, 3, 7, 15, 27, 39} {
			assert.Equal(t, want, <-called)
		}
		s.put("a", row{id: "a-0"})
		assert.Equal(t, 40, <-called)
	})
}

// editLast edits the last n of the findings that were seeded.
func (s *service) editLast(org string, n, seeded int) {
	rows := make([]row, n)
	for i := range rows {
		rows[i].id = fmt.Sprint(org, "-", seeded-n+i)
	}
	s.put(org, rows...)
}

func TestWhatIsNoDeletion(t *testing.T) {
	t.Parallel()
	for _, body := range []string{"<html>Not Found</html>", "404 page not found"} {
		scenario(t, "a gateway's "+body, func(t *testing.T, s *service) {
			s.seed("a", 1)
			s.sync()
			s.fail("/findings/a-0", 404, body)
			w := s.watcher()
			require.NoError(t, w.Notify(t.Context(), deletion("a-0")))
			assert.Equal(t, "a-0", findingError(t, w.Sync(t.Context())).FindingID)
			assert.Empty(t, s.told())

			s.fail("", 0, "")
			s.remove("a", "a-0")
			assert.Equal(t, []string{"deleted a-0"}, s.sync(), "it is checked again")
		})
	}
	scenario(t, "losing access to an asset", func(t *testing.T, s *service) {
		s.seed("a", 100)
		s.put("a", row{id: "other", pentest: "pt_2"})
		s.sync()
		delete(s.org("a").pentests, "pt_1")
		w := s.watcher()
		require.NoError(t, w.Notify(t.Context(), deletion("a-0")))
		require.NoError(t, w.Sync(t.Context()))
		assert.Equal(t, 100, w.Status().Orgs[0].Hidden)
		for range 2 {
			wait(day)
			assert.Len(t, s.requestsOf(func() { require.NoError(t, w.Sync(t.Context())) }), 4)
		}
		assert.Empty(t, s.told())
		assert.Equal(t, 100, w.Status().Orgs[0].Hidden)

		s.org("a").pentests["pt_1"] = true
		s.remove("a", "a-5")
		wait(day)
		assert.Equal(t, []string{"deleted a-5"}, s.sync(), "once access is back")
	})
	scenario(t, "losing it while the pentests cannot be listed", func(t *testing.T, s *service) {
		s.seed("a", 100)
		s.sync()
		delete(s.org("a").pentests, "pt_1")
		s.fail("/pentests", 500, "")
		wait(day)
		err := s.watcher().Sync(t.Context())
		require.ErrorIs(t, err, ptaas.ErrServer)
		require.NotErrorIs(t, err, watch.ErrMassDeletion)
		s.fail("", 0, "")
		assert.Empty(t, s.sync())
	})
	scenario(t, "losing it after an audit has listed the pentest", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.fail("/pentests", 403, ownError)
		s.sync()
		s.fail("", 0, "")
		wait(day)
		s.sync()
		delete(s.org("a").pentests, "pt_1")
		wait(day)
		assert.Empty(t, s.sync())
	})
	scenario(t, "edits during an audit and during the catch-up after it", func(t *testing.T, s *service) {
		s.seed("a", 5000)
		s.sync()
		wait(day)
		s.latency = time.Second
		for _, at := range []time.Duration{4500 * time.Millisecond, 8500 * time.Millisecond} {
			time.AfterFunc(at, func() { s.editLast("a", 3000, 5000) })
		}
		assert.Less(t, len(s.requestsOf(func() { s.sync() })), 50)
	})
	scenario(t, "losing it between the audit and the 404", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.sync()
		s.remove("a", "a-0")
		s.fault = func(r *http.Request) (int, string) {
			if r.URL.Path == "/findings/a-0" {
				delete(s.org("a").pentests, "pt_1")
			}
			return 0, ""
		}
		wait(day)
		assert.Empty(t, s.sync())
	})
	scenario(t, "a 404 while the pentests cannot be listed", func(t *testing.T, s *service) {
		s.seed("a", 3)
		s.sync()
		s.remove("a", "a-0", "a-1")
		s.fail("/pentests", 500, "")
		w := s.watcher()
		require.NoError(t, w.Notify(t.Context(), deletion("a-0")))
		wait(day)
		assert.NotContains(t, s.requestsOf(func() { require.ErrorIs(t, w.Sync(t.Context()), ptaas.ErrServer) }), "/findings/a-1")
		assert.Empty(t, s.told())
		s.fail("/pentests", 403, ownError)
		require.ErrorIs(t, w.Sync(t.Context()), ptaas.ErrForbidden)
		assert.Empty(t, s.told(), "nor if the token may not list them")
		s.fail("", 0, "")
		assert.ElementsMatch(t, []string{"deleted a-0", "deleted a-1"}, s.sync())
	})
	for _, edited := range []int{4500, 8000} {
		scenario(t, fmt.Sprint(edited, " edits during an audit"), func(t *testing.T, s *service) {
			wiretest.Long(t)
			s.seed("a", 10_000)
			s.sync()
			wait(day)
			s.latency = time.Second
			time.AfterFunc(4500*time.Millisecond, func() { s.editLast("a", edited, 10_000) })
			assert.Less(t, len(s.requestsOf(func() { assert.Len(t, s.sync(), edited) })), 50)
		})
	}
}

func TestACopyThatIsDeleted(t *testing.T) {
	t.Parallel()
	carry := func(s *service) {
		s.put("a", row{id: "first", state: "carried_over", successor: "copy"}, row{id: "copy", pentest: "pt_2", predecessor: "first"})
		s.sync()
		s.remove("a", "copy")
	}
	for _, state := range []string{"need_fix", "wont_fix", "triaging"} {
		for _, successor := range []string{"", "copy"} {
			scenario(t, state+" with the successor "+successor, func(t *testing.T, s *service) {
				carry(s)
				s.put("a", row{id: "first", state: state, successor: successor})
				wait(day)
				s.sync()
				assert.Equal(t, map[string]string{"first": "first"}, s.tickets)
				assert.Empty(t, s.closed)
				wait(day)
				assert.Empty(t, s.sync())
			})
			scenario(t, "long before "+state+" with the successor "+successor, func(t *testing.T, s *service) {
				carry(s)
				wait(day)
				assert.Equal(t, []string{"deleted copy<first"}, s.sync())
				s.put("a", row{id: "first", state: state, successor: successor})
				assert.Equal(t, []string{"updated first"}, s.sync())
			})
		}
	}
	scenario(t, "waits for its original, which may have changed unseen", func(t *testing.T, s *service) {
		carry(s)
		wait(time.Hour)
		s.sync()
		s.fail("/findings/first", 500, "")
		w := s.watcher()
		require.NoError(t, w.Notify(t.Context(), deletion("copy")))
		require.ErrorContains(t, w.Sync(t.Context()), "reading its original")
		s.org("a").rows[0].state = "need_fix"
		s.fail("", 0, "")
		assert.Equal(t, []string{"deleted copy<first*", "updated first"}, s.sync())
	})
	scenario(t, "with the copy before it", func(t *testing.T, s *service) {
		s.put("a", row{id: "first", state: "carried_over"}, row{id: "second", state: "carried_over", predecessor: "first"}, row{id: "third", predecessor: "second"})
		s.sync()
		s.remove("a", "second", "third")
		s.put("a", row{id: "first"})
		w := s.watcher()
		require.NoError(t, errors.Join(w.Notify(t.Context(), deletion("third")), w.Sync(t.Context())))
		assert.Equal(t, map[string]string{"first": "first"}, s.tickets)
		assert.Empty(t, s.closed)
	})
	scenario(t, "and made again after the pass has caught up", func(t *testing.T, s *service) {
		carry(s)
		s.fault = func(r *http.Request) (int, string) {
			if o := s.org("a"); r.URL.Path == "/findings/first" {
				o.rows[0].successor, o.rows = "again", append(o.rows, &row{id: "again", pentest: "pt_2", predecessor: "first", updated: time.Now()})
			}
			return 0, ""
		}
		w := s.watcher()
		require.NoError(t, errors.Join(w.Notify(t.Context(), deletion("copy")), w.Sync(t.Context())))
		assert.Equal(t, map[string]string{"first": "again"}, s.tickets)
		assert.Empty(t, s.closed)
	})
	scenario(t, "whose original is hidden, so that its last state decides", func(t *testing.T, s *service) {
		carry(s)
		s.fail("/findings/first", 403, ownError)
		wait(day)
		assert.Equal(t, []string{"deleted copy<first"}, s.sync())
	})
	scenario(t, "with its original, in one pass", func(t *testing.T, s *service) {
		carry(s)
		s.fault = func(r *http.Request) (int, string) {
			if r.URL.Path == "/findings/first" {
				s.org("a").rows = nil
			}
			return 0, ""
		}
		wait(day)
		assert.ElementsMatch(t, []string{"deleted copy<first", "deleted first*"}, s.sync())
	})
	scenario(t, "and made again", func(t *testing.T, s *service) {
		carry(s)
		s.put("a", row{id: "first", state: "carried_over", successor: "again"}, row{id: "again", predecessor: "first"})
		wait(day)
		s.sync()
		assert.Equal(t, map[string]string{"first": "again"}, s.tickets)
		assert.Empty(t, s.closed)
	})
}

func TestWhatCountsAsAChange(t *testing.T) {
	t.Parallel()
	const before = `,"labels":[{"name":"a"},{"name":"b"}],"kev_listed":false,"highest_epss_score":0.1,"refs":[1,2],
		"cves":[{"cve_id":"CVE-1","threat_intel":{"epss_score":0.1,"epss_percentile":0.5,"exploited":false}}]`
	for change, counts := range map[[2]string]bool{
		{"0.1", "0.2"}: false, {"0.5", "0.6"}: false, {`"refs"`, `"new":null,"refs"`}: false, {"[1,2]", "[2,1]"}: false,
		{`"a"},{"name":"b"`, `"b"},{"name":"a"`}: false, {`"exploited"`, `"new":null,"exploited"`}: false,
		{`"kev_listed":false`, `"kev_listed":true`}: true, {`"exploited":false`, `"exploited":true`}: true, {`"b"`, `"c"`}: true,
	} {
		scenario(t, change[1], func(t *testing.T, s *service) {
			s.seed("a", 1)
			s.org("a").rows[0].more = before
			s.sync()
			s.org("a").rows[0].more = strings.ReplaceAll(before, change[0], change[1])
			w := s.watcher()
			require.NoError(t, w.Notify(t.Context(), event(ptaas.EventFindingUpdated, "a-0")))
			assert.Contains(t, s.requestsOf(func() { require.NoError(t, w.Sync(t.Context())) }), "/findings/a-0")
			assert.Equal(t, counts, len(s.told()) == 1)
		})
	}
}

// BenchmarkCopiesWithoutOriginals compares a first pass over 5,000 such copies with one over 500.
func BenchmarkCopiesWithoutOriginals(b *testing.B) {
	pass := func(n int) float64 {
		s := newService(b)
		s.seed("a", n)
		for _, r := range s.org("a").rows {
			r.predecessor = "missing-" + r.id
		}
		s.fail("/findings/missing", 404, ownError)
		began := time.Now()
		require.Len(b, s.sync(), n)
		return time.Since(began).Seconds()
	}
	var small, large float64
	for b.Loop() {
		small, large = small+pass(500), large+pass(5000)
	}
	b.ReportMetric(large/small, "x-500-time")
}
