package changes

import (
	"context"
	"slices"
	"time"
)

// readByCursors delivers the rows of a query that cannot be split any further by time.
//
// A row from before the horizon can drop out of such a query's results, but cannot be added to them. When a row drops
// out, later rows move to earlier pages, and a forward walk can skip one of those rows. So we walk the same cursors
// backward too.
func (r *run[T]) readByCursors(ctx context.Context, q Query) error {
	var cursors []string
	places := map[version]int{} // the position of each row in the forward walk, counted from 1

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
			return ServiceError("cannot follow next_page: the service repeated a cursor, so the pages form a loop")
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

var errTiesReordered = unsafeService("returns findings with equal timestamps in a different order on each request")

// isSettled reports whether a row is old enough to keep its position relative to the other rows. A recent row may move,
// but the next run reads it again.
func (r *run[T]) isSettled(row Row[T]) bool { return row.ID != "" && row.Updated.Before(r.horizon) }

// keepsOrder reports whether the settled rows are in the same order as in the forward walk.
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
