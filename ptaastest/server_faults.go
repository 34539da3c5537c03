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

// Fault makes requests fail. See [Server.Inject].
type Fault struct {
	// Route is an http.ServeMux pattern, such as "POST /assets" or "GET /findings/{id}".
	// Downloads are "GET /files/{id}". The empty Route matches every request.
	Route string
	// OrgID, if set, matches only the requests that carry the token of that organization, and the
	// downloads of its files. See [Org.OrgID].
	OrgID string
	// After lets that many matching requests pass first, not counting those that an older
	// fault took.
	After int
	// Times is how many requests fail. At 0, the fault lasts until it is removed.
	Times int

	// Status, if set, is sent in place of handling the request, so nothing changes.
	// Without it the request is handled, and only its response is affected.
	Status int
	// Applied handles the request first, and then responds with Status, as when a gateway gives
	// up on a write that the service goes on to make.
	Applied bool
	// Body, if set, is the response's body, such as a finding with an unreadable field.
	Body string
	// Header is set on the response, such as Retry-After.
	Header http.Header
	// DropResponse closes the connection with no response.
	DropResponse bool
	// CutBody closes the connection half-way through the response's body, or before a
	// response that has none.
	CutBody bool
	// Delay holds the response back, in real time or that of a synctest bubble.
	Delay time.Duration
}

type fault struct {
	Fault
	mux *http.ServeMux // nil matches everything
}

// Inject adds a fault, and returns a function that removes it. A request suffers at most
// one fault: the oldest that applies.
func (s *Server) Inject(f Fault) (remove func()) {
	s.test.Helper()
	f.Header = f.Header.Clone()
	added := &fault{Fault: f}
	s.do("Inject", func() (err error) {
		_, unknownOrg := s.orgByID(f.OrgID)
		isValidStatus := f.Status >= 200 && f.Status <= 599
		switch {
		case f.After < 0 || f.Times < 0 || f.Delay < 0:
			return errors.New("none of After, Times and Delay may be negative")
		case f.Status != 0 && !isValidStatus:
			return fmt.Errorf("the Status %d is not from 200 to 599", f.Status)
		case f.Applied && f.Status == 0:
			return errors.New("a fault that is Applied needs a Status to respond with")
		case f.OrgID != "" && unknownOrg != nil:
			return unknownOrg
		case strings.Contains(f.Route, "{download_url}"): // As a pattern, it would match "/findings" and every other list.
			return fmt.Errorf(`the Route %q is the name that WithObserver gives a download: use "GET /files/{id}"`, f.Route)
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

// faultMux refuses a pattern that no request could match, which would let a test pass
// without ever meeting its fault.
func faultMux(pattern string, routes []route) (mux *http.ServeMux, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("bad Route: %v", p)
		}
	}()
	mux = http.NewServeMux()
	register(mux, route{pattern: pattern})
	words := strings.Fields(pattern)
	given := strings.Split(words[len(words)-1], "/")
	for _, r := range routes {
		method, path, hasMethod := strings.Cut(r.pattern, " ")
		if !hasMethod { // A stub can take any method.
			method = words[0]
			path = r.pattern
		}
		segments := strings.Split(path, "/")
		for i, segment := range segments[:min(len(segments), len(given))] {
			if strings.HasPrefix(segment, "{") && given[i] != "" {
				segments[i] = given[i] // The pattern may name one object.
			}
		}
		if lookUp(mux, &http.Request{Method: method, URL: &url.URL{Path: strings.Join(segments, "/")}}).route != nil {
			return mux, nil
		}
	}
	return nil, fmt.Errorf("the Route %q matches no route of the service", pattern)
}

// takeFault returns the fault that req suffers, or the zero Fault.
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
	if fileID, isDownload := strings.CutPrefix(req.URL.Path, "/files/"); isDownload { // It carries no token.
		return s.files[fileID] != nil && s.files[fileID].org.id == id
	}
	token := req.Header.Get("X-Org-Token")
	org := cmp.Or(s.orgByToken(2, token), s.orgByToken(1, token))
	return org != nil && org.id == id
}

// answer returns the reply to a request that suffers the fault. Handle gives the proper one.
func (f Fault) answer(handle func() *reply) (r *reply) {
	if f.Status == 0 || f.Applied {
		r = handle()
	}
	if f.Status != 0 {
		r = problem(f.Status, "injected fault")
	}
	if f.Body != "" {
		r.body = []byte(f.Body)
		r.messages = nil
		if r.status == http.StatusNoContent { // It cannot have a body.
			r.status = http.StatusOK
		}
	}
	return r
}

// send writes r as the fault lets it.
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

// hangUp ends the connection. A GET first gets the start of a response, or net/http would
// repeat it unseen on a connection that it had reused.
func hangUp(w http.ResponseWriter, req *http.Request) {
	if req.Method == http.MethodGet {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = conn.Write([]byte("HTTP/1.1 200 OK\r\n"))
			_ = conn.Close()
		}
	}
	panic(http.ErrAbortHandler)
}
