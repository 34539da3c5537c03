package watch_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/watch"
)

// acceptWrites has the service respond to each write with a status, and change nothing, as if a retest had
// failed at once.
func (s *service) acceptWrites(status int) (lines *[]string) {
	lines = new([]string)
	s.fault = func(r *http.Request) (int, string) {
		if r.Method == http.MethodGet {
			return 0, ""
		}
		line := r.Method + " " + r.URL.Path
		if r.Body != nil {
			body, _ := io.ReadAll(r.Body)
			line += " " + string(body)
		}
		*lines = append(*lines, line)
		return status, map[bool]string{true: ownError}[status >= 400]
	}
	return lines
}

func TestSetStateWritesToTheLatestCopyOfAVulnerability(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ id, state, write, delivered string }{
		{"first", "check_fix", `PATCH /findings/copy {"state":"check_fix"}`, "updated copy<deleted-root"},
		{"deleted-root", "wont_fix", `PATCH /findings/copy {"state":"wont_fix"}`, "updated copy<deleted-root"},
		{"fork-2", "wont_fix", `PATCH /findings/fork-2 {"state":"wont_fix"}`, "updated fork-2<stem"},
		{"review-0", "check_fix", `PATCH /engagement_findings/review-0 {"state":"check_fix"}`, "updated review-0"},
		{"scanned-0", "Ready for Retest", `POST /dast/findings/scanned-0/retest`, "updated scanned-0"},
		{"scanned-0", "wont_fix", `PATCH /dast/findings/scanned-0 {"state":"wont_fix"}`, "updated scanned-0"},
	} {
		for _, status := range []int{204, 422} {
			scenario(t, tt.write, func(t *testing.T, s *service) {
				s.put("a", row{id: "first", predecessor: "deleted-root", state: "carried_over"}, row{id: "copy", predecessor: "first"})
				s.put("a", row{id: "fork-1", predecessor: "stem"}, row{id: "fork-2", predecessor: "stem"})
				s.seedOthers("a", engagements, "review", 1)
				s.seedOthers("a", scanner, "scanned", 1)
				wait(time.Hour)
				require.NoError(t, s.watcher(allKinds...).Sync(t.Context()))
				s.told()

				writes := s.acceptWrites(status)
				err := s.watcher(allKinds...).SetState(t.Context(), "a", tt.id, ptaas.FindingState(tt.state))
				require.ErrorIs(t, err, map[int]error{422: ptaas.ErrUnprocessable}[status])
				assert.Equal(t, []string{tt.write}, *writes)
				require.NoError(t, s.watcher(allKinds...).Sync(t.Context()))
				assert.Equal(t, []string{tt.delivered}, s.told(), "although it looks unchanged")
			})
		}
	}
}

