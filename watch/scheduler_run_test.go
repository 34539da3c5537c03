package watch_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas/watch"
)

func TestALongIntervalDoesNotDelayRetries(t *testing.T) {
	t.Parallel()
	for _, part := range []string{"the tracker", "the service"} {
		// failDuring makes that part fail for a stretch of time, counted from now.
		failDuring := func(s *service, from, to time.Duration) {
			start := time.Now()
			isDown := func(what string) bool { return what == part && time.Since(start) >= from && time.Since(start) < to }
			s.handle = func(context.Context, watch.Change) error {
				return map[bool]error{true: errRefused}[isDown("the tracker")]
			}
			s.fault = func(*http.Request) (int, string) { return map[bool]int{true: 503}[isDown("the service")], "" }
		}
		scenario(t, part+" is down when an event arrives", func(t *testing.T, s *service) {
			s.seedTenants(2)
			failDuring(s, time.Hour, time.Hour+5*time.Minute)
			w := s.run(watch.WithInterval(day))
			wait(time.Hour)
			s.publish(w, "org0", "new")
			assert.InDelta(t, 5.5, s.timeUntilTicket("new").Minutes(), 0.6)

			wait(10 * time.Minute)
			assert.Empty(t, s.requestsOf(func() { wait(20 * time.Hour) }), "the long interval applies again")
		})
		scenario(t, part+" is down from the start", func(t *testing.T, s *service) {
			s.seed("a", 1)
			failDuring(s, 0, 3*time.Hour)
			w := s.run(watch.WithInterval(day))
			wait(2*time.Hour + 30*time.Minute)
			require.Error(t, w.CheckHealth(time.Hour))
			assert.Less(t, s.timeUntilTicket("a-0"), 90*time.Minute)
		})
	}
}

func TestANightlySyncAuditsEveryNight(t *testing.T) {
	t.Parallel()
	for _, early := range []time.Duration{time.Second, time.Hour} {
		scenario(t, early.String()+" early", func(t *testing.T, s *service) {
			s.seed("a", 2)
			s.sync()
			s.remove("a", "a-0")
			wait(day - early)
			assert.Equal(t, []string{"deleted a-0"}, s.sync())
		})
	}
	scenario(t, "but Run waits for the whole period", func(t *testing.T, s *service) {
		s.seed("a", 2)
		s.sync()
		s.remove("a", "a-0")
		s.run(watch.WithInterval(time.Hour))
		wait(day - time.Minute)
		assert.Empty(t, s.closedTickets())
		wait(2 * time.Minute)
		assert.Equal(t, []string{"a-0"}, s.closedTickets())
	})
}
