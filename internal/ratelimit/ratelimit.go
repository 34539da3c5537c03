// Package ratelimit makes the calls of one client share the service's rate limit.
//
// Reads and writes each have a queue (queue.go). A call joins its queue once, and keeps its place for all its attempts.
// The queue releases a request when both the budget and the ceiling allow it. The budget is what responses have told us
// about the service's limit (budget.go). The ceiling is the limit that the user set (ceiling.go).
//
// In the names in this package, "refused" means rate limited: the response had status 429 or 509. Any other response
// counts as "accepted", even an error.
//
// The limiter has no goroutine or timer of its own. The call at the head of a queue sleeps until the next call is due.
package ratelimit

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/ptaas/ptaas/internal/settings"
)

// Limiter contains the queues that a client and all its copies share.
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

// RequestKey is the same for two calls that send the same request. It lets the limiter tell whether the service is rate
// limiting one particular request or all requests.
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

	spent spent // the latest request that this call sent

	// refusedSince is when this call's first rate-limited request was sent, or zero. See [Ticket.resetsTimeLimitOf] for
	// when it is reset.
	refusedSince time.Time
	// acceptedBefore is how many requests the service had accepted when this call was last rate limited.
	acceptedBefore int
	// ownRefusals counts how often this call was rate limited again although the service had accepted other requests in
	// the meantime.
	ownRefusals int
	notBefore   time.Time // the end of this call's own backoff
}

var (
	errNoTimeToWait = errors.New("the call cannot wait long enough for the rate limit: check its deadline and RetryPolicy")
	errStillLimited = errors.New("the service was still rate limiting requests when RetryPolicy.MaxElapsed ran out")
)

// Wait blocks until the call may send a request. If the expected wait is longer than maxWait, Wait does not block. It
// lets the request go immediately, unless the user has set a limit of their own. The request could break that limit, so
// Wait then returns an error.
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

// Feedback is what the limiter needs to know about an HTTP response.
type Feedback struct {
	Refused    bool // the status was 429 or 509
	RetryAfter time.Duration
	Header     http.Header
}

// Done records the response to the request that Wait allowed. Pass nil if there was no response. Done returns how many
// more requests may be sent in this window, or -1 if that is not known.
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

// ExpectedWait estimates how long Wait would block.
func (t *Ticket) ExpectedWait() time.Duration {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.estimate(q.cfg.Clock.Now(), t)
}

// OutOfTime reports whether the call has been rate limited for the whole of MaxElapsed.
func (t *Ticket) OutOfTime() bool {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	now := q.cfg.Clock.Now()
	return !now.Before(q.givesUpAt(now, t))
}
