// Package webhook receives the events that the service pushes to a webhook.
//
// The service treats any 2xx response as a successful delivery. After any other response, it retries 5 times, 5 seconds
// apart, and then every hour. After 48 hours of failures it deactivates the webhook, and you receive no more events. So
// return an error from your handler only if a retry could succeed.
//
// The most common permanent failure is handled for you. Your handler may return a 404 or 403 from the service itself
// (not from a gateway), for example because it fetched a finding that has been deleted. Once such an event is a day
// old, the receiver acknowledges it and logs that it was dropped. A deletion event is dropped immediately, unless the
// error has other causes too. During that day the service may mark the webhook as unhealthy, and several such days in a
// row could still get it deactivated. So it is best to return nil yourself when a finding is gone.
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/errs"
	"github.com/ptaas/ptaas/internal/settings"
)

// NewHandler returns an HTTP handler that calls handle with each authenticated event, including events with actions
// that the SDK does not know. It can call handle concurrently for different events.
//
// Before it reads the body, the handler compares the X-Secret header with secret in constant time. Whitespace around
// the secret is ignored. The handler responds with one of these statuses:
//
//	204  handle returned nil, or the event is a test, was already handled, or was dropped
//	400  the body is not an event
//	401  the secret is wrong
//	405  the method is not POST
//	413  the body is too large
//	500  handle returned an error or panicked
//	503  handle is still processing the same event
//
// If the sender disconnects, handle keeps running. A redelivery gets 503 while handle is running, and 204 once it has
// succeeded. The context passed to handle ends after the time set by [WithTimeout]. It also ends if the request's
// context is canceled with the cause [http.ErrServerClosed]. To stop handle at shutdown, give your server a BaseContext
// and cancel it with that cause.
//
// To deduplicate deliveries, the handler remembers the last 10,000 handled events in memory. You can still receive an
// event twice after a restart or with several replicas, so handle must tolerate duplicates.
func NewHandler[S ~string](secret S, handle func(context.Context, *ptaas.Event) error, opts ...Option) (http.Handler, error) {
	cfg := config{secrets: []string{string(secret)}, maxBody: 1 << 20, timeout: 5 * time.Minute}
	for _, opt := range opts {
		if opt != nil {
			opt(&cfg)
		}
	}
	digests, err := cfg.digests()
	switch {
	case err != nil:
		return nil, errs.Invalid(fmt.Errorf("webhook: %w", err))
	case handle == nil:
		return nil, errs.Invalid(errors.New("webhook: the handler is nil"))
	case cfg.maxBody <= 0:
		return nil, errs.Invalid(errors.New("webhook: WithMaxBodyBytes: must be positive"))
	case cfg.timeout <= 0:
		return nil, errs.Invalid(errors.New("webhook: WithTimeout: must be positive"))
	}
	authentic := func(given string) bool { // A closure, so that fmt cannot print the digests.
		sum := sha256.Sum256([]byte(settings.TrimSecret(given)))
		matches := 0
		for _, digest := range digests {
			matches |= subtle.ConstantTimeCompare(sum[:], digest[:])
		}
		return matches == 1 || len(digests) == 0
	}
	return &handler{
		authentic: authentic,
		handle:    handle,
		maxBody:   cfg.maxBody,
		timeout:   cfg.timeout,
		logger:    cfg.logger,
		hasSecret: len(digests) > 0,
	}, nil
}

type handler struct {
	authentic func(secret string) bool
	handle    func(context.Context, *ptaas.Event) error
	maxBody   int64
	timeout   time.Duration
	logger    *slog.Logger // nil unless the user gave one
	hasSecret bool
	ledger    ledger
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, err := h.serve(w, r)
	if err == nil {
		w.WriteHeader(status)
		return
	}
	level := slog.LevelWarn
	if status == http.StatusInternalServerError {
		level = slog.LevelError
	}
	h.loggerFor(status).Log(r.Context(), level, "webhook: delivery not accepted", "status", status, "error", err)
	http.Error(w, http.StatusText(status), status) // Do not reveal the cause to the sender.
}

