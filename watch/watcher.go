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

// Watcher calls a handler with each change to a finding. Create a Watcher with [New]. It is safe for concurrent use,
// and never runs two passes over the same organization at once.
type Watcher struct {
	client *ptaas.Client
	config config

	storage   storage
	deliverer deliverer
	hints     hints
	status    statusBoard
	wake      alarm
	writers   orgMutexes // lets only one SetState call per organization wait for that organization's lock
	warned    sync.Map   // the warnings that warnOnce has already logged
	loops     sync.Map   // the keys are the *orgLoop values that are running
	// lastOrgs is the latest list of organizations, including those that WithOrgs excludes.
	lastOrgs atomic.Pointer[orgsByID]

	errorHandlerMutex semaphore // so that two calls of Run never call the error handler together
}

// New returns a watcher that calls handle with each change. It does no I/O. The client does not need an organization
// token, because the watcher gets those tokens by listing the organizations.
//
// The handler is called with one change at a time, unless you use [WithConcurrentOrgs]. It must be idempotent: see "The
// promise" in the module's docs/watch.md. If it returns an error, panics or times out, the watcher reports a
// [FindingError], continues with the other findings, and retries the failed finding later.
//
// The handler must not call Sync, Run, Resend or SetState, because they would wait for the pass that is calling it.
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

// Resend makes the next passes deliver every finding again, as [Updated]. Use it after you have fixed a bug in the
// handler. It waits for each organization's lock and saves the request in the store, so any watcher that shares the
// store can do the work.
//
// Prefer Resend to removing the store. Resend keeps every RootID, and the watcher still notices the findings that were
// deleted since its last pass.
//
// If Resend fails for one organization, it continues with the others and returns all the errors joined.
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

const maxRootsLogged = 1000 // keeps the warning about hidden findings short enough for one log line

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
		err = errors.Join(err, ctx.Err()) // The store's error may not wrap ctx.Err().
	}
	p.yielded = p.yielded && err == nil // A pass that yields resumes at once, but a failed pass should wait.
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
	return fmt.Errorf("watch: organization %q: %w", orgID, err)
}
