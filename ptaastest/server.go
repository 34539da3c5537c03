// Package ptaastest is an in-memory fake of the service, for testing programs that use package ptaas. It serves every
// route that the SDK has a method for, in both API versions.
//
//	srv := ptaastest.NewServer(t)
//	srv.AddFinding(ptaas.Finding{Title: "XSS", Impact: 5, Likelihood: 4})
//	srv.Inject(ptaastest.Fault{Route: "GET /findings", Times: 2, Status: 503})
//	findings, err := srv.Client().Findings.List(nil).Collect(t.Context())
//
// The fake parses requests with its own code rather than the SDK's, and validates them as strictly as the API
// specification does. It opens no socket until you call [Server.URL], and makes outgoing connections only if you use
// [WithDeliveryClient]. It works inside testing/synctest.
//
// The fake is deterministic: the same calls produce the same ids and times. It is safe for concurrent use, and it
// copies the values that you pass in and the values that it returns. If you misuse it, for example by adding a finding
// to an unknown pentest, it fails the test and says why.
//
// The module's docs/testing.md is a guide to testing with the fake. Where the specification does not say how the
// service behaves, the fake has to guess, and docs/fake-reference.md lists each guess.
package ptaastest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/pipenet"
	"github.com/ptaas/ptaas/internal/settings"
)

// Server is a fake service with one user. It embeds its first organization, so the [Org] methods that you call on a
// Server act on that organization.
type Server struct {
	*Org

	cfg       config
	test      reporter
	life      context.Context // canceled by Close
	stop      context.CancelCauseFunc
	http      *http.Server
	serving   sync.WaitGroup // every goroutine that the fake starts
	transport *http.Transport

	mu          sync.Mutex // guards the fields below, and everything that they point to
	url         string
	clock       clock
	ids         ids
	allOrgs     []*Org
	orgs        table[*Org] // the organizations that the user still belongs to
	allTokens   []*token
	tokens      table[*token] // the tokens that have not been revoked
	events      table[*v1Event]
	collections map[reflect.Type]any // see [collectionOf]
	files       map[string]*file
	receivers   map[string]http.Handler
	outbox      []func()               // deliveries to make once mu is released
	jobs        map[chan struct{}]bool // each is closed when its background job ends
	faults      []*fault
	requests    []*Request
	limiter     limiter
	keys        keyring
	stubs       []route
	stubMux     http.ServeMux
}

// reporter reports a misuse of the fake, by failing the test or by panicking.
type reporter interface {
	Helper()
	fail(err error)
}

type testFailer struct{ testing.TB }

func (t testFailer) fail(err error) {
	t.Helper()
	t.Fatalf("ptaastest: %v", err)
}

type panicker struct{}

func (panicker) Helper()        {}
func (panicker) fail(err error) { panic(fmt.Errorf("ptaastest: %w", err)) }

// NewServer returns an empty fake that is closed when the test ends.
func NewServer(t testing.TB, opts ...Option) *Server {
	t.Helper()
	s := newServer(testFailer{t}, opts)
	t.Cleanup(s.Close)
	return s
}

// New returns an empty fake for use outside a test, such as in a program or an example. You must call [Server.Close]
// when you are done. There is no test to fail, so misusing this fake panics with an error.
func New(opts ...Option) *Server { return newServer(panicker{}, opts) }

func newServer(test reporter, opts []Option) *Server {
	test.Helper()
	cfg, err := newConfig(opts)
	if err != nil {
		test.fail(err)
	}
	s := &Server{
		cfg:         cfg,
		test:        test,
		clock:       clock{source: cfg.clock},
		ids:         newIDs(cfg.tenant),
		keys:        keyring{},
		jobs:        map[chan struct{}]bool{},
		collections: map[reflect.Type]any{},
		files:       map[string]*file{},
		receivers:   map[string]http.Handler{},
	}
	s.life, s.stop = context.WithCancelCause(context.Background())
	s.http = &http.Server{Handler: s, ErrorLog: log.New(io.Discard, "", 0)} //nolint:gosec // Timers would wake a synctest bubble.
	s.Org = s.addOrg(cfg.orgName)
	s.addToken("Default")

	pipe := pipenet.Listen()
	s.transport = pipe.Transport()
	s.serve(pipe)
	return s
}

