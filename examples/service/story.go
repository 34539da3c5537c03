package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

var variables = []string{
	"PTAAS_API_TOKEN", "PTAAS_ORG_TOKEN", "PTAAS_REGION",
	"PTAAS_BASE_URL", "PTAAS_BASE_URL_EU", "PTAAS_BASE_URL_V1", "PTAAS_VENDOR",
}

// isConfigured reports whether any variable that ptaas.FromEnv reads is set. One variable is enough, so that an
// incomplete configuration causes an error instead of showing made-up data.
func isConfigured() bool {
	return slices.ContainsFunc(variables, func(name string) bool { return strings.TrimSpace(os.Getenv(name)) != "" })
}

// story is the demo. It changes data in the fake while the service runs.
type story struct {
	fake         *ptaastest.Server
	tracker      *tracker
	name, secret string
}

// newStory creates the fake with one open finding. It picks a unique name for the store, so that made-up data stays
// separate from real data in a shared database.
func newStory(tracker *tracker) *story {
	s := &story{fake: ptaastest.New(), tracker: tracker, name: "demo-" + rand.Text(), secret: rand.Text()}
	s.fake.AddFinding(ptaas.Finding{ID: "vl_xss", Title: "Stored XSS"})
	fmt.Fprintln(tracker.out, "The service starts, and its first pass reads an open finding.")
	return s
}

// service returns the options that connect a client to the fake.
func (s *story) service() []ptaas.Option {
	return []ptaas.Option{
		ptaas.WithToken(s.fake.APIToken()),
		ptaas.WithBaseURL("https://api.ptaas.invalid"),
		ptaas.WithHTTPClient(s.fake.HTTPClient()),
	}
}

// play registers a webhook, marks the finding as fixed, and returns once the tracker has been updated.
func (s *story) play(ctx context.Context, service http.Handler) error {
	const url = "https://hooks.example.com/webhook"
	s.fake.Receive(url, service)
	_, err := s.fake.Client().Webhooks.Create(ctx, ptaas.WebhookCreateParams{
		Name:                 "service",
		URL:                  url,
		Secret:               ptaas.Secret(s.secret),
		SubscribedEventTypes: []ptaas.EventAction{ptaas.EventFindingStateUpdated},
	})
	if err != nil {
		return err
	}
	if err := s.awaitTracker(ctx); err != nil {
		return err
	}
	fmt.Fprintln(s.tracker.out, "The finding is fixed, and a webhook wakes the service.")
	s.fake.SetFindingState("vl_xss", ptaas.FindingStateValidFix)
	if err := s.awaitTracker(ctx); err != nil {
		return err
	}
	response := httptest.NewRecorder()
	service.ServeHTTP(response, httptest.NewRequestWithContext(ctx, http.MethodGet, "/healthz", nil))
	fmt.Fprintf(s.tracker.out, "GET /healthz returns %d: %s", response.Code, response.Body)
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
