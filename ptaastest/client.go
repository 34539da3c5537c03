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

// memoryBase is the address of in-memory clients. No resolver knows it.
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

// shortcut is the transport of the SDK clients that the fake makes. While there is no
// fault or stub, a GET can neither block nor break, so it is served with no connection, which
// is most of a short test's time. All else is real HTTP over the pipe.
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

// inspector is the transport of [Org.Inspect]. It needs no connection, because no fault can break one.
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

// response returns the reply as a transport does.
func (r *reply) response(req *http.Request) *http.Response {
	return &http.Response{
		StatusCode:    r.status,
		Header:        r.header,
		Body:          io.NopCloser(bytes.NewReader(r.body)),
		ContentLength: int64(len(r.body)),
		Request:       req,
	}
}

// skippingClock is the clock of the SDK clients that the fake makes. It never sleeps: it
// adds the time to the rate limiter's clock instead.
type skippingClock struct{ s *Server }

func (c skippingClock) Now() time.Time {
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	return c.s.limiterTime()
}

// Sleep lets the requests in flight arrive before it skips ahead, or they would be counted in
// the wrong window. It gives them only a moment, because one may be waiting for a webhook
// handler that made the call which is now asleep.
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
		<-time.After(time.Millisecond) // A loop that never blocked would take a core, and stop the clock of a synctest bubble.
	}
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	c.s.limiter.waited += max(0, s.Until.Sub(c.s.limiterTime()))
}

// Skip counts a backoff, which then takes no time.
func (c skippingClock) Skip(d time.Duration) time.Duration {
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	c.s.limiter.waited += d
	return 0
}

// Jitter is 0, so that every run of a test is the same.
func (skippingClock) Jitter(time.Duration) time.Duration { return 0 }

// TimeLeft has no bound, because a context's deadline is in real time and Sleep takes none.
func (skippingClock) TimeLeft(context.Context) time.Duration { return wait.Forever }
