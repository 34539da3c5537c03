package send

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"
)

// StatusBandwidthExceeded is what some deployments send in place of 429.
const StatusBandwidthExceeded = 509

// A gateway in front of the service sends these in place of 500 and 504.
const statusOriginError, statusOriginTimeout = 520, 524

func rateLimited(status int) bool {
	return status == http.StatusTooManyRequests || status == StatusBandwidthExceeded
}

// checkRetry is the retry loop's CheckRetry. It reports whether to make another attempt, and gives
// that attempt a new idempotency key if it needs one.
func (c *call) checkRetry(ctx context.Context, _ *http.Response, _ error) (bool, error) {
	a := c.last
	if a == nil { // The call ended while it waited for its turn.
		return false, nil
	}
	if ctx.Err() != nil {
		return false, nil //nolint:nilerr // The error is in the result already.
	}
	if c.cfg.Retry.MaxAttempts == 1 { // This turns off even the retries that do not count toward MaxAttempts.
		return false, nil
	}
	if !c.worthRetrying(a) {
		return false, nil
	}
	if c.failures >= c.cfg.Retry.MaxAttempts {
		return false, nil
	}
	if !c.hasTimeToRetry(a) {
		return false, nil
	}
	if c.needsNewKey(a) {
		c.key = c.job.NewKey()
	}
	if a.status == http.StatusUnauthorized {
		c.retriedToken = true
	}
	return true, nil
}

// canWaitInQueue reports whether an attempt was rate limited, and the call has time to wait for its next turn.
func (c *call) canWaitInQueue(a *attempt) bool {
	return rateLimited(a.status) && c.ticket != nil && c.ticket.ExpectedWait() <= c.longestWait()
}

// countFailure counts an attempt in case it is retried. An attempt that was not rate limited counts toward MaxAttempts.
// A rate-limited attempt does not: it only lengthens the backoff, and is not counted at all if the call can wait in the
// queue.
func (c *call) countFailure(a *attempt) {
	if !rateLimited(a.status) {
		c.failures++
	} else if !a.queued {
		c.refusals++
	}
}

// worthRetrying reports whether another attempt could succeed, and would be safe.
func (c *call) worthRetrying(a *attempt) bool {
	if rateLimited(a.status) {
		return true
	}
	if a.status == http.StatusUnauthorized {
		return !c.retriedToken && c.hasNewToken(a)
	}
	if c.needsNewKey(a) {
		return true
	}
	return isTemporary(a.status, c.res.Err) && c.safeToResend(a)
}

// needsNewKey reports whether an update got a 409 after an earlier attempt that may have arrived. The service has then
// already seen the key, so only a resend with a new key can succeed. The key is replaced only once.
func (c *call) needsNewKey(a *attempt) bool {
	isRejectedResend := a.status == http.StatusConflict && c.res.Arrivals > 0
	mayReplaceKey := c.job.NewKey != nil && c.key == c.job.Key
	return isRejectedResend && mayReplaceKey
}

// hasNewToken reports whether the token source now returns a different token from the one that the service rejected.
func (c *call) hasNewToken(a *attempt) bool {
	if c.job.Download != nil { // A download carries no token.
		return false
	}
	ctx, cancel := context.WithTimeout(c.ctx, c.cfg.Timeout)
	defer cancel()
	token, err := c.cfg.Token(ctx)
	return err == nil && token != a.token
}

// isTemporary reports whether an attempt's failure may be transient.
func isTemporary(status int, err error) bool {
	if err == nil {
		return status/100 == 5 || status == http.StatusRequestTimeout || status == http.StatusTooEarly
	}
	return !errors.As(err, new(finalError)) &&
		!errors.As(err, new(*tls.CertificateVerificationError)) &&
		!errors.Is(err, http.ErrSchemeMismatch)
}

// safeToResend reports whether a retry is safe: it must not be able to apply a write twice, or to overtake an earlier
// attempt that is still running.
func (c *call) safeToResend(a *attempt) bool {
	switch {
	case !c.job.Write || !a.mayHaveArrived():
		return true
	case a.status/100 == 2:
		return false // It was applied. A resend could only be rejected.
	case c.job.Method == http.MethodDelete:
		return true // A delete that lands late finds nothing left to delete.
	case c.job.Key == "":
		return false
	case wasAbandoned(a, c.res.Err):
		// The first attempt may still be running. A create could then be applied twice, because its key is not
		// stored yet. An update could land after the caller's next write, and undo it.
		return false
	case c.job.Method == http.MethodPost:
		return a.status != http.StatusInternalServerError // A service that has crashed may have dropped the key.
	}
	return true
}

// quickFailure is the longest that a 502 or a dropped connection can take and still count as an ordinary failure. If it
// takes longer, the more likely cause is a proxy that has stopped waiting for the service.
const quickFailure = 5 * time.Second

// wasAbandoned reports whether we, or a gateway, gave up on an attempt that the service may still be working on.
func wasAbandoned(a *attempt, err error) bool {
	if timedOut(a.status, err) || a.status == statusOriginError {
		return true
	}
	isBrokenOff := a.status == 0 || a.status == http.StatusBadGateway
	return isBrokenOff && a.silence > quickFailure
}

// timedOut reports whether we, or a gateway, stopped waiting for the service.
func timedOut(status int, err error) bool {
	if status == http.StatusGatewayTimeout || status == statusOriginTimeout {
		return true
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return true
	}
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

// tooLargeOrSlow reports whether an attempt failed in a way that a smaller page might avoid.
func tooLargeOrSlow(status int, err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	if ok && op.Op == "dial" {
		return false // The request never reached the service.
	}
	if err != nil {
		return errors.Is(err, errTooLarge) || isTemporary(status, err) || timedOut(status, err)
	}
	return status/100 == 5 && status != http.StatusServiceUnavailable && !rateLimited(status)
}

// needsSmallerPage reports whether the retry of the last attempt should ask for a smaller page. A single timeout is
// enough. Any other failure may be a coincidence, so it is enough only if it is not the call's first failure.
func (c *call) needsSmallerPage() bool {
	if c.job.SmallerPage == nil || !c.res.TooLargeOrSlow {
		return false
	}
	return timedOut(c.last.status, c.res.Err) || c.failures > 1
}
