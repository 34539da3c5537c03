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
	// window is the period over which the service counts requests. The service does not tell us when a window starts.
	window = time.Minute
	// probeTimeout is how long we wait for the response to a probe before we send another probe.
	probeTimeout = 5 * time.Second
	// minProbeInterval is the time between probes when a backoff would be too slow.
	minProbeInterval = time.Second
	unlimited        = math.MaxInt
)

// budget is what a client knows about the service's rate limit for one kind of request (reads or writes).
//
// The first response in a window shows that the window has begun, so the window ends at most a minute later. Until
// then, we may send a request as long as the service's count of remaining requests is higher than the number in flight.
// The budget closes when a request is rate limited, or when a window that was used up ends. We then send a single
// request as a probe, and the other requests follow if the probe is accepted.
//
// The service may be rate limiting just one particular request. So a request that has not been rate limited itself does
// not have to wait for the probe. It is sent immediately if only one other request has been rate limited. Otherwise,
// such requests are tried at a rate of one per second.
//
// Responses can arrive out of order, so we number the requests. A response tells us nothing about a change that we saw
// after its request was sent.
type budget struct {
	sent, inFlight int
	refusedSince   time.Time // when rate limiting began after the last accepted request, or zero

	limit, remaining    int // from the response headers, or unlimited
	firstAfterRemaining int // the first request sent after remaining was updated
	windowEnd           time.Time
	windowIs            windowState
	firstCurrent        int // the first request sent after the budget opened or closed

	gate     gateState
	probeAt  time.Time
	refusals int // consecutive rate-limited responses
	// refusedKeys counts how often each request has been rate limited since the budget closed. A request that is not in
	// the map may be tried at otherRequestsAt.
	refusedKeys     map[RequestKey]int
	otherRequestsAt time.Time
	// pausedUntil delays the calls that follow a probe, if the last window was shared with another process. That gives
	// the other process time to send its own probe before we use up the new window.
	pausedUntil time.Time
	// maxInFlight limits the requests in flight after a probe whose response had no rate limit headers. If all the
	// waiting requests were sent at once, the oldest could be rate limited every time. The limit grows with each
	// accepted response, and 0 means no limit.
	maxInFlight int
}

// gateState says which requests may be sent.
type gateState int

const (
	open   gateState = iota // any request, while some remain. Rate limiting or a used-up window closes the gate.
	closed                  // only probes. An accepted request opens the gate. A rate-limited probe delays the next.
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

// opensAt returns when a request may be sent, unless a response changes that first. The result is never before now.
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

// wasClosedByOneOther reports whether exactly one request has been rate limited, and it is not the request with this
// key.
func (b *budget) wasClosedByOneOther(key RequestKey) bool {
	return len(b.refusedKeys) == 1 && b.refusedKeys[key] == 0
}

// isUsedUp reports whether accepted requests have shown that this window has no room.
func (b *budget) isUsedUp(now time.Time) bool { return b.remaining == 0 && now.Before(b.windowEnd) }

// endWindow moves on to the next window, and assumes that the full limit is available again. But if the window that has
// just ended was used up, it requires a probe before the queued calls are released, because another program may already
// have used up the new window.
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

// accepted updates the budget from a response that was not rate limited.
func (b *budget) accepted(now time.Time, r spent, h limitHeaders) {
	b.refusedSince = time.Time{}
	if b.windowIs == unknown {
		b.windowIs = assumed
		b.windowEnd = now.Add(window)
	}
	if r.number < b.firstCurrent {
		return
	}
	// If only one other request was rate limited, the cause was specific to that request. This response then does not
	// show that a new window has begun.
	wasProbe := b.gate == closed && !b.wasClosedByOneOther(r.key)
	if wasProbe && len(b.refusedKeys) > 0 && h.remaining != unlimited {
		b.pausedUntil = now.Add(minProbeInterval)
	}
	b.gate = open
	b.refusals = 0
	clear(b.refusedKeys)

	// Within one window the remaining count only goes down. If a later request does not lower it, a new window has
	// begun.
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
		// A new window with no requests left is unlikely. Let the next request probe immediately, so that a wrong
		// header cannot limit us to one request a minute.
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

// refused closes the budget after a rate-limited response, and sets the time of the next probe.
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
	if retryAfter > 0 && len(b.refusedKeys) > 1 { // Two requests were rate limited, so Retry-After applies to all.
		b.otherRequestsAt = b.probeAt
	}
}

// nextProbe returns when to probe after a rate-limited response that has no Retry-After.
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
	// If we are rate limited for a whole window, other processes are using up each window as soon as it begins. This
	// process can then get a share only by probing frequently.
	return times.Earlier(afterBackoff, times.Later(b.refusedSince.Add(window), r.sentAt.Add(minProbeInterval)))
}

// noResponse handles a request that got no response. If it was a probe, another request may probe immediately.
func (b *budget) noResponse(now time.Time, r spent) {
	if b.gate == closed && r.number >= b.firstCurrent {
		b.probeAt = now
	}
}

// limitHeaders are the counts in a response's rate limit headers. A missing or invalid count is treated as unlimited.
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
