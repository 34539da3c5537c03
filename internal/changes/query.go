package changes

import (
	"slices"
	"time"

	"github.com/ptaas/ptaas/internal/times"
)

// Field is one of a row's two times, by its name in the API.
type Field string

// The fields that the list can be sorted and filtered by.
const (
	UpdatedAt Field = "updated_at"
	CreatedAt Field = "created_at"
)

// Range is a span of time. Both ends are inclusive, and a zero time means that there is no bound at that end.
type Range struct{ From, To time.Time }

// Query describes one page of the rows that are within both ranges.
type Query struct {
	Updated, Created Range
	SortBy           Field
	Descending       bool
	// Limit is 0 for the usual page size.
	Limit int
	// Cursor is empty for the first page. Otherwise it is from a page of the same query.
	Cursor string
}

func (q Query) rangeOf(field Field) Range {
	if field == CreatedAt {
		return q.Created
	}
	return q.Updated
}

// within returns a copy of q in which r is the range for the sort field.
func (q Query) within(r Range) Query {
	if q.SortBy == CreatedAt {
		q.Created = r
	} else {
		q.Updated = r
	}
	return q
}

// time returns one of the row's times, to the millisecond.
func (r Row[T]) time(field Field) time.Time {
	if field == CreatedAt {
		return r.Created.Truncate(time.Millisecond)
	}
	return r.Updated.Truncate(time.Millisecond)
}

func nextSecond(t time.Time) time.Time { return t.Truncate(time.Second).Add(time.Second) }

// allows reports whether a service that applies the filter r could return a row with the time t. The service may
// truncate From to a whole second, and it may have rounded t up.
func (r Range) allows(t time.Time) bool {
	isTooEarly := t.Before(r.From.Truncate(time.Second))
	isTooLate := !r.To.IsZero() && times.EarliestStored(t).After(r.To)
	return !isTooEarly && !isTooLate
}

// check returns an error unless the rows obey the filters and the order of q.
func check[T any](q Query, rows []Row[T]) error {
	for _, field := range []Field{UpdatedAt, CreatedAt} {
		if slices.ContainsFunc(timesOf(rows, field), func(t time.Time) bool { return !q.rangeOf(field).allows(t) }) {
			return unsafeService("ignores the filter on " + string(field))
		}
	}
	times := timesOf(rows, q.SortBy)
	if q.Descending {
		slices.Reverse(times)
	}
	if !slices.IsSortedFunc(times, time.Time.Compare) {
		return unsafeService("ignores sort=" + string(q.SortBy))
	}
	return nil
}

// timesOf returns the times of the rows that have one.
func timesOf[T any](rows []Row[T], field Field) []time.Time {
	times := make([]time.Time, 0, len(rows))
	for _, row := range rows {
		if t := row.time(field); !t.IsZero() {
			times = append(times, t)
		}
	}
	return times
}
