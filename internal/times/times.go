// Package times compares times, which the built-in min and max cannot do, and accounts for the limited precision of the
// service's timestamps.
package times

import "time"

// Earlier returns the earlier of two times.
func Earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// EarlierKnown is like [Earlier], but ignores a time that is zero.
func EarlierKnown(a, b time.Time) time.Time {
	if a.IsZero() || b.IsZero() {
		return Later(a, b)
	}
	return Earlier(a, b)
}

// precision returns how far the time that the service stores can be from the time t in its response. The service may
// store more precise times than it returns, may round them, and may return only whole seconds.
func precision(t time.Time) time.Duration {
	if t.Nanosecond() == 0 {
		return time.Second
	}
	return time.Millisecond
}

// EarliestStored returns the earliest time that the service can have stored for a timestamp that it returned as t. A
// filter that starts at the result includes every row whose timestamp is returned as t.
func EarliestStored(t time.Time) time.Time {
	t = t.Truncate(time.Millisecond)
	return t.Add(-precision(t))
}
