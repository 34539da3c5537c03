package ratelimit

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/ptaas/ptaas/internal/times"
)

const (
	// window is how long the service counts requests for. Nothing says when one starts.
	window = time.Minute
	// probeTimeout is how long a probe may go without a response before another is sent.
	probeTimeout = 5 * time.Second
	// minProbeInterval is the time between probes when a backoff would be too slow.
	minProbeInterval = time.Second
	unlimited        = math.MaxInt
)

// budget is what a client knows of the rate limit on one kind of request.
//
// The first response of a window shows that the window has begun, so it is over a minute
// later at the latest. Until then, requests may go while the service's count of what
// remains is more than those in flight. When a request is refused, or a window that was used
// up ends, the budget is closed: one request is sent as a probe, and the rest follow if it is
// accepted.
//
// A refusal may be about that one request. So a request that has not been refused itself need
// not wait for the probe. It goes at once if only one request has been refused, and otherwise
// such requests are tried one a second.
//
// Responses overtake each other, so requests are numbered. A response says nothing about a
// change that we saw after its request was sent.
type budget struct {
	sent, inFlight int
	refusedSince   time.Time // the first refusal after the last accepted request, or zero

	limit, remaining    int // as the headers have them, or unlimited
	firstAfterRemaining int // the first request sent after remaining was learnt
	windowEnd           time.Time
	windowIs            windowState
	firstCurrent        int // the first request sent after the budget opened or closed

	gate     gateState
	probeAt  time.Time
	refusals int // in a row
	// refusedKeys holds the requests that were refused since the budget closed, each with how
	// often. Any other request may be tried at otherRequestsAt.
	refusedKeys     map[RequestKey]int
	otherRequestsAt time.Time
	// pausedUntil delays the calls that follow a probe, if the last window was shared with another
	// process. That process can then get its own probe in before we use up the new window.
	pausedUntil time.Time
	// maxInFlight bounds the requests in flight after a probe whose response had no headers. If they all
	// went at once, the oldest could be refused every time. It grows with each response, and 0 means no bound.
	maxInFlight int
}

// gateState says which requests may go.
type gateState int

const (
	open   gateState = iota // any request, as long as some remain. A refusal or a used-up window closes the gate.
	closed                  // only probes. An accepted request opens the gate, and a refused probe delays the next one.
)

// windowState says how much windowEnd can be trusted.
type windowState int

const (
	unknown  windowState = iota // no request has been accepted yet, so there is no windowEnd
	assumed                     // no response has shown the current window yet
	observed                    // a response has shown that the current window has begun
)

// spent is one request that the budget has counted.
type spent struct {
	number int
	key    RequestKey
	sentAt time.Time
}

func newBudget() budget {
	return budget{limit: unlimited, remaining: unlimited, refusedKeys: map[RequestKey]int{}}
}

// opensAt returns when a request may go, unless a response changes that. It is never before now.
func (b *budget) opensAt(now time.Time, key RequestKey) time.Time {
	if b.gate == open && b.windowIs != unknown && !now.Before(b.windowEnd) {
		b.endWindow(now)
	}
	isAtMaxInFlight := b.maxInFlight > 0 && b.inFlight >= b.maxInFlight
	hasRoom := b.remaining > b.inFlight && !isAtMaxInFlight
	isOpenToKey := b.gate == open || b.wasClosedByOneOther(key)
	switch {
	case hasRoom && isOpenToKey:
		return times.Later(now, b.pausedUntil)
	case b.gate == open:
		return b.windowEnd
	case len(b.refusedKeys) > 0 && b.refusedKeys[key] == 0 && !b.isUsedUp(now):
		return times.Later(now, times.Earlier(b.probeAt, b.otherRequestsAt))
	}
	return times.Later(now, b.probeAt)
}

// wasClosedByOneOther reports whether the budget was closed by just one request, and not by key's.
func (b *budget) wasClosedByOneOther(key RequestKey) bool {
	return len(b.refusedKeys) == 1 && b.refusedKeys[key] == 0
}

// isUsedUp reports whether accepted requests have shown that this window has no room.
func (b *budget) isUsedUp(now time.Time) bool { return b.remaining == 0 && now.Before(b.windowEnd) }

// endWindow assumes a full budget. But if the window that has just ended was used up, it asks
// for a probe before the queued calls are released, because another program may have been quicker.
func (b *budget) endWindow(now time.Time) {
	b.firstCurrent = b.sent
	b.maxInFlight = 0
	if b.remaining <= b.inFlight && now.Before(b.windowEnd.Add(window)) {
		b.gate = closed
		b.probeAt = now
	} else {
		b.windowIs = assumed
		b.remaining = b.limit
		b.windowEnd = now.Add(window)
	}
}

