package watch_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/watch"
)

// In this sweep, the user loses access to a live pentest before each request in turn.
func TestLostAccessClosesNoTicket(t *testing.T) {
	t.Parallel()
	story := func(t *testing.T, s *service, loseAt, pentestsStatus int) (requests int) {
		t.Helper()
		ids := s.seed("a", 10)
		s.put("a", row{id: "kept", pentest: "pt_2"}, row{id: "deleted", pentest: "pt_2"})
		wait(time.Hour)
		s.fault = func(r *http.Request) (int, string) {
			requests++
			if requests == loseAt {
				delete(s.org("a").pentests, "pt_1")
			}
			if r.URL.Path == "/pentests" {
				return pentestsStatus, ownError
			}
			return 0, ""
		}
		w := s.watcher()
		_ = w.Sync(t.Context())
		s.remove("a", "deleted")
		for _, pause := range []time.Duration{time.Minute, day, 0} {
			_ = s.notify(w, ids[0], "deleted").Sync(t.Context())
			wait(pause)
		}
		require.Subset(t, []string{"deleted"}, s.closed)

		s.fault = nil
		wait(day)
		require.NoError(t, w.Sync(t.Context()))
		assert.Equal(t, []string{"deleted"}, s.closed)
		return requests
	}
	for _, status := range []int{0, http.StatusForbidden, http.StatusServiceUnavailable} {
		const length = 65
		scenario(t, fmt.Sprint("status ", status, ", never lost"), func(t *testing.T, s *service) {
			assert.Less(t, story(t, s, 0, status), length, "the sweep covers every request")
		})
		for nth := 1; nth <= length; nth++ {
			scenario(t, fmt.Sprint("status ", status, ", lost at ", nth), func(t *testing.T, s *service) { story(t, s, nth, status) })
		}
	}
}

func TestAPentestThatIsNoLongerListed(t *testing.T) {
	t.Parallel()
	stored := func(t *testing.T, s *service, id string) string {
		entries, err := s.store.Load(t.Context(), "a")
		require.NoError(t, err)
		return entries["f/"+id]
	}
	scenario(t, "was deleted if it was a draft", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.org("a").drafts = map[string]bool{"pt_1": true}
		s.sync()
		assert.Contains(t, stored(t, s, "a-0"), `"draft":true`)
		delete(s.org("a").pentests, "pt_1")
		wait(day)
		assert.Equal(t, []string{"deleted a-0"}, s.sync())
	})
	scenario(t, "is hidden if the draft was seen to go live", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.org("a").drafts = map[string]bool{"pt_1": true}
		s.sync()
		s.org("a").drafts = nil
		wait(day)
		s.sync()
		assert.Contains(t, stored(t, s, "a-0"), `"begun":true`, "the last release reads this")
		delete(s.org("a").pentests, "pt_1")
		wait(day)
		assert.Empty(t, s.sync())
	})
	scenario(t, "is no draft because that of the finding's original was", func(t *testing.T, s *service) {
		s.org("a").drafts = map[string]bool{"pt_1": true}
		s.put("a", row{id: "first"})
		s.sync()
		s.put("a", row{id: "first", state: "carried_over", successor: "copy"})
		s.fail("/findings/copy", 500, "")
		require.Error(t, s.watcher().Sync(t.Context()))
		s.put("a", row{id: "copy", pentest: "pt_2", predecessor: "first"})
		s.fail("/pentests", 403, ownError)
		s.sync()
		s.fail("", 0, "")
		delete(s.org("a").pentests, "pt_2")
		wait(day)
		assert.Empty(t, s.sync())
	})
	scenario(t, "cannot be judged by a token that may not list pentests, which is unhealthy", func(t *testing.T, s *service) {
		s.seed("a", 2)
		s.fail("/pentests", 403, ownError)
		w := s.run()
		wait(2 * time.Hour)
		require.NoError(t, w.CheckHealth(time.Hour))
		s.remove("a", "a-0")
		s.notify(w, "a-0")
		wait(2 * time.Hour)
		require.ErrorIs(t, w.CheckHealth(time.Hour), ptaas.ErrForbidden)
		assert.Empty(t, s.closedTickets())
	})
}

func TestAHiddenScannerFindingIsAskedForOnceADay(t *testing.T) {
	t.Parallel()
	for name, trouble := range map[string]func(s *service, ids []string) (auditStatus int){
		"while all is well": func(*service, []string) int { return 0 },
		"while audits fail": func(*service, []string) int { return http.StatusConflict },
		"while a mass deletion waits": func(s *service, ids []string) int {
			s.remove("a", ids...)
			return 0
		},
	} {
		scenario(t, name, func(t *testing.T, s *service) {
			ids := s.seed("a", 30)
			s.seedOthers("a", scanner, "d", 1)
			require.NoError(t, s.watcher(watch.WithDASTFindings()).Sync(t.Context()))
			auditStatus := trouble(s, ids)
			s.fault = func(r *http.Request) (int, string) {
				if r.URL.Path == scanner+"/d-0" {
					return http.StatusForbidden, ownError
				}
				if isAudit(r) {
					return auditStatus, ""
				}
				return 0, ""
			}
			wait(day)
			s.remove("a", "d-0")

			var askedAt []int
			for hour := range 50 {
				if s.timesAsked(scanner+"/d-0", func() { _ = s.watcher(watch.WithDASTFindings()).Sync(t.Context()) }) > 0 {
					askedAt = append(askedAt, hour)
				}
				wait(time.Hour)
			}
			assert.Equal(t, []int{0, 24, 48}, askedAt)
		})
	}
	scenario(t, "also if the last release hid it", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.sync()
		require.NoError(t, s.store.Save(t.Context(), "a", map[string]string{"f/d-0": `{"source":2,"ok":true,"hidden":true}`}))
		w := s.watcher(watch.WithDASTFindings())
		require.NoError(t, w.Sync(t.Context()))
		assert.Empty(t, s.closed)
		wait(day)
		require.NoError(t, w.Sync(t.Context()))
		assert.Equal(t, []string{"d-0"}, s.closed)
	})
}
