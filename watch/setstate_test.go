package watch_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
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
		return status, ""
	}
	return lines
}

func TestSetStateWritesToTheFindingThatStandsForAVulnerability(t *testing.T) {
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

		s.fail("/orgs", 403, "")
		require.ErrorIs(t, w.SetState(t.Context(), "a", "a-0", "check_fix"), ptaas.ErrForbidden)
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
