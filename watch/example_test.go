package watch_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
)

// Tracker takes the place of your tracker's client. It holds the title of each open ticket, by its RootID.
type Tracker map[string]string

func (t Tracker) Upsert(_ context.Context, rootID string, f *ptaas.Finding) error {
	t[rootID] = f.Title
	return nil
}

func (t Tracker) Close(_ context.Context, rootID string) error {
	delete(t, rootID)
	return nil
}

func handler(tracker Tracker) func(context.Context, watch.Change) error {
	return func(ctx context.Context, c watch.Change) error {
		switch {
		case c.Superseded:
			return nil // The ticket follows another finding with the same RootID.
		case c.Kind == watch.Deleted || !c.Finding.IsOutstanding():
			return tracker.Close(ctx, c.RootID) // It does nothing if there is no open ticket.
		default:
			return tracker.Upsert(ctx, c.RootID, c.Finding)
		}
	}
}

func Example() {
	srv := ptaastest.New()
	defer srv.Close()
	tracker := Tracker{}
	w, err := watch.New(srv.Client(), watch.NewMemoryStore(), handler(tracker), watch.WithEngagementFindings(), watch.WithDASTFindings())
	if err != nil {
		log.Fatal(err)
	}
	sync := func(when string) {
		if err := w.Sync(context.Background()); err != nil {
			log.Fatal(err)
		}
		fmt.Println(when, tracker)
	}

	srv.AddFinding(ptaas.Finding{ID: "vl_1", Title: "XSS"})
	for _, state := range []ptaas.FindingState{ptaas.FindingStateNew, ptaas.FindingStateDuplicate, ptaas.FindingStateValidFix} {
		srv.AddFinding(ptaas.Finding{State: state})
	}
	sync("Only the open finding gets a ticket:")

	copied := srv.CarryOver("vl_1", srv.AddPentest(ptaas.Pentest{}).ID)
	srv.SetFindingState(copied.ID, ptaas.FindingStateTriaging)
	sync("Its copy keeps the ticket, even in triage:")

	srv.DeleteFinding(copied.ID)
	srv.Advance(24 * time.Hour)
	sync("The daily audit notices a deletion:")
	// Output:
	// Only the open finding gets a ticket: map[vl_1:XSS]
	// Its copy keeps the ticket, even in triage: map[vl_1:XSS]
	// The daily audit notices a deletion: map[]
}
