package watch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/ptaas/ptaas"
)

// ErrMassDeletion matches the error for an organization in which over half of the findings,
// and over 20, vanished at once. That is more often a lost permission or a fault at the
// service, so none is reported as deleted. Each pass is then a full one that gives this
// error, until the findings are back or [WithMassDeletions] allows it.
var ErrMassDeletion = errors.New("too many findings vanished at once")

const (
	// orgsAtOnce is how many organizations are read at the same time.
	orgsAtOnce = 6
	// maxHints bounds the deletions that events can suggest between two passes. A full pass
	// finds any others.
	maxHints = 100_000
)

// Watcher tells a function of each change to findings. Make one with [New]. It is safe for
// concurrent use, and makes one pass at a time.
type Watcher struct {
	client *ptaas.Client
	store  Store
	handle func(context.Context, Change) error
	config config

	passing, handling, storing lock
	wake                       chan struct{}

	mu    sync.Mutex
	hints map[string]bool // the findings that events say were deleted
}

// New returns a watcher that calls handle with each change. It does no I/O. The client needs
// no organization token. Handle must not call Sync or Run.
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
		client: client, store: store, handle: handle, config: config,
		passing: newLock(), handling: newLock(), storing: newLock(),
		wake: make(chan struct{}, 1), hints: map[string]bool{},
	}, nil
}

// Sync makes one pass over every organization. It goes on past what fails, and returns those
// errors joined.
func (w *Watcher) Sync(ctx context.Context) error {
	_, err := w.pass(ctx)
	return err
}

// Run makes a pass at once, and another after each interval or call of [Watcher.Notify]. It
// reports errors to [WithLogger] and [WithErrorHandler], and goes on. It returns the error of
// ctx when that ends.
func (w *Watcher) Run(ctx context.Context) error {
	for woken := false; ; {
		orgs, err := w.pass(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		w.report(ctx, err)

		next := time.After(w.config.interval)
		if woken { // A stream of events must not take more than about a request a second.
			select {
			case <-time.After(min(time.Duration(orgs+1)*time.Second, w.config.interval)):
			case <-ctx.Done():
			}
		}
		select {
		case <-next:
			woken = false
		case <-w.wake:
			woken = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *Watcher) report(ctx context.Context, err error) {
	if err == nil {
		return
	}
	w.config.logger.ErrorContext(ctx, "watch: a pass had errors", "error", err)
	if w.config.onError != nil {
		w.config.onError(err)
	}
}

// Notify wakes [Watcher.Run], and returns nil at once. It fits webhook.NewHandler. An event
// is only a hint, so it does no harm if one is lost, repeated, late or forged. Events that
// come close together share a pass.
func (w *Watcher) Notify(_ context.Context, e *ptaas.Event) error {
	if e != nil && e.Action == ptaas.EventFindingDeleted {
		w.addHints(map[string]bool{e.Subject.ID: true})
	}
	select {
	case w.wake <- struct{}{}:
	default: // A pass is wanted already.
	}
	return nil
}

func (w *Watcher) addHints(ids map[string]bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.hints) < maxHints {
		maps.Copy(w.hints, ids)
	}
}

func (w *Watcher) takeHints() map[string]bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	hints := w.hints
	w.hints = map[string]bool{}
	return hints
}

// pass is Sync, and also returns how many organizations there were.
func (w *Watcher) pass(ctx context.Context) (orgs int, err error) {
	if err := w.passing.acquire(ctx); err != nil {
		return 0, err
	}
	defer w.passing.release()

	passes, listErr := w.listOrgs(ctx)
	hints := w.takeHints()
	errs := runAll(ctx, passes, func(ctx context.Context, p *orgPass) error { return p.run(ctx, hints) })
	// An event names no organization, so its hint is kept until every one has saved it.
	if len(passes) == 0 || slices.ContainsFunc(passes, func(p *orgPass) bool { return !p.savedHints }) {
		w.addHints(hints)
	}
	return len(passes), errors.Join(listErr, errors.Join(errs...))
}

// listOrgs prepares a pass for each organization. An error can come beside them.
func (w *Watcher) listOrgs(ctx context.Context) ([]*orgPass, error) {
	var response ptaas.Response
	orgs, err := w.client.Orgs.List(nil).Collect(ctx, ptaas.WithResponse(&response))
	if err != nil {
		err = fmt.Errorf("watch: listing the organizations: %w", err)
	}
	now, dateErr := http.ParseTime(response.Header.Get("Date"))
	if len(orgs) > 0 && dateErr != nil {
		return nil, errors.New("watch: the response has no Date header, so there is no telling when a full pass is due")
	}
	var passes []*orgPass
	listed := map[string]bool{}
	for _, org := range orgs {
		switch {
		case listed[org.ID], w.config.orgs != nil && !w.config.orgs(org):
		case org.ID == "":
			err = errors.Join(err, fmt.Errorf("watch: the organization %q has no id", org.Name))
		default:
			listed[org.ID] = true
			passes = append(passes, &orgPass{w: w, org: org, client: w.client.ForOrg(org), now: now})
		}
	}
	return passes, err
}
