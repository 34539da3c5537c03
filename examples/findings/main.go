// Command findings ranges over every finding, and prints a summary. On a real service
// with no PTAAS_ORG_TOKEN, it covers every organization.
package main

import (
	"context"
	"net/http"
	"os"
	"sync/atomic"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/examples/internal/program"
)

func main() { program.Main(run) }

func run(ctx context.Context, env *program.Env) error {
	if _, err := env.Connect(); err != nil {
		return err
	}
	counter := &requestCounter{next: env.Transport}
	client, err := ptaas.NewClient(append(env.Options, ptaas.WithHTTPClient(&http.Client{Transport: counter}))...)
	if err != nil {
		return err
	}
	clients := []*ptaas.Client{client}
	if env.Fake == nil && os.Getenv("PTAAS_ORG_TOKEN") == "" {
		orgs, err := client.Orgs.List(nil).Collect(ctx)
		if env.Tolerate(err) != nil {
			return err
		}
		clients = nil
		for _, org := range orgs {
			clients = append(clients, client.ForOrg(org))
		}
	}

	s := newSummary()
	for _, client := range clients {
		for finding, err := range client.Findings.List(nil).All(ctx) {
			if env.Tolerate(err) != nil {
				return err // A summary of part of the list would mislead.
			}
			s.add(finding)
		}
	}
	return s.print(env.Stdout, counter.n.Load())
}

type requestCounter struct {
	next http.RoundTripper
	n    atomic.Int64
}

func (c *requestCounter) RoundTrip(req *http.Request) (*http.Response, error) {
	c.n.Add(1)
	return c.next.RoundTrip(req)
}
