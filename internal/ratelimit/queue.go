package ratelimit

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ptaas/ptaas/internal/errs"
	"github.com/ptaas/ptaas/internal/settings"
	"github.com/ptaas/ptaas/internal/times"
	"github.com/ptaas/ptaas/internal/wait"
)

// queue lets calls spend a budget in the order in which they were made. There are two exceptions, so that a request
// that is always rate limited does not block the others. First, a call that is backing off lets later calls pass.
// Second, after a rate-limited response the calls take turns to probe.
type queue struct {
	cfg         *settings.Resolved
	limitHeader string

	mu      sync.Mutex
	tickets int       // how many tickets have been issued
	accepts int       // how many requests the service has accepted
	waiting []*Ticket // ordered by place
	budget  budget
	ceiling ceiling
}

// wait blocks until it is t's turn. The caller must hold the lock, which wait releases while it sleeps. Only the head
// of the queue sleeps on a timer, and it wakes whichever call is next.
func (q *queue) wait(ctx context.Context, t *Ticket, deadline time.Time) error {
	t.wake = make(chan struct{}, 1)
	q.waiting = slices.Insert(q.waiting, q.ahead(t), t)
	if q.waiting[0] != t {
		q.wakeHead() // t may be due before the head's timer.
	}
	defer func() {
		at := q.ahead(t)
		q.waiting = slices.Delete(q.waiting, at, at+1)
		q.wakeHead()
	}()
	for {
		now := q.cfg.Clock.Now()
		next, due := q.next(now)
		isHead := q.waiting[0] == t
		isDue := !due.After(now)
		switch {
		case ctx.Err() != nil:
			return errs.OfContext(ctx)
		case next == t && isDue && !now.After(deadline):
			return nil
		case !now.Before(deadline):
			return errNoTimeToWait
		case isHead && !now.Before(q.givesUpAt(now, t)):
			return errStillLimited
		}
		sleep := wait.Sleep{Wake: t.wake, AwaitsResponse: q.budget.inFlight > 0}
		if isDue {
			next.wakeUp() // It wakes the head again when it leaves.
		} else if isHead {
			sleep.Until = times.Earlier(due, times.Earlier(deadline, q.givesUpAt(now, t)))
		}
		q.mu.Unlock()
		q.cfg.Clock.Sleep(ctx, sleep)
		q.mu.Lock()
	}
}

// next returns the waiting call that goes first, and when it is due. If several calls are due at the same time, the
// oldest goes first, unless it has to let the others take their turn to probe.
func (q *queue) next(now time.Time) (next *Ticket, due time.Time) {
	for _, t := range q.waiting {
		at := q.dueAt(now, t)
		isSooner := next == nil || at.Before(due)
		winsTie := !isSooner && at.Equal(due) && q.probeRound(t) < q.probeRound(next)
		if isSooner || winsTie {
			next = t
			due = at
		}
		if !t.notBefore.After(now) && q.budget.refusedKeys[t.key] == 0 {
			break // No later call can be due before this one.
		}
	}
	return next, due
}

// probeRound orders the calls that are waiting to probe. A request moves to the back every second time that it is rate
// limited. Once is not enough, so that the call that hit the limit of one window is the first to try the next window.
func (q *queue) probeRound(t *Ticket) int { return q.budget.refusedKeys[t.key] / 2 }

// dueAt returns when t could be sent if no other call were waiting.
func (q *queue) dueAt(now time.Time, t *Ticket) time.Time {
	return times.Later(times.Later(q.budget.opensAt(now, t.key), q.ceiling.opensAt(now)), t.notBefore)
}

// estimate returns roughly how long t would wait. It returns 0 only if t may be sent immediately.
func (q *queue) estimate(now time.Time, t *Ticket) time.Duration {
	wait := q.dueAt(now, t).Sub(now)
	ahead := q.ahead(t)
	if ahead == 0 {
		return wait
	}
	perWindow := min(q.budget.limit, cmp.Or(q.ceiling.limit, unlimited))
	return max(wait, 1) + time.Duration(ahead/perWindow)*window
}

