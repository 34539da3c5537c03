package watch

import (
	"context"
	"slices"
	"time"
)

// Run waits this long for an organization that another watcher holds, and comes back to it after
// a pause.
const lockWait, lockPause = 5 * time.Second, time.Second

// Run makes a pass over each organization at once, and another after each interval or call of
// [Watcher.Notify]. It reports errors to [WithLogger] and [WithErrorHandler], and goes on. When ctx
// ends, it saves its progress and returns the error of ctx.
//
// Passes that find nothing make at most 40 requests a minute, to leave room in the rate limit. So
// with hundreds of organizations, a round of them all takes longer than the interval.
func (w *Watcher) Run(ctx context.Context) error {
	r := &runner{w: w, listAt: time.Now()}
	var pace *pacer
	if w.config.interval >= time.Minute {
		pace = &pacer{}
	}
	r.scheduler = newScheduler(func(ctx context.Context, t *turn) outcome { return w.makePass(ctx, t, lockWait) }, pace)
	ctx, cancel := context.WithCancel(ctx)
	defer r.drain()
	defer cancel() // The error handler may panic.

	for ctx.Err() == nil {
		next := r.listIfDue(ctx)
		next = earliest(next, r.dispatch(ctx, time.Now(), r.mayStart))
		select {
		case o := <-r.done:
			r.finishAll(ctx, o)
		case <-w.wake:
			r.wakeUp()
		case <-alarm(next):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// runner is the state of one call of Run.
type runner struct {
	*scheduler
	w *Watcher

	orgs       orgsByID
	listFailed bool
	listAt     time.Time
	reservedAt time.Time // when the pacer allows the list that is due, or zero
	woken      bool      // an event has come since the last list
	quietUntil time.Time // events start no round before this
}

// mayStart lets only a busy organization go on while the organizations cannot be listed.
func (r *runner) mayStart(t *turn) bool { return !r.listFailed || t.isBusy }

// wakeUp brings the next round forward, because an event has come.
func (r *runner) wakeUp() {
	r.woken, r.listAt = true, earliest(r.listAt, latest(time.Now(), r.quietUntil))
}

// listIfDue lists the organizations if it is time for that, and returns when it next is.
func (r *runner) listIfDue(ctx context.Context) (next time.Time) {
	now := time.Now()
	if now.Before(r.listAt) {
		return r.listAt
	}
	if r.reservedAt.IsZero() { // Passes reserve their requests too, and could otherwise take them all.
		r.reservedAt = r.pacer.reserve(now)
	}
	if now.Before(r.reservedAt) {
		return r.reservedAt
	}
	r.reservedAt = time.Time{}
	orgs, err := r.w.listOrgs(ctx)
	r.w.report(ctx, err)

	now = time.Now()
	if r.listFailed = orgs == nil; !r.listFailed {
		r.setOrgs(now, orgs)
	}
	if r.woken {
		r.wantAll(now)
		// A stream of events must not take more than about a request a second.
		r.quietUntil = now.Add(time.Duration(len(orgs)+1) * time.Second)
	}
	r.woken, r.listAt = false, now.Add(r.w.config.interval)
	return r.listAt
}

// setOrgs gives a turn to each organization that is new, and takes it from each that has gone.
func (r *runner) setOrgs(now time.Time, orgs orgsByID) {
	r.orgs = orgs
	r.waiting = slices.DeleteFunc(r.waiting, func(t *turn) bool { return orgs[t.org.ID].Org == nil })
	for _, t := range r.waiting {
		t.org = orgs[t.org.ID]
	}
	hasTurn := map[string]bool{}
	for _, t := range slices.Concat(r.waiting, r.running) {
		hasTurn[t.org.ID] = true
	}
	for _, id := range orgs.ids() {
		if !hasTurn[id] {
			r.add(r.newTurn(id, now))
		}
	}
}

func (r *runner) newTurn(orgID string, dueAt time.Time) *turn {
	return &turn{org: r.orgs[orgID], dueAt: dueAt, backsOff: true, maxLength: r.w.config.interval}
}

// finishAll gives the next turn to each organization whose pass has ended, and reports their errors.
func (r *runner) finishAll(ctx context.Context, first outcome) {
	ended := []outcome{first}
	for len(r.done) > 0 {
		ended = append(ended, <-r.done)
	}
	var errs []error
	for _, o := range ended {
		r.finish(o)
		if _, isListed := r.orgs[o.turn.org.ID]; isListed {
			r.add(r.nextTurn(o))
		}
		errs = append(errs, o.err)
	}
	r.w.report(ctx, joinWorstFirst(errs))
}

func (r *runner) nextTurn(o outcome) *turn {
	now := time.Now()
	next := r.newTurn(o.turn.org.ID, now.Add(r.w.config.interval))
	switch {
	case o.wasBusy:
		next.dueAt = earliest(next.dueAt, now.Add(lockPause))
	case o.gaveWay || o.turn.wasWoken:
		next.dueAt, next.isBusy = now, o.gaveWay && o.foundChanges
	}
	return next
}

// report passes an error of Run to the logger and the error handler.
func (w *Watcher) report(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	w.config.logger.ErrorContext(ctx, "watch: a pass had errors", "error", err)
	// The error handler takes its turn with the handler, so the two can share state with no lock.
	if w.config.onError != nil && w.delivery.turn.acquire(ctx) == nil {
		defer w.delivery.turn.release()
		w.config.onError(err)
	}
}
