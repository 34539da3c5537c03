package send

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"
)

const (
	// window is how long the service counts requests for. Nothing says when one starts.
	window = time.Minute
	// probeTimeout is how long a probe may go unanswered before another is sent.
	probeTimeout = 5 * time.Second
	unlimited    = math.MaxInt
)

// budget is what a client knows of the rate limit on one kind of request.
//
// The first response of a window shows that the window has begun, so it is over a minute
// later at the latest. Until then, requests may go while the service's count of what
// remains is more than those in flight. Once the budget is spent, or a request is refused,
// the budget is closed: one request probes, and the rest follow if it is accepted.
//
// Responses overtake each other, so requests are numbered. A response says nothing about a
// change that we saw after its request was sent.
type budget struct {
	sent, inFlight int
	refusedSince   time.Time // the first refusal after the last accepted request, or zero

	limit, remaining int       // as the headers have them, or unlimited
	remainingSince   int       // the first request sent after remaining was learnt
	windowEnd        time.Time // zero before the first response
	awaitsWindow     bool      // the last window is over, and no response has shown the next
	validSince       int       // the first request sent after the budget opened or closed

	closed   bool
	probeAt  time.Time
	refusals int // in a row
	// ramp bounds the requests in flight after a probe whose response had no headers, and
	// grows with each response. If all went at once, the oldest could lose the race every time.
	ramp int
}

// opensAt returns when the next request may go, unless a response changes that.
func (b *budget) opensAt(now time.Time) time.Time {
	if !b.closed && !b.windowEnd.IsZero() && !now.Before(b.windowEnd) {
		b.endWindow(now)
	}
	switch {
	case b.closed:
		return b.probeAt
	case b.remaining > b.inFlight && (b.ramp == 0 || b.ramp > b.inFlight):
		return now
	}
	return b.windowEnd
}

// endWindow assumes a full budget, unless the last one was spent just now. Then there is
// a crowd waiting, and another program may have been quicker.
func (b *budget) endWindow(now time.Time) {
	b.validSince, b.ramp = b.sent, 0
	if b.remaining <= b.inFlight && now.Before(b.windowEnd.Add(window)) {
		b.closed, b.probeAt = true, now
	} else {
		b.awaitsWindow, b.remaining, b.windowEnd = true, b.limit, now.Add(window)
	}
}

// spend counts a request that is about to be sent, and returns its number.
func (b *budget) spend(now time.Time) int {
	if b.closed && !now.Before(b.probeAt) {
		b.probeAt = now.Add(probeTimeout)
	}
	b.inFlight++
	b.sent++
	return b.sent - 1
}

// accepted learns from a response that is not a refusal.
func (b *budget) accepted(now time.Time, number int, h limitHeaders) {
	b.refusedSince = time.Time{}
	if b.windowEnd.IsZero() {
		b.windowEnd = now.Add(window)
	}
	if number < b.validSince {
		return
	}
	wasProbe := b.closed
	// Within one window, a later request always leaves less.
	refilled := h.remaining != unlimited && h.remaining >= b.remaining && number >= b.remainingSince
	switch {
	case wasProbe || refilled:
		b.validSince = number
		b.startWindow(now)
	case b.awaitsWindow:
		b.startWindow(now)
	}
	if h.remaining < b.remaining {
		b.limit, b.remaining, b.remainingSince = h.limit, h.remaining, b.sent
	}

	switch {
	case wasProbe && h.remaining == 0 && h.limit != 1:
		// A new window with nothing left is hard to believe. The next request finds out, so
		// that a wrong header cannot hold us to one request a minute.
		b.closed, b.probeAt = true, now
	case wasProbe && h.remaining == unlimited:
		b.ramp = 2
	case b.ramp > 0:
		b.ramp++
	}
}

func (b *budget) startWindow(now time.Time) {
	b.closed, b.awaitsWindow, b.refusals, b.ramp = false, false, 0, 0
	b.remaining, b.windowEnd = unlimited, now.Add(window)
}

// refused closes the budget. The next probe is after retryAfter if that is set, and else
// after a backoff or at the end of the window.
func (b *budget) refused(now time.Time, number int, h limitHeaders, retryAfter time.Duration, backoff func(n int) time.Duration) {
	b.refusedSince = cmp.Or(b.refusedSince, now)
	if number < b.validSince {
		if b.closed {
			b.probeAt = later(b.probeAt, now.Add(retryAfter))
		}
		return
	}
	b.closed, b.validSince = true, b.sent
	b.refusals++
	b.probeAt = now.Add(cmp.Or(retryAfter, backoff(b.refusals)))
	knowsEnd := !b.awaitsWindow && b.windowEnd.After(now)
	if retryAfter == 0 && knowsEnd && (h.remaining == 0 || b.windowEnd.Before(b.probeAt)) {
		b.probeAt = b.windowEnd
	}
}

// unanswered lets another request probe at once, if this one was a probe.
func (b *budget) unanswered(now time.Time, number int) {
	if b.closed && number >= b.validSince {
		b.probeAt = now
	}
}

// limitHeaders are the counts in a response. One that is missing or absurd is unlimited.
type limitHeaders struct{ limit, remaining int }

func readLimitHeaders(header http.Header, limitName string) limitHeaders {
	count := func(name string, least int) int {
		if n, err := strconv.Atoi(header.Get(name)); err == nil && n >= least {
			return n
		}
		return unlimited
	}
	return limitHeaders{limit: count(limitName, 1), remaining: count("X-Rate-Limit-Remaining", 0)}
}

// ceiling is the user's own limit on the requests in any minute. A request counts from when
// it is sent, and again from its response, because it may have arrived at any time between.
type ceiling struct {
	limit  int     // 0 if there is none
	recent []stamp // oldest first
}

type stamp struct {
	number int
	at     time.Time
}

func (c *ceiling) opensAt(now time.Time) time.Time {
	for len(c.recent) > 0 && !now.Before(c.recent[0].at.Add(window)) {
		c.recent = c.recent[1:]
	}
	if c.limit == 0 || len(c.recent) < c.limit {
		return now
	}
	return c.recent[len(c.recent)-c.limit].at.Add(window)
}

func (c *ceiling) count(now time.Time, number int) {
	if c.limit > 0 {
		c.recent = append(slices.DeleteFunc(c.recent, func(s stamp) bool { return s.number == number }), stamp{number, now})
	}
}

func (c *ceiling) remaining() int {
	if c.limit == 0 {
		return unlimited
	}
	return max(0, c.limit-len(c.recent))
}
