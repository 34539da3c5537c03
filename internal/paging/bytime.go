package paging

import (
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/times"
)

// This file reads a whole list of findings without using cursors. We sort the findings by created_at and request only
// first pages, each starting from the time at which the previous page ended. The invariant is that no change can hide a
// finding, as long as created_at stays the same: adding, deleting or editing rows never moves an unread row to before
// that time. For example, with a page size of three and rows a to f whose times are 1 to 6:
//
//	ask from    get         yield
//	the start   a1 b2 c3    a b c
//	3           c3 d4 e5    d e
//	5           e5 f6       f
//
// The invariant does not hold if a finding's created_at is rewritten during the loop. If a finding that we have not
// read yet is given a time that we have already passed, no later page contains it. The walk does not detect that, so it
// misses the finding and reports no error.
//
// The method also requires that the service sorts and filters as requested, that every row has a time and an id, and
// that the rows with the same time never fill a whole page. Each page must also overlap the previous page, or there
// could be rows between the two. If any of these requirements is in doubt, we read the list by its cursors as well.

// byTime yields the pages of a list in order of created_at, and reports whether they covered the whole list. If it
// returns false and the loop has not been stopped, the caller must fall back to cursors.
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
		if isFirst && reachedEnd { // The whole list is in one response, so its order does not matter.
			w.yieldUnseen(page)
			return true
		}
		start, end := timeSpan(page.Items)
		if isFirst {
			isTrusted = end.After(start) // If all the times are equal, they do not show that the sort works.
		} else if start.After(previousEnd) { // The service may round the filter up, or the last row was deleted.
			isTrusted = false
		}
		isTrusted = isTrusted && isInOrder(page.Items)
		isFirst = false
		previousEnd = end

		// An item with no id forces the fallback to cursors, which will yield that item.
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
	pages  int       // how many pages have been fetched
	from   time.Time // where the next page begins. At first it is the caller's own bound, or zero.
	last   time.Time // the time of the last item on the latest page
	newest time.Time // the time of the last item in the whole list, as the probe saw it
}

// next is the [source] of the pages. It ends the series early if it cannot make progress.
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

// fetch requests a first page, or returns nil if the service rejects the query. The cause may be the sort or filter
// that we added, rather than the page size. So fetch then restores the list's page sizes for the fallback to cursors.
func (reader *timeReader) fetch(ctx context.Context, query url.Values) *Fetched {
	l := reader.list
	sizes := l.sizes
	wasAccepted := l.accepted
	r := l.First(ctx, query)
	if rejectsQuery(r.Result.Status) {
		l.sizes = sizes
		l.accepted = wasAccepted
		return nil
	}
	return r
}

// probe requests the end of the list, and reports whether the response shows that the service applies the sort and that
// no created_at is null. A first page that looks sorted does not prove that, because the oldest rows often come first
// by default. Null times matter because a filter on the time would hide those rows. We assume that they sort to the
// start of the list in one of the two directions, as they do by default in SQL.
//
// If the request fails, probe returns the failed page, which becomes the error of the walk. A response that is too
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

// timeSpan returns the times of the first and the last item. Both are zero if there are no items.
func timeSpan[T any](items []decode.Item[T]) (first, last time.Time) {
	if len(items) == 0 {
		return time.Time{}, time.Time{}
	}
	return items[0].Key.Created, items[len(items)-1].Key.Created
}
