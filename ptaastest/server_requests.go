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
	// Status is the status of the response. It is set even if a fault then dropped the response.
	Status int
	// Faulted is true if an injected fault was applied to this request. Check it when you test an outage, because such
	// a test usually still passes if its fault never matched.
	Faulted bool
}

// Requests returns the requests that the fake has received so far, oldest first.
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
