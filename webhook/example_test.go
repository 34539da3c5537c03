package webhook_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/webhook"
)

func ExampleNewHandler() {
	const secret, url = "a long random secret", "https://hooks.example.com/in"
	receiver, err := webhook.NewHandler(secret, func(_ context.Context, e *ptaas.Event) error {
		if from, to, ok := e.StateChange(); ok {
			fmt.Println(e.Subject.ID, "went from", from, "to", to)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}

	srv := ptaastest.New()
	defer srv.Close()
	srv.Receive(url, receiver) // Or http.Handle("/in", receiver).
	client, ctx := srv.Client(), context.Background()
	_, err = client.Webhooks.Create(ctx, ptaas.WebhookCreateParams{
		Name: "tracker", URL: url, Secret: ptaas.Secret(secret), SubscribedEventTypes: []ptaas.EventAction{ptaas.EventFindingStateUpdated},
	})
	if err != nil {
		log.Fatal(err)
	}
	srv.AddFinding(ptaas.Finding{ID: "vl_1"})
	srv.SetFindingState("vl_1", ptaas.FindingStateValidFix)
	// Output: vl_1 went from need_fix to valid_fix
}
