// Command service shows how to deploy a watcher. You can run any number of replicas behind a load balancer. It reads
// these environment variables:
//
//	DATABASE_URL    a PostgreSQL database that the replicas share; without it, state is kept in memory
//	WEBHOOK_SECRET  the secret of the webhooks that point to /webhook; without it, the service only polls
//
// It serves /webhook, /healthz for the load balancer, and /alert for your monitoring. It stops cleanly on SIGTERM. If
// no PTAAS_ variable is set, it runs a short demo against the fake and exits.
//
// To use it as a starting point, copy this folder without its go.mod and go.sum, which tie it to this repository. Run
// "go mod init" and "go mod tidy" in the copy, and then put your own tracker in tracker.go.
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/watch"
	"github.com/ptaas/ptaas/watch/pgstore"
	"github.com/ptaas/ptaas/webhook"
)

const usage = `service runs a watcher that keeps a tracker up to date, and serves /webhook, /healthz and /alert.
It reads DATABASE_URL and WEBHOOK_SECRET, and uses the fake unless the PTAAS_ variables are set.

Flags:`

func main() {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, usage)
		flag.PrintDefaults()
	}
	address := flag.String("listen", "127.0.0.1:8080", "the `address` to serve on")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "error: unexpected argument %q\n", flag.Arg(0))
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *address, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, address string, stdout, stderr io.Writer) error {
	logger := slog.New(slog.NewTextHandler(stderr, nil))
	tracker := newTracker(stdout)
	service := []ptaas.Option{ptaas.FromEnv()}
	name := "default"
	secret := os.Getenv("WEBHOOK_SECRET")
	var demo *story
	if !isConfigured() {
		fmt.Fprintln(stderr, "Using the embedded fake, with made-up data. Set the PTAAS_ variables for a real service.")
		demo = newStory(tracker)
		defer demo.fake.Close()
		service = demo.service()
		name = demo.name
		secret = demo.secret
		address = "127.0.0.1:0"
	}
	client, err := ptaas.NewClient(service...)
	if err != nil {
		return err
	}

	store := watch.NewMemoryStore()
	if url := os.Getenv("DATABASE_URL"); url != "" {
		// Give the store its own pool, so that other queries cannot use up the connections that it needs to renew its
		// leases.
		db, err := sql.Open("pgx", url)
		if err != nil {
			return err
		}
		defer db.Close()
		db.SetConnMaxLifetime(5 * time.Minute) // After a failover, an old connection may be read-only.
		store, err = pgstore.New(ctx, db, pgstore.WithName(name))
		if err != nil {
			return err
		}
	}
	w, err := watch.New(client, store, func(ctx context.Context, c watch.Change) error {
		switch {
		case c.Superseded:
			return nil // The ticket follows another finding with the same RootID.
		case c.Kind == watch.Deleted || !c.Finding.IsOutstanding():
			return tracker.Close(ctx, c.RootID) // It does nothing if there is no open ticket.
		default:
			return tracker.Upsert(ctx, c.RootID, c.Finding)
		}
	}, watch.WithEngagementFindings(), watch.WithDASTFindings(), watch.WithLogger(logger))
	if err != nil {
		return err
	}

	mux := statusRoutes(w, logger)
	if secret != "" {
		receiver, err := webhook.NewHandler(secret, w.Notify, webhook.WithLogger(logger))
		if err != nil {
			return err
		}
		mux.Handle("/webhook", receiver)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	server := &http.Server{Handler: mux, ReadTimeout: 30 * time.Second}
	defer server.Close() // If this interrupts a webhook, the event is redelivered to another replica.
	go func() { stop(server.Serve(listener)) }()
	if demo != nil {
		go func() { stop(demo.play(ctx, mux)) }()
	}

	logger.InfoContext(ctx, "the service has started", "address", listener.Addr().String())
	_ = w.Run(ctx) // It returns once ctx has ended, its progress is saved and its locks are released.
	logger.InfoContext(ctx, "the service has stopped")
	if err := context.Cause(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// statusRoutes serves two checks that have different purposes. /healthz tells the load balancer that this replica can
// accept webhooks. It passes even if the pentest service or the tracker is failing, because removing replicas would fix
// nothing and would lose events. /alert fails when a person needs to investigate.
func statusRoutes(w *watch.Watcher, logger *slog.Logger) *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(rw http.ResponseWriter, _ *http.Request) {
		orgs := w.Status().Orgs
		findings := 0
		pending := 0
		for _, org := range orgs {
			findings += org.Findings
			pending += org.Pending
		}
		fmt.Fprintf(rw, "organizations=%d findings=%d pending=%d\n", len(orgs), findings, pending)
	})
	mux.HandleFunc("GET /alert", func(rw http.ResponseWriter, r *http.Request) {
		if err := w.CheckHealth(time.Hour); err != nil {
			// The error contains ids, so it is logged but not included in the response.
			logger.ErrorContext(r.Context(), "the watcher is not doing its job", "error", err)
			http.Error(rw, "the watcher is not doing its job: see the log", http.StatusServiceUnavailable)
		}
	})
	return mux
}
