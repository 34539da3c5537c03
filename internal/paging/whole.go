package paging

import (
	"context"
	"iter"

	"github.com/ptaas/ptaas/internal/decode"
)

// This file reads a list whole while it changes. The promise is that an item which is in the list from
// the start of the walk to its end is yielded once, and any other at most once.
//
// A cursor may count rows or pages. So when a row joins the list before the cursor, another comes twice,
// and we drop it by its id. When a row leaves, another slides back past the cursor. We therefore read the
// pages again in reverse, and meet it on the way back. With pages of two, and rows a to f:
//
//	page 1   a b     yields a b; then a is deleted
//	page 2   d e     yields d e
//	page 3   f       yields f
//	page 2   d e
//	page 1   b c     yields c
//
// A pass during which the list stands still sees all of it. So we turn round again while a pass shows that
// rows have moved, up to four passes. Findings have a better way, which is in bytime.go.

// maxPasses ends the walk of a list that never stands still, such as one that gains items all the time.
const maxPasses = 4

// Whole yields the pages of a list, each without the items that it has yielded before. The caller must
// stop at a page that has an error.
func Whole[T any](ctx context.Context, l *List) iter.Seq[Page[T]] {
	return func(yield func(Page[T]) bool) {
		w := &walk[T]{list: l, yield: yield, seen: map[string]place{}}
		w.byCursors(ctx)
	}
}

// walk is the state of one read of a whole list. It keeps the ids of the items, and never the items.
type walk[T any] struct {
	list  *List
	yield func(Page[T]) bool
	seen  map[string]place // where each id was last seen

	pass    int  // counted from 1. It is 0 while findings are read by time.
	moved   bool // this pass has seen an item that is new, or is on another page than before
	stopped bool // the caller has left its loop
}

// place is a page, counted from the start of the list, in one pass.
type place struct{ pass, page int }

// byCursors follows the cursors forward, and then reads those pages in reverse.
func (w *walk[T]) byCursors(ctx context.Context) {
	var queries []string
	for w.pass = 1; w.pass <= maxPasses; w.pass++ {
		w.moved = false
		if w.pass%2 == 1 {
			queries = w.forward(ctx)
		} else {
			w.backward(ctx, queries)
		}
		isOnePage := len(queries) == 1 // One response shows the list at one moment.
		isSettled := w.pass > 1 && !w.moved
		if w.stopped || isOnePage || isSettled {
			return
		}
	}
}

// forward follows the links from the first page to the last, and returns the query of each page.
func (w *walk[T]) forward(ctx context.Context) (queries []string) {
	for page := range readAhead[T](ctx, newPageReader(w.list).next) {
		w.yieldUnseen(page, len(queries))
		if w.stopped {
			break
		}
		queries = append(queries, page.Query)
	}
	return queries
}

// backward reads the pages of a forward pass in reverse. It leaves out the last, which has just been read.
func (w *walk[T]) backward(ctx context.Context, queries []string) {
	unread := len(queries) - 1
	previous := func(ctx context.Context) (Response, bool) {
		unread--
		return w.list.Follow(ctx, queries[unread], nil), unread > 0
	}
	number := len(queries) - 1 // The fetches run ahead on other goroutines, so this loop cannot use unread.
	for page := range readAhead[T](ctx, previous) {
		number--
		w.yieldUnseen(page, number)
		if w.stopped {
			break
		}
	}
}

// yieldUnseen yields a page with only the items that no page has had before.
func (w *walk[T]) yieldUnseen(page Page[T], number int) {
	here := place{pass: w.pass, page: number}
	var unseen []decode.Item[T]
	for _, item := range page.Items {
		id := item.Key.ID
		if id == "" { // It could not be recognized, so only one pass may yield it.
			if w.pass == 1 {
				unseen = append(unseen, item)
			}
			continue
		}
		before, wasSeen := w.seen[id]
		w.seen[id] = here
		if !wasSeen {
			unseen = append(unseen, item)
		}
		if !wasSeen || before.page != here.page {
			w.moved = true
		}
		if wasSeen && before.pass == here.pass {
			page.Progress--
		}
	}
	clear(page.Items) // What the caller drops can be collected.
	page.Items = unseen
	w.stopped = !w.yield(page)
}
