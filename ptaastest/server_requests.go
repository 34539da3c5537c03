package ptaastest

import (
	"bytes"
	"net/http"
	"net/url"
)

// Request is a request that the fake received.
type Request struct {
	Method string
	Path   string
	Query  url.Values
	Header http.Header
	Body   []byte
	// Status is that of the response, also if a fault then dropped it.
	Status int
	// Faulted is true if an injected fault was applied to this request. Check it in a test of an outage, because a
	// fault that never matches leaves such a test green.
	Faulted bool
}

// Requests returns every request so far, oldest first.
func (s *Server) Requests() (requests []Request) {
	s.update(func() {
		requests = mapped(s.requests, func(r *Request) Request {
			return Request{
				Method:  r.Method,
				Path:    r.Path,
				Query:   url.Values(http.Header(r.Query).Clone()),
				Header:  r.Header.Clone(),
				Body:    bytes.Clone(r.Body),
				Status:  r.Status,
				Faulted: r.Faulted,
			}
		})
	})
	return requests
}

func (s *Server) logRequest(c *call) *Request {
	entry := &Request{Method: c.req.Method, Path: c.req.URL.Path, Query: c.req.URL.Query(), Header: c.req.Header, Body: c.body}
	s.requests = append(s.requests, entry)
	if len(s.requests) > s.cfg.logLimit {
		s.requests[0] = nil
		s.requests = s.requests[1:]
	}
	return entry
}
