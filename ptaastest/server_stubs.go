package ptaastest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
)

// Handle adds a version 2 route that the fake does not have, so that you can test code that calls it with
// [ptaas.Client.Do] or [ptaas.NewPager]. The pattern is an http.ServeMux pattern, such as "GET /credits/{id}".
//
// Requests to the route are treated like any others. They need both tokens and the right Accept header, count toward
// the rate limit, can be affected by a [Fault], and appear in [Server.Requests]. The handler may call the fake.
//
// To change the response of a route that the fake already has, use [Server.Inject] instead.
func (s *Server) Handle(pattern string, handler http.Handler) {
	s.test.Helper()
	s.do("Handle", func() (err error) {
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("invalid pattern: %v", p)
			}
		}()
		method, path, _ := strings.Cut(pattern, " ")
		switch {
		case handler == nil:
			return errors.New("the handler is nil")
		case lookUp(muxes()[2], &http.Request{Method: method, URL: &url.URL{Path: path}}).route != nil:
			return fmt.Errorf("the fake already has the route %q: use Inject to change its response", pattern)
		}
		stub := route{version: 2, pattern: pattern, scoped: true, handle: func(c *call) *reply { return c.callStub(handler) }}
		register(&s.stubMux, stub)
		s.stubs = append(s.stubs, stub)
		return nil
	})
}

// callStub runs a handler that was passed to Handle. It releases the lock while the handler runs, so that the handler
// can call the fake.
func (c *call) callStub(handler http.Handler) *reply {
	c.s.mu.Unlock()
	defer c.s.mu.Lock()
	req := c.req.Clone(c.req.Context())
	recorder := httptest.NewRecorder()
	req.Body = io.NopCloser(bytes.NewReader(c.body))
	handler.ServeHTTP(recorder, req)
	return &reply{status: recorder.Code, header: recorder.Header(), body: recorder.Body.Bytes()}
}
