package ptaas

import (
	"net/http"

	"github.com/ptaas/ptaas/internal/settings"
)

// CallOption changes one call, or every request of one list.
type CallOption func(*settings.Call)

// WithHeader sends a header. Tokens and idempotency keys have options of their own,
// and are refused here. A file store never gets the header.
func WithHeader(name, value string) CallOption {
	return func(c *settings.Call) { c.AddHeader(name, value) }
}

// WithQuery adds a query parameter, such as a filter that has no field here.
func WithQuery(name, value string) CallOption {
	return func(c *settings.Call) { c.Query.Add(name, value) }
}

// Response describes the last answer to a call. StatusCode is 0 if there was none.
type Response struct {
	StatusCode int
	Header     http.Header
	// RequestID is the service's X-Request-Id.
	RequestID string
	// Attempts is 1 if there was no retry.
	Attempts int
	// IdempotencyKey is the key that a write carried.
	IdempotencyKey string
}

// WithResponse fills in response when the call ends, also when it fails. For a list,
// it describes the page whose items are being yielded. Calls that run at the same
// time must not share one.
func WithResponse(response *Response) CallOption {
	return func(c *settings.Call) { c.Response = (*settings.Response)(response) }
}