func TestSetState(t *testing.T) {
	t.Parallel()
	scenario(t, "of what is not watched", func(t *testing.T, s *service) {
		s.seed("a", 2)
		s.seed("b", 1)
		s.seedOthers("a", scanner, "scanned", 1)
		require.NoError(t, s.watcher(allKinds...).Sync(t.Context()))
		s.remove("a", "a-1")
		wait(day)
		s.sync()
		writes, w := s.acceptWrites(204), s.watcher(watch.WithOrgs(func(org *ptaas.Org) bool { return org.ID == "a" }))
		for _, target := range [][2]string{{"a", "unknown"}, {"a", ""}, {"a", "a-1"}, {"a", "scanned-0"}, {"a", "b-0"}, {"b", "b-0"}} {
			err := w.SetState(t.Context(), target[0], target[1], "check_fix")
			require.ErrorIs(t, err, ptaas.ErrNotFound, target)
			require.NotErrorAs(t, err, new(*ptaas.APIError))
		}
		assert.Empty(t, *writes)
	})
	scenario(t, "is refused only if a retry is of no use", func(t *testing.T, s *service) {
		isRefusal := func(err error) bool { // as the comment of SetState defines it
			refusals := []error{ptaas.ErrInvalid, ptaas.ErrBadRequest, ptaas.ErrForbidden, ptaas.ErrNotFound, ptaas.ErrUnprocessable}
			return slices.ContainsFunc(refusals, func(target error) bool { return errors.Is(err, target) })
		}
		s.seed("a", 1)
		s.sync()
		require.ErrorIs(t, s.watcher().SetState(t.Context(), "a", "a-0", " "), ptaas.ErrInvalid)
		require.ErrorIs(t, s.watcher().SetState(t.Context(), "a", "unknown", "check_fix"), ptaas.ErrInvalid)
		for _, status := range []int{400, 403, 404, 422} {
			s.fail("/findings/a-0", status, "")
			gatewayErr := s.watcher().SetState(t.Context(), "a", "a-0", "check_fix")
			require.ErrorIs(t, gatewayErr, ptaas.ErrGateway)
			assert.False(t, isRefusal(gatewayErr), status)

			s.fail("/orgs", status, ownError)
			err := s.watcher().SetState(t.Context(), "a", "a-0", "check_fix")
			require.ErrorAs(t, err, new(*ptaas.APIError))
			assert.False(t, isRefusal(err), status)
		}
		s.fault = func(r *http.Request) (int, string) {
			return map[string]int{"PATCH /findings/a-0": 422, "GET /findings/a-0": 400}[r.Method+" "+r.URL.Path], ownError
		}
		assert.False(t, isRefusal(s.watcher().SetState(t.Context(), "a", "a-0", "check_fix")), "it may have a copy")
	})
	scenario(t, "of an organization that is known to be excluded needs no lock", func(t *testing.T, s *service) {
		s.seed("a", 1)
		var isExcluded atomic.Bool
		w := s.watcher(watch.WithOrgs(func(*ptaas.Org) bool { return !isExcluded.Load() }))
		require.NoError(t, w.Sync(t.Context()))
		_, unlock, err := s.store.(watch.Locker).Lock(t.Context(), "a")
		require.NoError(t, err)
		queued := make(chan error)
		go func() { queued <- w.SetState(t.Context(), "a", "a-0", "check_fix") }()
		wait(time.Second)

		isExcluded.Store(true)
		assert.Empty(t, s.requestsOf(func() {
			require.ErrorIs(t, w.SetState(t.Context(), "a", "a-0", "check_fix"), ptaas.ErrNotFound)
			unlock()
			require.ErrorIs(t, <-queued, ptaas.ErrNotFound, "it was excluded while this call waited")
		}))
	})
	scenario(t, "reports a panic of WithOrgs", func(t *testing.T, s *service) {
		s.seed("a", 1)
		isBroken := false
		w := s.watcher(watch.WithOrgs(func(*ptaas.Org) bool {
			if isBroken {
				panic("no such customer")
			}
			return true
		}))
		require.NoError(t, w.Sync(t.Context()))
		isBroken = true
		err := w.SetState(t.Context(), "a", "a-0", "check_fix")
		require.ErrorContains(t, err, "no such customer")
		require.NotErrorIs(t, err, ptaas.ErrNotFound)
	})
	scenario(t, "while the service is down returns the ticket", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.sync()
		s.fail("", 503, "")
		require.ErrorIs(t, s.watcher().SetState(t.Context(), "a", "a-0", "check_fix"), ptaas.ErrServer)
		s.fail("", 0, "")
		assert.Equal(t, []string{"updated a-0"}, s.sync())
	})
	scenario(t, "lists the organizations only if it lacks one", func(t *testing.T, s *service) {
		s.seed("a", 1)
		w := s.watcher()
		require.NoError(t, w.Sync(t.Context()))
		s.seed("b", 1)
		s.sync()
		s.acceptWrites(204)
		assert.Equal(t, []string{"/findings/a-0", "/orgs", "/findings/b-0", "/findings/b-0"}, s.requestsOf(func() {
			for _, org := range []string{"a", "b", "b"} {
				require.NoError(t, w.SetState(t.Context(), org, org+"-0", "check_fix"))
			}
		}))
	})
	scenario(t, "saves before it writes", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.sync()
		afterACrash := watch.NewMemoryStore()
		s.fault = func(r *http.Request) (int, string) {
			if r.Method == http.MethodPatch {
				entries, err := s.store.Load(t.Context(), "a")
				assert.NoError(t, errors.Join(err, afterACrash.Save(t.Context(), "a", entries)))
			}
			return 0, ""
		}
		require.NoError(t, s.watcher().SetState(t.Context(), "a", "a-0", "check_fix"))
		s.store = afterACrash
		assert.Equal(t, []string{"updated a-0"}, s.sync())
	})
	scenario(t, "wakes Run", func(t *testing.T, s *service) {
		s.seed("a", 1)
		w := s.run()
		wait(time.Second)
		require.NoError(t, w.SetState(t.Context(), "a", "a-0", "check_fix"))
		wait(time.Second)
		assert.Equal(t, []string{"added a-0", "updated a-0"}, s.told())
	})
	scenario(t, "gets the lock from a long pass", func(t *testing.T, s *service) {
		s.seed("a", 1000)
		s.handle = takesASecond
		w, start, ended := s.watcher(), time.Now(), make(chan error)
		go func() { ended <- w.Sync(t.Context()) }()
		wait(10 * time.Second)
		require.NoError(t, w.SetState(t.Context(), "a", "a-0", "check_fix"))
		assert.Equal(t, time.Minute, time.Since(start))
		require.NoError(t, <-ended)
		assert.Len(t, s.told(), 1001)
	})
	scenario(t, "from the handler", func(t *testing.T, s *service) {
		s.seed("a", 1)
		var queued context.Context
		w := s.watcher()
		s.handle = func(ctx context.Context, c watch.Change) error {
			queued = context.WithoutCancel(ctx)
			return w.SetState(ctx, c.Org.ID, c.RootID, "check_fix")
		}
		require.ErrorContains(t, w.Sync(t.Context()), "call it from a queue")
		require.NoError(t, w.SetState(queued, "a", "a-0", "check_fix"), "a queue may keep the context's values")
	})
}