// givesUpAt returns when t will fail if nothing changes. That is MaxElapsed after the service began to rate limit
// either every request or t's own request. Time spent in a queue that keeps moving does not count.
func (q *queue) givesUpAt(now time.Time, t *Ticket) time.Time {
	allRefusedSince := times.Later(t.joinedAt, cmp.Or(q.budget.refusedSince, now))
	return times.Earlier(allRefusedSince, cmp.Or(t.refusedSince, now)).Add(q.cfg.Retry.MaxElapsed)
}

// spend counts the request that t is about to send.
func (q *queue) spend(now time.Time, t *Ticket) {
	t.spent = q.budget.spend(now, t.key)
	q.ceiling.count(now, t.spent.number)
}

// accepted updates the queue from a response that was not rate limited. It returns the result for [Ticket.Done].
func (q *queue) accepted(now time.Time, t *Ticket, resp *Feedback) (remaining int) {
	headers := readLimitHeaders(resp.Header, q.limitHeader)
	q.budget.accepted(now, t.spent, headers)
	q.accepts++
	t.refusedSince = time.Time{}
	for _, other := range q.waiting {
		if t.resetsTimeLimitOf(other) {
			other.refusedSince = time.Time{}
		}
	}
	remaining = min(headers.remaining, q.ceiling.remaining())
	if remaining == unlimited {
		return -1
	}
	return remaining
}

// maxRefusalsByChance is how many times a call may be rate limited by bad luck alone while other calls are accepted.
// That happens when other processes use all but a few requests of each window.
const maxRefusalsByChance = 6

// resetsTimeLimitOf reports whether the service's acceptance of t suggests that it will accept other too, so that other
// should not give up yet. That is the case if t was ahead of other, because the queue is then moving. It is also the
// case if t had been rate limited too and has now succeeded, unless other has reached maxRefusalsByChance.
func (t *Ticket) resetsTimeLimitOf(other *Ticket) bool {
	if t.place < other.place {
		return true
	}
	return t.wasRefused() && other.ownRefusals < maxRefusalsByChance
}

func (t *Ticket) wasRefused() bool { return !t.notBefore.IsZero() }

// refused updates the queue from a rate-limited response. If the service has accepted another request since it last
// rate limited t, the cause may be specific to t, so t gets a backoff of its own.
func (q *queue) refused(now time.Time, t *Ticket, resp *Feedback) {
	pause := q.pause(resp.RetryAfter)
	q.budget.refused(now, t.spent, readLimitHeaders(resp.Header, q.limitHeader), pause, q.backoff)
	if pause == 0 && t.wasRefused() && q.accepts > t.acceptedBefore {
		t.ownRefusals++
		pause = q.backoff(t.ownRefusals)
	}
	t.refusedSince = cmp.Or(t.refusedSince, t.spent.sentAt)
	t.acceptedBefore = q.accepts
	t.notBefore = now.Add(pause)
}

// backoff returns the nth wait, with jitter.
func (q *queue) backoff(n int) time.Duration {
	shortest, longest := wait.BackoffRange(q.cfg.Retry.MinWait, q.cfg.Retry.MaxWait, n)
	return shortest + q.cfg.Clock.Jitter(longest-shortest)
}

// pause returns how long to wait for a Retry-After, or 0 if there was none. If the header asks for MaxElapsed or more,
// no call would wait that long. The pause is then at most one window, so that an absurd value cannot stall the client.
func (q *queue) pause(asked time.Duration) time.Duration {
	switch {
	case asked == 0:
		return 0
	case asked >= q.cfg.Retry.MaxElapsed:
		return min(asked, window)
	}
	return max(asked, q.cfg.Retry.MinWait)
}

// ahead returns how many calls are waiting in front of t.
func (q *queue) ahead(t *Ticket) int {
	n, _ := slices.BinarySearchFunc(q.waiting, t.place, func(other *Ticket, place int) int { return other.place - place })
	return n
}

func (q *queue) wakeHead() {
	if len(q.waiting) > 0 {
		q.waiting[0].wakeUp()
	}
}

func (t *Ticket) wakeUp() {
	select {
	case t.wake <- struct{}{}:
	default: // It has a wake-up pending.
	}
}
