package watch_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func TestAListOfParentsThatFailsOnItsSecondPage(t *testing.T) {
	t.Parallel()
	scenario(t, "is an error, and not a list that the token may not read", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.fault = func(r *http.Request) (int, string) {
			switch {
			case r.URL.Path != "/assets":
				return 0, ""
			case r.URL.Query().Has("cursor"):
				return http.StatusForbidden, ownError
			}
			return http.StatusOK, wiretest.PageOf("?cursor=1", `{"id":"as_1"}`)
		}
		w := s.watcher()
		require.ErrorIs(t, w.Sync(t.Context()), ptaas.ErrForbidden)
		assert.Zero(t, w.Status().Orgs[0].Pending, "the first page had its asset")
	})
}

func TestParentsAreListedNoMoreThanNeeded(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"/assets", "/pentests"} {
		scenario(t, path+" that is empty", func(t *testing.T, s *service) {
			s.seed("a", 2500)
			s.fail(path, 200, wiretest.PageOf(""))
			w := s.watcher()
			assert.Equal(t, 1, s.timesAsked(path, func() { require.NoError(t, w.Sync(t.Context())) }))
			assert.Zero(t, w.Status().Orgs[0].Pending)
		})
		scenario(t, path+" that fails", func(t *testing.T, s *service) {
			s.put("a", row{id: "x"})
			s.fail(path, 409, "")
			var log bytes.Buffer
			assert.Equal(t, 1, s.timesAsked(path, func() { require.Error(t, s.watcher(logTo(&log)).Sync(t.Context())) }))
			assert.NotContains(t, log.String(), "cannot be read", "the error is enough")

			s.fail(path, 403, ownError)
			w := s.watcher(logTo(&log))
			require.NoError(t, w.Sync(t.Context()))
			assert.Equal(t, 1, strings.Count(log.String(), "cannot be read"))
			assert.Zero(t, w.Status().Orgs[0].Pending, "nothing waits for a list that the token may not read")
		})
	}
	scenario(t, "for one page whose findings have several unknown pentests", func(t *testing.T, s *service) {
		s.put("a", row{id: "x"}, row{id: "y", pentest: "pt_2"})
		s.fail("/pentests", 200, wiretest.PageOf(""))
		assert.Equal(t, 1, s.timesAsked("/pentests", func() { s.sync() }))
	})
	scenario(t, "and a list that fails twice in a pass is one error", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.sync()
		s.put("a", row{id: "x"})
		s.fail("/pentests", 400, "")
		wait(day)
		assert.Equal(t, 1, strings.Count(s.watcher().Sync(t.Context()).Error(), "listing the pentests"))
	})
}

func TestAPentestWithNoIDIsNoFindingsPentest(t *testing.T) {
	t.Parallel()
	scenario(t, "", func(t *testing.T, s *service) {
		s.seedOthers("a", scanner, "d", 1)
		w := s.watcher(allKinds...)
		require.NoError(t, w.Sync(t.Context()))
		s.put("a", row{id: "x"})
		s.fail("/pentests", 200, wiretest.PageOf("", `{"state":"live"}`))
		require.NoError(t, w.Sync(t.Context()))
		s.fail("", 0, "")
		s.remove("a", "d-0")
		require.NoError(t, w.Sync(t.Context()))
		assert.Equal(t, []string{"d-0"}, s.closed)
	})
}
