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

// Use errors.Is to compare an [*APIError] with these sentinels, which match by HTTP status. ErrRateLimited also matches
// a call that ran out of time while it waited for the rate limit. A 403 or 404 whose body is a web page matches only
// [ErrGateway].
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

// ErrGateway matches an [*APIError] that appears to come from a gateway, such as a proxy or a load balancer, and not
// from the service. The SDK decides this from the body. The service's own errors are {"error":{…}} or an array of those
// inner objects, while a gateway sends text, a web page, other JSON or nothing.
//
// The error also matches the sentinel for its status, with one exception. A 403 or 404 whose body is a web page
// certainly did not come from the service, so it does not match [ErrForbidden] or [ErrNotFound]. For a download, such a
// 403 or 404 is the only response that matches ErrGateway.
//
// A gateway's 404 does not mean that an object is gone. So before you delete your own copy of an object, check the
// error from its Get method like this:
//
//	errors.Is(err, ptaas.ErrNotFound) && !errors.Is(err, ptaas.ErrGateway)
//
// If that is true, the service itself has said that it has no such object for this user.
var ErrGateway = errors.New("the response came from a gateway, not from the service")

// ErrInvalid matches the error from a call that was not sent because an argument, an option or a setting is invalid. It
// also matches any error from [NewClient], [ParseSeverity] or [ParseFindingState], and the error for an empty list whose
// filter has an unknown enum value. Retrying will not help. The error message says what is wrong.
var ErrInvalid = errs.ErrInvalid

// ErrMaybeApplied matches a [*MaybeAppliedError]. Such an error also matches its cause, so check for ErrMaybeApplied
// first.
var ErrMaybeApplied = errors.New("the write may have been applied")

// ErrCheckpointMismatch matches the error from [FindingsService.Changes] when the checkpoint was created with different
// filters or a different organization token. If the organization's token was replaced, start again from the zero
// [Checkpoint].
var ErrCheckpointMismatch = errors.New("the checkpoint does not match this call")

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

// APIError is a response with a status other than 2xx. If the service echoed a secret from the request, the secret is
// redacted in every field.
type APIError struct {
	StatusCode int
	// Message is the service's explanation as one printable line, or empty if there was none. For a 400 or 422, it
	// includes any errors about individual fields, such as "title: is too long".
	Message string
	// RequestID identifies the request to the service's support.
	RequestID string
	// RetryAfter is the wait that the service asked for, or 0.
	RetryAfter time.Duration
	Method     string
	// Path is relative to the base address, and has no query. For a download it
	// names the attachment.
	Path string
	// Body contains at most the first 4 KiB of the response.
	Body []byte

	pathPrefix    string // the path of the base address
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

// problem returns the message and the request ID from an error body, redacted and safe to print.
func problem(res *send.Result) (message, requestID string) {
	isAboutFields := res.Status == http.StatusBadRequest || res.Status == http.StatusUnprocessableEntity
	message, requestID = decode.Problem(res.Body, isAboutFields)
	return redact.Line(res.Redact(message), maxMessage), redact.Line(res.Redact(requestID), maxMessage)
}

// Error returns the method, the full path that was requested, the status and the service's message. After a 401, a 406
// or a redirect, it also says which settings to check.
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

// advice says what to check after a status that a wrong setting can cause, because the service's message may not.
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

// MaybeAppliedError reports a write that failed after the service may have received it, so the SDK cannot know whether
// the write was applied.
//
// You can safely repeat an update or a delete. If you set an idempotency key, use a new key, or the repeated call fails
// with [ErrConflict]. Before you repeat a create, look for the object, or you may end up with two. Get it by ID if the
// ID is known, and otherwise look in a list.
type MaybeAppliedError struct {
	// IdempotencyKey is the last key that the write was sent with, if any.
	IdempotencyKey string
	// ID is the ID of the object that the write applies to, if it is known. After a create, a non-empty ID means that
	// the object was created.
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

// DecodeError reports one field of a response that could not be decoded. It is always returned together with the
// resource, whose other fields are filled in, so a loop can continue after it. If several fields are unreadable, their
// errors are joined with errors.Join. See also [WithDecodeErrorHandler].
//
// A field that is a list, such as [Finding.Log], is kept or lost as a whole. If one element is unreadable, the whole
// field is left empty.
type DecodeError struct {
	// ID is the resource's ID. It is empty if the ID is unreadable too.
	ID string
	// Field is the JSON name of the field, such as "created_at" or "report.starts_at". If an item of a list contains no
	// resource at all, the item is returned empty and Field is "resource".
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

// decodeErrors returns nil, one *DecodeError, or several joined. If the client has a decode error handler, it passes
// the errors to the handler and returns nil.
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
