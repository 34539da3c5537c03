package send

import (
	"time"

	"github.com/ptaas/ptaas/internal/wait"
)

// A call has three limits on its time:
//
//   - The deadline of its context.
//   - RetryPolicy.MaxElapsed. If the user set it, it is a hard limit. The default is more lenient: it does not count
//     time spent in the rate limiter's queue or transferring a file, and it never interrupts a write or a transfer.
//   - The lifetime of its idempotency key, once an attempt may have reached the service.
//
// longestWait, longestBackoff and longestAttempt say how long each next step may take under those limits.

const (
	// keyLife is how long an idempotency key can be relied on. The service forgets it after
	// five minutes, and a resend after that would create a second object.
	keyLife = 4*time.Minute + 30*time.Second
	// writeReserve is the time that a write must have left when a wait ends. A write that started with less time could
	// be interrupted, and then its outcome would be unknown.
	writeReserve = 20 * time.Second
	// readReserve is the time that a read must have left when a wait ends. It is shorter than writeReserve, because
	// interrupting a read does no harm.
	readReserve = 5 * time.Second
)

// longestBackoff is like longestWait, but for the backoff after a failure, which the default MaxElapsed also limits.
func (c *call) longestBackoff(a *attempt) time.Duration {
	limit := min(c.longestWait(), c.maxElapsedLeft())
	if c.job.Upload != nil { // The resend may be as slow as this attempt, and must end before the key expires.
		limit = min(limit, c.keyLifeLeft()-a.took)
	}
	return limit
}

// elapsed returns the time since the call began. It also reads the wall clock, because the monotonic clock stops while
// a machine is suspended, but idempotency keys still expire at the service.
func (c *call) elapsed() time.Duration {
	return max(time.Since(c.start), time.Since(c.wallStart)) + c.skipped
}

// maxElapsedLeft returns what is left of MaxElapsed.
func (c *call) maxElapsedLeft() time.Duration {
	if c.cfg.MaxElapsedIsSet {
		return c.cfg.Retry.MaxElapsed - c.elapsed()
	}
	return c.cfg.Retry.MaxElapsed - c.elapsed() + c.notCounted
}

// keyLifeLeft returns how much longer the idempotency key will keep a resend from applying a write twice.
func (c *call) keyLifeLeft() time.Duration {
	if c.job.Key == "" || c.res.Arrivals == 0 {
		return wait.Forever
	}
	return c.firstArrival + keyLife - c.elapsed()
}

// longestWait returns how long the call can wait in the rate limiter's queue, and still have time for an attempt.
func (c *call) longestWait() time.Duration {
	if c.cfg.Retry.MaxAttempts == 1 {
		return 0
	}
	left := min(c.cfg.Clock.TimeLeft(c.ctx), c.keyLifeLeft())
	if c.cfg.MaxElapsedIsSet {
		left = min(left, c.maxElapsedLeft())
	}
	wholeLimit := c.elapsed() + left
	return max(0, left-c.reserveOf(wholeLimit))
}

// reserveOf returns how much of a time limit is reserved for the attempt after a wait. Only a fraction of a short limit
// is reserved, so that the limit still allows a retry.
func (c *call) reserveOf(limit time.Duration) time.Duration {
	if c.job.Write {
		return min(writeReserve, c.cfg.Timeout, limit/2)
	}
	return min(readReserve, limit/10)
}

// exemptTime excludes an attempt's duration from the default MaxElapsed, if the call goes back to the queue or the
// attempt transferred part of a file.
func (c *call) exemptTime(a *attempt) {
	if a.queued || a.movedBytes.Load() {
		c.notCounted += a.took
	}
}

// longestAttempt returns how long an attempt may take, and the error to report when that time runs out. The default
// MaxElapsed never interrupts a file transfer, nor a write, whose outcome would then be unknown. The key's lifetime
// interrupts only a resend, which could otherwise apply the write a second time.
func (c *call) longestAttempt() (time.Duration, timeoutError) {
	left := c.maxElapsedLeft()
	mustFinish := c.job.Write || c.job.isTransfer()
	if mustFinish && !c.cfg.MaxElapsedIsSet {
		left = wait.Forever
	}
	keyLeft := c.keyLifeLeft()
	if keyLeft < left {
		return keyLeft, "timed out: the idempotency key is about to expire, so resending is no longer safe"
	}
	return left, "timed out: reached RetryPolicy.MaxElapsed"
}
