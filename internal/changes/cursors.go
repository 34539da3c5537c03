package changes

import (
	"context"
	"slices"
	"time"
)

// readByCursors delivers the rows of a query that no time can split.
//
// A row from before the horizon can leave such a query, but none can join it. When one
// leaves, later rows move to earlier pages. A forward walk can skip one of them, so we
// walk the same cursors backward too.
func (r *run[T]) readByCursors(ctx context.Context, q Query) error {
	var cursors []string
	places := map[version]int{} // of each row on the way forward, counted from 1

	for {
		page, err := r.read(ctx, q)
		if err != nil {
			return err
		}
		for _, row := range page.Rows {
			if r.isSettled(row) && places[row.version()] > 0 {
				return errTiesReordered
			}
			places[row.version()] = len(places) + 1
		}
		if err := r.deliverPage(page); err != nil {
			return err
		}
		if page.Next == "" {
			break
		}
		cursors = append(cursors, page.Cursor)
		if slices.Contains(cursors, page.Next) {
			return ServiceError("cannot follow next_page: its cursor was seen before, so the pages form a loop")
		}
		q.Cursor = page.Next
	}

	for _, cursor := range slices.Backward(cursors) {
		q.Cursor = cursor
		page, err := r.read(ctx, q)
		if err != nil {
			return err
		}
		if !r.keepsOrder(page.Rows, places) {
			return errTiesReordered
		}
		if err := r.deliverPage(page); err != nil {
			return err
		}
	}
	return nil
}

var errTiesReordered = unsafeService("orders findings of the same time anew on each request")

// isSettled reports whether a row is old enough to keep its place among the others. A
// recent one may move, and the next run reads it again.
func (r *run[T]) isSettled(row Row[T]) bool { return row.ID != "" && row.Updated.Before(r.horizon) }

// keepsOrder reports whether the settled rows are in the order that the way forward saw.
func (r *run[T]) keepsOrder(rows []Row[T], places map[version]int) bool {
	var order []int
	for _, row := range rows {
		if place := places[row.version()]; place > 0 && r.isSettled(row) {
			order = append(order, place)
		}
	}
	return slices.IsSorted(order)
}

func (r *run[T]) deliverPage(page RowPage[T]) error {
	r.add(page.Rows)
	return r.deliver(time.Time{})
}
