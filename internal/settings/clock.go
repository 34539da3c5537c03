package settings

import (
	"context"
	"math/rand/v2"
	"time"
)

// Clock is how a client waits. The fake gives its own clients one that never sleeps.
type Clock interface {
	// Now returns the time that Sleep is measured against.
	Now() time.Time
	// Sleep returns when the sleep is over, or sooner if ctx ends.
	Sleep(ctx context.Context, s Sleep)
	// Jitter returns a duration from 0 to limit, which is added to a wait.
	Jitter(limit time.Duration) time.Duration
	// TimeLeft returns how long Sleep can go on before the deadline of ctx.
	TimeLeft(ctx context.Context) time.Duration
}

// Sleep says what ends a wait.
type Sleep struct {
	Until time.Time       // zero for no time
	Wake  <-chan struct{} // may be nil
	// AwaitsResponse is true if requests are in flight whose responses may end the wait.
	AwaitsResponse bool
}

// Forever is longer than any limit, and can still be added to a time.
const Forever = 100 * 365 * 24 * time.Hour

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now() }

func (systemClock) Sleep(ctx context.Context, s Sleep) {
	var due <-chan time.Time
	if !s.Until.IsZero() {
		due = time.After(time.Until(s.Until))
	}
	select {
	case <-due:
	case <-s.Wake:
	case <-ctx.Done():
	}
}

func (systemClock) Jitter(limit time.Duration) time.Duration {
	return rand.N(limit + 1) //nolint:gosec // Jitter needs no secrecy.
}

func (systemClock) TimeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return Forever
}
