// Command webhook serves a webhook receiver, registers or reactivates its webhook, and prints the finding that each
// event is about.
//
// On the fake, it runs a short demo and exits. On a real service it runs until you press Ctrl-C. There it needs -write,
// a secret in WEBHOOK_SECRET, and -url set to the public URL that forwards to the -listen address.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/examples/internal/program"
	"github.com/ptaas/ptaas/webhook"
)

const name = "ptaas example"

var actions = []ptaas.EventAction{
	ptaas.EventFindingPublished, ptaas.EventFindingStateUpdated, ptaas.EventFindingUpdated, ptaas.EventFindingDeleted,
	ptaas.EventPentestCreated,
}

func main() { program.Main(run) }

func run(ctx context.Context, env *program.Env) error {
	env.Purpose = "webhook registers a webhook with the secret in WEBHOOK_SECRET, and prints the finding of each event."
	address := env.Flags.String("listen", "127.0.0.1:8080", "the `address` to serve on")
	url := env.Flags.String("url", "", "the public `URL` that forwards to the -listen address")
	noSecret := env.Flags.Bool("insecure-no-secret", false, "remove the secret, if something else authenticates the sender")
	client, err := env.ConnectToWrite("register a webhook")
	if err != nil {
		return err
	}
	secret := ptaas.Secret(os.Getenv("WEBHOOK_SECRET"))
	if env.Fake != nil {
		*url = "https://hooks.example.com/in"
		secret = ptaas.Secret(rand.Text())
	}
	if *url == "" || (secret == "" && !*noSecret) {
		return errors.New("set -url and WEBHOOK_SECRET")
	}
	options := []webhook.Option{webhook.WithLogger(slog.New(slog.NewTextHandler(env.Stderr, nil)))}
	if *noSecret {
		secret = ""
		options = append(options, webhook.WithInsecureNoSecret())
	}
	out := log.New(env.Stdout, "", 0) // A Logger is safe for events that arrive concurrently.
	handler, err := webhook.NewHandler(secret, func(ctx context.Context, e *ptaas.Event) error {
		return report(ctx, client, out, e)
	}, options...)
	if err != nil {
		return err
	}

	// Serve first: the service tests the URL before it creates the webhook.
	failed := make(chan error, 1)
	if env.Fake != nil {
		env.Fake.Receive(*url, handler)
	} else {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", *address)
		if err != nil {
			return err
		}
		server := &http.Server{Handler: handler, ReadTimeout: 30 * time.Second}
		defer server.Close() // If this interrupts a delivery, the event is redelivered.
		go func() { failed <- server.Serve(listener) }()
	}
	hook, err := register(ctx, client, *url, secret)
	if err != nil {
		return err
	}
	out.Printf("webhook %q is active", hook.ID)

	if env.Fake != nil {
		f := env.Fake.AddFinding(ptaas.Finding{Title: "XSS in search", State: ptaas.FindingStateNew})
		env.Fake.SetFindingState(f.ID, ptaas.FindingStateNeedFix)
		env.Fake.DeleteFinding(f.ID)
		return nil
	}
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return err
	}
}

// register creates the webhook, or updates the webhook from an earlier run, which an outage may have deactivated.
func register(ctx context.Context, client *ptaas.Client, url string, secret ptaas.Secret) (*ptaas.Webhook, error) {
	hook, err := client.Webhooks.Ensure(ctx, ptaas.WebhookCreateParams{
		Name: name, URL: url, Secret: secret, SubscribedEventTypes: actions,
	})
	if err != nil || secret != "" {
		return hook, err
	}
	// Only -insecure-no-secret allows an empty secret, and Ensure never removes one.
	return client.Webhooks.Update(ctx, hook.ID, ptaas.WebhookUpdateParams{RemoveSecret: true})
}

func report(ctx context.Context, client *ptaas.Client, out *log.Logger, e *ptaas.Event) error {
	if e.Subject.Type != ptaas.SubjectTypeFinding {
		out.Printf("%q: %q", e.Action, e.Subject.ID)
		return nil
	}
	f, err := client.Findings.Get(ctx, e.Subject.ID, nil)
	if errors.Is(err, ptaas.ErrNotFound) && !errors.Is(err, ptaas.ErrGateway) {
		out.Printf("%q: %q is gone", e.Action, e.Subject.ID)
		return nil // Returning an error would make the service redeliver the event for a day.
	}
	if f == nil {
		return fmt.Errorf("fetching the finding: %w", err)
	}
	out.Printf("%q: %q is %q", e.Action, f.Title, f.State.UIName())
	return nil
}
