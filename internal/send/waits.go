package send

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/ptaas/ptaas/internal/settings"
)

// This file has the waits between attempts, and the limits on a call's time.

const (
	// keyLife is how long an idempotency key can be relied on. The service forgets it after
	// five minutes, and a resend after that would create a second object.
	keyLife = 4*time.Minute + 30*time.Second
	// writeReserve is the time that a write must have left when a wait ends. One that
	// started later could be cut off, and then its outcome would be unknown.
	writeReserve = 20 * time.Second
	// readReserve is the time that a read must have left when a wait ends. It is shorter,
	// because a read that is cut off does no harm.
	readReserve = 5 * time.Second
)

// hasTimeToRetry reports whether the call can afford the wait before another attempt.
func (c *call) hasTimeToRetry(a *attempt) bool {
	if a.queued {
		return !c.ticket.OutOfTime() && c.res.RetryAfter < min(c.timeToWait(), c.cfg.Retry.MaxElapsed)
	}
	shortest, _ := c.backoffRange(a)
	return shortest < c.backoffLimit(a)
}

// backoff is the retry loop's Backoff. It returns how long the loop sleeps before the next
// attempt. A call that waits in the queue needs no backoff, and the fake's clock skips one.
func (c *call) backoff(_, _ time.Duration, _ int, _ *http.Response) time.Duration {
	c.backedOff = 0
	a := c.last
	if !a.queued {
		shortest, longest := c.backoffRange(a)
		longest = max(shortest, min(longest, c.backoffLimit(a)))
		c.backedOff = shortest + c.cfg.Clock.Jitter(longest-shortest)
	}
	c.logRetry(c.backedOff)
	c.last = nil

	sleep := c.cfg.Clock.Skip(c.backedOff)
	c.skipped += c.backedOff - sleep
	return sleep
}

// backoffRange returns the bounds of the wait after a failed attempt.
func (c *call) backoffRange(a *attempt) (shortest, longest time.Duration) {
	switch {
	case a.status != 0 && c.res.RetryAfter > 0:
		wait := max(c.res.RetryAfter, c.cfg.Retry.MinWait)
		return wait, wait
	case rateLimited(a.status):
		return c.cfg.Retry.BackoffRange(c.refusals)
	}
	return c.cfg.Retry.BackoffRange(c.failures)
}

// backoffLimit returns the longest wait after which another attempt could still be made.
func (c *call) backoffLimit(a *attempt) time.Duration {
	limit := min(c.timeToWait(), c.timeLeft())
	if c.req.Upload != nil { // The resend has to end within the key's life, and may be as slow.
		limit = min(limit, c.keyLeft()-a.took)
	}
	return limit
}

// waitForTurn waits for the rate limit, and returns how long the call has waited since its
// last attempt.
func (c *call) waitForTurn() (time.Duration, error) {
	if c.ctx.Err() != nil {
		return 0, settings.ContextError(c.ctx)
	}
	if c.ticket == nil {
		return c.backedOff, nil
	}
	before := c.elapsed()
	waited, err := c.ticket.Wait(c.ctx, c.timeToWait())
	c.skipped += max(0, before+waited-c.elapsed()) // The wait takes no real time on the fake's clock.
	c.notCounted += waited
	c.res.Throttled = err != nil
	return c.backedOff + waited, err
}

// elapsed returns the time since the call began. It also reads the wall clock, because the
// monotonic one stops while a machine is suspended and the service goes on forgetting keys.
func (c *call) elapsed() time.Duration {
	return max(time.Since(c.start), time.Since(c.wallStart)) + c.skipped
}

// timeLeft returns what is left of MaxElapsed.
func (c *call) timeLeft() time.Duration {
	if c.cfg.MaxElapsedIsSet {
		return c.cfg.Retry.MaxElapsed - c.elapsed()
	}
	return c.cfg.Retry.MaxElapsed - c.elapsed() + c.notCounted
}

// keyLeft returns how much longer a resend is safe from doing a write twice.
func (c *call) keyLeft() time.Duration {
	if c.req.Key == "" || c.res.Arrivals == 0 {
		return settings.Forever
	}
	return c.firstArrival + keyLife - c.elapsed()
}

// timeToWait returns how long the call can afford to wait, and still have time for the attempt that follows.
func (c *call) timeToWait() time.Duration {
	if c.cfg.Retry.MaxAttempts == 1 {
		return 0
	}
	left := c.timeToHardLimit()
	wholeLimit := c.elapsed() + left
	return max(0, left-c.reserveOf(wholeLimit))
}

// timeToHardLimit returns the time until the first of the three limits that hold even in a queue which keeps
// moving: the context's deadline, the key's life, and a MaxElapsed that the user set.
func (c *call) timeToHardLimit() time.Duration {
	left := min(c.cfg.Clock.TimeLeft(c.ctx), c.keyLeft())
	if c.cfg.MaxElapsedIsSet {
		left = min(left, c.timeLeft())
	}
	return left
}

// reserveOf returns how much of a time limit is kept for the attempt after a wait. A short limit keeps only
// a part of itself, so that it still allows a retry.
func (c *call) reserveOf(limit time.Duration) time.Duration {
	if c.req.Write {
		return min(writeReserve, c.cfg.Timeout, limit/2)
	}
	return min(readReserve, limit/10)
}

// exemptTime keeps an attempt from counting toward the default MaxElapsed, if it led back to the queue or
// moved part of a file.
func (c *call) exemptTime(a *attempt) {
	if a.queued || a.movedBytes.Load() {
		c.notCounted += a.took
	}
}

// timeToFinish returns how long an attempt may go on, and the error for when that runs out.
// The default MaxElapsed cuts off no write, whose outcome would then be unknown, and no file.
// The key's life cuts off only a resend, which could otherwise be applied a second time.
func (c *call) timeToFinish() (time.Duration, timeoutError) {
	left := c.timeLeft()
	mustFinish := c.req.Write || c.req.isTransfer()
	if mustFinish && !c.cfg.MaxElapsedIsSet {
		left = settings.Forever
	}
	keyLeft := c.keyLeft()
	if keyLeft < left {
		return keyLeft, "timed out: reached the end of the idempotency key's life"
	}
	return left, "timed out: reached RetryPolicy.MaxElapsed"
}

// retryAfter reads Retry-After as seconds or as a date. A date is measured from
// the response's own Date, so that the two clocks need not agree.
func retryAfter(h http.Header, now time.Time) time.Duration {
	value := strings.TrimSpace(h.Get("Retry-After"))
	if value == "" {
		return 0
	}
	if strings.Trim(value, "0123456789.") == "" {
		seconds, _ := strconv.ParseFloat(value, 64) // 0 if malformed, +Inf if huge.
		if seconds >= math.MaxInt64/float64(time.Second)-1 {
			return math.MaxInt64
		}
		return time.Duration(seconds * float64(time.Second))
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if date, err := http.ParseTime(h.Get("Date")); err == nil {
		now = date
	}
	return max(0, until.Sub(now))
}
