package consumer_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/examples/consumer"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/webhook"
)

func setUp(t *testing.T, findings int, opts ...ptaastest.Option) (*ptaastest.Server, *consumer.Tracker) {
	t.Helper()
	t.Parallel()
	srv := ptaastest.NewServer(t, append(opts, ptaastest.WithMaxPageSize(100))...)
	for range findings {
		srv.AddFinding(ptaas.Finding{State: ptaas.FindingStateNeedFix})
	}
	return srv, consumer.NewTracker(srv.Client())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantTickets(t *testing.T, tracker *consumer.Tracker, want int) {
	t.Helper()
	if got := tracker.Len(); got != want {
		t.Fatalf("got %d tickets, want %d", got, want)
	}
}

func TestImportReadsEveryPage(t *testing.T) {
	srv, tracker := setUp(t, 250)
	srv.AddFinding(ptaas.Finding{State: ptaas.FindingStateValidFix})

	must(t, tracker.Import(t.Context()))

	wantTickets(t, tracker, 250)
}

func TestAnOutageKeepsTheTickets(t *testing.T) {
	srv, tracker := setUp(t, 250)
	must(t, tracker.Import(t.Context()))
	srv.AddFinding(ptaas.Finding{})

	endOutage := srv.Inject(ptaastest.Fault{Route: "GET /findings", After: 1, Status: http.StatusServiceUnavailable})
	if err := tracker.Import(t.Context()); !errors.Is(err, ptaas.ErrServer) {
		t.Fatalf("got %v, want a server error", err)
	}
	wantTickets(t, tracker, 250)

	endOutage()
	must(t, tracker.Import(t.Context()))
	wantTickets(t, tracker, 251)
}

func TestABriefOutageIsRetried(t *testing.T) {
	srv, tracker := setUp(t, 1)
	srv.Inject(ptaastest.Fault{Route: "GET /findings", Times: 1, DropResponse: true})

	must(t, tracker.Import(t.Context()))

	wantTickets(t, tracker, 1)
	if !srv.Requests()[0].Faulted {
		t.Error("the fault was never applied")
	}
}

func TestLostAccessKeepsTheTickets(t *testing.T) {
	srv, tracker := setUp(t, 3)
	must(t, tracker.Import(t.Context()))

	srv.RemoveOrg(srv.OrgID())
	if err := tracker.Import(t.Context()); !errors.Is(err, ptaas.ErrForbidden) {
		t.Fatalf("got %v, want a 403", err)
	}
	srv.RevokeToken(srv.APIToken())
	if err := tracker.Import(t.Context()); !errors.Is(err, ptaas.ErrUnauthorized) {
		t.Fatalf("got %v, want a 401", err)
	}
	wantTickets(t, tracker, 3)
}

func TestAnotherCustomersTokenIsRejected(t *testing.T) {
	acme, _ := setUp(t, 3, ptaastest.WithTenant("acme"))
	globex := ptaastest.NewServer(t, ptaastest.WithTenant("globex"))
	tracker := consumer.NewTracker(acme.Client(ptaas.WithToken(globex.APIToken())))

	if err := tracker.Import(t.Context()); !errors.Is(err, ptaas.ErrUnauthorized) {
		t.Fatalf("got %v, want a 401", err)
	}
}

func TestImportWaitsOutARateLimit(t *testing.T) {
	srv, tracker := setUp(t, 250, ptaastest.WithRateLimit(2, 20))

	must(t, tracker.Import(t.Context()))

	wantTickets(t, tracker, 250)
	if srv.Waited() < time.Minute {
		t.Errorf("the import would have waited only %v", srv.Waited())
	}
}

func TestEvidenceOutlivesItsURL(t *testing.T) {
	srv, tracker := setUp(t, 0)
	f := srv.AddFinding(ptaas.Finding{})
	srv.AddAttachment(f.ID, "proof.txt", []byte("alert(1)"))
	must(t, tracker.Import(t.Context()))

	srv.Advance(11 * time.Minute)
	got, err := tracker.Evidence(t.Context(), f.ID)

	must(t, err)
	if string(got) != "alert(1)" {
		t.Errorf("got %q", got)
	}
}

func TestA404AloneClosesNoTicket(t *testing.T) {
	srv, tracker := setUp(t, 0)
	f := srv.AddFinding(ptaas.Finding{})
	must(t, tracker.Import(t.Context()))

	srv.Inject(ptaastest.Fault{Status: http.StatusNotFound})
	subject := ptaas.EventSubject{ID: f.ID, Type: ptaas.SubjectTypeFinding}
	must(t, tracker.HandleEvent(t.Context(), &ptaas.Event{Action: ptaas.EventFindingUpdated, Subject: subject}))

	wantTickets(t, tracker, 1)
}

func TestAGateways404IsAnError(t *testing.T) {
	srv, tracker := setUp(t, 0)
	srv.Inject(ptaastest.Fault{Status: http.StatusNotFound, Body: "<html>"})

	subject := ptaas.EventSubject{ID: "vl_1", Type: ptaas.SubjectTypeFinding}
	err := tracker.HandleEvent(t.Context(), &ptaas.Event{Action: ptaas.EventFindingDeleted, Subject: subject})

	if !errors.Is(err, ptaas.ErrGateway) {
		t.Fatalf("got %v, want the gateway's error", err)
	}
}

func TestEventsOpenAndCloseTickets(t *testing.T) {
	srv, tracker := setUp(t, 0)
	handler, err := webhook.NewHandler("s3cret", tracker.HandleEvent)
	must(t, err)
	srv.Receive("https://hooks.example.com/in", handler)
	_, err = srv.Client().Webhooks.Create(t.Context(), ptaas.WebhookCreateParams{
		Name:                 "tracker",
		URL:                  "https://hooks.example.com/in",
		Secret:               "s3cret",
		SubscribedEventTypes: []ptaas.EventAction{ptaas.EventFindingStateUpdated, ptaas.EventFindingDeleted},
	})
	must(t, err)
	f := srv.AddFinding(ptaas.Finding{State: ptaas.FindingStateTriaging})

	srv.SetFindingState(f.ID, ptaas.FindingStateNeedFix)
	wantTickets(t, tracker, 1)

	srv.DeleteFinding(f.ID)
	wantTickets(t, tracker, 0)
}