// loggerFor returns the logger for a problem that results in the given status. Problems that an unauthenticated sender
// can cause do not go to the default logger, or anyone could flood the log.
func (h *handler) loggerFor(status int) *slog.Logger {
	hasBadBody := status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge
	switch {
	case h.logger != nil:
		return h.logger
	case status == http.StatusInternalServerError, hasBadBody && h.hasSecret:
		return slog.Default()
	}
	return slog.New(slog.DiscardHandler)
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request) (status int, err error) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return http.StatusMethodNotAllowed, errors.New("the method is not POST")
	}
	if !h.authentic(r.Header.Get("X-Secret")) {
		return http.StatusUnauthorized, errors.New("X-Secret is missing or wrong")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, h.maxBody))
	if errors.As(err, new(*http.MaxBytesError)) {
		return http.StatusRequestEntityTooLarge, fmt.Errorf("the body is over %d bytes (WithMaxBodyBytes)", h.maxBody)
	} else if err != nil {
		return http.StatusBadRequest, err
	}

	event := new(ptaas.Event)
	faults, err := decode.Value(body, event)
	switch {
	case err != nil:
		return http.StatusBadRequest, err
	case event.ID == "" || event.Action == "":
		return http.StatusBadRequest, errors.New("the event has no id or no action")
	case event.Action == ptaas.EventTest:
		return http.StatusNoContent, nil
	case string(event.Details) == "null":
		event.Details = nil
	}
	event.Raw = bytes.TrimPrefix(body, []byte("\ufeff"))
	return h.dispatch(h.withFaults(r.Context(), faults), event, senderTime(r))
}

// dispatch calls the user's handler, unless the event is already being handled or has been handled.
func (h *handler) dispatch(ctx context.Context, event *ptaas.Event, now time.Time) (status int, err error) {
	id := event.ID
	switch h.ledger.begin(id) {
	case handled:
		return http.StatusNoContent, nil
	case inProgress:
		return http.StatusServiceUnavailable, fmt.Errorf("event %q is still being handled", id)
	case unseen:
	}
	defer func() {
		if p := recover(); p != nil {
			status = http.StatusInternalServerError
			err = fmt.Errorf("event %q: panic: %v\n%s", id, p, debug.Stack())
		}
		h.ledger.end(id, status == http.StatusNoContent)
	}()
	workCtx, cancel := h.workContext(ctx)
	defer cancel()
	err = h.handle(workCtx, event)
	if err == nil {
		return http.StatusNoContent, nil
	}
	if shouldDrop(event, err, now) {
		const message = "webhook: dropped an event, because what it refers to is gone or forbidden"
		logger := cmp.Or(h.logger, slog.Default())
		logger.WarnContext(ctx, message, "event", id, "action", event.Action, "subject", event.Subject.ID, "error", err)
		return http.StatusNoContent, nil
	}
	return http.StatusInternalServerError, fmt.Errorf("event %q: %w", id, err)
}

// workContext returns the context for the user's handler. It does not end when the sender disconnects, because then a
// handler that is slower than the sender's timeout would never finish.
func (h *handler) workContext(request context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(request), h.timeout)
	context.AfterFunc(request, func() {
		if errors.Is(context.Cause(request), http.ErrServerClosed) {
			cancel()
		}
	})
	return ctx, cancel
}

type faultsKey struct{}

func (h *handler) withFaults(ctx context.Context, faults []decode.Fault) context.Context {
	var unreadable []error
	for _, fault := range faults {
		unreadable = append(unreadable, new(ptaas.DecodeError(fault)))
	}
	err := errors.Join(unreadable...)
	if err != nil {
		h.loggerFor(http.StatusBadRequest).WarnContext(ctx, "webhook: part of an event is unreadable", "error", err)
	}
	return context.WithValue(ctx, faultsKey{}, err)
}

// DecodeErr reports which fields of an event could not be decoded. Pass it the context that your handler received. It
// returns a [*ptaas.DecodeError] for each unreadable field, joined, or nil if there were none. Your handler still
// receives such an event, with those fields empty, because rejecting it forever would get the webhook deactivated.
func DecodeErr(ctx context.Context) error {
	err, _ := ctx.Value(faultsKey{}).(error)
	return err
}
