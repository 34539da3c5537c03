package watch

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Run waits for lockWait for an organization that another watcher holds, and comes back to it after
	// a shortPause.
	lockWait   = 5 * time.Second
	shortPause = time.Second
	// auditPauseFactor times the length of an audit on request must pass before the next. A stream of
	// deletions would otherwise keep a large organization in audits.
	auditPauseFactor = 10
)

// Run makes a pass over each organization at once, and another after each interval or call of
// [Watcher.Notify]. It logs errors, or passes them to [WithErrorHandler], and goes on. When ctx
// ends, it saves its progress and returns the error of ctx.
//
// Passes that find nothing make about 40 requests a minute, to leave room in the rate limit. So
// with hundreds of organizations, a round of them all takes longer than the interval.
func (w *Watcher) Run(ctx context.Context) error {
	defer w.status.start()()
	r := &runner{w: w, slots: newSlots(), line: newMutex(), reports: newReports(w), loops: map[string]*orgLoop{}}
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
	reports *reports
	running sync.WaitGroup
	loops   map[string]*orgLoop // by id; only keepListing uses it
}

// orgLoop is the goroutine of one organization.
type orgLoop struct {
	org  atomic.Pointer[listedOrg]
	wake alarm
	// stop ends the goroutine, after any pass that it is making.
	stop func()

	auditTime  time.Duration // of the audit on request, over the passes that have yielded
	auditAfter time.Time
}

// keepListing lists the organizations after each interval or event, and passes the event on. While they
// cannot be listed, those that were listed last go on.
func (r *runner) keepListing(ctx context.Context) {
	woken := false
	for ctx.Err() == nil {
		r.pacer.wait(ctx)
		orgs, err := r.w.listOrgs(ctx)
		r.reports.add(ctx, err)
		if woken {
			for _, loop := range r.loops {
				loop.wake.ring()
			}
		}
		if orgs != nil {
			r.setOrgs(ctx, orgs)
		}

		var quiet time.Duration
		if woken { // A stream of events must not take more than about a request a second.
			quiet = min(time.Duration(len(r.loops)+1)*time.Second, r.w.config.interval)
		}
		sleep(ctx, quiet, nil)
		woken = sleep(ctx, r.w.config.interval-quiet, r.w.wake)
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
			loop := &orgLoop{wake: newAlarm(), stop: stop}
			loop.org.Store(new(orgs[id]))
			r.loops[id] = loop
			r.running.Go(func() { r.keepPassing(ctx, loopCtx, loop) })
		}
	}
}

// keepPassing makes the passes over one organization under ctx, until loopCtx ends.
func (r *runner) keepPassing(ctx, loopCtx context.Context, loop *orgLoop) {
	pacer := r.pacer
	for {
		refund, release, err := r.waitToStart(loopCtx, pacer)
		if err != nil {
			return
		}
		o := r.pass(ctx, loop, pacer, refund)
		release()
		r.reports.add(ctx, o.err)

		pacer = r.pacer
		if o.yielded && o.foundChanges {
			pacer = nil // It has more work, so it is not idle.
		}
		loop.noteAuditTime(o)
		sleep(loopCtx, loop.pauseAfter(o, r.w.config.interval), loop.wake)
	}
}

// waitToStart waits until a pass may make its first request, and has a slot. So it waits for neither while
// it holds the organization's lock.
func (r *runner) waitToStart(ctx context.Context, pacer *pacer) (refund, release func(), err error) {
	if pacer != nil {
		if err := r.line.acquire(ctx); err != nil {
			return nil, nil, err
		}
		defer r.line.release()
	}
	refund = pacer.wait(ctx)
	release, err = r.slots.take(ctx)
	return refund, release, err
}

// pass makes one pass, whose first request the pacer has counted already.
func (r *runner) pass(ctx context.Context, loop *orgLoop, pacer *pacer, refundFirst func()) outcome {
	loop.wake.reset() // This pass serves the events so far.
	began := time.Now()
	requests := 0
	refunds := []func(){refundFirst}
	o := r.w.makePass(ctx, job{
		org:         *loop.org.Load(),
		maxLockWait: lockWait,
		backsOff:    true,
		auditAfter:  loop.auditAfter,
		pace: func(ctx context.Context) {
			requests++
			if requests > 1 {
				refunds = append(refunds, pacer.wait(ctx))
			}
		},
		// A new pass begins with what is new, so that does not wait for a long audit.
		mustYield: func() bool {
			return r.slots.areCrowded() || len(loop.wake) > 0 || time.Since(began) >= r.w.config.interval
		},
	})
	if o.foundChanges || o.wasLocked { // It was not an idle pass after all.
		for _, refund := range refunds {
			refund()
		}
	}
	return o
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
func (loop *orgLoop) pauseAfter(o outcome, interval time.Duration) time.Duration {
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
