package ratelimit

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ptaas/ptaas/internal/settings"
)

func newQueue() *queue {
	retry := settings.Retry{MinWait: 4 * time.Second, MaxWait: 4 * time.Second, MaxElapsed: 3 * time.Minute}
	return &New(&settings.Resolved{Retry: retry, Clock: settings.Defaults().Clock}).reads
}

// join adds a waiting call for each key.
func (q *queue) join(keys ...RequestKey) (tickets []*Ticket) {
	for _, key := range keys {
		q.tickets++
		tickets = append(tickets, &Ticket{queue: q, place: q.tickets, key: key, joinedAt: start})
	}
	q.waiting = append(q.waiting, tickets...)
	return tickets
}

// attempt sends t's request, and gives it a response with no headers.
func (q *queue) attempt(when float64, t *Ticket, status int) {
	q.spend(at(when), t)
	q.budget.inFlight--
	if status == http.StatusOK {
		q.accepted(at(when), t, &Feedback{})
	} else {
		q.refused(at(when), t, &Feedback{})
	}
}

func TestWhichCallGoesNext(t *testing.T) {
	t.Parallel()
	type step struct{ call, status int }
	for name, tt := range map[string]struct {
		steps    []step
		now      float64
		wantCall int
		wantDue  float64
	}{
		"the oldest": {nil, 0, 0, 0},
		"another request, while the oldest waits":   {[]step{{0, 429}}, 0, 1, 0},
		"the oldest, when its probe is due":         {[]step{{0, 429}}, 4, 0, 4},
		"the next, once the oldest has had a probe": {[]step{{1, 429}, {2, 429}, {0, 429}, {0, 429}}, 0, 1, 4},
		"the oldest, once the budget has opened":    {[]step{{0, 429}, {2, 200}}, 0, 0, 0},
		"the next, while the oldest backs off":      {[]step{{0, 429}, {2, 200}, {0, 429}, {2, 200}}, 0, 1, 0},
	} {
		q := newQueue()
		calls := q.join(keyA, keyB, keyC)
		for _, s := range tt.steps {
			q.attempt(0, calls[s.call], s.status)
		}
		next, due := q.next(at(tt.now))
		assert.Equal(t, tt.wantCall, next.place-1, name)
		assert.Equal(t, at(tt.wantDue), due, name)
	}
}

func TestWhenARefusedCallGivesUp(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		after func(q *queue, older, refused, younger *Ticket)
		want  float64
	}{
		"MaxElapsed after its refusal":        {func(*queue, *Ticket, *Ticket, *Ticket) {}, 180},
		"whatever younger calls are accepted": {func(q *queue, _, _, younger *Ticket) { q.attempt(50, younger, 200) }, 180},
		"later, if the queue moves toward it": {func(q *queue, older, _, _ *Ticket) { q.attempt(50, older, 200) }, 280},
		"later, if another gets past a refusal": {func(q *queue, _, _, younger *Ticket) {
			q.attempt(1, younger, 429)
			q.attempt(50, younger, 200)
		}, 280},
		"but not if it is always the one that is refused": {func(q *queue, _, refused, younger *Ticket) {
			refused.ownRefusals = maxRefusalsByChance
			q.attempt(1, younger, 429)
			q.attempt(50, younger, 200)
		}, 180},
	} {
		t.Run(name, func(t *testing.T) {
			q := newQueue()
			calls := q.join(keyA, keyB, keyC)
			q.attempt(0, calls[1], 429)
			tt.after(q, calls[0], calls[1], calls[2])
			assert.Equal(t, at(tt.want), q.givesUpAt(at(100), calls[1]), name)
		})
	}
}
