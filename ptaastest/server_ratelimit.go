package ptaastest

import (
	"net/http"
	"strconv"
	"time"
)

// limiter counts the user's requests in fixed windows of a minute.
type limiter struct {
	// waited is the time that clients would have slept. It moves the window but not the
	// clock, so that a retry does not set off a webhook or expire a URL behind a test's back.
	waited        time.Duration
	window        time.Time
	reads, writes int
}

// Waited returns how long the clients from [Org.Client] and [Org.V1Client] would have slept
// so far, for the rate limit and between retries. Waits at the same time count once. So
// under [WithRateLimit], it is about how long the job would take on the real service.
func (s *Server) Waited() (waited time.Duration) {
	s.update(func() { waited = s.limiter.waited })
	return waited
}

// limiterTime returns the time by which windows are counted.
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
