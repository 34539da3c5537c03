package watch

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Run waits for lockWait for an organization that another watcher holds, and comes back to it after
	// a shortPause. It also pauses between two passes for events, so that a burst of events shares one pass.
	lockWait   = 5 * time.Second
	shortPause = time.Second
	// auditPauseFactor times the length of an audit on request must pass before the next. A stream of
	// deletions would otherwise keep a large organization in audits.
	auditPauseFactor = 10
)

// Run makes a pass over each organization at once, and another after each interval, or when
// [Watcher.Notify] asks for one. It logs errors, or passes them to [WithErrorHandler], and goes on. When ctx
// ends, it saves its progress and returns the error of ctx.
//
// Passes that find nothing make about 40 requests a minute, to leave room in the rate limit. So
// with hundreds of organizations, a round of them all takes longer than the interval. The passes that
// events ask for skip that queue, and make about 30 more requests a minute.
func (w *Watcher) Run(ctx context.Context) error {
	defer w.status.start()()
	r := &runner{w: w, slots: newSlots(), line: newMutex(), reports: newReports(w), loops: map[string]*orgLoop{}}
	r.events = &eventBudget{line: newMutex()}
	if w.config.interval >= time.Minute {
		r.pacer = &pacer{}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer r.running.Wait()
	defer cancel() // The error handler may panic.

	r.running.Go(func() { r.keepListing(ctx) })
	r.reports.serve(ctx)
	return withCause(ctx, ctx.Err())
}

// runner is the state of one call of Run. It has a goroutine for each organization, and one that
// lists them.
type runner struct {
	w     *Watcher
	slots *slots
	pacer *pacer
	// line lets one idle pass at a time wait for the pacer. If hundreds did, they would reserve
	// the requests of many minutes, and a pass that has begun would wait behind them all.
	line    semaphore
	events  *eventBudget
	reports *reports
	running sync.WaitGroup
	loops   map[string]*orgLoop // by id; only keepListing uses it
	// hasFailed is true if a pass or a list has failed since the organizations were last listed.
	hasFailed atomic.Bool
}

// orgLoop is the goroutine of one organization.
type orgLoop struct {
	org atomic.Pointer[listedOrg]
	// parentIDs are from the last pass. They tell which events are about this organization.
	parentIDs atomic.Pointer[map[string]bool]
	wake      alarm // sends the organization to the regular queue now
	event     alarm // lets it skip that queue
	// stop ends the goroutine, after any pass that it is making.
	stop func()

	auditTime  time.Duration // of the audit on request, over the passes that have yielded
	auditAfter time.Time
	quietUntil time.Time // the earliest time for another pass that an event asks for
}

// keepListing lists the organizations after each interval. After an event whose owner is unknown, it lists
// them and wakes them all. While they cannot be listed, those that were listed last go on.
func (r *runner) keepListing(ctx context.Context) {
	woken := false
	for ctx.Err() == nil {
		r.pacer.wait(ctx, nil)
		orgs, err := r.w.listOrgs(ctx)
		r.hasFailed.Store(err != nil)
		r.reports.add(ctx, err)
		existing := slices.Collect(maps.Values(r.loops)) // A new loop starts with a pass anyway.
		if orgs != nil {
			r.setOrgs(ctx, orgs)
		}
		if woken { // The loops have their new tokens by now.
			for _, loop := range existing {
				loop.wake.ring()
			}
		}

		var quiet time.Duration
		if woken { // A stream of events must not take more than about a request a second.
			quiet = min(time.Duration(len(r.loops)+1)*time.Second, r.w.config.interval)
		}
		sleep(ctx, quiet, nil)
		woken = r.sleepUntilNextList(ctx, r.w.config.interval-quiet)
	}
}

// sleepUntilNextList reports whether an event ended the sleep. After a failure it sleeps no longer than the
// retry interval, because the cause may be an organization token that has been replaced.
func (r *runner) sleepUntilNextList(ctx context.Context, length time.Duration) (woken bool) {
	step := r.w.config.retryInterval()
	for left := length; ; left -= step {
		woken = sleep(ctx, min(left, step), r.w.wake)
		if woken || left <= step || r.hasFailed.Load() || ctx.Err() != nil {
			return woken
		}
	}
}

// setOrgs starts a loop for each organization that is new, and stops that of each which has gone.
func (r *runner) setOrgs(ctx context.Context, orgs orgsByID) {
	for id, loop := range r.loops {
		if org, isListed := orgs[id]; isListed {
			loop.org.Store(&org)
		} else {
			loop.stop()
			delete(r.loops, id)
		}
	}
	for _, id := range orgs.ids() {
		if r.loops[id] == nil {
			loopCtx, stop := context.WithCancel(ctx)
			loop := &orgLoop{wake: newAlarm(), event: newAlarm(), stop: stop}
			loop.org.Store(new(orgs[id]))
			r.loops[id] = loop
			r.running.Go(func() { r.keepPassing(ctx, loopCtx, loop) })
		}
	}
}

// keepPassing makes the passes over one organization under ctx, until loopCtx ends.
func (r *runner) keepPassing(ctx, loopCtx context.Context, loop *orgLoop) {
	r.w.loops.Store(loop, nil)
	defer r.w.loops.Delete(loop)
	pacer := r.pacer
	var pause time.Duration
	for {
		t, err := r.waitForTurn(loopCtx, loop, pause, pacer)
		if err != nil {
			return
		}
		t.isAuditPaused = time.Now().Before(loop.auditAfter)
		o := r.pass(ctx, loop, t)
		t.release()
		r.notePass(ctx, loop, t, o)

		pause = loop.pauseAfter(o, &r.w.config)
		pacer = r.pacer
		if o.yielded && o.foundChanges {
			pacer = nil // It has more work, so it is not idle.
		}
	}
}

// turn is the permission to start a pass.
type turn struct {
	isForEvent    bool
	isAuditPaused bool   // it is too soon for another audit on request
	pacer         *pacer // nil if the pass is not paced
	refund        func() // for its first request, which the pacer has counted already
	release       func() // gives its slot back
}

// waitForTurn waits until a pass may start. That is after the pause and the regular queue, or as soon as the
// budget allows it after an event, whichever comes first.
func (r *runner) waitForTurn(ctx context.Context, loop *orgLoop, pause time.Duration, pacer *pacer) (turn, error) {
	waitCtx, stopWaiting := context.WithCancel(ctx)
	mayStartForEvent := make(chan bool)
	go func() {
		mayStart := r.waitForEvent(waitCtx, loop)
		stopWaiting()
		mayStartForEvent <- mayStart
	}()
	sleep(waitCtx, pause, loop.wake)
	regular, err := r.waitInQueue(waitCtx, pacer)
	stopWaiting()

	isForEvent := <-mayStartForEvent
	if err == nil || !isForEvent {
		return regular, err
	}
	release, err := r.slots.takeAny(ctx)
	return turn{isForEvent: true, pacer: r.pacer, refund: func() {}, release: release}, err
}

// waitForEvent waits for an event and then for the budget. It returns false if ctx ends first.
func (r *runner) waitForEvent(ctx context.Context, loop *orgLoop) bool {
	select {
	case <-loop.event:
	case <-ctx.Done():
		return false
	}
	sleep(ctx, time.Until(loop.quietUntil), nil)
	// When many organizations have events, the regular queue may be the quicker one.
	joinQueue := time.AfterFunc(r.w.config.retryInterval(), loop.wake.ring)
	defer joinQueue.Stop()
	return r.events.wait(ctx)
}

// waitInQueue waits until a pass may make its first request, and has a slot. So it waits for neither while
// it holds the organization's lock.
func (r *runner) waitInQueue(ctx context.Context, pacer *pacer) (turn, error) {
	if pacer != nil {
		if err := r.line.acquire(ctx); err != nil {
			return turn{}, err
		}
		defer r.line.release()
	}
	refund := pacer.wait(ctx, nil)
	release, err := r.slots.take(ctx)
	if err != nil {
		refund()
	}
	return turn{pacer: pacer, refund: refund, release: release}, err
}

// pass makes one pass.
func (r *runner) pass(ctx context.Context, loop *orgLoop, t turn) outcome {
	loop.wake.reset() // This pass serves the events so far.
	loop.event.reset()
	began := time.Now()
	requests := 0
	refunds := []func(){t.refund}
	o := r.w.makePass(ctx, job{
		org:         *loop.org.Load(),
		maxLockWait: lockWait,
		backsOff:    true,
		auditPeriod: period(r.w.config.fullPassEvery),
		auditAfter:  loop.auditAfter,
		pace: func(ctx context.Context) {
			requests++
			switch {
			case requests > maxEventReads:
				refunds = append(refunds, t.pacer.wait(ctx, nil))
			case requests > 1 && !t.isForEvent: // An event that arrives now must not wait behind an idle pass.
				refunds = append(refunds, t.pacer.wait(ctx, loop.event))
			}
		},
		// A new pass begins with what is new, so that does not wait for a long audit.
		mustYield: func() bool {
			isWoken := len(loop.wake) > 0 || len(loop.event) > 0
			return isWoken || r.slots.areCrowded() || time.Since(began) >= r.w.config.interval
		},
	})
	if o.foundChanges || o.wasLocked { // It was not an idle pass after all.
		for _, refund := range refunds {
			refund()
		}
	}
	return o
}

// notePass reports the errors of a pass, and keeps what the next passes need to know.
func (r *runner) notePass(ctx context.Context, loop *orgLoop, t turn, o outcome) {
	r.reports.add(ctx, o.err)
	loop.noteAuditTime(o)
	if o.parentIDs != nil {
		loop.parentIDs.Store(&o.parentIDs)
	}
	if o.needsRetry {
		r.hasFailed.Store(true)
	}
	if !t.isForEvent {
		return
	}
	r.events.settle(o.requests)
	loop.quietUntil = time.Now().Add(shortPause)
	if o.wasLocked {
		loop.event.ring()
	}
	if o.wantsAudit && t.isAuditPaused { // The event's deletion still needs that audit, which must skip the queue too.
		time.AfterFunc(time.Until(loop.auditAfter), loop.event.ring)
	}
	if !o.caughtUp && suggestsStaleToken(o.err) {
		r.w.wake.ring() // That lists the organizations again, with their tokens.
	}
}

// noteAuditTime adds up how long an audit on request has taken. Once that has ended, it sets the earliest
// time for the next.
func (loop *orgLoop) noteAuditTime(o outcome) {
	loop.auditTime += o.auditTime
	if loop.auditTime > 0 && !o.yielded {
		loop.auditAfter = time.Now().Add(auditPauseFactor * loop.auditTime)
		loop.auditTime = 0
	}
}

// pauseAfter returns how long to wait for the next pass, unless an event comes.
func (loop *orgLoop) pauseAfter(o outcome, c *config) time.Duration {
	interval := c.interval
	if o.needsRetry {
		interval = c.retryInterval()
	}
	switch {
	case o.yielded:
		return 0
	case o.wasLocked:
		return min(shortPause, interval)
	case o.wantsAudit:
		return min(max(time.Until(loop.auditAfter), shortPause), interval)
	}
	return interval
}
