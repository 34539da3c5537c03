// Package ptaastest is a fake of the service, in memory, for the tests of programs that use
// package ptaas. It has every route that the SDK has a method for, in both versions.
//
//	srv := ptaastest.NewServer(t)
//	srv.AddFinding(ptaas.Finding{Title: "XSS", Impact: 5, Likelihood: 4})
//	srv.Inject(ptaastest.Fault{Route: "GET /findings", Times: 2, Status: 503})
//	findings, err := srv.Client().Findings.List(nil).Collect(t.Context())
//
// The fake reads requests with code of its own, and is as strict as the service's
// contract. It opens no socket until [Server.URL] is called, and dials out
// only under [WithDeliveryClient]. It works inside testing/synctest.
//
// It is deterministic: the same calls give the same ids and times. It is safe for
// concurrent use, and values go in and come out as copies. Misuse, such as a finding on
// an unknown pentest, fails the test with the cause.
//
// Where the contract is silent the fake has to guess. The module's docs/testing.md lists
// each guess.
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

// Server is a fake service with one user. The methods that it has from [Org] act on its
// first organization.
type Server struct {
	*Org

	cfg       config
	test      reporter
	life      context.Context // ends at Close
	stop      context.CancelCauseFunc
	http      *http.Server
	serving   sync.WaitGroup // every goroutine that the fake starts
	transport *http.Transport

	mu          sync.Mutex // guards all below, and all that they point to
	url         string
	clock       clock
	ids         ids
	allOrgs     []*Org
	orgs        table[*Org] // those that the user still belongs to
	allTokens   []*token
	tokens      table[*token] // those that have not been revoked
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

// New returns an empty fake for a program or an example, which must close it. Misuse
// panics with an error.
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

// Close ends every connection, cancels every delivery, and waits for the receivers in memory
// to return, so one of those must not call it. It can be called more than once.
func (s *Server) Close() {
	s.mu.Lock()
	s.stop(http.ErrServerClosed)
	s.mu.Unlock()
	_ = s.http.Close()
	s.transport.CloseIdleConnections()
	s.serving.Wait()
}

// update runs change under the lock, and then makes the deliveries that it asked for.
// A receiver is therefore free to call the API.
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

// run does what the service would do on its own.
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

// awaitBackground gives the background jobs that are running a second to end.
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

// do is update for a method that can be misused.
func (s *Server) do(method string, change func() error) {
	s.test.Helper()
	var err error
	s.update(func() { err = change() })
	if err != nil {
		s.test.fail(fmt.Errorf("%s: %w", method, err))
	}
}

// HTTPClient returns a client that reaches the fake in memory, whatever host a request
// names. Give it to code that builds its own client, with an address such as
// https://api.example.com.
func (s *Server) HTTPClient() *http.Client { return &http.Client{Transport: s.transport} }

// URL returns the fake's address on loopback, for any HTTP client and both versions. The
// first call opens the socket, so do not make it inside testing/synctest.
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

// Endpoints returns the addresses on loopback. That of the fake's own region, and V1,
// are [Server.URL]. The other region's refuses every token. Like URL, it opens a socket.
func (s *Server) Endpoints() ptaas.Endpoints {
	s.test.Helper()
	return s.cfg.endpoints(s.URL())
}

// Setenv sets every variable that [ptaas.FromEnv] reads, until the test ends, for the
// first organization and version 2. It calls [Server.URL] and t.Setenv, so the test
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
