package send

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/ptaas/ptaas/internal/errs"
	"github.com/ptaas/ptaas/internal/wait"
)

// This file computes the waits between attempts.

// hasTimeToRetry reports whether the call has enough time left for the wait before another attempt.
func (c *call) hasTimeToRetry(a *attempt) bool {
	if a.queued {
		return !c.ticket.OutOfTime() && c.res.RetryAfter < min(c.longestWait(), c.cfg.Retry.MaxElapsed)
	}
	shortest, _ := c.backoffRange(a)
	return shortest < c.longestBackoff(a)
}

// backoff is the retry loop's Backoff. It returns how long the loop sleeps before the next
// attempt. A call that waits in the queue needs no backoff, and the fake's clock skips the sleep.
func (c *call) backoff(_, _ time.Duration, _ int, _ *http.Response) time.Duration {
	c.backedOff = 0
	a := c.last
	if !a.queued {
		shortest, longest := c.backoffRange(a)
		longest = max(shortest, min(longest, c.longestBackoff(a)))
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
		asked := max(c.res.RetryAfter, c.cfg.Retry.MinWait)
		return asked, asked
	case rateLimited(a.status):
		return wait.BackoffRange(c.cfg.Retry.MinWait, c.cfg.Retry.MaxWait, c.refusals)
	}
	return wait.BackoffRange(c.cfg.Retry.MinWait, c.cfg.Retry.MaxWait, c.failures)
}

// waitForTurn waits for the rate limit, and returns how long the call has waited since its
// last attempt.
func (c *call) waitForTurn() (time.Duration, error) {
	if c.ctx.Err() != nil {
		return 0, errs.OfContext(c.ctx)
	}
	if c.ticket == nil {
		return c.backedOff, nil
	}
	before := c.elapsed()
	waited, err := c.ticket.Wait(c.ctx, c.longestWait())
	c.skipped += max(0, before+waited-c.elapsed()) // The wait takes no real time on the fake's clock.
	c.notCounted += waited
	c.res.Throttled = err != nil
	return c.backedOff + waited, err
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
