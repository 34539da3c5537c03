package watch

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// The scheduler_*.go files decide when each organization has a pass, and when that has to yield. They
// know nothing of findings.

const (
	timeSlice = time.Minute
	// newPassesAtOnce is how many passes can be in their first timeSlice together. A pass that takes
	// longer stops counting, so that it keeps no other from starting.
	newPassesAtOnce = 6
	// maxPassesAtOnce bounds memory. When it is reached, the long passes have to yield.
	maxPassesAtOnce = 16
)

// job is what a scheduler tells a pass.
type job struct {
	org listedOrg
	// maxLockWait is how long to wait for the organization's lock, or 0 for no limit.
	maxLockWait time.Duration
	// pace waits until an idle pass may make a request.
	pace func(context.Context)
	// mustYield reports whether a step that has had its time slice should stop.
	mustYield func() bool
	// backsOff is true if a finding that keeps failing is retried less and less often.
	backsOff    bool
	auditPeriod period
	// auditAfter is the earliest time for an audit on request.
	auditAfter time.Time
	// resumes is set by Sync to the pass that has yielded. What failed in that pass waits for the next Sync.
	resumes *outcome
}

// outcome is what a pass tells its scheduler.
type outcome struct {
	err          error
	caughtUp     bool // it has read all that is new
	foundChanges bool // it had something to deliver, so it was not idle
	yielded      bool // a step has stopped for others, and has more to do
	wasLocked    bool // another watcher holds the organization, so there was no pass
	// wantsAudit is true if an audit on request was put off. auditTime is how long the pass read for one.
	wantsAudit bool
	auditTime  time.Duration
	// lastFailure is the highest failure number from before the pass.
	lastFailure int
	// needsRetry is true if the pass has failed, or has left a change undelivered.
	needsRetry bool
	requests   int // about how many the pass made
	// parentIDs are the organization's pentests, engagements and targets, as far as the pass knows them. It is
	// nil if the store could not be read.
	parentIDs map[string]bool
}

// slots bounds the passes that run at once. Those that wait are served in order.
type slots struct {
	fresh   semaphore    // held by a pass during its first timeSlice
	all     semaphore    // held by a pass until it ends
	waiting atomic.Int32 // how many passes wait for the semaphore "all"
}

func newSlots() *slots {
	return &slots{fresh: make(semaphore, newPassesAtOnce), all: make(semaphore, maxPassesAtOnce)}
}

// take waits until a pass may start. Call release when it has ended.
func (s *slots) take(ctx context.Context) (release func(), err error) {
	if err := s.fresh.acquire(ctx); err != nil {
		return nil, err
	}
	if _, err := s.takeAny(ctx); err != nil {
		s.fresh.release()
		return nil, err
	}
	releaseFresh := sync.OnceFunc(s.fresh.release)
	timer := time.AfterFunc(timeSlice, releaseFresh)
	return func() {
		timer.Stop()
		releaseFresh()
		s.all.release()
	}, nil
}

// takeAny is like take, but ignores the limit on new passes. A pass for an event uses it, because the new
// passes may be idle ones that are waiting for the pacer.
func (s *slots) takeAny(ctx context.Context) (release func(), err error) {
	s.waiting.Add(1)
	defer s.waiting.Add(-1)
	return s.all.release, s.all.acquire(ctx)
}

// areCrowded reports whether a pass is waiting for one of the long ones to end.
func (s *slots) areCrowded() bool { return s.waiting.Load() > 0 && len(s.all) == cap(s.all) }

// alarm wakes a goroutine. It keeps one wake-up for a goroutine that is not asleep.
type alarm chan struct{}

func newAlarm() alarm { return make(alarm, 1) }

func (a alarm) ring() {
	select {
	case a <- struct{}{}:
	default: // It has rung already.
	}
}

func (a alarm) reset() {
	select {
	case <-a:
	default:
	}
}

// sleep returns after d, or sooner if ctx ends or wake rings. It reports whether wake rang.
func sleep(ctx context.Context, d time.Duration, wake alarm) (woken bool) {
	select {
	case <-wake:
		return true
	case <-time.After(d):
	case <-ctx.Done():
	}
	return false
}
