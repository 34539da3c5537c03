package watch_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/watch"
)

func TestAFaultThatStaysStarvesNothing(t *testing.T) {
	t.Parallel()
	scenario(t, "deletions that cannot be confirmed, under Sync", func(t *testing.T, s *service) {
		ids := s.seed("a", 200)
		s.sync()
		s.remove("a", ids[:70]...)
		s.fail("/findings/a-", 404, "<html>")
		s.latency = time.Second
		for i := range 8 {
			if wait(day); i == 5 {
				s.org("a").rows[0].more = `,"title":"Only an audit sees this"`
			}
			require.Error(t, s.syncWithin(time.Minute))
		}
		assert.Equal(t, []string{"updated a-70"}, s.told())
	})
	scenario(t, "deletions that cannot be confirmed, under Run", func(t *testing.T, s *service) {
		ids := s.seed("a", 900)
		s.sync()
		s.remove("a", ids[:400]...)
		s.fail("/findings/a-", 404, "<html>")
		wait(day)
		w := s.run()
		wait(2 * time.Minute)
		assert.Less(t, s.timeToDeliver(w, "a", "new"), 3*time.Minute)
	})
	scenario(t, "a handler that hangs on another organization's finding", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.seed("b", 100)
		s.handle = func(ctx context.Context, c watch.Change) error {
			if wait(300 * time.Millisecond); c.ID == "a-0" {
				<-ctx.Done()
			}
			return ctx.Err()
		}
		for range 3 {
			require.Error(t, s.syncWithin(time.Minute))
		}
		assert.Len(t, s.told(), 100)
	})
	scenario(t, "a slow handler that has failed once", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.refuse("a", 0)
		require.Error(t, s.syncWithin(time.Minute))
		s.handle = func(ctx context.Context, _ watch.Change) error { wait(40 * time.Second); return ctx.Err() }
		_ = s.syncWithin(time.Minute)
		require.NoError(t, s.syncWithin(time.Minute))
	})
	scenario(t, "a deletion that is refused, however many events come", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.sync()
		s.remove("a", "a-0")
		calls, w := s.refuse("a", 0), s.run()
		for range 120 {
			require.NoError(t, w.Notify(t.Context(), deletion("a-0")))
			wait(30 * time.Second)
		}
		assert.Equal(t, int64(4), calls.Load())
	})
	scenario(t, "a list of the scanner's that takes most of the deadline", func(t *testing.T, s *service) {
		s.org("a")
		s.latency = 4 * time.Second
		s.fault = func(r *http.Request) (int, string) {
			if r.URL.Path != "/dast/findings" {
				return 0, ""
			}
			n, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
			return 200, wiretest.PageOf(map[bool]string{true: fmt.Sprint("?cursor=", n+1)}[n < 11], fmt.Sprintf(`{"id":"d%d"}`, n))
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.NoError(t, s.watcher(watch.WithDASTFindings()).Sync(ctx))
		assert.Len(t, s.told(), 12)
	})
}

func TestLiveTicketsStayOpen(t *testing.T) {
	t.Parallel()
	scenario(t, "when their pentest was seen to begin for another finding", func(t *testing.T, s *service) {
		s.seed("a", 3)
		s.fail("/pentests", 200, wiretest.PageOf("", `{"id":"pt_1","state":"in_review"}`))
		s.sync()
		s.fail("", 0, "")
		s.put("a", row{id: "later"})
		s.sync()
		delete(s.org("a").pentests, "pt_1")
		wait(day)
		assert.Empty(t, s.sync())
	})
	hideSome := func(s *service) {
		s.seed("a", 200)
		for _, r := range s.org("a").rows[:110] {
			r.pentest = "pt_2"
		}
		s.sync()
		delete(s.org("a").pentests, "pt_2")
		wait(day)
		s.sync()
		wait(day)
	}
	scenario(t, "when they are hidden, and then the list of pentests is too", func(t *testing.T, s *service) {
		hideSome(s)
		s.fail("/pentests", 403, ownError)
		assert.Empty(t, s.sync())
	})
	scenario(t, "when all that are not hidden vanish", func(t *testing.T, s *service) {
		hideSome(s)
		s.org("a").rows = nil
		require.ErrorIs(t, s.watcher().Sync(t.Context()), watch.ErrMassDeletion)
	})
	scenario(t, "when events name a mass deletion, and the audit fails", func(t *testing.T, s *service) {
		ids := s.seed("a", 110)
		s.sync()
		s.remove("a", ids[:103]...)
		s.fault = func(r *http.Request) (int, string) {
			return map[bool]int{true: 500}[r.URL.Path == "/findings" && !r.URL.Query().Has("updated_at_gte")], ""
		}
		w := s.watcher()
		for _, id := range ids[:103] {
			require.NoError(t, w.Notify(t.Context(), deletion(id)))
		}
		require.Error(t, w.Sync(t.Context()))
		assert.Empty(t, s.told())
	})
	scenario(t, "when every route gives an empty 404", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.sync()
		s.fault = func(r *http.Request) (int, string) {
			return map[bool]int{true: 404}[!strings.HasPrefix(r.URL.Path, "/orgs")], ownError
		}
		w := s.watcher()
		require.NoError(t, w.Notify(t.Context(), deletion("a-0")))
		require.Error(t, w.Sync(t.Context()))
		assert.Empty(t, s.told())
	})
}

