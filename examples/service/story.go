package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/examples/internal/program"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
)

// story has things happen on the fake, in an organization of its own, while the service runs.
type story struct {
	env          *program.Env
	client       *ptaas.Client
	tracker      *tracker
	org          *ptaastest.Org
	name, secret string
}

// newStory sets the first scene. Its store has a name of its own, so that made-up data stays apart in a database.
func newStory(env *program.Env, client *ptaas.Client, tracker *tracker) *story {
	s := &story{env: env, client: client, tracker: tracker, org: env.Fake.AddOrg("Story Inc"), name: "demo-" + rand.Text(), secret: rand.Text()}
	s.org.AddFinding(ptaas.Finding{ID: "vl_xss", Title: "Stored XSS"})
	fmt.Fprintln(env.Stdout, "The service starts, and its first pass reads an open finding.")
	return s
}

func (s *story) onlyItsOrg() watch.Option {
	return watch.WithOrgs(func(org *ptaas.Org) bool { return org.ID == s.org.OrgID() })
}

// play returns when the story is over.
func (s *story) play(ctx context.Context, service http.Handler) error {
	const url = "https://hooks.example.com/webhook"
	s.env.Fake.Receive(url, service)
	_, err := s.client.ForOrg(&ptaas.Org{Token: ptaas.Secret(s.org.OrgToken())}).Webhooks.Create(ctx, ptaas.WebhookCreateParams{
		Name: "service", URL: url, Secret: ptaas.Secret(s.secret), SubscribedEventTypes: []ptaas.EventAction{ptaas.EventFindingStateUpdated},
	})
	if err != nil {
		return err
	}
	if err := s.awaitTracker(ctx); err != nil {
		return err
	}
	fmt.Fprintln(s.env.Stdout, "The finding is fixed, and a webhook wakes the service.")
	s.org.SetFindingState("vl_xss", ptaas.FindingStateValidFix)
	if err := s.awaitTracker(ctx); err != nil {
		return err
	}
	response := httptest.NewRecorder()
	service.ServeHTTP(response, httptest.NewRequestWithContext(ctx, http.MethodGet, "/healthz", nil))
	fmt.Fprintf(s.env.Stdout, "GET /healthz gives %d: %s", response.Code, response.Body)
	return nil
}

func (s *story) awaitTracker(ctx context.Context) error {
	select {
	case <-s.tracker.called:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
