// Command tracker keeps a small tracker, in a file, equal to the service. It opens, updates and closes
// a ticket for each vulnerability, from pentests, engagements and the scanner alike. It links each ticket
// to its finding, and asks for a retest when a ticket is marked done. Run it on a schedule; it can be
// killed at any moment.
//
//	go run ./examples/tracker -write            # one pass
//	go run ./examples/tracker -write -done T-3  # mark a ticket done, and then one pass
//
// It changes a real service only under -write. On the fake, it plays a short story.
package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/examples/internal/program"
	"github.com/ptaas/ptaas/watch"
	"github.com/ptaas/ptaas/watch/boltstore"
)

const system = "example-tracker"

func main() { program.Main(run) }

func run(ctx context.Context, env *program.Env) error {
	dir := env.Flags.String("dir", "ptaas-tracker", "the `folder` for the tickets and the watcher's store")
	done := env.Flags.String("done", "", "the `key` of a ticket to mark done")
	write := env.Flags.Bool("write", false, "on a real service, link the tickets and ask for retests")
	client, err := env.Connect()
	switch {
	case err != nil:
		return err
	case env.Fake != nil:
		return playStory(ctx, env, client)
	}
	return job{client: client, dir: *dir, write: *write, out: env.Stdout}.run(ctx, *done)
}

// job is one pass, with the settings that it needs.
type job struct {
	client *ptaas.Client
	dir    string
	write  bool
	orgs   func(*ptaas.Org) bool // nil for all
	out    io.Writer
}

func (j job) run(ctx context.Context, doneKey string) error {
	storePath, ticketsPath := filepath.Join(j.dir, "watch.db"), filepath.Join(j.dir, "tickets.json")
	if _, err := os.Stat(storePath); errors.Is(err, fs.ErrNotExist) {
		if err := createTracker(ticketsPath); err != nil {
			return err
		}
	}
	store, err := boltstore.Open(storePath) // Its lock guards the tickets too.
	if err != nil {
		return err
	}
	defer store.Close()
	tracker, err := openTracker(ticketsPath, j.out)
	if err != nil {
		return err
	}
	if doneKey != "" {
		if err := tracker.markDone(doneKey); err != nil {
			return err
		}
	}
	w, err := watch.New(j.client, store, func(_ context.Context, c watch.Change) error {
		switch {
		case c.Superseded:
			return nil
		case c.Kind == watch.Deleted:
			return tracker.close(c.RootID, "its finding was deleted")
		case !c.Finding.IsOutstanding():
			return tracker.close(c.RootID, "its finding is "+c.Finding.State.UIName())
		}
		return tracker.upsert(c)
	}, watch.WithOrgs(j.orgs), watch.WithEngagementFindings(), watch.WithDASTFindings())
	if err != nil {
		return err
	}
	if err = w.Sync(ctx); !j.write {
		return err
	}
	return errors.Join(err, j.writeBack(ctx, tracker))
}

// writeBack tells the service what the tracker knows. One ticket that fails holds up no other.
func (j job) writeBack(ctx context.Context, tracker *tracker) error {
	orgs, err := j.client.Orgs.List(nil).Collect(ctx)
	errs := []error{err}
	for _, org := range orgs {
		for _, t := range tracker.activeIn(org.ID) {
			errs = append(errs, link(ctx, j.client.ForOrg(org), tracker, t), askForRetest(ctx, j.client.ForOrg(org), tracker, t))
		}
	}
	return errors.Join(errs...)
}

// link points a ticket's finding to it, once. The search finds a link that an earlier run
// made and did not get to note, and the key guards against one that is still on its way.
func link(ctx context.Context, client *ptaas.Client, tracker *tracker, t *ticket) error {
	if t.LinkedTo == t.FindingID {
		return nil
	}
	links, err := client.Tickets.Search(ctx, ptaas.TicketSearch{FindingIDs: []string{t.FindingID}, TicketingSystem: system, ExternalID: t.Key})
	if err == nil && len(links) == 0 {
		_, err = client.Tickets.Create(ctx, ptaas.TicketParams{
			FindingID: t.FindingID, Title: t.Key, TicketingSystem: system, ExternalID: t.Key, ExternalURL: "https://tracker.example.com/" + t.Key,
		}, ptaas.WithIdempotencyKey(ptaas.DeriveIdempotencyKey(system, t.Key, t.FindingID)))
	}
	if err != nil {
		return err
	}
	t.LinkedTo = t.FindingID
	return tracker.save(t, "linked to its finding")
}

func askForRetest(ctx context.Context, client *ptaas.Client, tracker *tracker, t *ticket) error {
	if t.Status != statusDone {
		return nil
	}
	state, err := stateOf(ctx, client, t)
	if state != ptaas.FindingStateNeedFix { // It has moved on, and the watcher will deliver its new state.
		return err
	}
	switch t.Source {
	case watch.SourceEngagement:
		err = client.EngagementFindings.SetState(ctx, t.FindingID, ptaas.FindingStateCheckFix)
	case watch.SourceDAST:
		err = client.DASTFindings.Retest(ctx, t.FindingID)
	default:
		err = client.Findings.SetState(ctx, t.FindingID, ptaas.FindingStateCheckFix)
	}
	if err != nil {
		return err
	}
	t.Status = statusRetest
	return tracker.save(t, "retest asked for")
}

// stateOf reads the state of a ticket's finding, which is empty if that fails.
func stateOf(ctx context.Context, client *ptaas.Client, t *ticket) (ptaas.FindingState, error) {
	switch t.Source {
	case watch.SourceEngagement:
		f, err := client.EngagementFindings.Get(ctx, t.FindingID)
		return cmp.Or(f, new(ptaas.EngagementFinding)).State, err
	case watch.SourceDAST:
		f, err := client.DASTFindings.Get(ctx, t.FindingID)
		return cmp.Or(f, new(ptaas.DASTFinding)).State, err
	default:
		f, err := client.Findings.Get(ctx, t.FindingID, nil)
		return cmp.Or(f, new(ptaas.Finding)).State, err
	}
}
