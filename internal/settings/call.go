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

// Call is what call options set.
type Call struct {
	Header         http.Header
	Query          url.Values
	BodyFields     map[string][]byte // JSON, by the name of the field
	Secrets        []string          // among those
	IdempotencyKey string
	Response       *CallReport
	// IfEmpty are the checks of a list's filters. They run when the whole list is empty, and get the
	// headers of the call.
	IfEmpty []func(context.Context, http.Header) error
	// Err says what is wrong with an option. The call fails with it before sending.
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

// WithHeaders is the option for a request that is made on behalf of a call, and sends that call's headers.
func WithHeaders(header http.Header) func(*Call) {
	return func(c *Call) { c.Header = header }
}

// IfEmpty is the option that adds a check to [Call.IfEmpty].
func IfEmpty(check func(context.Context, http.Header) error) func(*Call) {
	return func(c *Call) { c.IfEmpty = append(c.IfEmpty, check) }
}

var headerName = regexp.MustCompile("^[!#$%&'*+.^_`|~0-9A-Za-z-]+$")

// reservedHeaders maps the headers that a caller may not set to the reason.
var reservedHeaders = map[string]string{
	"Authorization":     "use WithToken",
	"X-Org-Token":       "use WithOrgToken or Client.ForOrg",
	"Idempotency-Key":   "use WithIdempotencyKey",
	"Mutation-Check":    "use WithIdempotencyKey",
	"X-Idempotency-Key": "it lets net/http resend a write; use WithIdempotencyKey",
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
		c.Err = fmt.Errorf("WithHeader: %q is not a header name", name)
	case reason != "":
		c.Err = fmt.Errorf("WithHeader: cannot set %s: %s", name, reason)
	case !ValidHeaderValue(value):
		c.Err = fmt.Errorf("WithHeader: the value of %s holds a control character", name)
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
