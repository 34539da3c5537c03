// Package changes reads every row that has changed since a checkpoint, from a list that keeps changing while it is
// read. It works only with ids and times, and knows nothing about HTTP.
//
// The invariant is that every row whose last change is before the checkpoint has been
// delivered. So a caller may stop after any batch, and resume from that batch's checkpoint.
//
// Following the list's cursors would break the invariant. A cursor may be an offset. When a row is edited it moves to
// the end of the list, so another row slides back onto a page that was already read. We therefore sort by updated_at
// and request only first pages, each starting from the time at which the previous page ended. For example, with a page
// size of three and rows a to h whose times are 1 to 9 seconds:
//
//	ask from    get            deliver    checkpoint
//	the start   a1 b2 c3       a b        just before 3    c is held back: other rows may have the same time
//	3           c3 d3 e5       c d        just before 5
//	5           e5 f5 g5                                   every row on the page has the same time
//	5 to 6      e5 f5 g5 h5    e f g h    6                so we read that second by created_at, in the same way
//	6           b9             b          10               b was edited meanwhile
//
// Rows that have the same created_at too are read by their cursors, forward and then backward. If the rows that are
// edited during the run do not fit on the last page, they are also read by created_at.
//
// This file handles the batches and the checkpoint. The steps in the table are in inorder.go, and the fallback to
// cursors is in cursors.go. Each step has a case in TestChangesNeeds that fails without it.
package changes

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/ptaas/ptaas/internal/times"
)

// Row is one item of the list. A time that is missing or unreadable is zero.
type Row[T any] struct {
	ID               string
	Created, Updated time.Time
	// Unreadable is true if part of the item could not be decoded.
	Unreadable bool
	Value      T
}

// RowPage is the response to a [Query].
type RowPage[T any] struct {
	Rows []Row[T]
	// Cursor fetches this page again, and Next fetches the page after it. Next is empty on the last page.
	Cursor, Next string
	// Time comes from the service's clock, and is no later than the moment at which the query ran. It is zero if it is
	// not known.
	Time time.Time
}

// Fetch returns one page.
type Fetch[T any] func(context.Context, Query) (RowPage[T], error)

// Batch is a group of rows, with the checkpoint that the caller may save once it has stored them.
type Batch[T any] struct {
	Values     []T
	Checkpoint time.Time
}

// ServiceError reports that the service does not behave in a way that the invariant depends on.
type ServiceError string

func (e ServiceError) Error() string { return string(e) }

func unsafeService(behaviour string) error {
	return ServiceError("the service " + behaviour + ", so changes could be missed")
}

var errStopped = errors.New("the caller stopped")

// Read yields the rows that have changed since checkpoint, until it has caught up or yield returns false. The overlap
// is how long after its updated_at a change may take to become visible. Read returns either an error from fetch or a
// [ServiceError].
func Read[T any](
	ctx context.Context,
	fetch Fetch[T],
	checkpoint time.Time,
	overlap time.Duration,
	yield func(Batch[T]) bool,
) error {
	r := &run[T]{fetch: fetch, yield: yield, overlap: overlap, start: checkpoint, checkpoint: checkpoint, seen: map[version]bool{}}
	from := checkpoint.Truncate(time.Second) // The service may round a fraction up, and so skip rows.
	err := r.readInOrder(ctx, Query{SortBy: UpdatedAt, Updated: Range{From: from}})
	if err == nil {
		err = r.finish()
	}
	if errors.Is(err, errStopped) {
		return nil
	}
	return err
}

// run is the state of one call of Read.
type run[T any] struct {
	fetch      Fetch[T]
	yield      func(Batch[T]) bool
	overlap    time.Duration
	start      time.Time // the checkpoint that the run began with
	checkpoint time.Time

	// horizon is the run's start minus the overlap. Every change before it is already
	// visible, so the checkpoint may advance that far.
	horizon time.Time
	newest  time.Time        // the latest updated_at that was added
	pending []Row[T]         // added, and not yet delivered
	seen    map[version]bool // recently added rows, to deduplicate the results of queries that overlap
}

