package recipes

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/faultinject"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/webhook"
)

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

// Call printFinding from the function that you pass to webhook.NewHandler.
func printFinding(ctx context.Context, client *ptaas.Client, e *ptaas.Event) error {
	if e.Subject.Type != ptaas.SubjectTypeFinding {
		return nil
	}
	finding, err := client.Findings.Get(ctx, e.Subject.ID, nil)
	if errors.Is(err, ptaas.ErrNotFound) && !errors.Is(err, ptaas.ErrGateway) {
		return nil // The finding is gone, so a redelivery would not help.
	}
	if finding == nil {
		return err
	}
	fmt.Printf("%q is now %s\n", finding.Title, finding.State)
	return nil
}

func Example_printFinding() {
	srv := ptaastest.New()
	defer srv.Close()
	event := &ptaas.Event{Subject: ptaas.EventSubject{Type: ptaas.SubjectTypeFinding, ID: srv.AddFinding(ptaas.Finding{Title: "XSS"}).ID}}
	fmt.Println(printFinding(context.Background(), srv.Client(), event))
	srv.DeleteFinding(event.Subject.ID)
	fmt.Println(printFinding(context.Background(), srv.Client(), event))
	srv.Inject(ptaastest.Fault{Status: 503})
	fmt.Println(errors.Is(printFinding(context.Background(), srv.Client(), event), ptaas.ErrServer))
	// Output:
	// "XSS" is now need_fix
	// <nil>
	// <nil>
	// true
}
