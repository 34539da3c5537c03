package settings

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"
)

// Clock is how a client waits. The fake gives its own clients one that never sleeps.
type Clock interface {
	// Now returns the time that Sleep is measured against.
	Now() time.Time
	// Sleep returns when the sleep is over, or sooner if ctx ends.
	Sleep(ctx context.Context, s Sleep)
	// Skip returns how long a wait of d, which the caller sleeps through itself, really takes. A
	// clock that never sleeps moves on by d, and returns 0.
	Skip(d time.Duration) time.Duration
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
	// IsPoll is true if the caller will sleep again and again, until something else happens.
	IsPoll bool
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

func (systemClock) Skip(d time.Duration) time.Duration { return d }

func (systemClock) Jitter(limit time.Duration) time.Duration {
	return rand.N(limit + 1) //nolint:gosec // Jitter needs no secrecy.
}

func (systemClock) TimeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return Forever
}

// BackoffRange returns the bounds of the nth wait: MinWait·2ⁿ⁻¹ and twice that, within MaxWait.
func (r Retry) BackoffRange(n int) (shortest, longest time.Duration) {
	longest = r.MaxWait
	if r.MinWait <= longest>>n {
		longest = r.MinWait << n
	}
	return max(longest/2, r.MinWait), longest
}

// Backoff returns the nth wait, with jitter.
func (r *Resolved) Backoff(n int) time.Duration {
	shortest, longest := r.Retry.BackoffRange(n)
	return shortest + r.Clock.Jitter(longest-shortest)
}

// ContextError returns the error for a wait that ctx ended. It matches ctx.Err, and the cause
// too if one was given.
func ContextError(ctx context.Context) error {
	if cause := context.Cause(ctx); cause != ctx.Err() { //nolint:errorlint // Identity is the question.
		return fmt.Errorf("%w: %w", ctx.Err(), cause)
	}
	return ctx.Err()
}
