package webhook

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ptaas/ptaas"
)

// dropAfter is well within the 48 hours of failures after which the service deactivates a webhook.
const dropAfter = 24 * time.Hour

// shouldDrop reports whether to acknowledge an event even though the handler failed. We do that when the service says
// that something is gone or forbidden, and another delivery is unlikely to change that. Failing forever would get the
// webhook deactivated, and then every later event would be lost.
func shouldDrop(event *ptaas.Event, handlerErr error, now time.Time) bool {
	causes := causesOf(handlerErr)
	if !slices.ContainsFunc(causes, isGoneOrForbidden) {
		return false
	}
	isDeletion := strings.HasSuffix(string(event.Action), "_DELETED")
	if isDeletion && len(causes) == 1 { // Another cause may be worth a retry.
		return true
	}
	return !event.Timestamp.IsZero() && now.Sub(event.Timestamp) >= dropAfter
}

// isGoneOrForbidden reports whether err wraps a 403 or 404 that came from the service itself.
func isGoneOrForbidden(err error) bool {
	response, ok := errors.AsType[*ptaas.APIError](err)
	if !ok || errors.Is(response, ptaas.ErrGateway) {
		return false
	}
	if !strings.HasPrefix(response.Path, "/") { // It came from a file store.
		return false
	}
	return errors.Is(response, ptaas.ErrNotFound) || errors.Is(response, ptaas.ErrForbidden)
}

// causesOf returns the errors that err joins, or else err itself.
func causesOf(err error) (causes []error) {
	var joined interface{ Unwrap() []error }
	if !errors.As(err, &joined) {
		return []error{err}
	}
	for _, cause := range joined.Unwrap() {
		causes = append(causes, causesOf(cause)...)
	}
	return causes
}

// senderTime returns the current time by the sender's clock, if the delivery has a Date header. The fake in package
// ptaastest sends that header, because it dates its events by its own clock.
func senderTime(r *http.Request) time.Time {
	date, err := http.ParseTime(r.Header.Get("Date"))
	if err != nil {
		return time.Now()
	}
	return date
}
