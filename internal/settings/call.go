package settings

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/google/go-querystring/query"
)

// Scope says whether a call carries the organization token.
type Scope int

// The scopes.
const (
	OrgIfKnown Scope = iota
	OrgRequired
	OrgNever
)

// Response is the root package's Response.
type Response struct {
	StatusCode     int
	Header         http.Header
	RequestID      string
	Attempts       int
	IdempotencyKey string
}

// Call is what call options set.
type Call struct {
	Scope          Scope
	Header         http.Header
	Query          url.Values
	IdempotencyKey string
	Response       *Response
	// Unwrap makes Do read a resource out of its envelope.
	Unwrap bool
	// Err is a fault in an option. The call fails with it before sending.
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

// List returns the option that makes a list call from its scope and its options
// struct. The struct is read now, so later changes to it do not reach the pager.
func List(scope Scope, filters any) func(*Call) {
	values, err := query.Values(filters)
	return func(c *Call) {
		c.Scope = scope
		c.AddQuery(values)
		if err != nil {
			c.Err = err
		}
	}
}

// AddQuery adds copies of values to the call's query.
func (c *Call) AddQuery(values url.Values) {
	for name, list := range values {
		c.Query[name] = append(c.Query[name], list...)
	}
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
	switch reason := reservedHeaders[http.CanonicalHeaderKey(name)]; {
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
	return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f })
}
