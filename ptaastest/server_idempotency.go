package ptaastest

import (
	"cmp"
	"net/http"
	"time"
)

const keyLife = 5 * time.Minute

type scopedKey struct {
	org *Org
	key string
}

// keyring maps the idempotency keys of writes that succeeded or are in flight to their expiry times.
type keyring map[scopedKey]time.Time

// once runs handle, unless the request repeats a recent key.
func (k keyring) once(c *call, handle handler) *reply {
	key := scopedKey{c.org, cmp.Or(c.req.Header.Get("Idempotency-Key"), c.req.Header.Get("Mutation-Check"))}
	keyed := c.req.Method == http.MethodPost || c.req.Method == http.MethodPut || c.req.Method == http.MethodPatch
	if !keyed || key.key == "" || c.version != 2 {
		return handle(c)
	}
	now := c.s.clock.now()
	if now.Before(k[key]) {
		return problem(http.StatusConflict, "a recent request had the same idempotency key")
	}
	expiry := now.Add(keyLife)
	k[key] = expiry
	r := handle(c)
	if r.status/100 != 2 {
		delete(k, key)
		return r
	}
	c.s.forgetKeyAt(expiry, key)
	return r
}

// forgetKeyAt deletes a key when it expires, to free its memory. It is a separate function so that the timer does not
// capture the call, which would keep the request body alive.
func (s *Server) forgetKeyAt(expiry time.Time, key scopedKey) {
	s.clock.at(expiry, func() {
		s.update(func() {
			if s.keys[key].Equal(expiry) {
				delete(s.keys, key)
			}
		})
	})
}