// version identifies a row as it was at one time.
type version struct {
	id      string
	updated time.Time
}

func (r Row[T]) version() version { return version{r.ID, r.Updated} }

// read fetches a page and checks it. The run's first page sets the horizon.
func (r *run[T]) read(ctx context.Context, q Query) (RowPage[T], error) {
	page, err := r.fetch(ctx, q)
	if err != nil {
		return page, err
	}
	if r.horizon.IsZero() {
		if page.Time.IsZero() {
			return page, ServiceError("the response has no Date header, which is needed to compute a safe checkpoint")
		}
		r.horizon = page.Time.Add(-r.overlap).Truncate(time.Second).UTC()
	}
	return page, check(q, page.Rows)
}

// add queues rows for the next batch, skipping those that have already been seen. Each row replaces any older version
// of itself that is still pending.
func (r *run[T]) add(rows []Row[T]) {
	for _, row := range rows {
		isFromEarlierRun := !row.Updated.IsZero() && row.Updated.Before(r.start)
		wasAdded := row.ID != "" && r.seen[row.version()]
		if isFromEarlierRun || wasAdded {
			continue
		}
		r.seen[row.version()] = true
		// A row whose time is unreadable may have changed at any time up to the horizon. The checkpoint has to move
		// that far, or every run would deliver the row again.
		r.newest = times.Later(r.newest, cmp.Or(row.Updated, r.horizon))
		r.pending = append(r.pending, row)
	}
	r.pending = latestVersions(r.pending)
}

// latestVersions keeps only the last row of each id.
func latestVersions[T any](rows []Row[T]) []Row[T] {
	last := make(map[string]int, len(rows))
	for i, row := range rows {
		last[row.ID] = i
	}
	kept := rows[:0]
	for i, row := range rows {
		if row.ID == "" || last[row.ID] == i {
			kept = append(kept, row)
		}
	}
	return kept
}

// deliver yields the pending rows. The caller guarantees that, with these rows, every change before through has been
// delivered. It passes the zero time if it cannot guarantee that for any time.
//
// An unreadable row is held back until a batch that moves the checkpoint. Otherwise, a caller that stops at the row's
// error would get the same row again on every run, forever.
func (r *run[T]) deliver(through time.Time) error {
	moved := r.advance(through)
	return r.yieldPending(moved, func(row Row[T]) bool { return moved || !row.Unreadable })
}

// finish yields the last batch. The checkpoint stops just after the newest row rather than at the horizon, so that a
// wrong clock at the service does no harm. It stops on a whole second, which also works for a service whose times have
// no fractions.
func (r *run[T]) finish() error {
	moved := !r.newest.IsZero() && r.advance(nextSecond(r.newest))
	return r.yieldPending(moved, func(Row[T]) bool { return true })
}

// advance moves the checkpoint toward through, and reports whether it moved.
func (r *run[T]) advance(through time.Time) bool {
	if through.After(r.horizon) {
		through = r.horizon
	}
	if !through.After(r.checkpoint) {
		return false
	}
	r.checkpoint = through
	return true
}

func (r *run[T]) yieldPending(moved bool, ready func(Row[T]) bool) error {
	var waiting []Row[T]
	batch := Batch[T]{Checkpoint: r.checkpoint}
	for _, row := range r.pending {
		if ready(row) {
			batch.Values = append(batch.Values, row.Value)
		} else {
			waiting = append(waiting, row)
		}
	}
	r.pending = waiting
	if !moved && len(batch.Values) == 0 {
		return nil
	}
	if !r.yield(batch) {
		return errStopped
	}
	return nil
}

// forgetBefore limits memory use by dropping the versions that no query starting at t or later can return. It keeps two
// extra seconds, because a query can reach back one second for rounding, and another second if the service truncates
// the filter.
func (r *run[T]) forgetBefore(t time.Time) {
	t = t.Add(-2 * time.Second)
	maps.DeleteFunc(r.seen, func(v version, _ bool) bool { return !v.updated.IsZero() && v.updated.Before(t) })
}
