package main

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/ptaas/ptaas/ptaastest"
)

// process serves the fake and its control routes. A reset replaces the fake.
type process struct {
	options []ptaastest.Option
	seed    []byte // the contents of the -seed file; nil for the demo data
	token   string // the API token that it printed
	control http.Handler

	mu       sync.Mutex
	world    *world
	faults   []func() // each function removes one injected fault
	requests []loggedRequest
}

func newProcess(seedPath string, options ...ptaastest.Option) (p *process, err error) {
	p = &process{options: options}
	p.control = p.controlRoutes()
	if seedPath != "" {
		p.seed, err = os.ReadFile(seedPath) //nolint:gosec // The user named it.
		if err != nil {
			return nil, err
		}
	}
	p.world, err = p.load(p.seed)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cmp.Or(seedPath, "the demo data"), err)
	}
	p.token = p.world.APIToken()
	return p, nil
}

func (p *process) load(seed []byte) (*world, error) {
	if seed == nil {
		return loadDemo(p.options...)
	}
	return load(seed, p.options...)
}

func (p *process) current() *world {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.world
}

// replace switches to a new fake, and closes the old fake. The tokens that were printed at startup stay valid, because
// every fake starts with the same API token and organization token.
func (p *process) replace(next *world) {
	p.mu.Lock()
	old := p.world
	p.world = next
	p.faults = nil
	p.requests = nil
	p.mu.Unlock()
	old.Close()
}

func (p *process) close() { p.current().Close() }

func (p *process) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/_fake/") {
		p.control.ServeHTTP(w, r)
		return
	}
	p.serveLogged(p.current(), w, r)
}