func TestSetStateAfterAnOrganizationsTokenWasReplaced(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		newToken string
		statuses []int // of the writes with the old token; the last is repeated
		want     error
		writes   int
	}{
		"401":                        {newToken: "new", statuses: []int{401}, writes: 2},
		"403":                        {newToken: "new", statuses: []int{403}, writes: 2},
		"404":                        {newToken: "new", statuses: []int{404}, writes: 2},
		"the same token":             {newToken: "a", statuses: []int{401}, want: ptaas.ErrUnauthorized, writes: 1},
		"a retest that may be there": {newToken: "new", statuses: []int{502, 401}, want: ptaas.ErrMaybeApplied, writes: 2},
	} {
		scenario(t, name, func(t *testing.T, s *service) {
			s.seedOthers("a", scanner, "d", 1)
			w, writes := s.watcher(allKinds...), 0
			require.NoError(t, w.Sync(t.Context()))
			s.fault = func(r *http.Request) (int, string) {
				if r.URL.Path == "/orgs" {
					return 200, wiretest.PageOf("", `{"id":"a","token":"`+tt.newToken+`"}`)
				}
				writes++
				if r.Header.Get("X-Org-Token") == "new" {
					return 204, ""
				}
				return tt.statuses[min(writes, len(tt.statuses))-1], ownError
			}
			require.ErrorIs(t, w.SetState(t.Context(), "a", "d-0", "check_fix"), tt.want)
			assert.Equal(t, tt.writes, writes)
		})
	}
}

