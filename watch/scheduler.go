package watch

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// The scheduler*.go files decide when each organization gets a pass, and when a pass has to yield, which means stopping
// early so that other work can run. They know nothing about findings.

const (
	// timeSlice is how long a step of a pass may work before it can be asked to yield.
	timeSlice = time.Minute
	// newPassesAtOnce is how many passes can be in their first timeSlice at the same time. A pass that takes longer no
	// longer counts, so that it does not keep other passes from starting.
	newPassesAtOnce = 6
	// maxPassesAtOnce limits memory use. When this many passes are running and another is waiting, the long passes have
	// to yield.
	maxPassesAtOnce = 16
)

// job contains a scheduler's instructions for one pass.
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
	// resumes is the outcome of the pass that yielded, if Sync is resuming that pass. The findings that failed in that
	// pass are not retried until the next Sync.
	resumes *outcome
}

// outcome is the result that a pass reports to its scheduler.
type outcome struct {
	err          error
	caughtUp     bool // the pass has read all new and changed findings
	foundChanges bool // the pass had something to deliver, so it was not idle
	yielded      bool // a step stopped early to let other work run, and has more to do
	wasLocked    bool // another watcher holds the organization's lock, so there was no pass
	// wantsAudit is true if an audit on request was postponed. auditTime is how long the pass spent reading for an
	// audit on request.
	wantsAudit bool
	auditTime  time.Duration
	// lastFailure is the highest failure number from before the pass.
	lastFailure int
	// needsRetry is true if the pass has failed, or has left a change undelivered.
	needsRetry bool
	requests   int // roughly how many requests the pass made
	// parentIDs are the organization's pentests, engagements and targets, as far as the pass knows them. It is
	// nil if the store could not be read.
	parentIDs map[string]bool
}

// slots limits how many passes run at once. Waiting passes are served in order of arrival.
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

// areCrowded reports whether all slots are taken and another pass is waiting for a slot.
func (s *slots) areCrowded() bool { return s.waiting.Load() > 0 && len(s.all) == cap(s.all) }

// alarm wakes a sleeping goroutine. If the goroutine is not asleep, the alarm remembers one wake-up for later.
type alarm chan struct{}

func newAlarm() alarm { return make(alarm, 1) }

func (a alarm) ring() {
	select {
	case a <- struct{}{}:
	default: // It has rung already.
	}
}

// reset clears the alarm, and reports whether it had rung.
func (a alarm) reset() bool {
	select {
	case <-a:
		return true
	default:
		return false
	}
}

// sleep returns after d, or sooner if ctx ends or wake rings. It reports whether wake rang.
func sleep(ctx context.Context, d time.Duration, wake alarm) (woken bool) {
	if d <= 0 { // Under testing/synctest, timers that have already expired can crash Go 1.26's race detector.
		return wake.reset()
	}
	select {
	case <-wake:
		return true
	case <-time.After(d):
	case <-ctx.Done():
	}
	return false
}
