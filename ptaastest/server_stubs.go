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

// Handle adds a version 2 route that the fake lacks, for code that calls it with [ptaas.Client.Do] or
// [ptaas.NewPager]. The pattern is that of an http.ServeMux, such as "GET /credits/{id}".
//
// A request reaches the handler as it would any route: it needs both tokens and the right Accept, counts
// toward the rate limit, can suffer a [Fault], and is in [Server.Requests]. The handler may use the fake.
// To change the response of a route that the fake has, use [Server.Inject].
func (s *Server) Handle(pattern string, handler http.Handler) {
	s.test.Helper()
	s.do("Handle", func() (err error) {
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("bad pattern: %v", p)
			}
		}()
		method, path, _ := strings.Cut(pattern, " ")
		switch {
		case handler == nil:
			return errors.New("the handler is nil")
		case lookUp(muxes()[2], &http.Request{Method: method, URL: &url.URL{Path: path}}).route != nil:
			return fmt.Errorf("the fake has the route %q already: use Inject to change its response", pattern)
		}
		stub := route{version: 2, pattern: pattern, scoped: true, handle: func(c *call) *reply { return c.callStub(handler) }}
		register(&s.stubMux, stub)
		s.stubs = append(s.stubs, stub)
		return nil
	})
}

// callStub runs a test's handler. It releases the lock meanwhile, so that the handler can use the fake.
func (c *call) callStub(handler http.Handler) *reply {
	c.s.mu.Unlock()
	defer c.s.mu.Lock()
	req := c.req.Clone(c.req.Context())
	recorder := httptest.NewRecorder()
	req.Body = io.NopCloser(bytes.NewReader(c.body))
	handler.ServeHTTP(recorder, req)
	return &reply{status: recorder.Code, header: recorder.Header(), body: recorder.Body.Bytes()}
}