func TestSetStateAfterACarryOverThatNoPassHasSeen(t *testing.T) {
	t.Parallel()
	carried := func(id, predecessor, successor string) row {
		return row{id: id, state: "carried_over", predecessor: predecessor, successor: successor}
	}
	for name, tt := range map[string]struct {
		rows       []row
		unreadable string
		status     int // of a web page, for the finding that is unreadable
		writes     []string
		want       error
	}{
		"once":  {rows: []row{carried("x", "", "y"), {id: "y", predecessor: "x"}}, writes: []string{"x", "y"}},
		"twice": {rows: []row{carried("x", "", "y"), carried("y", "x", "z"), {id: "z", predecessor: "y"}}, writes: []string{"x", "z"}},
		"whose last copy was deleted": {
			rows: []row{carried("x", "", "y"), {id: "y", predecessor: "x", successor: "z"}}, writes: []string{"x", "y"},
		},
		"with no copy":  {rows: []row{carried("x", "", "")}, writes: []string{"x"}, want: ptaas.ErrUnprocessable},
		"in a loop":     {rows: []row{carried("x", "", "y"), carried("y", "x", "z"), carried("z", "y", "y")}, writes: []string{"x"}, want: ptaas.ErrUnprocessable},
		"refused again": {rows: []row{carried("x", "", "y"), carried("y", "x", "")}, writes: []string{"x", "y"}, want: ptaas.ErrUnprocessable},
		"whose copy cannot be read": {
			rows: []row{carried("x", "", "y"), {id: "y", predecessor: "x"}}, unreadable: "y", status: 503, writes: []string{"x"}, want: ptaas.ErrServer,
		},
		"whose copy a gateway refuses": {
			rows: []row{carried("x", "", "y"), {id: "y", predecessor: "x"}}, unreadable: "y", status: 403, writes: []string{"x"}, want: ptaas.ErrGateway,
		},
	} {
		scenario(t, name, func(t *testing.T, s *service) {
			s.put("a", row{id: "x"})
			s.sync()
			s.put("a", tt.rows...)
			var writes []string
			s.fault = func(r *http.Request) (int, string) {
				id := path.Base(r.URL.Path)
				if r.Method == http.MethodGet {
					return map[bool]int{true: tt.status}[id == tt.unreadable], "<html>"
				}
				writes = append(writes, id)
				isCarried := slices.ContainsFunc(tt.rows, func(f row) bool { return f.id == id && f.state == "carried_over" })
				return map[bool]int{true: 422, false: 204}[isCarried], map[bool]string{true: ownError}[isCarried]
			}
			err := s.watcher().SetState(t.Context(), "a", "x", "check_fix")
			require.ErrorIs(t, err, tt.want)
			assert.Equal(t, errors.Is(tt.want, ptaas.ErrUnprocessable), errors.Is(err, ptaas.ErrUnprocessable), "only that is a refusal")
			assert.Equal(t, tt.writes, writes)
		})
	}
}

func TestManyCallsOfSetStateHoldUpNoEvent(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		callers, calls int
		latency        time.Duration
	}{{32, 200, 0}, {32, 200, 30 * time.Millisecond}, {32, 200, 300 * time.Millisecond}, {1000, 1000, 100 * time.Millisecond}} {
		scenario(t, fmt.Sprintf("%+v", tt), func(t *testing.T, s *service) {
			ids := s.seed("a", 50)
			s.seed("b", 1)
			s.sync()
			s.acceptWrites(204)
			s.limited, s.latency = true, tt.latency
			var longest atomic.Int64
			s.handle = func(_ context.Context, c watch.Change) error {
				if c.Kind == watch.Added {
					longest.Store(max(longest.Load(), int64(time.Since(c.Finding.UpdatedAt))))
				}
				return nil
			}
			w := s.run()
			var callers sync.WaitGroup
			var made atomic.Int32
			for range tt.callers {
				callers.Go(func() {
					for n := int(made.Add(1)); n <= tt.calls; n = int(made.Add(1)) {
						assert.NoError(t, w.SetState(t.Context(), "a", ids[n%len(ids)], "check_fix"))
					}
				})
			}
			for i := range 20 {
				wait(23 * time.Second)
				org := []string{"a", "b"}[i%2]
				s.put(org, row{id: fmt.Sprint("new-", i)})
				s.notify(w, fmt.Sprint("new-", i))
			}
			callers.Wait()
			wait(2 * time.Minute)
			s.locked(func() { assert.Len(t, s.tickets, 71) })
			t.Log(time.Duration(longest.Load()))
			assert.Less(t, time.Duration(longest.Load()), 90*time.Second)
		})
	}
}

func TestAFailedRetestOfAnyKindReopensItsTicket(t *testing.T) {
	r := newRigOfAllKinds(t)
	r.sync()
	w := r.watcher()
	for _, id := range []string{"review", "scanned"} {
		require.NoError(t, w.SetState(t.Context(), r.OrgID(), id, ptaas.FindingStateCheckFix))
	}
	r.SetEngagementFindingState("review", ptaas.FindingStateNeedFix)
	r.FinishDASTRetest("scanned", false)
	assert.Equal(t, []string{"updated review", "updated scanned"}, r.sync())
}
