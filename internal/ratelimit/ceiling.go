package ratelimit

import (
	"slices"
	"time"
)

// ceiling is the user's own limit on the number of requests in any minute. A request counts for a minute from when it
// is sent. That minute restarts when the response arrives, because the request may have reached the service at any time
// in between.
type ceiling struct {
	limit  int     // 0 if the user set no limit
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
