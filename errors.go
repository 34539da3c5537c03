package ptaas

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/errs"
	"github.com/ptaas/ptaas/internal/redact"
	"github.com/ptaas/ptaas/internal/send"
)

// An [*APIError] matches one of these under errors.Is, by its status. ErrRateLimited also
// matches a call that ran out of time while it waited for its turn under the rate limit. A 403 or 404
// whose body is a web page matches only [ErrGateway].
var (
	ErrBadRequest    = errors.New("bad request")          // 400
	ErrUnauthorized  = errors.New("unauthorized")         // 401
	ErrForbidden     = errors.New("forbidden")            // 403
	ErrNotFound      = errors.New("not found")            // 404
	ErrConflict      = errors.New("conflict")             // 409
	ErrGone          = errors.New("gone")                 // 410
	ErrUnprocessable = errors.New("unprocessable entity") // 422
	ErrRateLimited   = errors.New("rate limited")         // 429 and 509
	ErrServer        = errors.New("server error")         // any other 5xx
)

// ErrGateway matches an [*APIError] whose body is not one of the service's own errors: {"error":{…}}, or an
// array of those inner objects. A proxy or a load balancer sends text, a web page, other JSON or nothing.
//
// The error also matches the sentinel of its status, with one exception. A 403 or 404 whose body is a web page
// certainly did not come from the service, so it does not match [ErrForbidden] or [ErrNotFound]. That is also
// the only response to a download that matches ErrGateway.
//
// Before you drop your own copy of an object, test the error of its Get like this:
//
//	errors.Is(err, ptaas.ErrNotFound) && !errors.Is(err, ptaas.ErrGateway)
//
// The service then has no such object for this user.
var ErrGateway = errors.New("the response is a gateway's")

// ErrInvalid matches the error of a call that was not sent because an argument, an option or a setting is
// wrong, and the error of [NewClient]. Repeating the call cannot help. The error's text names what is wrong.
var ErrInvalid = errs.ErrInvalid

// ErrMaybeApplied matches a [*MaybeAppliedError]. Such an error also matches its
// cause, so test for this one first.
var ErrMaybeApplied = errors.New("the write may have been applied")

// ErrCheckpointMismatch matches the error of [FindingsService.Changes] for a checkpoint that
// was made under other filters or another organization token. If the token was replaced,
// start again from the zero [Checkpoint].
var ErrCheckpointMismatch = errors.New("the checkpoint does not fit")

var sentinels = map[int]error{
	http.StatusBadRequest:          ErrBadRequest,
	http.StatusUnauthorized:        ErrUnauthorized,
	http.StatusForbidden:           ErrForbidden,
	http.StatusNotFound:            ErrNotFound,
	http.StatusConflict:            ErrConflict,
	http.StatusGone:                ErrGone,
	http.StatusUnprocessableEntity: ErrUnprocessable,
	http.StatusTooManyRequests:     ErrRateLimited,
	send.StatusBandwidthExceeded:   ErrRateLimited,
}

// APIError is a response other than 2xx. Secrets that the service echoed are masked
// in all its fields.
type APIError struct {
	StatusCode int
	// Message is the service's explanation as one printable line, if it gave one. For a 400 or 422, it
	// includes what the body says of single fields, such as "title: is too long".
	Message string
	// RequestID identifies the request to the service's support.
	RequestID string
	// RetryAfter is the wait that the service asked for, or 0.
	RetryAfter time.Duration
	Method     string
	// Path is relative to the base address, and has no query. For a download it
	// names the attachment.
	Path string
	// Body holds at most the first 4 KiB of the response.
	Body []byte

	pathPrefix    string // of the base address
	fromFileStore bool
	fromGateway   bool
	isBlockPage   bool // a 403 or 404 with an HTML body, which says nothing about the object that was asked for
}

const maxErrorBody, maxMessage = 4 << 10, 500

func (r request) apiError(res *send.Result) *APIError {
	message, requestID := problem(res)
	body := res.Redact(string(res.Body))
	isBlockPage := res.IsWebPage && (res.Status == http.StatusForbidden || res.Status == http.StatusNotFound)
	return &APIError{
		StatusCode:    res.Status,
		Message:       message,
		RequestID:     cmp.Or(res.RequestID(), requestID),
		RetryAfter:    res.RetryAfter,
		Method:        r.method,
		Path:          r.path,
		Body:          []byte(body[:min(len(body), maxErrorBody)]),
		pathPrefix:    r.pathPrefix(),
		fromFileStore: r.toFileStore,
		fromGateway:   !r.toFileStore && !decode.IsServiceError(res.Body),
		isBlockPage:   isBlockPage,
	}
}

