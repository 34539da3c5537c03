package recipes

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/webhook"
)

func TestCountsEveryPage(t *testing.T) {
	srv := ptaastest.NewServer(t, ptaastest.WithMaxPageSize(2))
	for range 5 {
		srv.AddFinding(ptaas.Finding{Title: "XSS", Severity: ptaas.SeverityHigh})
	}

	counts, err := countBySeverity(t.Context(), srv.Client())
	if err != nil || counts[ptaas.SeverityHigh] != 5 {
		t.Fatalf("got %v and %v", counts, err)
	}
}

func TestAnOutageIsAnError(t *testing.T) {
	srv := ptaastest.NewServer(t)
	srv.AddFinding(ptaas.Finding{Title: "XSS"})
	endOutage := srv.Inject(ptaastest.Fault{Route: "GET /findings", Status: 503})

	if _, err := countBySeverity(t.Context(), srv.Client()); !errors.Is(err, ptaas.ErrServer) {
		t.Fatalf("got %v, want a server error", err)
	}
	endOutage()
	if _, err := countBySeverity(t.Context(), srv.Client()); err != nil {
		t.Fatal(err)
	}
}

func TestALostResponseCreatesOneAsset(t *testing.T) {
	srv := ptaastest.NewServer(t)
	srv.Inject(ptaastest.Fault{Route: "POST /assets", Times: 1, Applied: true, Status: 504})

	if _, err := ensureAsset(t.Context(), srv.Client(), "Shop"); !errors.Is(err, ptaas.ErrMaybeApplied) {
		t.Fatalf("got %v, want ErrMaybeApplied", err)
	}
	if _, err := ensureAsset(t.Context(), srv.Client(), "Shop"); err != nil {
		t.Fatal(err)
	}
	assets, err := srv.Inspect().Assets.List(nil).Collect(t.Context())
	if err != nil || len(assets) != 1 {
		t.Fatalf("got %d assets and %v", len(assets), err)
	}
}

func TestAChangeOfStateReachesTheReceiver(t *testing.T) {
	srv := ptaastest.NewServer(t)
	var got []string
	receiver, err := webhook.NewHandler("s3cret", func(_ context.Context, e *ptaas.Event) error {
		got = append(got, e.Subject.ID)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	const address = "https://hooks.example.com/in"
	srv.Receive(address, receiver)
	events := []ptaas.EventAction{ptaas.EventFindingStateUpdated}
	if err := register(t.Context(), srv.Client(), address, "s3cret", events); err != nil {
		t.Fatal(err)
	}

	finding := srv.AddFinding(ptaas.Finding{Title: "XSS"})
	srv.SetFindingState(finding.ID, ptaas.FindingStateValidFix) // This returns after the receiver has run.
	if !slices.Equal(got, []string{finding.ID}) {
		t.Fatalf("got events for %v", got)
	}
}

func TestAnUnreadableFieldLosesNoFinding(t *testing.T) {
	srv := ptaastest.NewServer(t)
	srv.Inject(ptaastest.Fault{Route: "GET /findings", Status: 200, Body: `{"data": [
		{"resource": {"id": "vl_1", "title": "XSS", "created_at": "last week"}},
		{"resource": {"id": "vl_2", "title": "CSRF"}}
	]}`})

	got, err := titles(t.Context(), srv.Client())
	if err != nil || !slices.Equal(got, []string{"XSS", "CSRF"}) {
		t.Fatalf("got %q and %v", got, err)
	}
}
