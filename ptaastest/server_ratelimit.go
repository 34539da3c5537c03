package ptaastest

import (
	"net/http"
	"strconv"
	"time"
)

// limiter counts the user's requests in fixed windows of a minute.
type limiter struct {
	// waited is the total time that clients would have slept. It moves the rate limit window but not the fake's clock,
	// so that a client's retry does not unexpectedly trigger a webhook retry or expire a download URL.
	waited        time.Duration
	window        time.Time
	reads, writes int
}

// Waited returns how long the clients from [Org.Client] and [Org.V1Client] would have slept so far, for the rate limit
// and between retries. Overlapping waits for the rate limit are counted once. With [WithRateLimit], the result is
// therefore about how long your job would take on the real service.
func (s *Server) Waited() (waited time.Duration) {
	s.update(func() { waited = s.limiter.waited })
	return waited
}

// limiterTime returns the time that determines the current rate limit window.
func (s *Server) limiterTime() time.Time { return s.clock.now().Add(s.limiter.waited) }

func (l *limiter) admit(c *call) *reply {
	cfg := c.s.cfg
	if !cfg.rateLimited || c.isInspection {
		return nil
	}
	if window := c.s.limiterTime().Truncate(time.Minute); !window.Equal(l.window) {
		l.window = window
		l.reads = 0
		l.writes = 0
	}
	used := &l.writes
	limit := cfg.writes
	name := "X-Rate-Limit-Mutate-Limit"
	if c.req.Method == http.MethodGet || c.req.Method == http.MethodHead {
		used = &l.reads
		limit = cfg.reads
		name = "X-Rate-Limit-Get-Limit"
	}
	*used++
	c.header.Set(name, strconv.Itoa(limit))
	c.header.Set("X-Rate-Limit-Remaining", strconv.Itoa(max(0, limit-*used)))
	if *used > limit {
		return problem(http.StatusTooManyRequests, "the limit is %d such requests a minute", limit)
	}
	return nil
}
