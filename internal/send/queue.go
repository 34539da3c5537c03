package send

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/ptaas/ptaas/internal/settings"
)

// Queues share the rate limit among all the calls of a client and of its copies. They have
// no goroutine or timer of their own: the call at the head of a queue does the waiting.
type Queues struct{ reads, writes queue }

// NewQueues returns the queues of a new client.
func NewQueues(cfg *settings.Resolved) *Queues {
	unknown := budget{limit: unlimited, remaining: unlimited, awaitsWindow: true}
	return &Queues{
		reads:  queue{cfg: cfg, limitHeader: "X-Rate-Limit-Get-Limit", budget: unknown, ceiling: ceiling{limit: cfg.RateLimit.Reads}},
		writes: queue{cfg: cfg, limitHeader: "X-Rate-Limit-Mutate-Limit", budget: unknown, ceiling: ceiling{limit: cfg.RateLimit.Writes}},
	}
}

// of returns the queue of a request, or nil for a download, which the service does not count.
func (qs *Queues) of(req *Request) *queue {
	switch {
	case req.Download != nil:
		return nil
	case req.Method == http.MethodGet:
		return &qs.reads
	}
	return &qs.writes
}

// queue lets calls spend a budget in the order in which they were made.
type queue struct {
	cfg         *settings.Resolved
	limitHeader string

	mu      sync.Mutex
	tickets int
	waiting []*ticket // by place
	budget  budget
	ceiling ceiling
}

// ticket is a call's place in a queue, which it keeps for all its attempts.
type ticket struct {
	place int // from 1, once the call has joined
	wake  chan struct{}
	// stalled is how long the call has waited while the service refused every request.
	stalled time.Duration
}

var (
	errNoTimeToWait = errors.New("the call cannot wait until its turn")
	errStalled      = errors.New("the service accepted no request within RetryPolicy.MaxElapsed")
)

// takeTurn waits until a request may be sent, and returns its number, which the caller must
// pass to done. If the wait would be longer than patience, the request goes at once, unless
// that could break the user's own limit.
func (q *queue) takeTurn(ctx context.Context, t *ticket, patience time.Duration) (number int, waited time.Duration, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if t.place == 0 {
		q.tickets++
		t.place = q.tickets
	}
	now := q.cfg.Clock.Now()
	switch wait := q.estimate(now, t); {
	case wait == 0:
	case wait <= patience:
		err = q.wait(ctx, t, now, now.Add(patience))
		waited = q.cfg.Clock.Now().Sub(now)
		now = now.Add(waited)
	case q.ceiling.limit > 0:
		err = errNoTimeToWait
	}
	if err != nil {
		return 0, waited, err
	}
	number = q.budget.spend(now)
	q.ceiling.count(now, number)
	return number, waited, nil
}

// wait returns once t is at the head of the queue and the budget is open. It is called
// under the lock, and releases that while it sleeps.
func (q *queue) wait(ctx context.Context, t *ticket, now, deadline time.Time) error {
	t.wake = make(chan struct{}, 1)
	q.waiting = slices.Insert(q.waiting, q.ahead(t), t)
	defer func() {
		at := q.ahead(t)
		q.waiting = slices.Delete(q.waiting, at, at+1)
		q.wakeHead()
	}()
	for stalledSince := now.Add(-t.stalled); ; now = q.cfg.Clock.Now() {
		stalledSince = later(stalledSince, cmp.Or(q.budget.refusedSince, now))
		t.stalled = now.Sub(stalledSince)
		opens, isHead := q.opensAt(now), q.waiting[0] == t
		switch {
		case ctx.Err() != nil:
			return contextError(ctx)
		case isHead && !opens.After(now) && !now.After(deadline):
			return nil
		case !now.Before(deadline):
			return errNoTimeToWait
		case t.stalled >= q.cfg.Retry.MaxElapsed && isHead:
			return errStalled
		}
		sleep := settings.Sleep{Wake: t.wake, AwaitsResponse: q.budget.inFlight > 0}
		if isHead { // The others wake when they become the head, or when their context ends.
			sleep.Until = slices.MinFunc([]time.Time{opens, deadline, stalledSince.Add(q.cfg.Retry.MaxElapsed)}, time.Time.Compare)
		}
		q.mu.Unlock()
		q.cfg.Clock.Sleep(ctx, sleep)
		q.mu.Lock()
	}
}

// done learns from the response to a request, which is nil if there was none. It returns how
// many more requests may go in this window, or -1 if that is not known.
func (q *queue) done(number int, resp *http.Response) (remaining int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.wakeHead()
	now := q.cfg.Clock.Now()
	q.budget.inFlight--
	q.ceiling.count(now, number)
	if resp == nil {
		q.budget.unanswered(now, number)
		return -1
	}
	headers := readLimitHeaders(resp.Header, q.limitHeader)
	if rateLimited(resp.StatusCode) {
		q.budget.refused(now, number, headers, q.pause(resp), func(n int) time.Duration { return backoff(q.cfg, n) })
		return 0
	}
	q.budget.accepted(now, number, headers)
	if remaining = min(headers.remaining, q.ceiling.remaining()); remaining == unlimited {
		return -1
	}
	return remaining
}

// pause returns how long a refusal asks every call to wait, or 0. If that is longer than any
// call would wait, it is a window, so that an absurd Retry-After cannot stop the client.
func (q *queue) pause(resp *http.Response) time.Duration {
	switch asked := retryAfter(resp.Header, time.Now()); {
	case asked == 0:
		return 0
	case asked >= q.cfg.Retry.MaxElapsed:
		return min(asked, window)
	default:
		return max(asked, q.cfg.Retry.MinWait)
	}
}

// expectedWait returns about how long t would wait for its turn.
func (q *queue) expectedWait(t *ticket) time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.estimate(q.cfg.Clock.Now(), t)
}

// estimate is expectedWait under the lock. It is 0 only if t may go at once.
func (q *queue) estimate(now time.Time, t *ticket) time.Duration {
	wait, ahead := q.opensAt(now).Sub(now), q.ahead(t)
	if ahead == 0 {
		return wait
	}
	perWindow := min(q.budget.limit, cmp.Or(q.ceiling.limit, unlimited))
	return max(wait, 1) + time.Duration(ahead/perWindow)*window
}

func (q *queue) opensAt(now time.Time) time.Time {
	return later(q.budget.opensAt(now), q.ceiling.opensAt(now))
}

// ahead returns how many calls are waiting in front of t.
func (q *queue) ahead(t *ticket) int {
	n, _ := slices.BinarySearchFunc(q.waiting, t.place, func(other *ticket, place int) int { return other.place - place })
	return n
}

func (q *queue) wakeHead() {
	if len(q.waiting) > 0 {
		select {
		case q.waiting[0].wake <- struct{}{}:
		default: // It has a wake-up pending.
		}
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
