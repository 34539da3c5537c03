// Command tracker keeps a small file-based issue tracker up to date. It opens, updates and closes a ticket for each
// vulnerability, whether it came from a pentest, an engagement or the scanner. It links each ticket to its finding, and
// asks for a retest when a ticket is marked done. Run it on a schedule. It is safe to kill at any moment.
//
//	go run ./examples/tracker -write            # run one pass
//	go run ./examples/tracker -write -done T-3  # mark a ticket done, and then run one pass
//
// It writes to a real service only if you pass -write. On the fake, it runs a short demo and ignores -done.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/examples/internal/program"
	"github.com/ptaas/ptaas/watch"
	"github.com/ptaas/ptaas/watch/boltstore"
)

func main() { program.Main(run) }

func run(ctx context.Context, env *program.Env) error {
	env.Purpose = "tracker keeps a ticket for each vulnerability in a file, links the tickets and asks for retests."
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
	if err := os.MkdirAll(j.dir, 0o700); err != nil {
		return err
	}
	store, err := boltstore.Open(filepath.Join(j.dir, "watch.db")) // Its lock guards the tickets too.
	if err != nil {
		return err
	}
	defer store.Close()
	orgs, err := j.client.Orgs.List(nil).Collect(ctx)
	if len(orgs) == 0 && err != nil {
		return err
	}
	storeIsFresh, err := hasNothing(ctx, store, orgs)
	if err != nil {
		return err
	}
	tracker, err := openTracker(filepath.Join(j.dir, "tickets.json"), storeIsFresh, j.out)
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
	err = w.Sync(ctx)
	if !j.write {
		return err
	}
	return errors.Join(err, j.writeBack(ctx, w, orgs, tracker))
}

func hasNothing(ctx context.Context, store watch.Store, orgs []*ptaas.Org) (bool, error) {
	for _, org := range orgs {
		if entries, err := store.Load(ctx, org.ID); err != nil || len(entries) > 0 {
			return false, err
		}
	}
	return true, nil
}