func TestEachStepGetsItsTimeSlice(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		pages   int
		handler time.Duration
		events  bool
		// closedBy is the minute by which the list has been read twice, and the deletions delivered.
		closedBy int
	}{
		"a list of 80 seconds, and an event each minute": {pages: 8, events: true, closedBy: 6},
		"and a slow handler":                             {pages: 8, events: true, handler: time.Second, closedBy: 6},
		"a list that takes longer than the interval":     {pages: 40, handler: time.Second / 4, closedBy: 20},
	} {
		scenario(t, name, func(t *testing.T, s *service) {
			if tt.handler == time.Second {
				wiretest.Long(t)
			}
			s.seed("a", 2)
			s.seedOthers("a", scanner, "old", 1)
			require.NoError(t, s.watcher(allKinds...).Sync(t.Context()))
			s.remove("a", "a-0", "old-0")
			s.seedOthers("a", scanner, "new", 2000)
			s.pageSize, s.latency = 2000/tt.pages, 10*time.Second
			s.handle = func(context.Context, watch.Change) error { wait(tt.handler); return nil }
			w := s.notify(s.run(watch.WithDASTFindings()), "a-0")
			for minute, delivered := 0, 0; minute <= tt.closedBy || delivered < 3+2000+2; minute++ {
				require.Less(t, minute, 120)
				delivered += len(s.told())
				if wait(time.Minute); tt.events {
					s.notify(w, "unknown")
				}
				if minute == tt.closedBy {
					assert.ElementsMatch(t, []string{"a-0", "old-0"}, s.closedTickets())
				}
			}
			s.locked(func() { assert.Len(t, s.tickets, 1+2000) })
		})
	}
	scenario(t, "pages and lists of assets that take over a minute", func(t *testing.T, s *service) {
		s.seed("a", 300)
		s.latency, s.handle = 40*time.Second, takesASecond
		s.run(watch.WithInterval(time.Minute))
		wait(25 * time.Minute)
		assert.Len(t, s.told(), 300)
	})
	scenario(t, "a first import needs no audit", func(t *testing.T, s *service) {
		s.seed("a", 300)
		s.handle = takesASecond
		s.run(watch.WithInterval(time.Minute))
		wait(150 * time.Second)
		s.locked(func() { assert.Equal(t, 3, s.audits, "one read for each pass") })
	})
}

func TestTheOtherKindsAreDeliveredPageByPage(t *testing.T) {
	t.Parallel()
	scenario(t, "", func(t *testing.T, s *service) {
		s.seedOthers("a", scanner, "d", 3000)
		var pagesRead []int
		s.handle = func(context.Context, watch.Change) error {
			pagesRead = append(pagesRead, strings.Count(fmt.Sprint(s.requests), scanner))
			return errRefused
		}
		require.Error(t, s.watcher(allKinds...).Sync(t.Context()))
		assert.Equal(t, []int{1, 2, 3}, slices.Compact(pagesRead))

		pagesRead, s.requests = nil, nil
		require.Error(t, s.watcher(allKinds...).Sync(t.Context()))
		assert.Len(t, pagesRead, 3000)
		assert.Equal(t, []int{2, 3}, slices.Compact(pagesRead), "only a page of retries is kept for later")
	})
}
