package watch

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// idleReads is how many requests all idle passes together may make in one paceWindow. The rest of the service's
	// limit of 100 reads a minute is left for other calls and other replicas.
	idleReads = 40
	// paceWindow is a little over a minute, because requests do not arrive as evenly as they leave.
	paceWindow = 61 * time.Second
)

// pacer limits the number of requests in a sliding window. A nil pacer has no limit.
type pacer struct {
	mu    sync.Mutex
	times []time.Time // of the latest requests, oldest first; the last may be in the future
}

// wait blocks until a request may be made, ctx ends or hurry rings. If hurry rang, wait rings it again so that the
// wake-up is not lost. Call refund to stop counting the request.
func (p *pacer) wait(ctx context.Context, hurry alarm) (refund func()) {
	if p == nil {
		return func() {}
	}
	at := p.reserve()
	if sleep(ctx, time.Until(at), hurry) {
		hurry.ring()
	}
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

const (
	// eventReadEvery limits the passes that events trigger to 30 requests a minute, in addition to idleReads.
	eventReadEvery = 2 * time.Second
	// eventBurst is how far those passes may run ahead of that rate, so that about ten events need not wait.
	eventBurst = 100 * time.Second
	// A pass is charged usualEventReads when it starts, and its real cost when it has ended.
	usualEventReads = 5
	// maxEventReads is how many requests of a pass may bypass the pacer because of an event. It is also the most that a
	// pass is charged, so that one long list does not hold up the events of other organizations.
	maxEventReads = 20
)

// eventBudget limits the requests of the passes that skip the pacer because of an event. Unlike the pacer, it
// also counts the passes that find changes. Otherwise a stream of events would use up the rate limit.
type eventBudget struct {
	line semaphore // so that organizations are served in order

	mu     sync.Mutex
	paidAt time.Time // when the requests so far will have been paid for
}

// wait blocks until the budget allows another pass, and returns false if ctx ends first. Call settle after the pass.
func (b *eventBudget) wait(ctx context.Context) bool {
	if b.line.acquire(ctx) != nil {
		return false
	}
	defer b.line.release()
	for time.Until(b.charge(0)) > eventBurst && ctx.Err() == nil {
		sleep(ctx, eventReadEvery, nil)
	}
	if ctx.Err() != nil {
		return false
	}
	b.charge(usualEventReads)
	return true
}

func (b *eventBudget) settle(requests int) { b.charge(min(requests, maxEventReads) - usualEventReads) }

// charge counts requests, and returns when they will have been paid for.
func (b *eventBudget) charge(requests int) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.paidAt.Before(time.Now()) {
		b.paidAt = time.Now()
	}
	b.paidAt = b.paidAt.Add(time.Duration(requests) * eventReadEvery)
	return b.paidAt
}
