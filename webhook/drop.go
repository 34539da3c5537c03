package webhook

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/ptaas/ptaas"
)

// dropAfter is well within the 48 hours of failures after which the service deactivates a webhook.
const dropAfter = 24 * time.Hour

// shouldDrop reports whether to acknowledge an event although the handler has failed. That is when the
// service says that something is gone or forbidden, and another delivery is unlikely to change that. Failing for
// ever would get the webhook deactivated, and then every later event would be lost.
func shouldDrop(event *ptaas.Event, handlerErr error, now time.Time) bool {
	if !isOutOfReach(handlerErr) {
		return false
	}
	isDeletion := strings.HasSuffix(string(event.Action), "_DELETED")
	if isDeletion && !hasSeveralCauses(handlerErr) {
		return true
	}
	return !event.Timestamp.IsZero() && now.Sub(event.Timestamp) >= dropAfter
}

// isOutOfReach reports whether err holds the service's own 403 or 404.
func isOutOfReach(err error) bool {
	response, ok := errors.AsType[*ptaas.APIError](err)
	if !ok || errors.Is(response, ptaas.ErrGateway) {
		return false
	}
	return errors.Is(response, ptaas.ErrNotFound) || errors.Is(response, ptaas.ErrForbidden)
}

// hasSeveralCauses reports whether err joins several errors. One of the others may be worth a retry.
func hasSeveralCauses(err error) bool {
	var joined interface{ Unwrap() []error }
	return errors.As(err, &joined) && len(joined.Unwrap()) > 1
}

// senderTime returns the current time by the sender's clock, if the delivery has a Date header. The fake sends
// one, because its events are dated by a clock of its own.
func senderTime(r *http.Request) time.Time {
	date, err := http.ParseTime(r.Header.Get("Date"))
	if err != nil {
		return time.Now()
	}
	return date
}
