package send

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
)

// StatusBandwidthExceeded is what some deployments answer in place of 429.
const StatusBandwidthExceeded = 509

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
