// Package times compares times, which the built-in min and max cannot, and knows how exact the
// service's times are.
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

// precision returns how far the time that the service stores can be from t, which it showed. It can
// store finer times than it shows, can round them, and can show whole seconds.
func precision(t time.Time) time.Duration {
	if t.Nanosecond() == 0 {
		return time.Second
	}
	return time.Millisecond
}

// EarliestStored returns the earliest time that the service can have stored for one that it showed as
// t. A filter from then on takes in every row that shows t.
func EarliestStored(t time.Time) time.Time {
	t = t.Truncate(time.Millisecond)
	return t.Add(-precision(t))
}
