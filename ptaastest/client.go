package ptaastest

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/settings"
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
		func(c *settings.Client) {
			c.SkipWait = func(d time.Duration) { s.update(func() { s.limiter.waited += d }) }
		},
	}, extra...)
}

// shortcut is the transport of the SDK clients that the fake makes. While no fault is
// injected, a GET can neither block nor break, so it is answered with no connection, which
// is most of a short test's time. All else is real HTTP over the pipe.
type shortcut struct{ s *Server }

func (t shortcut) RoundTrip(req *http.Request) (*http.Response, error) {
	var r *reply
	if req.Method == http.MethodGet && req.Body == nil && req.Context().Err() == nil {
		t.s.update(func() {
			if len(t.s.faults) == 0 && t.s.life.Err() == nil {
				r, _ = t.s.newCall(req, "https://"+req.URL.Host).handle()
			}
		})
	}
	if r == nil {
		return t.s.transport.RoundTrip(req)
	}
	return &http.Response{
		StatusCode:    r.status,
		Header:        r.header,
		Body:          io.NopCloser(bytes.NewReader(r.body)),
		ContentLength: int64(len(r.body)),
		Request:       req,
	}, nil
}
