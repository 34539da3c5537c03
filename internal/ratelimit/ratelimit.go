// Package ratelimit makes the calls of one client share the service's rate limit.
//
// Reads and writes each have a queue (queue.go). A call joins it once, and keeps its place
// for all its attempts. The queue releases a request when two things allow it: the budget,
// which is what responses have shown of the service's limit (budget.go), and the ceiling,
// which is the user's own limit (ceiling.go).
//
// There is no goroutine or timer here. The call at the head of a queue keeps the time.
package ratelimit

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/ptaas/ptaas/internal/settings"
)

// Limiter holds the queues of a client and of its copies.
type Limiter struct{ reads, writes queue }

// New returns the limiter of a new client.
func New(cfg *settings.Resolved) *Limiter {
	return &Limiter{
		reads:  emptyQueue(cfg, "X-Rate-Limit-Get-Limit", cfg.RateLimit.Reads),
		writes: emptyQueue(cfg, "X-Rate-Limit-Mutate-Limit", cfg.RateLimit.Writes),
	}
}

func emptyQueue(cfg *settings.Resolved, limitHeader string, ownLimit int) queue {
	return queue{cfg: cfg, limitHeader: limitHeader, budget: newBudget(), ceiling: ceiling{limit: ownLimit}}
}

// RequestKey is the same for two calls that send the same request. It lets the limiter tell
// a service that refuses one request from a service that refuses them all.
type RequestKey uint64

// Join gives a call its place in the queue for its method.
func (l *Limiter) Join(method string, key RequestKey) *Ticket {
	q := &l.writes
	if method == http.MethodGet {
		q = &l.reads
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.tickets++
	return &Ticket{queue: q, place: q.tickets, key: key, joinedAt: q.cfg.Clock.Now()}
}

// Ticket is a call's place in a queue. For each attempt, call Wait and then Done.
type Ticket struct {
	queue    *queue
	place    int
	key      RequestKey
	joinedAt time.Time
	wake     chan struct{}

	spent spent // the latest one that was sent

	// refusedSince is when this call was first refused, or zero. See [Ticket.resetsTimeLimitOf]
	// for when it is reset.
	refusedSince time.Time
	// acceptedBefore is how many requests the service had accepted at this call's last refusal.
	acceptedBefore int
	// ownRefusals counts the refusals that came although the service had accepted other requests.
	ownRefusals int
	notBefore   time.Time // the end of this call's own backoff
}

var (
	errNoTimeToWait = errors.New("the call cannot wait until its turn")
	errRefused      = errors.New("the service was still refusing at the end of RetryPolicy.MaxElapsed")
)

// Wait returns when the call may send a request. If that is expected to take longer than
// maxWait, the request goes at once, unless that could break the user's own limit.
func (t *Ticket) Wait(ctx context.Context, maxWait time.Duration) (waited time.Duration, err error) {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	now := q.cfg.Clock.Now()
	wait := q.estimate(now, t)
	switch {
	case wait == 0:
	case wait <= maxWait:
		err = q.wait(ctx, t, now.Add(maxWait))
		waited = q.cfg.Clock.Now().Sub(now)
	case q.ceiling.limit > 0:
		err = errNoTimeToWait
	}
	if err == nil {
		q.spend(now.Add(waited), t)
	}
	return waited, err
}

// Feedback is what the limiter needs to know of an HTTP response.
type Feedback struct {
	Refused    bool // the status was 429 or 509
	RetryAfter time.Duration
	Header     http.Header
}

// Done reports the response to the request that Wait allowed, or nil if there was none. It
// returns how many more requests may go in this window, or -1 if that is not known.
func (t *Ticket) Done(resp *Feedback) (remaining int) {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.wakeHead()
	now := q.cfg.Clock.Now()
	q.budget.inFlight--
	q.ceiling.count(now, t.spent.number)
	switch {
	case resp == nil:
		q.budget.noResponse(now, t.spent)
		return -1
	case resp.Refused:
		q.refused(now, t, resp)
		return 0
	}
	return q.accepted(now, t, resp)
}

// ExpectedWait returns about how long Wait would take.
func (t *Ticket) ExpectedWait() time.Duration {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.estimate(q.cfg.Clock.Now(), t)
}

// OutOfTime reports whether the call has been refused for all of MaxElapsed.
func (t *Ticket) OutOfTime() bool {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	now := q.cfg.Clock.Now()
	return !now.Before(q.givesUpAt(now, t))
}
