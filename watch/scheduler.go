package watch

import (
	"context"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// newPassesAtOnce is how many passes can be in their first timeSlice together. After that, a
	// pass no longer keeps another from starting, whether it is busy or stuck.
	newPassesAtOnce = 6
	timeSlice       = time.Minute
	// maxPassesAtOnce bounds memory. When it is reached, the long passes have to give way.
	maxPassesAtOnce = 16
)

// turn is an organization's place in a scheduler, and what its pass needs to know of that.
type turn struct {
	org   listedOrg
	dueAt time.Time
	// isBusy is true if the last pass gave way while it had changes to deliver. The next is not paced.
	isBusy bool

	startedAt   time.Time
	maxLength   time.Duration // after which the organization is due for another pass, or 0
	wasWoken    bool          // an event came during the pass, so another is due
	mustGiveWay atomic.Bool
	reads       allowance

	// backsOff is true if a finding that keeps failing is retried less and less often.
	backsOff bool
	// A finding that failed after lastTry is not retried. A pass sets it, unless resumed is true.
	lastTry int
	resumed bool
}

// outcome is how a pass ended.
type outcome struct {
	turn                                     *turn
	err                                      error
	caughtUp, foundChanges, gaveWay, wasBusy bool
}

// scheduler decides which organization has a pass next, and for how long. It knows nothing of
// findings. It belongs to one call of Sync or Run, and to that goroutine.
type scheduler struct {
	makePass func(context.Context, *turn) outcome
	pacer    *pacer

	waiting []*turn // by dueAt, and then first come first served
	running []*turn
	done    chan outcome
}

func newScheduler(makePass func(context.Context, *turn) outcome, pacer *pacer) *scheduler {
	return &scheduler{makePass: makePass, pacer: pacer, done: make(chan outcome, maxPassesAtOnce)}
}

// add puts a turn behind those that are due no later.
func (s *scheduler) add(t *turn) {
	index := len(s.waiting)
	for index > 0 && s.waiting[index-1].dueAt.After(t.dueAt) {
		index--
	}
	s.waiting = slices.Insert(s.waiting, index, t)
}

// wantAll makes every organization due now, in the order that they had.
func (s *scheduler) wantAll(now time.Time) {
	for _, t := range s.waiting {
		t.dueAt = earliest(t.dueAt, now)
	}
	for _, t := range s.running {
		t.wasWoken = true
	}
}

// dispatch starts the passes that can start, and asks long ones to give way. It returns when to
// call it again if nothing else happens, or zero. It passes over the turns that mayStart refuses.
func (s *scheduler) dispatch(ctx context.Context, now time.Time, mayStart func(*turn) bool) (next time.Time) {
	crowded := false
	for _, t := range slices.Clone(s.waiting) {
		if !mayStart(t) {
			continue
		}
		startsAt := latest(t.dueAt, now)
		if !t.isBusy {
			startsAt = latest(startsAt, s.pacer.nextAt(now))
		}
		if startsAt.After(now) {
			next = earliest(next, startsAt)
			continue
		}
		if crowded = len(s.running) == maxPassesAtOnce; crowded || s.newPasses(now) == newPassesAtOnce {
			break
		}
		s.start(ctx, now, t)
	}
	return earliest(next, s.askToGiveWay(now, crowded))
}

func (s *scheduler) newPasses(now time.Time) (n int) {
	for _, t := range s.running {
		if now.Sub(t.startedAt) < timeSlice {
			n++
		}
	}
	return n
}

func (s *scheduler) start(ctx context.Context, now time.Time, t *turn) {
	s.waiting = slices.DeleteFunc(s.waiting, func(other *turn) bool { return other == t })
	s.running = append(s.running, t)
	t.startedAt, t.reads = now, allowance{}
	if !t.isBusy {
		t.reads.pacer = s.pacer
		t.reads.reserve()
	}
	go func() { s.done <- s.makePass(ctx, t) }()
}

// askToGiveWay asks that of each pass that has had its time slice, if others are waiting for room
// or if its own organization is due again. A new pass begins with what is new, so that does not wait
// for a long audit. It returns when the next pass gets that far, or zero.
func (s *scheduler) askToGiveWay(now time.Time, crowded bool) (next time.Time) {
	for _, t := range s.running {
		switch sliceEnd, dueAgain := t.startedAt.Add(timeSlice), t.startedAt.Add(t.maxLength); {
		case now.Before(sliceEnd):
			next = earliest(next, sliceEnd)
		case crowded || t.wasWoken || t.maxLength > 0 && !now.Before(dueAgain):
			t.mustGiveWay.Store(true)
		case t.maxLength > 0:
			next = earliest(next, dueAgain)
		}
	}
	return next
}

// finish takes a pass that has ended off the scheduler.
func (s *scheduler) finish(o outcome) {
	s.running = slices.DeleteFunc(s.running, func(t *turn) bool { return t == o.turn })
	if o.foundChanges || o.wasBusy {
		o.turn.reads.refund()
	}
}

// drain waits for the passes that are running.
func (s *scheduler) drain() (outcomes []outcome) {
	for len(s.running) > 0 {
		o := <-s.done
		s.finish(o)
		outcomes = append(outcomes, o)
	}
	return outcomes
}

// earliest returns the earlier of two times, ignoring one that is zero.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// alarm returns a channel that gets a value at t, or never if t is zero.
func alarm(t time.Time) <-chan time.Time {
	if t.IsZero() {
		return nil
	}
	return time.After(time.Until(t))
}
