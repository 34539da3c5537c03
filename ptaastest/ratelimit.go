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

// limiterTime returns the time by which windows are counted.
func (s *Server) limiterTime() time.Time { return s.clock.now().Add(s.limiter.waited) }

func (l *limiter) admit(c *call) *reply {
	cfg := c.s.cfg
	if !cfg.rateLimited {
		return nil
	}
	if window := c.s.limiterTime().Truncate(time.Minute); !window.Equal(l.window) {
		l.window, l.reads, l.writes = window, 0, 0
	}
	used, limit := &l.writes, cfg.writes
	if c.req.Method == http.MethodGet || c.req.Method == http.MethodHead {
		used, limit = &l.reads, cfg.reads
	}
	*used++
	c.header.Set("X-Rate-Limit-Get-Limit", strconv.Itoa(cfg.reads))
	c.header.Set("X-Rate-Limit-Mutate-Limit", strconv.Itoa(cfg.writes))
	c.header.Set("X-Rate-Limit-Remaining", strconv.Itoa(max(0, limit-*used)))
	if *used > limit {
		return problem(http.StatusTooManyRequests, "the limit is %d such requests a minute", limit)
	}
	return nil
}
