package send

import (
	"context"
	"crypto/tls"
	"errors"
	"math"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/ptaas/ptaas/internal/settings"
)

// StatusBandwidthExceeded is what some deployments answer in place of 429.
const StatusBandwidthExceeded = 509

// keyLife is how long an idempotency key can be relied on. The service forgets it after
// five minutes, and a resend after that would create a second object.
const keyLife = 4*time.Minute + 30*time.Second

func rateLimited(status int) bool {
	return status == http.StatusTooManyRequests || status == StatusBandwidthExceeded
}

// worthRetrying reports whether another attempt could succeed, and would be safe.
func (c *call) worthRetrying(a *attemptState) bool {
	switch {
	case c.cfg.Retry.MaxAttempts == 1:
		return false
	case rateLimited(a.status):
		return true
	}
	return isTemporary(a.status, c.res.Err) && c.safeToResend(a)
}

// isTemporary reports whether an attempt failed in a way that may pass.
func isTemporary(status int, err error) bool {
	if err == nil {
		return status/100 == 5
	}
	return !errors.As(err, new(finalError)) &&
		!errors.As(err, new(*tls.CertificateVerificationError)) &&
		!errors.Is(err, http.ErrSchemeMismatch)
}

// safeToResend reports whether another attempt cannot do a write twice.
func (c *call) safeToResend(a *attemptState) bool {
	switch {
	case !c.req.Write || !a.mayHaveArrived():
		return true
	case a.status/100 == 2:
		return false // It was applied. A resend could only be refused.
	case c.req.Key == "":
		return c.req.Method == http.MethodDelete
	case c.req.Method != http.MethodPost:
		return true
	}
	// After these the service may still be at work, or may have dropped the key.
	return !timedOut(a.status, c.res.Err) && a.status != http.StatusInternalServerError
}

// timedOut reports whether we, or a gateway, stopped waiting for the service.
func timedOut(status int, err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return status == http.StatusGatewayTimeout || errors.Is(err, context.DeadlineExceeded) || ok && netErr.Timeout()
}

// planRetry sets the wait before another attempt. It reports false if the attempts or the
// time are used up.
func (c *call) planRetry(ctx context.Context, a *attemptState) bool {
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
	left := c.cfg.Retry.MaxElapsed - c.elapsed()
	if c.res.Arrivals > 0 { // Until then, the key's life has not begun.
		left, _ = c.timeToFinish()
	}
	return c.failures < c.cfg.Retry.MaxAttempts && c.wait < min(left, c.cfg.Clock.TimeLeft(ctx))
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

// backOff sleeps through the planned wait, if there is one.
func (c *call) backOff(ctx context.Context) error {
	if c.wait == 0 {
		return nil
	}
	due := c.elapsed() + c.wait
	c.cfg.Clock.Sleep(ctx, c.cfg.Clock.Now().Add(c.wait))
	c.skipped += max(0, due-c.elapsed())
	return contextError(ctx)
}

// timeToFinish returns how long an attempt may go on, and names the limit that says so.
func (c *call) timeToFinish() (time.Duration, string) {
	left := c.cfg.Retry.MaxElapsed - c.elapsed()
	keyLeft := keyLife
	if c.res.Arrivals > 0 {
		keyLeft += c.firstArrival - c.elapsed()
	}
	if c.req.Key != "" && keyLeft < left {
		return keyLeft, "the end of the idempotency key's life"
	}
	return left, "RetryPolicy.MaxElapsed"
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
