package ptaastest

import (
	"cmp"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/ptaas/ptaas/internal/misuse"
)

const (
	maxJSON = 1 << 20
	maxFile = 10_000_000
	maxBody = maxFile + 64<<10 // leaves room for the multipart form around the file
)

// call is one request on its way through the fake.
type call struct {
	s       *Server
	req     *http.Request
	body    []byte
	bodyErr error
	query   url.Values
	base    string      // the address that the client used
	header  http.Header // headers to add to the response, even if it is an error
	version int
	org     *Org

	isInspection   bool // the request comes from [Org.Inspect]
	takesPlainJSON bool // the route also accepts an application/json body
}

// ServeHTTP lets you serve the fake from your own HTTP server, for example to test with TLS or HTTP/2.
func (s *Server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	c := s.newCall(req, baseOf(req))
	if req.Body != nil {
		c.readBody()
	}
	var (
		r     *reply
		fault Fault
	)
	s.update(func() { r, fault = c.handle() })
	if observer, ok := w.(misuse.FaultObserver); ok && !fault.doesNothing() {
		observer.ObserveFault()
	}
	maps.Copy(w.Header(), r.header)
	fault.send(s.life, w, req, r)
}

func (s *Server) newCall(req *http.Request, base string) *call {
	return &call{s: s, req: req.Clone(req.Context()), base: base, header: http.Header{}}
}

func (c *call) readBody() {
	c.body, c.bodyErr = io.ReadAll(io.LimitReader(c.req.Body, maxBody+1))
	// Drain the rest of an oversized body, because a client that is still sending could miss the error response.
	_, _ = io.CopyN(io.Discard, c.req.Body, 8*maxBody)
}

// handle returns the reply, and the fault to apply when the reply is sent.
func (c *call) handle() (r *reply, fault Fault) {
	entry := c.s.logRequest(c)
	fault = c.s.takeFault(c.req)
	entry.Faulted = !fault.doesNothing()
	r = fault.apply(c.dispatch)
	c.finish(r, c.s.ids.next("req_"))
	entry.Status = r.status
	return r, fault
}

func baseOf(req *http.Request) string {
	local, _ := req.Context().Value(http.LocalAddrContextKey).(net.Addr)
	isInMemory := local != nil && local.Network() == "pipe"
	if req.TLS != nil || isInMemory {
		return "https://" + req.Host
	}
	return "http://" + req.Host
}

// dispatch makes the checks that all routes share, and calls the route's handler.
func (c *call) dispatch() *reply {
	var err error
	c.query, err = url.ParseQuery(c.req.URL.RawQuery)
	if len(c.body) > maxBody {
		return problem(http.StatusRequestEntityTooLarge, "the body is too large")
	}
	if c.bodyErr != nil {
		return problem(http.StatusBadRequest, "the body is cut short")
	}
	if err != nil {
		return problem(http.StatusBadRequest, "the query is malformed")
	}
	if store := lookUp(muxes()[0], c.req); store.route != nil {
		return store.route.handle(c)
	}
	if rejection := c.authenticate(); rejection != nil {
		return rejection
	}
	if rejection := c.negotiate(); rejection != nil {
		return rejection
	}
	if rejection := c.s.limiter.admit(c); rejection != nil {
		return rejection
	}

	m := lookUp(muxes()[c.version], c.req)
	if m.route == nil && c.version == 2 {
		if stub := lookUp(&c.s.stubMux, c.req); stub.route != nil {
			m = stub
		}
	}
	allow := m.header.Get("Allow")
	switch {
	case allow != "":
		c.header.Set("Allow", allow)
		return problem(http.StatusMethodNotAllowed, "the method must be one of %s", allow)
	case m.route == nil:
		return problem(http.StatusNotFound, "version %d has no such route", c.version)
	case m.route.scoped:
		c.org = c.s.orgByToken(c.version, c.req.Header.Get("X-Org-Token"))
		if c.org == nil {
			return problem(http.StatusUnauthorized, "X-Org-Token must be a token from version %d of GET /orgs", c.version)
		}
		if c.org.isRemoved && !c.isInspection {
			return problem(http.StatusForbidden, "the user no longer belongs to the organization")
		}
	}
	return c.s.keys.once(c, m.route.handle)
}

func (c *call) authenticate() *reply {
	if strings.HasPrefix(c.req.URL.Path, c.s.cfg.foreignPrefix()+"/") {
		return problem(http.StatusUnauthorized, "the API token is not known in this region")
	}
	scheme, secret, _ := strings.Cut(c.req.Header.Get("Authorization"), " ")
	isKnown := strings.EqualFold(scheme, "Bearer") && c.s.knowsToken(secret)
	if !isKnown && !c.isInspection {
		return problem(http.StatusUnauthorized, `Authorization must be "Bearer" and a valid API token`)
	}
	return nil
}

// negotiate reads the API version from the Accept header.
func (c *call) negotiate() *reply {
	for accepted := range strings.SplitSeq(strings.Join(c.req.Header.Values("Accept"), ","), ",") {
		for _, version := range []int{2, 1} {
			if mediaTypeOf(accepted) == c.s.cfg.mediaType(version) {
				c.version = version
				return nil
			}
		}
	}
	return problem(http.StatusNotAcceptable, "Accept must be %s or %s", c.s.cfg.mediaType(2), c.s.cfg.mediaType(1))
}

// finish adds the headers that every response has. If r is an error, it also builds the body.
func (c *call) finish(r *reply, requestID string) {
	if r.messages != nil {
		r.body = r.errorBody(requestID)
	}
	maps.Copy(r.header, c.header)
	r.header.Set("X-Request-Id", requestID)
	r.header.Set("Date", c.s.clock.now().Format(http.TimeFormat))
	if len(r.body) > 0 {
		r.header.Set("Content-Length", strconv.Itoa(len(r.body)))
		r.header.Set("Content-Type", cmp.Or(r.header.Get("Content-Type"), c.s.cfg.mediaType(cmp.Or(c.version, 2))))
	}
}
