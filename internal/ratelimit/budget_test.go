package ratelimit

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var start = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

func at(seconds float64) time.Time { return start.Add(time.Duration(seconds * float64(time.Second))) }

// The requests of the tests, and the count in a response that has no headers.
const (
	keyA, keyB, keyC RequestKey = 1, 2, 3

	noHeaders = unlimited
)

// story drives a budget. Times are in seconds, and every backoff is 10 of them.
type story struct{ budget }

func headers(remaining int) limitHeaders {
	if remaining == noHeaders {
		return limitHeaders{unlimited, unlimited}
	}
	return limitHeaders{100, remaining}
}

func (s *story) send(when float64, key RequestKey) spent {
	s.opensAt(at(when), key)
	return s.spend(at(when), key)
}

func (s *story) accept(when float64, r spent, remaining int) {
	s.inFlight--
	s.accepted(at(when), r, headers(remaining))
}

func (s *story) refuse(when float64, r spent, remaining int, retryAfter time.Duration) {
	s.inFlight--
	s.refused(at(when), r, headers(remaining), retryAfter, func(int) time.Duration { return 10 * time.Second })
}

func (s *story) lose(when float64, r spent) {
	s.inFlight--
	s.noResponse(at(when), r)
}

func (s *story) ok(when float64, key RequestKey, remaining int) {
	s.accept(when, s.send(when, key), remaining)
}

func (s *story) no(when float64, key RequestKey, remaining int) {
	s.refuse(when, s.send(when, key), remaining, 0)
}

func TestWhenTheBudgetOpens(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		story              func(*story)
		now                float64
		wantForA, wantForC float64
	}{
		"at once, before any response": {func(*story) {}, 0, 0, 0},
		"at once, while there is room": {func(s *story) { s.ok(0, keyA, 1) }, 5, 5, 5},
		"a minute after the first response, once it is used up": {func(s *story) {
			s.ok(2, keyA, 1)
			s.ok(9, keyA, 0)
		}, 10, 62, 62},
		"not while what remains is in flight": {func(s *story) {
			s.ok(0, keyA, 1)
			s.send(1, keyA)
		}, 1, 60, 60},
		"for one probe after a window that was used up": {func(s *story) {
			s.ok(0, keyA, 0)
			s.send(60, keyA)
		}, 60, 65, 65},
		"for another probe if the first got no response": {func(s *story) {
			s.ok(0, keyA, 0)
			s.lose(61, s.send(60, keyA))
		}, 61, 61, 61},
		"not because an older request got no response": {func(s *story) {
			old := s.send(0, keyA)
			s.no(1, keyA, noHeaders)
			s.lose(2, old)
		}, 2, 11, 2},
		"not because an older request was accepted": {func(s *story) {
			old := s.send(0, keyB)
			s.no(1, keyA, noHeaders)
			s.accept(2, old, noHeaders)
		}, 2, 11, 2},
		"when the count goes up, which shows a new window": {func(s *story) {
			s.ok(0, keyA, 1)
			s.ok(10, keyA, 99)
			s.send(11, keyA)
		}, 11, 11, 11},
		"whatever a late response from the window before says": {func(s *story) {
			s.ok(0, keyA, 2)
			old := s.send(9, keyA)
			s.ok(10, keyA, 99)
			s.accept(11, old, 0)
		}, 11, 11, 11},
		"at once for others, after one request is refused": {func(s *story) { s.no(0, keyA, 0) }, 0, 10, 0},
		"at once for others, after one Retry-After":        {func(s *story) { s.refuse(0, s.send(0, keyA), 0, 30*time.Second) }, 0, 30, 0},
		"a second later for others, after two are refused": {func(s *story) {
			s.no(0, keyA, 0)
			s.no(0, keyB, 0)
		}, 0, 10, 1},
		"for one other request a second": {func(s *story) {
			s.no(0, keyA, 0)
			s.no(0, keyB, 0)
			s.send(1, keyC+1)
		}, 1, 10, 2},
		"not for others, after two get a Retry-After": {func(s *story) {
			s.refuse(0, s.send(0, keyA), 0, 30*time.Second)
			s.refuse(0, s.send(0, keyB), 0, 30*time.Second)
		}, 0, 30, 30},
		"not for others, if accepted requests showed that nothing remains": {func(s *story) {
			late := s.send(0, keyA)
			s.ok(0, keyB, 0)
			s.refuse(1, late, 0, 0)
		}, 1, 60, 60},
		"in the same window, when one refusal turns out to be about itself": {func(s *story) {
			s.ok(0, keyB, 2)
			s.no(20, keyA, 0)
			s.ok(30, keyB, 0)
		}, 30, 60, 60},
		"each second, after a whole window of refusals with headers": {func(s *story) {
			s.no(0, keyA, 0)
			s.no(65, keyA, 0)
		}, 65, 66, 65},
		"after a backoff, if they had no headers": {func(s *story) {
			s.no(0, keyA, noHeaders)
			s.no(65, keyA, noHeaders)
		}, 65, 75, 65},
		"a second after the probe, if the last window was shared": {func(s *story) {
			s.no(0, keyA, 0)
			s.ok(10, keyA, 99)
		}, 10, 11, 11},
		"for two at a time after a probe with no headers": {func(s *story) {
			s.no(0, keyA, noHeaders)
			s.ok(10, keyA, noHeaders)
			s.send(10, keyA)
			s.send(10, keyA)
		}, 10, 70, 70},
	} {
		s := &story{newBudget()}
		tt.story(s)
		assert.Equal(t, []time.Time{at(tt.wantForA), at(tt.wantForC)}, []time.Time{s.opensAt(at(tt.now), keyA), s.opensAt(at(tt.now), keyC)}, name)
	}
}

func TestReadLimitHeaders(t *testing.T) {
	t.Parallel()
	for values, want := range map[[2]string]limitHeaders{
		{"100", "0"}: {100, 0}, {"", ""}: {unlimited, unlimited}, {"0", "-1"}: {unlimited, unlimited}, {"many", "7"}: {unlimited, 7},
	} {
		assert.Equal(t, want, readLimitHeaders(http.Header{"Limit": {values[0]}, "X-Rate-Limit-Remaining": {values[1]}}, "Limit"))
	}
}

func TestTheCeilingCountsFromTheResponse(t *testing.T) {
	t.Parallel()
	c := ceiling{limit: 2}
	c.count(at(0), 0)
	assert.Equal(t, at(1), c.opensAt(at(1)))
	c.count(at(1), 1)
	assert.Equal(t, at(60), c.opensAt(at(2)))
	c.count(at(5), 0)
	assert.Equal(t, at(61), c.opensAt(at(5)))
	assert.Zero(t, c.remaining())
}
