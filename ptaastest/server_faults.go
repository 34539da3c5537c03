package ptaastest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Fault describes which requests should fail, and how. Pass it to [Server.Inject].
type Fault struct {
	// Route is an http.ServeMux pattern, such as "POST /assets" or "GET /findings/{id}". For downloads, use
	// "GET /files/{id}". An empty Route matches every request.
	Route string
	// OrgID, if set, limits the fault to requests that carry that organization's token, and to downloads of its files.
	// See [Org.OrgID].
	OrgID string
	// After is the number of matching requests to let through before the fault starts. Requests that an older fault was
	// applied to don't count.
	After int
	// Times is the number of requests that fail. If it is 0, the fault lasts until you remove it.
	Times int

	// Status, if set, is the status to respond with. The request is then not handled, so it changes nothing in the
	// fake, unless you also set Applied. If Status is 0, the request is handled normally and only its response is
	// affected.
	Status int
	// Applied makes the fake handle the request first, and then respond with Status. This simulates a gateway that
	// gives up on a write which the service still carries out.
	Applied bool
	// Body, if set, replaces the response body. For example, use it to return a finding with an unreadable field.
	Body string
	// Header contains headers to set on the response, such as Retry-After.
	Header http.Header
	// DropResponse closes the connection without sending a response.
	DropResponse bool
	// CutBody closes the connection halfway through the response body. If the response has no body, the connection is
	// closed before the response is sent.
	CutBody bool
	// Delay delays the response. It is measured in real time, or in a synctest bubble's time, not on the fake's clock.
	Delay time.Duration
}

type fault struct {
	Fault
	mux *http.ServeMux // nil matches everything
}

// Inject adds a fault, and returns a function that removes it. At most one fault is applied to each request. If several
// faults apply, the oldest is used.
func (s *Server) Inject(f Fault) (remove func()) {
	s.test.Helper()
	f.Header = f.Header.Clone()
	added := &fault{Fault: f}
	s.do("Inject", func() (err error) {
		_, unknownOrg := s.orgByID(f.OrgID)
		isValidStatus := f.Status >= 200 && f.Status <= 599
		switch {
		case f.After < 0 || f.Times < 0 || f.Delay < 0:
			return errors.New("the fields After, Times and Delay must not be negative")
		case f.Status != 0 && !isValidStatus:
			return fmt.Errorf("the Status is %d, but must be from 200 to 599", f.Status)
		case f.Applied && f.Status == 0:
			return errors.New("a fault with Applied set also needs a Status: to lose the response instead, set only DropResponse")
		case f.OrgID != "" && unknownOrg != nil:
			return unknownOrg
		case strings.Contains(f.Route, "{download_url}"): // As a pattern, it would match "/findings" and every other list.
			return fmt.Errorf(`the Route %q is only WithObserver's name for a download: use "GET /files/{id}"`, f.Route)
		case f.doesNothing():
			return errors.New("the fault does nothing: set Status, Body, Header, DropResponse, CutBody or Delay")
		case f.Route != "":
			added.mux, err = faultMux(f.Route, slices.Concat(routes, s.stubs))
			if err != nil {
				return err
			}
		}
		s.faults = append(s.faults, added)
		return nil
	})
	return func() { s.update(func() { s.removeFault(added) }) }
}

func (f Fault) doesNothing() bool {
	changesResponse := f.Status != 0 || f.Body != "" || len(f.Header) > 0
	breaksConnection := f.DropResponse || f.CutBody
	return !changesResponse && !breaksConnection && f.Delay == 0
}

func (s *Server) removeFault(f *fault) {
	s.faults = slices.DeleteFunc(s.faults, func(other *fault) bool { return other == f })
}

// faultMux returns a mux that matches pattern. It rejects a pattern that no request could match, because a test would
// then pass without ever triggering its fault.
func faultMux(pattern string, routes []route) (mux *http.ServeMux, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("invalid Route: %v", p)
		}
	}()
	mux = http.NewServeMux()
	register(mux, route{pattern: pattern})
	words := strings.Fields(pattern)
	given := strings.Split(words[len(words)-1], "/")
	for _, r := range routes {
		method, path, hasMethod := strings.Cut(r.pattern, " ")
		if !hasMethod { // A stub's pattern may have no method, and then it accepts any.
			method = words[0]
			path = r.pattern
		}
		segments := strings.Split(path, "/")
		for i, segment := range segments[:min(len(segments), len(given))] {
			if strings.HasPrefix(segment, "{") && given[i] != "" {
				segments[i] = given[i] // The pattern may contain a specific id.
			}
		}
		if lookUp(mux, &http.Request{Method: method, URL: &url.URL{Path: strings.Join(segments, "/")}}).route != nil {
			return mux, nil
		}
	}
	return nil, fmt.Errorf("the Route %q matches no route of the service", pattern)
}

// takeFault returns the fault to apply to req, or the zero Fault. It also counts down the faults' After and Times.
func (s *Server) takeFault(req *http.Request) Fault {
	for _, f := range s.faults {
		switch {
		case f.mux != nil && lookUp(f.mux, req).route == nil:
		case f.OrgID != "" && !s.isFromOrg(req, f.OrgID):
		case f.After > 0:
			f.After--
		default:
			if f.Times == 1 {
				s.removeFault(f)
			} else if f.Times > 1 {
				f.Times--
			}
			return f.Fault
		}
	}
	return Fault{}
}

func (s *Server) isFromOrg(req *http.Request, id string) bool {
	if fileID, isDownload := strings.CutPrefix(req.URL.Path, "/files/"); isDownload { // A download carries no token.
		return s.files[fileID] != nil && s.files[fileID].org.id == id
	}
	token := req.Header.Get("X-Org-Token")
	org := cmp.Or(s.orgByToken(2, token), s.orgByToken(1, token))
	return org != nil && org.id == id
}

// apply returns the reply to a request that the fault applies to. The handle function produces the normal reply.
func (f Fault) apply(handle func() *reply) (r *reply) {
	if f.Status == 0 || f.Applied {
		r = handle()
	}
	if f.Status != 0 {
		r = problem(f.Status, "injected fault")
	}
	if f.Body != "" {
		r.body = []byte(f.Body)
		r.messages = nil
		if r.status == http.StatusNoContent { // A 204 cannot have a body.
			r.status = http.StatusOK
		}
	}
	return r
}

// send writes r, applying the fault's delay, headers and broken connection.
func (f Fault) send(life context.Context, w http.ResponseWriter, req *http.Request, r *reply) {
	if f.Delay > 0 {
		select {
		case <-time.After(f.Delay):
		case <-req.Context().Done():
		case <-life.Done():
		}
	}
	hasNothingToCut := f.CutBody && len(r.body) == 0
	if f.DropResponse || hasNothingToCut {
		hangUp(w, req)
	}
	for name, values := range f.Header {
		w.Header()[http.CanonicalHeaderKey(name)] = slices.Clone(values)
	}
	w.WriteHeader(r.status)
	// A failed write means that the client has gone.
	if f.CutBody {
		_, _ = w.Write(r.body[:len(r.body)/2])
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	_, _ = w.Write(r.body)
}

// hangUp closes the connection. For a GET it first sends the start of a response, because otherwise net/http would
// silently retry the request if it had reused the connection.
func hangUp(w http.ResponseWriter, req *http.Request) {
	if req.Method == http.MethodGet {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = conn.Write([]byte("HTTP/1.1 200 OK\r\n"))
			_ = conn.Close()
		}
	}
	panic(http.ErrAbortHandler)
}
