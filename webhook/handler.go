// Package webhook receives the events that the service pushes to a webhook.
//
// The service counts any 2xx response as delivered. After any other response it tries 5 more times,
// 5 seconds apart, and then every hour. After 48 hours of failures it deactivates the webhook, and then no
// event arrives at all. So return an error from your handler only if a later attempt can succeed.
//
// The most common permanent failure is handled for you. If your handler returns the service's own 404 or 403,
// as when it fetches a finding that has been deleted, the receiver acknowledges the event and logs that it was
// dropped. It does so once the event is a day old, and at once for a deletion event whose error has no other cause.
// The webhook can count as unhealthy during that day, and several such days in a row could still deactivate it.
// So it is best to return nil yourself when a finding is gone.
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

// NewHandler returns a handler that calls handle with each authentic event, of known
// and unknown actions alike. Calls for different events can run at the same time.
//
// It compares X-Secret with secret, in constant time, before it reads the body. Space around the secret
// is ignored. Its responses are:
//
//	204  handle returned nil, or the event is a test, was handled before, or was dropped
//	400  the body is not an event
//	401  the secret is wrong
//	405  the method is not POST
//	413  the body is too large
//	500  handle returned an error or panicked
//	503  handle is still at work on the same event
//
// If the sender hangs up, handle goes on, and a redelivery gets 503 and later 204. Its context
// ends by [WithTimeout], or when the request's ends with the cause [http.ErrServerClosed],
// which a server's BaseContext can give at shutdown.
//
// It remembers the last 10,000 events that were handled, in memory. A restart or a
// second replica can still see an event twice, so handle must tolerate that.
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
	http.Error(w, http.StatusText(status), status) // The cause is not the sender's business.
}

// loggerFor returns where to log a trouble, by the status that it gets. The default log takes none that a
// stranger can cause, or anyone could fill it.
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

// dispatch calls the user's handler, unless that is handling the event or has handled it.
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

// workContext returns the context for the user's handler. It does not end when the sender
// hangs up, or a handler that is slower than the sender's timeout would never finish.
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

// DecodeErr takes the context that came with an event, and returns a [*ptaas.DecodeError]
// for each field of it that could not be read, joined, or nil. Such an event is passed on
// with those fields empty: to refuse it for ever would get the webhook deactivated.
func DecodeErr(ctx context.Context) error {
	err, _ := ctx.Value(faultsKey{}).(error)
	return err
}
