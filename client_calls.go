package ptaas

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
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

// sameHeaders returns the options for a request that is made on behalf of a call with these headers.
func sameHeaders(header http.Header) []CallOption { return []CallOption{settings.WithHeaders(header)} }

// WithQuery adds a query parameter, such as a filter that has no field here. It is sent unchecked, so
// if the service does not know the filter or its value, you may get a wrong list and no error.
func WithQuery(name, value string) CallOption {
	return func(c *settings.Call) { c.Query.Add(name, value) }
}

// WithBodyField adds a top-level field to the JSON body of a POST, PUT or PATCH, for what the params
// cannot express. It replaces a field of the same name. The value is encoded at once, as described
// at [Client.Do]. Any [Secret] in it is kept out of errors.
func WithBodyField(name string, value any) CallOption {
	encoded, secrets, err := encodeBody(value)
	return func(c *settings.Call) {
		if err != nil {
			c.Err = fmt.Errorf("WithBodyField: encoding %q: %w", name, err)
			return
		}
		c.Secrets = append(c.Secrets, secrets...)
		if c.BodyFields == nil {
			c.BodyFields = map[string][]byte{}
		}
		c.BodyFields[name] = encoded
	}
}

// WithResponse fills in response when the call ends, also when it fails. For a list,
// it describes the page whose items are being yielded. Calls that run at the same
// time must not share one.
func WithResponse(response *Response) CallOption {
	return func(c *settings.Call) { c.Response = (*settings.CallReport)(response) }
}

// NewIdempotencyKey returns a random key, in the form of a UUID. A write that is
// given no key gets one of these.
func NewIdempotencyKey() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // It never fails.
	return uuid(b[:], 4)
}

// DeriveIdempotencyKey returns the same key for the same parts, in every release,
// and another for any other list: ("ab", "c") is not ("a", "bc").
//
// It guards a rerun within the five minutes that the service remembers a key. The
// rerun fails with [ErrConflict]; the service does not replay the first response.
func DeriveIdempotencyKey(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(h, "%d:%s", len(part), part) // A hash never fails.
	}
	return uuid(h.Sum(nil), 8)
}

func uuid(b []byte, version byte) string {
	b[6] = b[6]&0x0f | version<<4
	b[8] = b[8]&0x3f | 0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16])
}

// WithIdempotencyKey sets the key of a POST, PUT or PATCH. Other calls, and those of
// version 1, carry no key and ignore it.
//
// A key of yours is never replaced, and a call that repeats it within five minutes gets [ErrConflict].
// The service promises to honour keys only for a POST, so an update may still be applied twice.
func WithIdempotencyKey(key string) CallOption {
	return func(c *settings.Call) {
		c.IdempotencyKey = key
		if isBlank(key) || !settings.ValidHeaderValue(key) {
			c.Err = errors.New("WithIdempotencyKey: the key is empty or holds a control character")
		}
	}
}
