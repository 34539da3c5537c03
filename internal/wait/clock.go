// Package wait provides the clock that a client uses for waiting, and the backoff between attempts.
package wait

import (
	"context"
	"math/rand/v2"
	"time"
)

// Clock is how a client waits. The fake gives its own clients a Clock that skips waits instead of sleeping.
type Clock interface {
	// Now returns the time that Sleep is measured against.
	Now() time.Time
	// Sleep returns when the sleep is over, or sooner if ctx ends.
	Sleep(ctx context.Context, s Sleep)
	// Skip is for a wait of d that the caller performs itself. It returns how long the caller really has to sleep. A
	// clock that skips waits advances by d, and returns 0.
	Skip(d time.Duration) time.Duration
	// Jitter returns a duration from 0 to limit, which is added to a wait.
	Jitter(limit time.Duration) time.Duration
	// TimeLeft returns how long the caller can sleep before the deadline of ctx.
	TimeLeft(ctx context.Context) time.Duration
}

// Sleep describes the conditions that end a wait.
type Sleep struct {
	Until time.Time       // zero if the wait has no end time
	Wake  <-chan struct{} // may be nil
	// AwaitsResponse is true if requests are in flight whose responses may end the wait.
	AwaitsResponse bool
	// IsPoll is true if the caller is polling, and so will sleep repeatedly until something else happens.
	IsPoll bool
}

// Forever is longer than any real limit, but small enough to add to a time without overflow.
const Forever = 100 * 365 * 24 * time.Hour

// SystemClock is the real clock.
type SystemClock struct{}

// Now returns the current time.
func (SystemClock) Now() time.Time { return time.Now() }

// Sleep blocks until the sleep is over or ctx ends.
func (SystemClock) Sleep(ctx context.Context, s Sleep) {
	var due <-chan time.Time
	if !s.Until.IsZero() {
		left := time.Until(s.Until)
		if left <= 0 { // Under testing/synctest, timers that have already expired can crash Go 1.26's race detector.
			return
		}
		due = time.After(left)
	}
	select {
	case <-due:
	case <-s.Wake:
	case <-ctx.Done():
	}
}

// Skip returns d, because real time cannot be skipped.
func (SystemClock) Skip(d time.Duration) time.Duration { return d }

// Jitter returns a random duration from 0 to limit.
func (SystemClock) Jitter(limit time.Duration) time.Duration {
	return rand.N(limit + 1) //nolint:gosec // Jitter needs no secrecy.
}

// TimeLeft returns the time until the deadline of ctx, or [Forever].
func (SystemClock) TimeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return Forever
}
