package ptaastest

import (
	"errors"
	"slices"
	"sort"
	"time"
)

var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

const maxAhead = 290 * 365 * 24 * time.Hour // This is close to the largest time.Duration.

type clock struct {
	source    func() time.Time // nil for a clock that stands still
	ahead     time.Duration
	lastStamp time.Time
	timers    []timer // by due time, then by age
}

type timer struct {
	due time.Time
	run func() // called without the lock
}

func (c *clock) now() time.Time {
	if c.source == nil {
		return epoch.Add(c.ahead)
	}
	return c.source().Add(c.ahead).UTC()
}

// instant returns the current time to the millisecond, which is the precision that the service uses.
func (c *clock) instant() time.Time { return c.now().Truncate(time.Millisecond) }

// stamp returns the time for a change to a finding. If the clock stands still, stamp advances it by a millisecond when
// necessary, so that every change has a later updated_at than the previous change.
func (c *clock) stamp() time.Time {
	if c.source == nil && !c.instant().After(c.lastStamp) {
		c.ahead += time.Millisecond
	}
	c.lastStamp = c.instant()
	return c.lastStamp
}

func (c *clock) at(due time.Time, run func()) {
	i := sort.Search(len(c.timers), func(i int) bool { return c.timers[i].due.After(due) })
	c.timers = slices.Insert(c.timers, i, timer{due, run})
}

// step advances the clock by left. If a timer is due within that time, step stops there instead, and returns the
// timer's function and the time that is still left.
func (c *clock) step(left time.Duration) (run func(), stillLeft time.Duration) {
	move := left
	if len(c.timers) > 0 {
		if until := max(0, c.timers[0].due.Sub(c.now())); until <= left {
			move = until
			run = c.timers[0].run
			c.timers[0] = timer{} // Otherwise the array would keep the timer alive.
			c.timers = c.timers[1:]
		}
	}
	c.ahead += move
	return run, left - move
}

// Now returns the time on the fake's clock, which is also the Date header of each response.
//
// Unless you use [WithClock], the clock starts at 2026-01-01T00:00:00Z and stands still. It moves only when you call
// [Server.Advance], and by a millisecond when two changes to findings would otherwise have the same time.
func (s *Server) Now() (now time.Time) {
	s.update(func() { now = s.clock.now() })
	return now
}

// Advance moves the fake's clock forward by d. Webhook retries and redeliveries that become due along the way run in
// order, each with the clock set to its due time. Idempotency keys and download URLs expire by the same clock.
func (s *Server) Advance(d time.Duration) {
	s.test.Helper()
	for {
		if d > 0 {
			s.awaitBackground() // A delivery that fails schedules a retry, which may be due within d.
		}
		var run func()
		s.do("Advance", func() error {
			switch {
			case d < 0:
				return errors.New("the clock cannot go back")
			case d > maxAhead-s.clock.ahead:
				return errors.New("the clock cannot go more than 290 years ahead")
			}
			run, d = s.clock.step(d)
			return nil
		})
		if run == nil {
			return
		}
		s.run(run)
	}
}
