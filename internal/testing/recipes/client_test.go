package recipes

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"expvar"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/faultinject"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/webhook"
)

// forEachOrg goes on past an organization that fails.
func forEachOrg(ctx context.Context, client *ptaas.Client, job func(*ptaas.Org, *ptaas.Client) error) error {
	orgs, err := client.Orgs.List(nil).Collect(ctx)
	errs := []error{err}
	for _, org := range orgs {
		if err := job(org, client.ForOrg(org)); err != nil {
			errs = append(errs, fmt.Errorf("%q: %w", org.Name, err))
		}
	}
	return errors.Join(errs...)
}

func newProxiedClient(proxy *url.URL, roots *x509.CertPool) (*ptaas.Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.Proxy = http.ProxyURL(proxy)
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return ptaas.NewClient(ptaas.FromEnv(), ptaas.WithHTTPClient(&http.Client{Transport: transport}))
}

var requests, waited = expvar.NewMap("ptaas_requests"), expvar.NewFloat("ptaas_waited_seconds")

func observe(_ context.Context, a ptaas.Attempt) {
	requests.Add(fmt.Sprint(a.Method, " ", a.Route, " ", a.StatusCode), 1)
	waited.Add(a.Waited.Seconds())
}

// copyChanges calls save with each batch. Save must store the findings before their checkpoint.
func copyChanges(ctx context.Context, client *ptaas.Client, from ptaas.Checkpoint, save func(*ptaas.FindingBatch) error) error {
	for batch, err := range client.Findings.Changes(ctx, from, nil) {
		if batch == nil {
			return err
		}
		if err != nil {
			log.Print(err) // A DecodeError: the batch lacks only the fields that it names.
		}
		if err := save(batch); err != nil {
			return err
		}
	}
	return nil
}

// printOpen needs an unfiltered list.
func printOpen(findings []*ptaas.Finding) {
	for _, chain := range ptaas.Chains(findings) {
		reported, isKnown := chain.ReportedAt()
		if chain.Last().IsOutstanding() && isKnown {
			fmt.Printf("%q has been open since %v\n", chain.Last().Title, reported)
		}
	}
}

func newReceiver(secret string) (http.Handler, error) {
	return webhook.NewHandler(secret, func(_ context.Context, e *ptaas.Event) error {
		if from, to, ok := e.StateChange(); ok {
			fmt.Println(e.Subject.ID, "went from", from, "to", to)
		}
		return nil
	})
}

func register(ctx context.Context, client *ptaas.Client, url string, secret ptaas.Secret, events []ptaas.EventAction) error {
	params := ptaas.WebhookCreateParams{Name: "tracker", URL: url, Secret: secret, SubscribedEventTypes: events}
	_, err := client.Webhooks.Ensure(ctx, params)
	return err
}

func TestForEachOrg(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		srv.AddFinding(ptaas.Finding{ID: "vl_1"})
		srv.AddOrg("Other").AddFinding(ptaas.Finding{ID: "vl_2"})
		seen := map[string]bool{}
		importFindings := func(_ *ptaas.Org, client *ptaas.Client) error {
			findings, err := client.Findings.List(nil).Collect(t.Context())
			for _, f := range findings {
				seen[f.ID] = true
			}
			return err
		}
		job = func() error { return forEachOrg(t.Context(), srv.Client(), importFindings) }
		return job, func() { assert.Len(t, seen, 2) }
	})
	srv := ptaastest.NewServer(t)
	srv.AddOrg("Other")
	err := forEachOrg(t.Context(), srv.Client(), func(*ptaas.Org, *ptaas.Client) error { return io.EOF })
	require.ErrorContains(t, err, `"Other": EOF`)
}

func TestTheProxyGetsTheRequest(t *testing.T) {
	srv := ptaastest.NewServer(t)
	srv.Setenv(t)
	proxy := httptest.NewServer(wiretest.Reply(http.StatusTeapot, ""))
	defer proxy.Close()
	address, err := url.Parse(proxy.URL)
	require.NoError(t, err)
	client, err := newProxiedClient(address, x509.NewCertPool())
	require.NoError(t, err)

	_, err = client.Orgs.List(nil).Page(t.Context())
	require.ErrorContains(t, err, "418")
}

