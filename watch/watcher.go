package watch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ptaas/ptaas"
)

// Watcher delivers each change to findings to a handler. Make one with [New]. It is safe for
// concurrent use, and makes one pass at a time over each organization.
//
// Its inside has four parts. The scheduler decides which organization has a pass next. A pass reads
// from the service and saves progress. The records work out each change, and the delivery calls the
// handler. Each is in the files that are named after it.
type Watcher struct {
	client *ptaas.Client
	config config

	storage  storage
	delivery delivery
	hints    hints
	status   statusBoard
	wake     chan struct{}
}

// New returns a watcher that calls handle with each change. It does no I/O. The client needs
// no organization token. The handler must not call Sync, Run or Resend.
func New(client *ptaas.Client, store Store, handle func(context.Context, Change) error, opts ...Option) (*Watcher, error) {
	config, err := newConfig(opts)
	switch {
	case err != nil:
		return nil, err
	case client == nil:
		return nil, errors.New("watch: the client is nil")
	case store == nil:
		return nil, errors.New("watch: the store is nil")
	case handle == nil:
		return nil, errors.New("watch: the function is nil")
	}
	return &Watcher{
		client:   client,
		config:   config,
		storage:  storage{store: store, turn: newLock()},
		delivery: delivery{handle: handle, timeout: config.handlerTimeout, turn: newLock()},
		hints:    hints{taken: map[string]int{}},
		status:   statusBoard{orgs: map[string]OrgStatus{}},
		wake:     make(chan struct{}, 1),
	}, nil
}

// Notify wakes [Watcher.Run], and returns nil at once. It fits webhook.NewHandler. The next pass
// reads the finding that the event names, so it sees a deletion, or an edit that left updated_at
// alone. An event is only a hint, so it does no harm if one is lost, repeated, late or forged.
// Events that come close together share a pass.
func (w *Watcher) Notify(_ context.Context, e *ptaas.Event) error {
	if e != nil && e.Subject.ID != "" {
		w.hints.add(e.Subject.ID)
	}
	w.wakeRun()
	return nil
}

func (w *Watcher) wakeRun() {
	select {
	case w.wake <- struct{}{}:
	default: // A pass is wanted already.
	}
}

// Resend has the next passes deliver every finding again, as Updated. Use it after you have
// mended a bug in the handler. It waits for each organization's lock, and saves the request in the
// store, so that any watcher which shares the store can do the work.
//
// Unlike removing the store, it keeps every RootID, and the watcher still notices what was deleted
// since its last pass. It goes on past an organization that fails, and returns those errors joined.
func (w *Watcher) Resend(ctx context.Context) error {
	orgs, err := w.listOrgs(ctx)
	errs := []error{err}
	for id := range orgs {
		errs = append(errs, orgError(id, w.storage.withLock(ctx, id, 0, func(held context.Context) error {
			records, err := w.storage.loadRecords(held, id)
			if err != nil {
				return err
			}
			records.resendAll()
			return w.storage.saveRecords(held, id, records)
		})))
	}
	w.wakeRun()
	return errors.Join(errs...)
}

// makePass makes a pass over one organization under its lock, and updates the status.
func (w *Watcher) makePass(ctx context.Context, t *turn, maxLockWait time.Duration) outcome {
	p, org := w.newPass(t), t.org
	err := contain(func() error {
		return w.storage.withLock(ctx, org.ID, maxLockWait, func(held context.Context) error { return p.run(ctx, held) })
	})
	o := outcome{turn: t, caughtUp: p.caughtUp, foundChanges: p.calledHandler}
	switch {
	case errors.Is(err, errLockBusy):
		o.wasBusy = true
		return o
	case err == errGaveWay: //nolint:errorlint // If it is joined with another error, the pass has failed.
		o.gaveWay, err = true, nil
	case err != nil && ctx.Err() != nil && !errors.Is(err, ctx.Err()):
		err = errors.Join(err, ctx.Err())
	}
	o.err = orgError(org.ID, errors.Join(p.problems.err(), err))
	w.status.passEnded(p, o.err)
	return o
}

func orgError(orgID string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("watch: the organization %q: %w", orgID, err)
}
