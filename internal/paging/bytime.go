package paging

import (
	"context"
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
// fills a page. Each page must also overlap the one before, or rows may lie between the two. If any of that
// is in doubt, the list is read by its cursors as well.

// byTime yields the pages of a list by time, and reports whether they are sure to be the whole list.
func (w *walk[T]) byTime(ctx context.Context, l *List) bool {
	from, err := decode.ParseTime(l.filters.Get("created_at_gte"))
	if err != nil {
		return false
	}
	reader := &timeReader{list: l, from: from}
	isFirst := true
	isTrusted := true
	reachedEnd := false
	var previousEnd time.Time
	for page := range readAhead[T](ctx, reader.next, decode.IDsAndTimes) {
		reachedEnd = page.NextQuery == ""
		if isFirst && reachedEnd { // One response is the whole list, whatever its order.
			w.yieldUnseen(page)
			return true
		}
		start, end := timeSpan(page.Items)
		if isFirst {
			isTrusted = end.After(start) // A page of one time is no sign that the sort is obeyed.
		} else if start.After(previousEnd) { // The service may round the filter up, or the last row was deleted.
			isTrusted = false
		}
		isTrusted = isTrusted && isInOrder(page.Items)
		isFirst = false
		previousEnd = end

		// The pass by cursors, which has to follow, will yield the items that have no id.
		page.Items = slices.DeleteFunc(page.Items, func(item decode.Item[T]) bool { return item.Key.ID == "" })
		w.yieldUnseen(page)
		if w.stopped {
			break
		}
	}
	reachedNewest := !previousEnd.Before(reader.newest) // Otherwise an empty page would look like the end.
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
func (reader *timeReader) next(ctx context.Context) (*Fetched, bool) {
	if reader.pages == 1 {
		isProven, failure := reader.probe(ctx)
		if !isProven {
			return failure, false
		}
	}
	query := url.Values{"sort": {"created_at"}}
	if reader.pages > 0 {
		query.Set("created_at_gte", reader.from.Format(time.RFC3339Nano))
	}
	r := reader.fetch(ctx, query)
	if r == nil {
		return nil, false
	}
	reader.pages++
	reader.last = decode.LastKey(r.Result.Body).Created
	from := times.EarliestStored(reader.last)
	makesProgress := from.After(reader.from)
	reader.from = from
	return r, makesProgress && r.NextQuery != ""
}

// fetch gets a first page, or returns nil if the service rejects the query. The cause may be our own sort or
// filter, so the walk by cursors then starts with the page sizes that the list had before.
func (reader *timeReader) fetch(ctx context.Context, query url.Values) *Fetched {
	l := reader.list
	sizes := l.sizes
	wasAccepted := l.accepted
	r := l.First(ctx, query)
	if refusesQuery(r.Result.Status) {
		l.sizes = sizes
		l.accepted = wasAccepted
		return nil
	}
	return r
}

// probe asks for the end of the list, and reports whether it shows that the sort is obeyed and that no
// time is null. A first page that looks sorted is no proof, because the oldest rows often come first by
// default. A filter on the time would hide the rows that have none. We assume that those sort to the start
// of the list in one of the two directions, as they do by default in SQL.
//
// If the request fails, probe returns the response, which becomes the error of the walk. A response that is too
// large is not an error, because the list's own pages may be smaller.
func (reader *timeReader) probe(ctx context.Context) (isProven bool, failure *Fetched) {
	r := reader.fetch(ctx, url.Values{"sort": {"-created_at"}, "limit": {"10"}})
	if r == nil || r.Result.TooLarge() {
		return false, nil
	}
	if !r.Result.Complete() {
		return false, r
	}
	end := Decode[struct{}](r, decode.IDsAndTimes).Items
	slices.Reverse(end)
	if len(end) == 0 || !isInOrder(end) {
		return false, nil
	}
	_, reader.newest = timeSpan(end)
	return !reader.newest.Before(reader.last), nil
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

// timeSpan returns the times of the first and the last item, which are zero if there is none.
func timeSpan[T any](items []decode.Item[T]) (first, last time.Time) {
	if len(items) == 0 {
		return time.Time{}, time.Time{}
	}
	return items[0].Key.Created, items[len(items)-1].Key.Created
}