// spend counts a request that is about to be sent.
func (b *budget) spend(now time.Time, key RequestKey) spent {
	if b.gate == closed {
		if !now.Before(b.probeAt) {
			b.probeAt = now.Add(probeTimeout)
		}
		b.otherRequestsAt = times.Later(b.otherRequestsAt, now.Add(minProbeInterval))
	}
	b.inFlight++
	b.sent++
	return spent{number: b.sent - 1, key: key, sentAt: now}
}

// accepted learns from a response that is not a refusal.
func (b *budget) accepted(now time.Time, r spent, h limitHeaders) {
	b.refusedSince = time.Time{}
	if b.windowIs == unknown {
		b.windowIs = assumed
		b.windowEnd = now.Add(window)
	}
	if r.number < b.firstCurrent {
		return
	}
	// If one other request was refused, that was about itself, and no window need have begun.
	wasProbe := b.gate == closed && !b.wasClosedByOneOther(r.key)
	if wasProbe && len(b.refusedKeys) > 0 && h.remaining != unlimited {
		b.pausedUntil = now.Add(minProbeInterval)
	}
	b.gate = open
	b.refusals = 0
	clear(b.refusedKeys)

	// Within one window, a later request always leaves less.
	refilled := h.remaining != unlimited && h.remaining >= b.remaining && r.number >= b.firstAfterRemaining
	switch {
	case wasProbe || refilled:
		b.firstCurrent = r.number
		b.startWindow(now)
	case b.windowIs == assumed:
		b.startWindow(now)
	}
	if h.remaining < b.remaining {
		b.limit = h.limit
		b.remaining = h.remaining
		b.firstAfterRemaining = b.sent
	}

	switch {
	case wasProbe && h.remaining == 0 && h.limit != 1:
		// A new window with nothing left is hard to believe. The next request finds out, so
		// that a wrong header cannot hold us to one request a minute.
		b.gate = closed
		b.probeAt = now
	case wasProbe && h.remaining == unlimited:
		b.maxInFlight = 2
	case b.maxInFlight > 0:
		b.maxInFlight++
	}
}

func (b *budget) startWindow(now time.Time) {
	b.windowIs = observed
	b.maxInFlight = 0
	b.remaining = unlimited
	b.windowEnd = now.Add(window)
}

// refused closes the budget, and sets the time of the next probe.
func (b *budget) refused(now time.Time, r spent, h limitHeaders, retryAfter time.Duration, backoff func(n int) time.Duration) {
	b.refusedSince = cmp.Or(b.refusedSince, r.sentAt)
	switch {
	case r.number >= b.firstCurrent:
		b.gate = closed
		b.firstCurrent = b.sent
		b.refusals++
		b.probeAt = now.Add(retryAfter)
		b.otherRequestsAt = now.Add(minProbeInterval)
		if retryAfter == 0 {
			b.probeAt = b.nextProbe(now, r, h, backoff(b.refusals))
		}
	case b.gate == closed:
		b.probeAt = times.Later(b.probeAt, now.Add(retryAfter))
	default:
		return // The budget has opened since the request was sent.
	}
	b.refusedKeys[r.key]++
	if retryAfter > 0 && len(b.refusedKeys) > 1 { // It was given to two requests, so it holds for all.
		b.otherRequestsAt = b.probeAt
	}
}

// nextProbe returns when to probe after a refusal that has no Retry-After.
func (b *budget) nextProbe(now time.Time, r spent, h limitHeaders, backoff time.Duration) time.Time {
	afterBackoff := now.Add(backoff)
	knowsEnd := b.windowIs == observed && b.windowEnd.After(now)
	if h.remaining != 0 {
		if knowsEnd {
			return times.Earlier(afterBackoff, b.windowEnd)
		}
		return afterBackoff
	}
	if knowsEnd {
		return b.windowEnd
	}
	// If a whole window passes like this, other processes are using up each window as it begins.
	// Only frequent probes can then get this one a share.
	return times.Earlier(afterBackoff, times.Later(b.refusedSince.Add(window), r.sentAt.Add(minProbeInterval)))
}

// noResponse lets another request probe at once, if this one was a probe.
func (b *budget) noResponse(now time.Time, r spent) {
	if b.gate == closed && r.number >= b.firstCurrent {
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