func (s *Server) serve(l net.Listener) {
	s.serving.Go(func() { _ = s.http.Serve(l) }) // It ends at Close.
}

// Close closes every connection, cancels every webhook delivery, and waits for the handlers passed to [Server.Receive]
// to return. Don't call it from one of those handlers, because it would wait forever. It is safe to call Close more
// than once.
func (s *Server) Close() {
	s.mu.Lock()
	s.stop(http.ErrServerClosed)
	s.mu.Unlock()
	_ = s.http.Close()
	s.transport.CloseIdleConnections()
	s.serving.Wait()
}

// update runs change under the lock. It then releases the lock before it makes the deliveries that change queued, so
// that a webhook receiver can call the API.
func (s *Server) update(change func()) {
	var outbox []func()
	func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		change()
		outbox = s.outbox
		s.outbox = nil
	}()
	for _, deliver := range outbox {
		s.run(deliver)
	}
}

// run runs a job that the real service would do in the background, such as a delivery. It waits for the job to finish
// unless [WithBackgroundDeliveries] is set.
func (s *Server) run(job func()) {
	if !s.cfg.background {
		job()
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return
	}
	done := make(chan struct{})
	s.jobs[done] = true
	s.serving.Go(func() {
		defer close(done)
		job()
		s.update(func() { delete(s.jobs, done) })
	})
}

// awaitBackground waits up to a second for the running background jobs to finish.
func (s *Server) awaitBackground() {
	var jobs []chan struct{}
	s.update(func() { jobs = slices.Collect(maps.Keys(s.jobs)) })
	giveUp := time.After(time.Second)
	for _, done := range jobs {
		select {
		case <-done:
		case <-giveUp:
			return
		}
	}
}

// do is like update, but for a method that can be misused. If change returns an error, do fails the test or panics.
func (s *Server) do(method string, change func() error) {
	s.test.Helper()
	var err error
	s.update(func() { err = change() })
	if err != nil {
		s.test.fail(fmt.Errorf("%s: %w", method, err))
	}
}

// HTTPClient returns an HTTP client that sends every request to the fake in memory, whatever the request's host is.
// Pass it to code that builds its own SDK client, along with any base URL, such as https://api.example.com.
func (s *Server) HTTPClient() *http.Client { return &http.Client{Transport: s.transport} }

// URL returns the fake's loopback address, which works with any HTTP client and for both API versions. The first call
// opens a socket, so don't make that call inside testing/synctest.
func (s *Server) URL() (url string) {
	s.test.Helper()
	s.do("URL", func() error {
		if s.url == "" {
			if s.life.Err() != nil {
				return errors.New("the server is closed")
			}
			l, err := new(net.ListenConfig).Listen(s.life, "tcp", "127.0.0.1:0")
			if err != nil {
				return err
			}
			s.url = "http://" + l.Addr().String()
			s.serve(l)
		}
		url = s.url
		return nil
	})
	return url
}

// Endpoints returns the fake's loopback addresses. V1 and the address of the fake's own region are both [Server.URL].
// The address of the other region rejects every token. Like URL, Endpoints opens a socket.
func (s *Server) Endpoints() ptaas.Endpoints {
	s.test.Helper()
	return s.cfg.endpoints(s.URL())
}

// Setenv sets every environment variable that [ptaas.FromEnv] reads, until the test ends. The values are for the first
// organization and version 2 of the API. It opens a socket by calling [Server.URL]. It also calls t.Setenv, so the test
// cannot be parallel.
func (s *Server) Setenv(t testing.TB) {
	t.Helper()
	endpoints := s.Endpoints()
	t.Setenv(settings.EnvToken, s.APIToken())
	t.Setenv(settings.EnvOrgToken, s.OrgToken())
	t.Setenv(settings.EnvRegion, string(s.cfg.region))
	t.Setenv(settings.EnvURL, endpoints.US)
	t.Setenv(settings.EnvURLEU, endpoints.EU)
	t.Setenv(settings.EnvURLV1, endpoints.V1)
	t.Setenv(settings.EnvVendor, s.cfg.vendor)
}
