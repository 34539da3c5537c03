package send

import (
	"context"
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

// planRetry sets the wait before another attempt. It reports false if the attempts or the
// time are used up.
func (c *call) planRetry(ctx context.Context, a *attemptState) bool {
	patience, took := c.patience(ctx), c.elapsed()-a.began
	if rateLimited(a.status) && c.queue != nil && c.queue.expectedWait(&c.ticket) <= patience {
		// The queue does the waiting, and the attempt counts as time spent in it.
		c.excused, c.ticket.stalled, c.wait = c.excused+took, c.ticket.stalled+took, 0
		return c.ticket.stalled < c.cfg.Retry.MaxElapsed && c.res.RetryAfter < min(patience, c.cfg.Retry.MaxElapsed)
	}
	if rateLimited(a.status) {
		c.throttles++
		c.wait = backoff(c.cfg, c.throttles)
	} else {
		c.failures++
		c.wait = backoff(c.cfg, c.failures)
	}
	if a.status != 0 && c.res.RetryAfter > 0 {
		c.wait = max(c.res.RetryAfter, c.cfg.Retry.MinWait)
	}
	if a.movedBytes.Load() {
		c.excused += took
	}
	if c.failures >= c.cfg.Retry.MaxAttempts || c.wait >= min(patience, c.timeLeft()) {
		return false
	}
	if c.req.Upload && c.wait+took >= c.keyLeft() { // The resend would be cut off.
		return false
	}
	c.stepDown(a)
	return true
}

// waitForTurn sleeps through the planned wait, and then waits for the rate limit.
func (c *call) waitForTurn(ctx context.Context) (*turn, error) {
	clock := c.cfg.Clock
	if c.wait > 0 {
		before := c.elapsed()
		clock.Sleep(ctx, settings.Sleep{Until: clock.Now().Add(c.wait)})
		c.catchUp(before + c.wait)
	}
	if ctx.Err() != nil {
		return nil, contextError(ctx)
	}
	if c.queue == nil {
		return &turn{waited: c.wait, remaining: -1}, nil
	}
	before := c.elapsed()
	number, waited, err := c.queue.takeTurn(ctx, &c.ticket, c.patience(ctx))
	c.catchUp(before + waited)
	c.excused += waited
	c.res.Throttled = err != nil
	return &turn{queue: c.queue, number: number, waited: c.wait + waited}, err
}

// turn is one attempt's share of the rate limit.
type turn struct {
	queue     *queue // nil once the turn is over, and for a download
	number    int
	waited    time.Duration
	remaining int // see [queue.done]
}

// end tells the queue of the response, which is nil if there was none. Only the first call counts.
func (t *turn) end(resp *http.Response) {
	if t.queue != nil {
		t.remaining, t.queue = t.queue.done(t.number, resp), nil
	}
}

// elapsed returns the time since the call began. It also reads the wall clock, because the
// monotonic one stops while a machine is suspended and the service goes on forgetting keys.
func (c *call) elapsed() time.Duration {
	return max(time.Since(c.start), time.Since(c.start.Round(0))) + c.skipped
}

// catchUp makes elapsed at least due after a wait, which takes no real time on some clocks.
func (c *call) catchUp(due time.Duration) { c.skipped += max(0, due-c.elapsed()) }

// timeLeft returns what is left of MaxElapsed.
func (c *call) timeLeft() time.Duration {
	if c.cfg.MaxElapsedIsSet {
		return c.cfg.Retry.MaxElapsed - c.elapsed()
	}
	return c.cfg.Retry.MaxElapsed - c.elapsed() + c.excused
}

// keyLeft returns how much longer a resend is safe from doing a write twice.
func (c *call) keyLeft() time.Duration {
	if c.req.Key == "" || c.res.Arrivals == 0 {
		return settings.Forever
	}
	return c.firstArrival + keyLife - c.elapsed()
}

// patience returns how long the call can afford to wait. Three limits hold even in a queue
// that keeps moving: the context's deadline, a MaxElapsed that the user set, and the key's
// life. Some time is kept in reserve for the attempt that follows the wait.
func (c *call) patience(ctx context.Context) time.Duration {
	if c.cfg.Retry.MaxAttempts == 1 {
		return 0
	}
	left := min(c.cfg.Clock.TimeLeft(ctx), c.keyLeft())
	if c.cfg.MaxElapsedIsSet {
		left = min(left, c.timeLeft())
	}
	if c.req.Write { // A short limit keeps half of itself, so that it still allows a retry.
		left -= min(writeReserve, c.cfg.Timeout, (left+c.elapsed())/2)
	} else {
		left -= min(readReserve, (left+c.elapsed())/10)
	}
	return max(0, left)
}

// timeToFinish returns how long an attempt may go on, and the error for when that runs out.
// The default MaxElapsed cuts off no write, whose outcome would then be unknown, and no file.
// The key's life cuts off only a resend, which could otherwise be applied a second time.
func (c *call) timeToFinish() (time.Duration, timeoutError) {
	left := c.timeLeft()
	if !c.cfg.MaxElapsedIsSet && (c.req.Write || c.req.isTransfer()) {
		left = settings.Forever
	}
	if keyLeft := c.keyLeft(); keyLeft < left {
		return keyLeft, "timed out: reached the end of the idempotency key's life"
	}
	return left, "timed out: reached RetryPolicy.MaxElapsed"
}

// backoff returns the nth wait: between MinWait·2ⁿ⁻¹ and twice that, within MaxWait.
func backoff(cfg *settings.Resolved, n int) time.Duration {
	high := cfg.Retry.MaxWait
	if cfg.Retry.MinWait <= high>>n {
		high = cfg.Retry.MinWait << n
	}
	low := max(high/2, cfg.Retry.MinWait)
	return low + cfg.Clock.Jitter(high-low)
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
