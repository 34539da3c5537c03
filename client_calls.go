package ptaas

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"

	"github.com/ptaas/ptaas/internal/settings"
)

// CallOption configures a single call. If you pass it to a list, it applies to every request for that list.
type CallOption func(*settings.Call)

// WithHeader adds a header to the request. Tokens and idempotency keys have their own options, and setting their
// headers here is an error. The header is never sent to the file store that serves downloads.
func WithHeader(name, value string) CallOption {
	return func(c *settings.Call) { c.AddHeader(name, value) }
}

// sameHeaders returns the options for a request that is made on behalf of a call with these headers.
func sameHeaders(header http.Header) []CallOption { return []CallOption{settings.WithHeaders(header)} }

// WithQuery adds a query parameter, such as a filter that the list options have no field for. The parameter is not
// validated. If the service does not know the filter or its value, you may get the wrong list and no error.
func WithQuery(name, value string) CallOption {
	return func(c *settings.Call) { c.Query.Add(name, value) }
}

// WithBodyField adds a top-level field to the JSON body of a POST, PUT or PATCH. Use it to send something that the
// params have no field for. It replaces any existing field with the same name. The value is encoded immediately, by the
// rules described at [Client.Do]. Any [Secret] in the value is redacted from errors.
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

// WithResponse fills in response when the call ends, even if the call fails. For a list, response describes the page
// whose items are currently being yielded. Concurrent calls must not share a Response.
func WithResponse(response *Response) CallOption {
	return func(c *settings.Call) { c.Response = (*settings.CallReport)(response) }
}

// NewIdempotencyKey returns a random key, in the form of a UUID. The client generates such a key for a write unless you
// pass [WithIdempotencyKey].
func NewIdempotencyKey() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // It never fails.
	return uuid(b[:], 4)
}

// DeriveIdempotencyKey computes a key from parts. The same parts produce the same key in every release, and any other
// list of parts produces a different key. For example, ("ab", "c") and ("a", "bc") have different keys.
//
// Use it with [WithIdempotencyKey] so that a job that runs again does not repeat its write. This works only for the
// five minutes that the service remembers a key. The repeated call fails with [ErrConflict], because the service does
// not replay the first response.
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

// WithIdempotencyKey sets the idempotency key of a POST, PUT or PATCH. Other methods and version 1 calls send no key,
// and ignore this option.
//
// The client never replaces a key that you set. A call that reuses the key within five minutes fails with
// [ErrConflict]. The service only promises to honour keys for a POST, so an update may still be applied twice.
func WithIdempotencyKey(key string) CallOption {
	return func(c *settings.Call) {
		c.IdempotencyKey = key
		if isBlank(key) || !settings.ValidHeaderValue(key) {
			c.Err = errors.New("WithIdempotencyKey: the key is empty or contains a control character")
		}
	}
}
