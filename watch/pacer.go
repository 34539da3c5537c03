package watch

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// idleReads is how many requests the passes that find nothing may make in a paceWindow. The
	// rest of the service's 100 reads a minute is left to other calls and other replicas.
	idleReads = 40
	// paceWindow is a little over a minute, because requests do not arrive as evenly as they leave.
	paceWindow = 61 * time.Second
)

// pacer limits the requests in any window. A nil pacer allows them all.
type pacer struct {
	mu    sync.Mutex
	times []time.Time // of the latest requests, oldest first; the last may be in the future
}

// nextAt returns when the next request may be made, which is now at the earliest.
func (p *pacer) nextAt(now time.Time) time.Time {
	if p == nil {
		return now
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.nextAtLocked(now)
}

func (p *pacer) nextAtLocked(now time.Time) time.Time {
	p.times = slices.DeleteFunc(p.times, func(t time.Time) bool { return now.Sub(t) >= paceWindow })
	if len(p.times) < idleReads {
		return now
	}
	return p.times[len(p.times)-idleReads].Add(paceWindow)
}

// reserve counts a request, and returns when it may be made.
func (p *pacer) reserve(now time.Time) time.Time {
	if p == nil {
		return now
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	at := p.nextAtLocked(now)
	index, _ := slices.BinarySearchFunc(p.times, at, time.Time.Compare)
	p.times = slices.Insert(p.times, index, at)
	return at
}

// allowance is one pass's use of a pacer. Its first request may have been reserved before the
// pass began, so that a pass need not wait for it while it holds a lock.
type allowance struct {
	pacer    *pacer
	reserved []time.Time
	used     int
}

func (a *allowance) reserve() { a.reserved = append(a.reserved, a.pacer.reserve(time.Now())) }

// wait returns when the next request may be made, or when ctx ends.
func (a *allowance) wait(ctx context.Context) {
	if a.pacer == nil {
		return
	}
	if a.used == len(a.reserved) {
		a.reserve()
	}
	if wait := time.Until(a.reserved[a.used]); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	a.used++
}

// refund takes back the requests of a pass that was not an idle one after all.
func (a *allowance) refund() {
	if a.pacer == nil {
		return
	}
	a.pacer.mu.Lock()
	defer a.pacer.mu.Unlock()
	for _, at := range a.reserved {
		if i := slices.IndexFunc(a.pacer.times, at.Equal); i >= 0 {
			a.pacer.times = slices.Delete(a.pacer.times, i, i+1)
		}
	}
}
