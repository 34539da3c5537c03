package settings

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// CallReport is the root package's Response.
type CallReport struct {
	StatusCode     int
	Header         http.Header
	RequestID      string
	Attempts       int
	IdempotencyKey string
}

// Call contains the settings that call options change.
type Call struct {
	Header         http.Header
	Query          url.Values
	BodyFields     map[string][]byte // encoded JSON values, by field name
	Secrets        []string          // the secrets in BodyFields
	IdempotencyKey string
	Response       *CallReport
	// IfEmpty contains the callbacks that validate a list's filters. They run only when the whole list is empty, and
	// receive the headers of the call.
	IfEmpty []func(context.Context, http.Header) error
	// Err reports an invalid option. The call fails with this error before it sends anything.
	Err error
}

// NewCall applies lists of options in order.
func NewCall[O ~func(*Call)](lists ...[]O) *Call {
	c := &Call{Header: http.Header{}, Query: url.Values{}}
	for _, opts := range lists {
		for _, opt := range opts {
			if opt != nil {
				opt(c)
			}
		}
	}
	return c
}

// WithHeaders returns the option for a request that is made on behalf of another call. It makes the request send that
// call's headers.
func WithHeaders(header http.Header) func(*Call) {
	return func(c *Call) { c.Header = header }
}

// IfEmpty returns an option that adds a callback to [Call.IfEmpty].
func IfEmpty(check func(context.Context, http.Header) error) func(*Call) {
	return func(c *Call) { c.IfEmpty = append(c.IfEmpty, check) }
}

var headerName = regexp.MustCompile("^[!#$%&'*+.^_`|~0-9A-Za-z-]+$")

// reservedHeaders maps each header that a caller may not set to the explanation for the error message.
var reservedHeaders = map[string]string{
	"Authorization":     "use WithToken",
	"X-Org-Token":       "use WithOrgToken or Client.ForOrg",
	"Idempotency-Key":   "use WithIdempotencyKey",
	"Mutation-Check":    "use WithIdempotencyKey",
	"X-Idempotency-Key": "it would let net/http resend a write on its own; use WithIdempotencyKey",
	"Host":              "use WithBaseURL",
	"Accept-Encoding":   "the transport sets it",
	"Content-Length":    "the transport sets it",
	"Transfer-Encoding": "the transport sets it",
}

// AddHeader adds a caller's header, or records why it cannot be sent.
func (c *Call) AddHeader(name, value string) {
	reason := reservedHeaders[http.CanonicalHeaderKey(name)]
	switch {
	case !headerName.MatchString(name):
		c.Err = fmt.Errorf("WithHeader: %q is not a valid header name", name)
	case reason != "":
		c.Err = fmt.Errorf("WithHeader: cannot set %s: %s", name, reason)
	case !ValidHeaderValue(value):
		c.Err = fmt.Errorf("WithHeader: the value of %s contains a control character", name)
	default:
		c.Header.Add(name, value)
	}
}

// ValidHeaderValue reports whether s can be sent as the value of one header.
func ValidHeaderValue(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool {
		isControl := r < ' ' || r == 0x7f
		return isControl && r != '\t'
	})
}
