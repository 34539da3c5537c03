// Package changes reads every row that changed since a checkpoint, from a list that goes on
// changing while it is read. It knows ids and times, and nothing of HTTP.
//
// The invariant is that every row whose last change is before the checkpoint has been
// delivered. So a caller may stop after any batch, and resume from that batch's checkpoint.
//
// Following a list's cursors would break it. A cursor may be an offset, and when a row is
// edited it moves to the end, so that another slips back onto a page that was already read.
// We therefore sort by updated_at and ask only for first pages, each from the time at which
// the one before ended. With pages of three, and rows a to h whose times are 1 to 9 seconds:
//
//	ask from    get            deliver    checkpoint
//	the start   a1 b2 c3       a b        just before 3    c is held back: more may have its time
//	3           c3 d3 e5       c d        just before 5
//	5           e5 f5 g5                                   one time fills the page
//	5 to 6      e5 f5 g5 h5    e f g h    6                so that second is read by created_at, in steps like these
//	6           b9             b          10               b was edited meanwhile
//
// Rows that also tie on created_at are read by their cursors, forward and then backward. If the rows
// that are edited meanwhile fill more than the last page, they are read by created_at too.
//
// This file has the batches and the checkpoint. The table is inorder.go, and the cursors are
// cursors.go. Each step has a case in TestChangesNeeds that fails
// without it.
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
	// Cursor leads to this page again, and Next to the one after it. Next is empty on the
	// last page.
	Cursor, Next string
	// Time is by the service's clock, and no later than the moment at which the query ran.
	// It is zero if it is not known.
	Time time.Time
}

// Fetch returns one page.
type Fetch[T any] func(context.Context, Query) (RowPage[T], error)

// Batch is some rows, and the checkpoint that holds once they are stored.
type Batch[T any] struct {
	Values     []T
	Checkpoint time.Time
}

// ServiceError says that the service does not behave in a way that the invariant rests on.
type ServiceError string

func (e ServiceError) Error() string { return string(e) }

func unsafeService(behaviour string) error {
	return ServiceError("the service " + behaviour + ", so changes could be missed")
}

var errStopped = errors.New("the caller stopped")

// Read yields what changed since checkpoint, until it has caught up or yield returns false.
// The overlap is how long after its updated_at a change may take to become visible. An
// error is one of fetch, or a [ServiceError].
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
	seen    map[version]bool // added lately. Queries overlap, and should not deliver a row twice.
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
			return page, ServiceError("the response has no Date header, so no checkpoint would be safe")
		}
		r.horizon = page.Time.Add(-r.overlap).Truncate(time.Second).UTC()
	}
	return page, check(q, page.Rows)
}

// add queues the rows that have not been seen for the next batch. Each replaces an older
// version of itself that is still waiting.
func (r *run[T]) add(rows []Row[T]) {
	for _, row := range rows {
		isFromEarlierRun := !row.Updated.IsZero() && row.Updated.Before(r.start)
		wasAdded := row.ID != "" && r.seen[row.version()]
		if isFromEarlierRun || wasAdded {
			continue
		}
		r.seen[row.version()] = true
		// A row whose time is unreadable may have changed at any time up to the horizon.
		// Unless the checkpoint passes it, every run would deliver it again.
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

// deliver yields the rows that were added. With them, every change before through has been
// delivered; it is zero if they prove nothing of the kind.
//
// An unreadable row waits for a batch that moves the checkpoint. Otherwise a caller who
// stops at its error would come back to it for ever.
func (r *run[T]) deliver(through time.Time) error {
	moved := r.advance(through)
	return r.yieldPending(moved, func(row Row[T]) bool { return moved || !row.Unreadable })
}

// finish yields the last batch. The checkpoint stops just past the newest row and not at
// the horizon, so that a wrong clock at the service does no harm. It stops at a whole
// second, which suits a service that shows no fractions.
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

// forgetBefore drops the versions that no query from t on can return, to bound memory. A
// query can reach back a second for rounding, and another if the service cuts its filter.
func (r *run[T]) forgetBefore(t time.Time) {
	t = t.Add(-2 * time.Second)
	maps.DeleteFunc(r.seen, func(v version, _ bool) bool { return !v.updated.IsZero() && v.updated.Before(t) })
}
