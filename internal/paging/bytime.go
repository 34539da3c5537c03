package paging

import (
	"context"
	"iter"
	"net/url"
	"slices"
	"time"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/times"
)

// This file reads findings whole with no cursor. We sort them by created_at and ask only for first pages,
// each from the time at which the one before ended. No change can move a row past that time, so the walk
// is exact however often the list changes. With pages of three, and rows a to f whose times are 1 to 6:
//
//	ask from    get         yield
//	the start   a1 b2 c3    a b c
//	3           c3 d4 e5    d e
//	5           e5 f6       f
//
// That needs a service that sorts and filters as asked, a time and an id for every row, and no time that
// fills a page. At any doubt, the plain list is read by its cursors as well.

// WholeByTime is [Whole] for a list that can be sorted and filtered by created_at. It reads the oldest
// items first, unless the list has a sort or a cursor of its own.
func WholeByTime[T any](ctx context.Context, l *List) iter.Seq[Page[T]] {
	from, err := decode.ParseTime(l.filters.Get("created_at_gte"))
	if err != nil || l.filters.Has("sort") || l.StartsAtCursor() {
		return Whole[T](ctx, l)
	}
	return func(yield func(Page[T]) bool) {
		w := &walk[T]{list: l, yield: yield, seen: map[string]place{}}
		isWhole := w.byTime(ctx, &timeReader{list: l, from: from})
		if !isWhole && !w.stopped {
			w.byCursors(ctx)
		}
	}
}

// byTime yields the pages of a timeReader, and reports whether they are sure to be the whole list.
func (w *walk[T]) byTime(ctx context.Context, reader *timeReader) bool {
	number := 0
	isTrusted := true
	reachedEnd := false
	for page := range readAhead[T](ctx, reader.next) {
		if page.givesUp {
			return false
		}
		reachedEnd = page.NextQuery == ""
		if number == 0 && reachedEnd { // One response is the whole list, whatever its order.
			w.pass = 1 // Only the first pass yields the items that have no id.
			w.yieldUnseen(page, number)
			return true
		}
		isTrusted = isTrusted && isInOrder(page.Items)
		if number == 0 && hasOneTime(page.Items) { // It is no sign that the sort is obeyed.
			isTrusted = false
		}
		w.yieldUnseen(page, number)
		if w.stopped {
			break
		}
		number++
	}
	// A service can give an empty list for a filter that it does not know, which would look like the end.
	reachedNewest := !reader.last.Before(reader.newest)
	return isTrusted && reachedEnd && reachedNewest
}

// timeReader fetches the pages of a list by time.
type timeReader struct {
	list   *List
	pages  int       // that have been fetched
	from   time.Time // where the next page begins. At first it is the caller's own bound, or zero.
	last   time.Time // of the last item of the last page
	newest time.Time // of the last item of the list, when the probe saw it
}

// next is the [source] of the pages. It ends early where it can get no further.
func (reader *timeReader) next(ctx context.Context) (Response, bool) {
	if reader.pages == 1 {
		probe, isProven := reader.probe(ctx)
		if !isProven {
			return probe, false
		}
	}
	query := url.Values{"sort": {"created_at"}}
	if reader.pages > 0 {
		query.Set("created_at_gte", reader.from.Format(time.RFC3339Nano))
	}
	r := reader.fetch(ctx, query)
	reader.pages++
	reader.last = decode.LastKey(r.Result.Body).Created
	from := times.EarliestStored(reader.last)
	makesProgress := from.After(reader.from)
	reader.from = from
	return r, makesProgress && r.NextQuery != ""
}

// fetch gets a first page. If the service refuses the query, the cause may be our own sort or filter. So
// the walk gives up, and the cursors start with the page sizes that the list had before.
func (reader *timeReader) fetch(ctx context.Context, query url.Values) Response {
	l := reader.list
	sizes := l.sizes
	wasAccepted := l.accepted
	r := l.First(ctx, query)
	if refusesQuery(r.Result.Status) {
		l.sizes = sizes
		l.accepted = wasAccepted
		r.givesUp = true
	}
	return r
}

// probe asks for the end of the list, and reports whether it shows that the sort is obeyed and that no
// time is null. A first page that looks sorted is no proof, because the oldest rows often come first by
// default. A filter on the time would hide the rows that have none. We assume that those sort to the start
// of the list in one of the two directions, as they do by default in SQL.
//
// The response matters only if the proof fails. It then makes the walk give up, also if it was too large,
// because the list's own pages may be smaller. Any other failure of the request is an error of the walk.
func (reader *timeReader) probe(ctx context.Context) (Response, bool) {
	r := reader.fetch(ctx, url.Values{"sort": {"-created_at"}, "limit": {"10"}})
	if r.Result.Complete() || r.Result.TooLarge() {
		r.givesUp = true
	}
	end := Decode[struct{}](r).Items
	slices.Reverse(end)
	if len(end) == 0 || !isInOrder(end) {
		return r, false
	}
	reader.newest = end[len(end)-1].Key.Created
	return r, !reader.newest.Before(reader.last)
}

// isInOrder reports whether every item has an id and a time, and the oldest come first.
func isInOrder[T any](items []decode.Item[T]) bool {
	var previous time.Time
	for _, item := range items {
		if item.Key.ID == "" || item.Key.Created.IsZero() || item.Key.Created.Before(previous) {
			return false
		}
		previous = item.Key.Created
	}
	return true
}

func hasOneTime[T any](items []decode.Item[T]) bool {
	return len(items) > 0 && items[0].Key.Created.Equal(items[len(items)-1].Key.Created)
}
