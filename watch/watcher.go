package watch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ptaas/ptaas"
)

// Watcher delivers each change to findings to a handler. Make one with [New]. It is safe for
// concurrent use, and makes one pass at a time over each organization.
type Watcher struct {
	client *ptaas.Client
	config config

	storage   storage
	deliverer deliverer
	hints     hints
	status    statusBoard
	wake      alarm
	writers   orgMutexes // held by the one call of SetState that may ask for an organization's lock
	warned    sync.Map   // what warnOnce has logged
	loops     sync.Map   // the keys are the *orgLoop values that are running
	// lastOrgs is the last list of organizations, with those that WithOrgs excludes.
	lastOrgs atomic.Pointer[orgsByID]

	errorHandlerMutex semaphore // so that two calls of Run never call the error handler together
}

// New returns a watcher that calls handle with each change. It does no I/O. The client needs
// no organization token. The handler must not call Sync, Run, Resend or SetState.
func New(client *ptaas.Client, store Store, handle func(context.Context, Change) error, opts ...Option) (*Watcher, error) {
	config, err := newConfig(opts)
	switch {
	case err != nil:
		return nil, fmt.Errorf("watch: %w: %w", ptaas.ErrInvalid, err)
	case client == nil:
		return nil, fmt.Errorf("watch: %w: the client is nil", ptaas.ErrInvalid)
	case store == nil:
		return nil, fmt.Errorf("watch: %w: the store is nil", ptaas.ErrInvalid)
	case handle == nil:
		return nil, fmt.Errorf("watch: %w: the handler is nil", ptaas.ErrInvalid)
	}
	return &Watcher{
		client:    client,
		config:    config,
		storage:   storage{store: store, mutex: newMutex()},
		deliverer: deliverer{handle: handle, timeout: config.handlerTimeout, calls: make(semaphore, config.concurrentOrgs)},
		hints:     hints{taken: map[string]int{}},
		status:    statusBoard{orgs: map[string]*orgState{}, idleSince: time.Now()},
		wake:      newAlarm(),

		errorHandlerMutex: newMutex(),
	}, nil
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
		err := w.resendOrg(ctx, id)
		errs = append(errs, orgError(id, err))
	}
	w.wake.ring()
	return withCause(ctx, errors.Join(errs...))
}

func (w *Watcher) resendOrg(ctx context.Context, orgID string) error {
	return w.storage.withLock(ctx, orgID, 0, func(lockCtx context.Context) error {
		records, err := w.storage.loadRecords(lockCtx, orgID)
		if err != nil {
			return err
		}
		records.resendAll()
		return w.storage.saveRecords(lockCtx, orgID, records)
	})
}

const maxRootsLogged = 1000 // so that a warning stays a line that a log can take

// makePass makes a pass over one organization under its lock, and updates the status.
func (w *Watcher) makePass(ctx context.Context, j job) outcome {
	p := w.newPass(j)
	run := func(lockCtx context.Context) error { return p.run(ctx, lockCtx) }
	err := contain(func() error { return w.storage.withLock(ctx, j.org.ID, j.maxLockWait, run) })
	if errors.Is(err, errLocked) {
		return outcome{wasLocked: true}
	}
	if n := len(p.newlyHidden); n > 0 {
		const message = "watch: findings are no longer visible, and their tickets are no longer updated"
		roots := p.records.abandonedTickets(p.newlyHidden)
		w.config.log().WarnContext(ctx, message, "org", j.org.ID, "findings", n, "roots", roots[:min(len(roots), maxRootsLogged)])
	}
	wasStopped := ctx.Err() != nil
	if err != nil && wasStopped && !errors.Is(err, ctx.Err()) {
		err = errors.Join(err, ctx.Err()) // A store may word the end of ctx in its own way.
	}
	p.yielded = p.yielded && err == nil // A store that fails is not tried again at once.
	p.needsRetry = err != nil || len(p.problems.ofSteps) > 0 || countFindings(p).Pending > 0
	p.parentIDs = p.knownParents()
	p.problems.keepOneStack()
	p.err = orgError(j.org.ID, errors.Join(p.problems.err(), err))
	w.status.passEnded(p, wasStopped, err)
	return p.outcome
}

func orgError(orgID string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("watch: the organization %q: %w", orgID, err)
}