// problem returns what an error body says, fit to print.
func problem(res *send.Result) (message, requestID string) {
	isAboutFields := res.Status == http.StatusBadRequest || res.Status == http.StatusUnprocessableEntity
	message, requestID = decode.Problem(res.Body, isAboutFields)
	return redact.Line(res.Redact(message), maxMessage), redact.Line(res.Redact(requestID), maxMessage)
}

// Error names the call, with the whole path that was sent, the status and what the service said. After a
// 401, a 406 or a redirect, it also says which settings to check.
func (e *APIError) Error() string {
	status := http.StatusText(e.StatusCode)
	if e.StatusCode == send.StatusBandwidthExceeded {
		status = "Rate Limited"
	}
	text := strings.TrimSpace(fmt.Sprintf("ptaas: %s %s: %d %s", e.Method, e.pathPrefix+e.Path, e.StatusCode, status))
	if e.fromFileStore {
		text += " from the file store"
	}
	if e.Message != "" {
		text += ": " + e.Message
	}
	if advice := e.advice(); advice != "" {
		text += ": " + advice
	}
	if e.RetryAfter > 0 {
		text += fmt.Sprintf(" (retry after %v)", e.RetryAfter)
	}
	if e.RequestID != "" {
		text += " (request " + e.RequestID + ")"
	}
	return text
}

// advice says what to check after a status that a wrong setting causes. The service may not say.
func (e *APIError) advice() string {
	switch {
	case e.StatusCode/100 == 3:
		return "redirects are not followed: check the base address"
	case e.fromFileStore:
		return ""
	case e.StatusCode == http.StatusUnauthorized:
		return "check the API token, the organization token and the region"
	case e.StatusCode == http.StatusNotAcceptable:
		return "check the vendor's name in the media type (PTAAS_VENDOR or WithVendor)"
	}
	return ""
}

// Is reports whether target is the sentinel for e's status. A gateway's response also matches [ErrGateway].
// A file store's 401 matches no sentinel, because it says nothing about the API token.
func (e *APIError) Is(target error) bool {
	if e.isBlockPage {
		return target == ErrGateway
	}
	if target == ErrGateway {
		return e.fromGateway
	}
	if e.fromFileStore && e.StatusCode == http.StatusUnauthorized {
		return false
	}
	if sentinel, ok := sentinels[e.StatusCode]; ok {
		return target == sentinel
	}
	return target == ErrServer && e.StatusCode/100 == 5
}

// MaybeAppliedError reports a write that failed after the service may have received
// it. An update or delete is safe to call again; if you gave it a key, give it another, or it gets
// [ErrConflict]. Before you repeat a create, look for the object: by ID if that is known, or else in a list.
type MaybeAppliedError struct {
	// IdempotencyKey is the last key that the write was sent with, if any.
	IdempotencyKey string
	// ID is that of the object written, if known. After a create, an ID means that
	// the object was made.
	ID string
	// Err is the cause.
	Err error
}

// Error returns the cause, and says that the outcome is unknown.
func (e *MaybeAppliedError) Error() string {
	text := fmt.Sprintf("%v; %v", e.Err, ErrMaybeApplied)
	if e.ID != "" {
		text += fmt.Sprintf(" to %q", e.ID)
	}
	return text
}

// Is reports whether target is [ErrMaybeApplied].
func (e *MaybeAppliedError) Is(target error) bool { return target == ErrMaybeApplied }

// Unwrap returns the cause.
func (e *MaybeAppliedError) Unwrap() error { return e.Err }

// DecodeError reports one value that could not be read. It is always returned together with the
// resource, whose other fields are filled, and a loop may continue past it. Several
// are joined with errors.Join. See also [WithDecodeErrorHandler].
type DecodeError struct {
	// ID is that of the resource, unless it too is unreadable.
	ID string
	// Field is the wire name, such as "created_at" or "report.starts_at". It is
	// "resource" for a list item that holds none.
	Field string
	// Err is the cause. It does not quote the value.
	Err error
}

// Error names the resource and the field.
func (e *DecodeError) Error() string {
	return fmt.Sprintf("ptaas: cannot read %q of %q: %v", e.Field, e.ID, e.Err)
}

// Unwrap returns the cause.
func (e *DecodeError) Unwrap() error { return e.Err }

// decodeErrors returns nil, one *DecodeError, or several joined. If the client has a handler
// for them, it passes them to that and returns nil.
func (c *Client) decodeErrors(faults []decode.Fault) error {
	var unhandled []error
	for _, fault := range faults {
		if handle := c.cfg.OnDecodeError; handle != nil {
			handle(fault)
		} else {
			unhandled = append(unhandled, new(DecodeError(fault)))
		}
	}
	if len(unhandled) == 1 {
		return unhandled[0]
	}
	return errors.Join(unhandled...)
}
