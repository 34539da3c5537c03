package paging

import (
	"context"

	"github.com/ptaas/ptaas/internal/decode"
)

// This file reads a list by its cursors while the list changes.
//
// A cursor may be an offset that counts rows or pages. So when a row is added before the cursor, another row is
// returned twice, and we deduplicate it by its id. When a row is removed, another row slides back onto a page that we
// have already read. We therefore read the pages again in reverse, and find that row on the way back. For example, with
// a page size of two and rows a to f:
//
//	page 1   a b     yields a b; then a is deleted
//	page 2   d e     yields d e
//	page 3   f       yields f
//	page 2   d e
//	page 1   b c     yields c
//
// A pass sees the whole list if the list does not change during that pass. So we keep reversing direction as long as
// the last pass shows that rows have moved, up to four passes in total.

// maxPasses ends the walk of a list that never stops changing, such as a list that gains items all the time.
const maxPasses = 4

// byCursors follows the cursors forward, and then reads those pages in reverse.
func (w *walk[T]) byCursors(ctx context.Context, l *List) {
	var queries []string
	rows := new(positions)
	for pass := 1; pass <= maxPasses; pass++ {
		rows.startPass()
		if pass%2 == 1 {
			queries = w.forward(ctx, l, rows)
		} else {
			w.backward(ctx, l, rows, queries)
		}
		isOnePage := len(queries) == 1 // A single response is a consistent snapshot of the list.
		isSettled := pass > 1 && !rows.haveMoved
		if w.stopped || isOnePage || isSettled {
			return
		}
	}
}

// forward follows the links from the first page to the last, and returns the query of each page.
func (w *walk[T]) forward(ctx context.Context, l *List, rows *positions) (queries []string) {
	for page := range readAhead[T](ctx, newPageReader(l).next, decode.IDs) {
		newInThisPass := notePositions(rows, page.Items, len(queries))
		l.CheckProgress(&page.Fetched, newInThisPass)
		w.yieldUnseen(page)
		if w.stopped {
			break
		}
		queries = append(queries, page.Query)
	}
	w.hasMadePass = true
	return queries
}

// backward reads the pages of a forward pass in reverse. It skips the last page, which has just been read.
func (w *walk[T]) backward(ctx context.Context, l *List, rows *positions, queries []string) {
	unread := len(queries) - 1
	previous := func(ctx context.Context) (*Fetched, bool) {
		unread--
		return l.Follow(ctx, queries[unread], nil), unread > 0
	}
	number := len(queries) - 1 // The fetches run ahead on other goroutines, so this loop cannot use unread.
	for page := range readAhead[T](ctx, previous, decode.IDs) {
		number--
		notePositions(rows, page.Items, number)
		w.yieldUnseen(page)
		if w.stopped {
			break
		}
	}
}

// positions remembers where each row was last seen, so that we can tell whether the list has stopped changing.
type positions struct {
	byID      map[string]position
	pass      int
	haveMoved bool // this pass has seen a row that is new, or is on another page than before
}

type position struct{ pass, page int }

func (p *positions) startPass() {
	p.pass++
	p.haveMoved = false
}

// notePositions records the items of a page, and returns how many of them this pass had not seen yet.
func notePositions[T any](p *positions, items []decode.Item[T], page int) (newInThisPass int) {
	if p.byID == nil {
		p.byID = make(map[string]position, len(items))
	}
	for _, item := range items {
		if item.Key.ID == "" {
			newInThisPass++
			continue
		}
		before, wasSeen := p.byID[item.Key.ID]
		p.byID[item.Key.ID] = position{pass: p.pass, page: page}
		if !wasSeen || before.page != page {
			p.haveMoved = true
		}
		if !wasSeen || before.pass != p.pass {
			newInThisPass++
		}
	}
	return newInThisPass
}
