// Package wiretest responds to a client with literal HTTP, and records what it sent. It shares
// nothing with the fake but the in-memory connections, which work under synctest.
package wiretest

import (
	"bytes"
	"io"
	"io/fs"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/pipenet"
)

// The settings of a server's clients.
const (
	Base     = "https://api.test"
	Token    = "the-api-token"
	OrgToken = "the-org-token"
)

// Request is a request as it arrived.
type Request struct {
	Line   string // such as "GET /findings?limit=1000"
	Host   string
	Header http.Header
	Body   string
}

// T is the part of a test, or of a property-based test, that a server needs.
type T interface {
	Helper()
	Cleanup(func())
	Fatal(...any)
}

// Server responds to requests for any host.
type Server struct {
	HTTP *http.Client

	t        T
	mu       sync.Mutex
	requests []Request
}

// New returns a server that responds with each handler in turn, and then repeats the last.
func New(t T, script ...http.HandlerFunc) *Server {
	listener := pipenet.Listen()
	s := &Server{HTTP: &http.Client{Transport: listener.Transport()}, t: t}
	next := Script(script...)
	record := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		s.mu.Lock()
		s.requests = append(s.requests, Request{r.Method + " " + r.RequestURI, r.Host, r.Header, string(body)})
		s.mu.Unlock()
		next(w, r)
	}
	server := &http.Server{ErrorLog: log.New(io.Discard, "", 0), Handler: http.HandlerFunc(record)} //nolint:gosec // In memory.
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		_ = server.Close()
		s.HTTP.CloseIdleConnections()
	})
	return s
}

// Options returns the options that connect a client to s, followed by extra.
func (s *Server) Options(extra ...ptaas.Option) []ptaas.Option {
	own := []ptaas.Option{
		ptaas.WithBaseURL(Base),
		ptaas.WithToken(Token),
		ptaas.WithOrgToken(OrgToken),
		ptaas.WithHTTPClient(s.HTTP),
	}
	return append(own, extra...)
}

// Client returns a client that is connected to s.
func (s *Server) Client(extra ...ptaas.Option) *ptaas.Client {
	s.t.Helper()
	client, err := ptaas.NewClient(s.Options(extra...)...)
	if err != nil {
		s.t.Fatal(err)
	}
	return client
}

// Requests returns the requests that the server has received.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Lines returns the Line of each request.
func (s *Server) Lines() (lines []string) {
	for _, r := range s.Requests() {
		lines = append(lines, r.Line)
	}
	return lines
}

// Script responds with each handler in turn, and then repeats the last.
func Script(handlers ...http.HandlerFunc) http.HandlerFunc {
	var n atomic.Int32
	return func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(n.Add(1)), len(handlers))-1](w, r)
	}
}

// Reply responds with a status, a body, and pairs of header names and values.
func Reply(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// Cut is like Reply, but closes the connection half-way through the body.
func Cut(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		Reply(status, body[:len(body)/2], header...)(w, r)
		_ = http.NewResponseController(w).Flush()
		Drop(w, r)
	}
}

// Drop closes the connection with no response.
func Drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// Hang never responds.
func Hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// Transport is a function as an http.RoundTripper.
type Transport func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f Transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// SamplesDir returns the folder of published samples, or skips the test.
func SamplesDir(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("PTAAS_SAMPLES")
	if dir == "" {
		t.Skip("PTAAS_SAMPLES does not name a folder of published samples")
	}
	return dir
}

// SampleNames returns the names of all the published samples, or skips the test.
func SampleNames(t testing.TB) (names []string) {
	t.Helper()
	for _, pattern := range []string{"*/*.json", "*/*/*.json"} {
		found, err := fs.Glob(os.DirFS(SamplesDir(t)), pattern)
		if err != nil || len(found) == 0 {
			t.Fatalf("no sample matches %s: %v", pattern, err)
		}
		names = append(names, found...)
	}
	return names
}

// Sample returns a published sample, such as "v2/orgs-list.json", or skips the test.
func Sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(SamplesDir(t), name)) //nolint:gosec // The tester names the folder.
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
