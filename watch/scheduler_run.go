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
	// If another watcher holds an organization's lock, Run waits for up to lockWait, and tries again after a
	// shortPause. It also leaves a shortPause between two passes that events trigger, so that a burst of events shares
	// one pass.
	lockWait   = 5 * time.Second
	shortPause = time.Second
	// After an audit on request, Run waits auditPauseFactor times as long as the audit took before it starts the next.
	// Otherwise a stream of deletions would keep a large organization in back-to-back audits.
	auditPauseFactor = 10
)

// Run watches for changes until ctx ends. It makes a pass over each organization right away, and again after each
// interval (see [WithInterval]) or when [Watcher.Notify] receives an event. An error does not stop Run: it logs the
// error, or passes it to the callback of [WithErrorHandler], and continues. When ctx ends, Run saves its progress and
// returns the error of ctx.
//
// To leave room in the rate limit, Run throttles idle passes, which are those that find nothing to deliver, to about 40
// requests a minute in total. So with hundreds of organizations, visiting them all takes longer than the interval.
// Passes that are triggered by events skip that queue, and start at a rate that adds about 30 requests a minute. Once a
// pass has found changes or is confirming a deletion, it is not throttled, so it can use the whole rate limit.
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
	// parentIDs contains the parents that the last pass saw. Notify uses them to tell which events belong to this
	// organization.
	parentIDs atomic.Pointer[map[string]bool]
	wake      alarm // sends the organization to the regular queue now
	event     alarm // lets the organization skip that queue
	// stop ends the goroutine, after any pass that it is making.
	stop func()

	auditTime  time.Duration // time spent on the current audit on request, summed over passes that yielded
	auditAfter time.Time
	quietUntil time.Time // the earliest time for another pass that an event triggers
}

// keepListing lists the organizations after each interval. After an event whose owner is unknown, it lists them right
// away and wakes them all. If the list fails, passes continue for the organizations in the previous list.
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

// sleepUntilNextList sleeps for length, and reports whether an event ended the sleep early. After a failure it sleeps
// no longer than the retry interval, because the cause may be a replaced organization token, which a new list fixes.
func (r *runner) sleepUntilNextList(ctx context.Context, length time.Duration) (woken bool) {
	step := r.w.config.retryInterval()
	for left := length; ; left -= step {
		woken = sleep(ctx, min(left, step), r.w.wake)
		if woken || left <= step || r.hasFailed.Load() || ctx.Err() != nil {
			return woken
		}
	}
}

// setOrgs starts a loop for each new organization, and stops the loop of each organization that is no longer in orgs.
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

// keepPassing makes passes over one organization until loopCtx ends. The passes themselves use ctx, so stopping the
// loop does not interrupt a pass.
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
	pacer         *pacer // nil if the pass is not paced
	refund        func() // refunds the pass's first request, which the pacer has already counted
	release       func() // releases the pass's slot
	isAuditPaused bool   // it is too soon for another audit on request
}

// waitForTurn waits until a pass may start. There are two ways to get a turn, and the faster way wins: wait for the
// pause and then in the regular queue, or wait for an event and then for the event budget.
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
	// When many organizations have events, the regular queue may be faster.
	joinQueue := time.AfterFunc(r.w.config.retryInterval(), loop.wake.ring)
	defer joinQueue.Stop()
	return r.events.wait(ctx)
}

// waitInQueue waits until the pacer allows a pass's first request and a slot is free. Waiting here means that the pass
// does not wait for either while it holds the organization's lock.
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
	idleRequests := 0
	refunds := []func(){t.refund}
	o := r.w.makePass(ctx, job{
		org:         *loop.org.Load(),
		maxLockWait: lockWait,
		backsOff:    true,
		auditPeriod: period(r.w.config.fullPassEvery),
		auditAfter:  loop.auditAfter,
		// The first request has already waited for its turn. Up to maxEventReads, a pass for an event does not wait
		// again, and any other pass stops waiting as soon as an event arrives. After that, every request is paced.
		pace: func(ctx context.Context) {
			idleRequests++
			switch {
			case idleRequests > maxEventReads:
				refunds = append(refunds, t.pacer.wait(ctx, nil))
			case idleRequests > 1 && !t.isForEvent:
				refunds = append(refunds, t.pacer.wait(ctx, loop.event))
			}
		},
		// Every pass starts by catching up, so yielding keeps new findings from waiting behind a long audit.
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
		r.w.wake.ring() // List the organizations again, to get their current tokens.
	}
}

// noteAuditTime adds up how long an audit on request has taken. When the audit has ended, it sets the earliest time for
// the next audit on request.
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
