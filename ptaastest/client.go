package ptaastest

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/settings"
	"github.com/ptaas/ptaas/internal/wait"
)

// memoryBase is the base URL of the in-memory clients. Its host does not resolve in DNS.
const memoryBase = "https://api.ptaas.invalid"

func (s *Server) clientOptions(orgToken string, extra []ptaas.Option) []ptaas.Option {
	return append([]ptaas.Option{
		ptaas.WithToken(s.APIToken()),
		ptaas.WithOrgToken(orgToken),
		ptaas.WithEndpoints(s.cfg.endpoints(memoryBase)),
		ptaas.WithRegion(s.cfg.region),
		ptaas.WithVendor(s.cfg.vendor),
		ptaas.WithHTTPClient(&http.Client{Transport: shortcut{s}}),
		func(c *settings.Client) { c.Clock = skippingClock{s} },
	}, extra...)
}

// shortcut is the transport of the SDK clients that the fake creates. As long as there is no fault or stub, a GET
// cannot block or break its connection, so shortcut serves it directly. That is worth doing because the connection
// takes most of a short test's time. Every other request is sent as real HTTP over the in-memory pipe.
type shortcut struct{ s *Server }

func (t shortcut) RoundTrip(req *http.Request) (*http.Response, error) {
	var r *reply
	if req.Method == http.MethodGet && req.Body == nil && req.Context().Err() == nil {
		t.s.update(func() {
			if len(t.s.faults)+len(t.s.stubs) == 0 && t.s.life.Err() == nil {
				r, _ = t.s.newCall(req, "https://"+req.URL.Host).handle()
			}
		})
	}
	if r == nil {
		return t.s.transport.RoundTrip(req)
	}
	return r.response(req), nil
}

// inspector is the transport of [Org.Inspect]. It serves every request directly, because faults don't apply to these
// requests and so there is no connection to break.
type inspector struct{ s *Server }

func (t inspector) RoundTrip(req *http.Request) (*http.Response, error) {
	c := t.s.newCall(req, "https://"+req.URL.Host)
	c.isInspection = true
	if req.Body != nil {
		defer req.Body.Close()
		c.readBody()
	}
	if t.s.life.Err() != nil {
		return nil, http.ErrServerClosed
	}
	var r *reply
	t.s.update(func() {
		r = c.dispatch()
		c.finish(r, t.s.ids.next("req_inspect_"))
	})
	return r.response(req), nil
}

// response converts the reply to the response that a transport returns.
func (r *reply) response(req *http.Request) *http.Response {
	return &http.Response{
		StatusCode:    r.status,
		Header:        r.header,
		Body:          io.NopCloser(bytes.NewReader(r.body)),
		ContentLength: int64(len(r.body)),
		Request:       req,
	}
}

// skippingClock is the clock of the SDK clients that the fake creates. Instead of sleeping, it adds the wait to the
// rate limiter's clock.
type skippingClock struct{ s *Server }

func (c skippingClock) Now() time.Time {
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	return c.s.limiterTime()
}

// Sleep lets the requests in flight arrive before it skips ahead, because otherwise they would be counted in the wrong
// rate limit window. It waits only briefly for them, because a request in flight may itself be waiting for the webhook
// handler that made the sleeping call.
func (c skippingClock) Sleep(ctx context.Context, s wait.Sleep) {
	var giveUp <-chan time.Time
	if !s.Until.IsZero() {
		giveUp = time.After(250 * time.Millisecond)
	}
	if s.AwaitsResponse || s.Until.IsZero() {
		select {
		case <-s.Wake:
			return
		case <-ctx.Done():
			return
		case <-giveUp:
		}
	}
	if s.IsPoll {
		// A polling loop that never blocked would use a whole core, and would stop the clock of a synctest bubble.
		<-time.After(time.Millisecond)
	}
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	c.s.limiter.waited += max(0, s.Until.Sub(c.s.limiterTime()))
}

// Skip adds a backoff to the time waited, and returns 0 so that the client does not sleep.
func (c skippingClock) Skip(d time.Duration) time.Duration {
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	c.s.limiter.waited += d
	return 0
}

// Jitter is 0, so that every run of a test is the same.
func (skippingClock) Jitter(time.Duration) time.Duration { return 0 }

// TimeLeft is unlimited, because a context's deadline is in real time and Sleep only simulates its wait.
func (skippingClock) TimeLeft(context.Context) time.Duration { return wait.Forever }
