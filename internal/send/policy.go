package send

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/ptaas/ptaas/internal/redact"
)

// StatusBandwidthExceeded is what some deployments answer in place of 429.
const StatusBandwidthExceeded = 509

// keyWindow is how long a key can be relied on. The service forgets it after
// five minutes, and a resend after that would create a second object.
const keyWindow = 4*time.Minute + 30*time.Second

// RateLimited reports whether status asks the caller to slow down.
func RateLimited(status int) bool {
	return status == http.StatusTooManyRequests || status == StatusBandwidthExceeded
}

// checkRetry ends an attempt and decides on another.
func (c *call) checkRetry(ctx context.Context, _ *http.Response, err error) (bool, error) {
	a := c.attempt
	if err == nil && !a.read {
		return false, nil // retryablehttp now calls read, and then asks again.
	}
	c.res.Err = c.explain(ctx, err)
	a.end()
	if a.mayHaveArrived() {
		if c.res.Arrivals++; c.res.Arrivals == 1 {
			c.firstArrival = a.began
		}
	}
	if ctx.Err() == nil && c.worthRetrying() {
		c.wait = c.nextWait(ctx)
	}
	c.log(ctx)
	return c.wait > 0, nil
}

// explain replaces a transport's "context canceled" by the reason for it.
func (c *call) explain(ctx context.Context, err error) error {
	switch final, isFinal := errors.AsType[finalError](err); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return contextError(ctx)
	case isFinal:
		return final
	case c.attempt.ctx.Err() != nil:
		return context.Cause(c.attempt.ctx)
	}
	return redact.Error(err, c.res.secrets)
}

func (c *call) worthRetrying() bool {
	a, err := c.attempt, c.res.Err
	switch {
	case c.cfg.Retry.MaxAttempts == 1:
		return false
	case RateLimited(a.status):
		return true
	case err == nil && a.status/100 != 5:
		return false
	case errors.As(err, new(finalError)), errors.As(err, new(*tls.CertificateVerificationError)), errors.Is(err, http.ErrSchemeMismatch):
		return false
	case !IsWrite(c.req.Method) || !a.mayHaveArrived():
		return true
	case a.status/100 == 2:
		return false // It was applied. A resend could only be refused.
	case c.req.Key == "":
		return c.req.Method == http.MethodDelete
	case c.req.Method != http.MethodPost:
		return true
	}
	// After these the service may still be at work, or have dropped the key.
	netErr, ok := errors.AsType[net.Error](err)
	timedOut := errors.Is(err, context.DeadlineExceeded) || ok && netErr.Timeout()
	return !timedOut && a.status != http.StatusInternalServerError && a.status != http.StatusGatewayTimeout
}

// nextWait returns the wait before another attempt, or 0 if there is no room for one.
func (c *call) nextWait(ctx context.Context) time.Duration {
	count := &c.failures
	if RateLimited(c.attempt.status) {
		count = &c.throttles
	}
	*count++
	if c.failures >= c.cfg.Retry.MaxAttempts {
		return 0
	}
	wait := c.exponential(*count)
	if c.attempt.status != 0 && c.res.RetryAfter > 0 {
		wait = max(c.res.RetryAfter, c.cfg.Retry.MinWait)
	}
	left := c.cfg.Retry.MaxElapsed - c.elapsed()
	if c.res.Arrivals > 0 { // Until then, the key's life has not begun.
		left, _ = c.remaining()
	}
	if deadline, ok := ctx.Deadline(); ok && c.cfg.SkipWait == nil {
		left = min(left, time.Until(deadline))
	}
	if wait >= left {
		return 0
	}
	return wait
}

// exponential returns the nth wait: between MinWait·2ⁿ⁻¹ and twice that, within MaxWait.
func (c *call) exponential(n int) time.Duration {
	policy := c.cfg.Retry
	high := policy.MaxWait
	if policy.MinWait <= high>>n {
		high = policy.MinWait << n
	}
	low := max(high/2, policy.MinWait)
	if c.cfg.SkipWait != nil {
		return low // Against the fake, every run is the same.
	}
	return low + rand.N(high-low+1) //nolint:gosec // Jitter needs no secrecy.
}

// remaining returns the time left for attempts and waits, and the limit that sets it.
func (c *call) remaining() (time.Duration, string) {
	left := c.cfg.Retry.MaxElapsed - c.elapsed()
	keyLeft := keyWindow
	if c.res.Arrivals > 0 {
		keyLeft += c.firstArrival - c.elapsed()
	}
	if c.req.Key != "" && keyLeft < left {
		return keyLeft, "the end of the idempotency key's life"
	}
	return left, "RetryPolicy.MaxElapsed"
}

func (c *call) backoff(_, _ time.Duration, _ int, _ *http.Response) time.Duration {
	if c.cfg.SkipWait == nil {
		return c.wait
	}
	c.cfg.SkipWait(c.wait)
	c.skipped += c.wait
	return 0
}

// retryAfter reads Retry-After as seconds or as a date. A date is measured from
// the answer's own Date, so that the two clocks need not agree.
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

// log reports an attempt. It names no query, header or body.
func (c *call) log(ctx context.Context) {
	level, message := slog.LevelDebug, "ptaas: request"
	if c.wait > 0 {
		level, message = slog.LevelWarn, "ptaas: retrying request"
	}
	if !c.cfg.Logger.Enabled(ctx, level) {
		return
	}
	attrs := []slog.Attr{
		slog.String("method", c.req.Method),
		slog.String("path", c.req.Name),
		slog.Int("attempt", c.res.Attempts),
		slog.Duration("took", c.elapsed()-c.attempt.began),
	}
	if c.attempt.status != 0 {
		attrs = append(attrs, slog.Int("status", c.attempt.status), slog.String("request_id", c.res.RequestID()))
	}
	if c.res.Err != nil {
		attrs = append(attrs, slog.String("error", c.res.Redact(c.res.Err.Error())))
	}
	if c.wait > 0 {
		attrs = append(attrs, slog.Duration("wait", c.wait))
	}
	c.cfg.Logger.LogAttrs(ctx, level, message, attrs...)
}