func TestObserve(t *testing.T) {
	t.Parallel()
	requests.Init()
	srv := ptaastest.NewServer(t)
	srv.Inject(ptaastest.Fault{Times: 1, Status: 503})
	_, err := srv.Client(ptaas.WithObserver(observe)).Orgs.List(nil).Page(t.Context())
	require.NoError(t, err)
	assert.JSONEq(t, `{"GET /orgs 200": 1, "GET /orgs 503": 1}`, requests.String())
	assert.Positive(t, waited.Value())
}

func TestCopyChanges(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		for range 1001 {
			srv.AddFinding(ptaas.Finding{})
		}
		srv.Advance(time.Hour)
		var checkpoint ptaas.Checkpoint
		stored := map[string]bool{}
		save := func(batch *ptaas.FindingBatch) error {
			for _, f := range batch.Findings {
				stored[f.ID] = true
			}
			checkpoint = batch.Checkpoint
			return nil
		}
		job = func() error { return copyChanges(t.Context(), srv.Client(), checkpoint, save) }
		return job, func() { assert.Len(t, stored, 1001) }
	})
	srv := ptaastest.NewServer(t)
	srv.AddFinding(ptaas.Finding{})
	diskIsFull := func(*ptaas.FindingBatch) error { return io.ErrShortWrite }
	require.ErrorIs(t, copyChanges(t.Context(), srv.Client(), ptaas.Checkpoint{}, diskIsFull), io.ErrShortWrite)
}

func Example_printOpen() {
	reported := time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC)
	printOpen([]*ptaas.Finding{
		{ID: "a", State: "carried_over", SuccessorID: "b", CreatedAt: reported},
		{ID: "b", State: "triaging", PredecessorID: "a", CreatedAt: reported.AddDate(0, 3, 0), Title: "XSS"},
		{ID: "c", State: "valid_fix", Severity: "high"},
	})
	// Output: "XSS" has been open since 2025-03-01 00:00:00 +0000 UTC
}

const hookURL = "https://hooks.example.com/in"

func Example_newReceiver() {
	srv := ptaastest.New()
	defer srv.Close()
	receiver, err := newReceiver("s3cret")
	if err != nil {
		log.Fatal(err)
	}
	srv.Receive(hookURL, receiver)
	events := []ptaas.EventAction{ptaas.EventFindingStateUpdated}
	if err := register(context.Background(), srv.Client(), hookURL, "s3cret", events); err != nil {
		log.Fatal(err)
	}
	srv.SetFindingState(srv.AddFinding(ptaas.Finding{ID: "vl_1"}).ID, ptaas.FindingStateValidFix)
	// Output: vl_1 went from need_fix to valid_fix
}

func TestRegister(t *testing.T) {
	t.Parallel()
	const oldURL = "https://old.example.com/in"
	events := []ptaas.EventAction{ptaas.EventFindingPublished, ptaas.EventFindingDeleted}
	for name, earlier := range map[string]*ptaas.WebhookCreateParams{
		"a new webhook":            nil,
		"one that was deactivated": {Name: "tracker", URL: hookURL, SubscribedEventTypes: events[:1], Active: new(false)},
		"one at another URL":       {Name: "tracker", URL: oldURL, SubscribedEventTypes: events},
	} {
		t.Run(name, func(t *testing.T) {
			faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
				srv.Receive(hookURL, wiretest.Reply(http.StatusNoContent, ""))
				srv.Receive(oldURL, wiretest.Reply(http.StatusNoContent, ""))
				if earlier != nil {
					_, err := srv.Inspect().Webhooks.Create(t.Context(), *earlier)
					require.NoError(t, err)
				}
				job = func() error { return register(t.Context(), srv.Client(), hookURL, "s3cret", events) }
				return job, func() {
					hooks, err := srv.Inspect().Webhooks.List(nil).Collect(t.Context())
					require.NoError(t, err)
					require.Len(t, hooks, 1)
					assert.True(t, hooks[0].Active)
					assert.Equal(t, hookURL, hooks[0].URL)
					assert.ElementsMatch(t, events, hooks[0].SubscribedEventTypes)
				}
			})
		})
	}
}
