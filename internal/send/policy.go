package send

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
)

// StatusBandwidthExceeded is what some deployments send in place of 429.
const StatusBandwidthExceeded = 509

// A gateway in front of the service sends these in place of 500 and 504.
const statusOriginError, statusOriginTimeout = 520, 524

func rateLimited(status int) bool {
	return status == http.StatusTooManyRequests || status == StatusBandwidthExceeded
}

// checkRetry is the retry loop's CheckRetry. It reports whether to make another attempt.
func (c *call) checkRetry(ctx context.Context, _ *http.Response, _ error) (bool, error) {
	a := c.last
	return a != nil && ctx.Err() == nil && c.worthRetrying(a) && c.failures < c.cfg.Retry.MaxAttempts && c.hasTimeToRetry(a), nil
}

// countFailure counts an attempt toward the limit that applies to it if it is retried.
func (c *call) countFailure(a *attempt) {
	a.queued = rateLimited(a.status) && c.ticket != nil && c.ticket.ExpectedWait() <= c.timeToWait()
	switch {
	case a.queued:
	case rateLimited(a.status):
		c.refusals++
	default:
		c.failures++
	}
	if a.queued || a.movedBytes.Load() {
		c.notCounted += a.took
	}
}

// worthRetrying reports whether another attempt could succeed, and would be safe.
func (c *call) worthRetrying(a *attempt) bool {
	switch {
	case c.cfg.Retry.MaxAttempts == 1:
		return false
	case rateLimited(a.status):
		return true
	case a.status == http.StatusUnauthorized:
		return c.tokenWasReplaced(a)
	case a.status == http.StatusConflict && c.mayReplaceKey():
		c.key = c.req.NewKey()
		return true
	}
	return isTemporary(a.status, c.res.Err) && c.safeToResend(a)
}

// mayReplaceKey reports whether an update that got 409 may be sent with a new key. That needs an earlier
// attempt that may have arrived, whose key the service then knows. The key is replaced only once.
func (c *call) mayReplaceKey() bool {
	return c.req.NewKey != nil && c.res.Arrivals > 0 && c.key == c.req.Key
}

// tokenWasReplaced reports, at most once a call, whether the token source now has another
// token than the one that was refused.
func (c *call) tokenWasReplaced(a *attempt) bool {
	if c.req.Download != nil || c.retriedToken {
		return false
	}
	c.retriedToken = true
	ctx, cancel := context.WithTimeout(c.ctx, c.cfg.Timeout)
	defer cancel()
	token, err := c.cfg.Token(ctx)
	return err == nil && token != a.token
}

// isTemporary reports whether an attempt failed in a way that may pass.
func isTemporary(status int, err error) bool {
	if err == nil {
		return status/100 == 5 || status == http.StatusRequestTimeout || status == http.StatusTooEarly
	}
	return !errors.As(err, new(finalError)) &&
		!errors.As(err, new(*tls.CertificateVerificationError)) &&
		!errors.Is(err, http.ErrSchemeMismatch)
}

// safeToResend reports whether another attempt cannot do a write twice.
func (c *call) safeToResend(a *attempt) bool {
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
	return !timedOut(a.status, c.res.Err) && a.status != http.StatusInternalServerError && a.status != statusOriginError
}

// timedOut reports whether we, or a gateway, stopped waiting for the service.
func timedOut(status int, err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return status == http.StatusGatewayTimeout || status == statusOriginTimeout ||
		errors.Is(err, context.DeadlineExceeded) || ok && netErr.Timeout()
}

// tooLargeOrSlow reports whether an attempt failed in a way that a smaller page might not.
func tooLargeOrSlow(status int, err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return false
	}
	if err != nil {
		return errors.Is(err, errTooLarge) || isTemporary(status, err) || timedOut(status, err)
	}
	return status/100 == 5 && status != http.StatusServiceUnavailable && !rateLimited(status)
}

// needsSmallerPage reports whether the retry of the last attempt should ask for a smaller page.
// A timeout is reason enough. Any other failure may be chance, and has to come twice.
func (c *call) needsSmallerPage() bool {
	return c.req.SmallerPage != nil && c.res.TooLargeOrSlow && (c.failures > 1 || timedOut(c.last.status, c.res.Err))
}
