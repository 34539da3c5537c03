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

// wait returns when a request may be made, or when ctx ends. Refund stops counting that request.
func (p *pacer) wait(ctx context.Context) (refund func()) {
	if p == nil {
		return func() {}
	}
	at := p.reserve()
	sleep(ctx, time.Until(at), nil)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if i := slices.IndexFunc(p.times, at.Equal); i >= 0 {
			p.times = slices.Delete(p.times, i, i+1)
		}
	}
}

// reserve counts a request, and returns when it may be made.
func (p *pacer) reserve() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := time.Now()
	p.times = slices.DeleteFunc(p.times, func(t time.Time) bool { return at.Sub(t) >= paceWindow })
	if len(p.times) >= idleReads {
		at = p.times[len(p.times)-idleReads].Add(paceWindow)
	}
	p.times = append(p.times, at)
	slices.SortFunc(p.times, time.Time.Compare)
	return at
}
