package changes

import (
	"context"
	"slices"
	"time"

	"github.com/ptaas/ptaas/internal/times"
)

// progress is the state of a read that is sorted by one field.
type progress struct {
	query Query
	// reached is the time at which the previous page ended. The next page has to end later to make progress.
	reached time.Time
	// held is the first row that was held back from the previous page. The next page should contain it again.
	held version
	// beforeHeld is the latest time on that page that is before the held row's.
	beforeHeld time.Time
	// end is the list's latest time when the read began. It is zero until the order is proven.
	end time.Time
	// doubted is the last row of a page that was inconsistent with the end of the list. See proveOrder.
	doubted version
}

func (p *progress) from() time.Time        { return p.query.rangeOf(p.query.SortBy).From }
func (p *progress) askFrom(from time.Time) { p.query = p.query.within(Range{From: from}) }

// readInOrder reads the rows of q by requesting only first pages, each starting from the time at which the previous
// page ended. It adds the rows of the last page, but leaves it to the caller to deliver them.
func (r *run[T]) readInOrder(ctx context.Context, q Query) error {
	p := &progress{query: q}
	for {
		isDone, err := r.step(ctx, p)
		if isDone || err != nil {
			return err
		}
	}
}

// step reads one page, and acts on it.
func (r *run[T]) step(ctx context.Context, p *progress) (isDone bool, err error) {
	page, err := r.readOverlapping(ctx, p)
	if err != nil {
		return false, err
	}
	verdict, err := r.judge(ctx, p, page)
	if err != nil {
		return false, err
	}
	switch verdict {
	case usable:
		return false, r.getPast(ctx, p, page.Rows)
	case pastEnd:
		return true, r.readPastEnd(ctx, p, page.Rows)
	case lacksTimes: // A filter on the time would hide such rows.
		return true, r.readTies(ctx, p.query)
	case lastPage:
		r.add(page.Rows)
		return true, nil
	default: // askAgain
		return false, nil
	}
}

// readOverlapping reads the next page, and makes sure that no row lies between it and the page before.
//
// Usually the page contains the held row again, which proves that there is no gap. If the held row is missing, it may
// simply have changed. But the service may also have rounded up the row's time or our filter, which would hide other
// rows too. So we request the page again, starting from the row before the held row. If that page does not overlap
// either, we start from a whole second, which rounding cannot move.
func (r *run[T]) readOverlapping(ctx context.Context, p *progress) (RowPage[T], error) {
	page, err := r.read(ctx, p.query)
	isHeld := func(row Row[T]) bool { return row.version() == p.held }
	if err != nil || p.held == (version{}) || slices.ContainsFunc(page.Rows, isHeld) {
		return page, err
	}
	p.held = version{}

	justBefore := times.EarliestStored(p.reached)
	wholeSecond := justBefore.Truncate(time.Second)
	if p.beforeHeld.After(wholeSecond) {
		p.askFrom(times.Earlier(p.beforeHeld, justBefore))
		page, err = r.read(ctx, p.query)
		if err != nil || slices.ContainsFunc(timesOf(page.Rows, p.query.SortBy), p.reached.After) {
			return page, err
		}
	}
	p.askFrom(wholeSecond)
	return r.read(ctx, p.query)
}

// readPastEnd finishes a read that has gone past the time at which the list ended when the read began. Rows that were
// created since then are left for the next run. Rows that were edited since then may not have been delivered yet. We
// read those by created_at, which we assume an edit does not change. If we read them by updated_at, a steady stream of
// edits could keep a slow caller here forever.
func (r *run[T]) readPastEnd(ctx context.Context, p *progress, rows []Row[T]) error {
	r.add(rows)
	if p.query.SortBy == CreatedAt {
		return nil
	}
	return r.readTies(ctx, p.query.within(Range{From: p.end.Truncate(time.Second)}))
}

// getPast delivers a page that is not the last page, and advances the read to the next page.
func (r *run[T]) getPast(ctx context.Context, p *progress, rows []Row[T]) error {
	field := p.query.SortBy
	all := timesOf(rows, field)
	first := all[0]
	last := all[len(all)-1]
	isLast := func(row Row[T]) bool { return row.time(field).Equal(last) }
	r.add(slices.DeleteFunc(slices.Clone(rows), isLast))

	var through time.Time
	if last.After(first) && last.After(p.reached) {
		p.reached = last
		p.held = rows[slices.IndexFunc(rows, isLast)].version()
		p.beforeHeld = all[slices.IndexFunc(all, last.Equal)-1]
		through = times.EarliestStored(last) // A run that resumes here cannot check for a held row.
	} else {
		// The range ends on a whole second, because the service may truncate a bound that has a fraction.
		through = nextSecond(times.Later(last, p.reached))
		if err := r.readTies(ctx, p.query.within(Range{From: p.from(), To: through})); err != nil {
			return err
		}
		p.reached = through
		p.held = version{}
	}
	p.askFrom(p.reached)

	if field != UpdatedAt {
		return r.deliver(time.Time{})
	}
	r.forgetBefore(p.reached)
	return r.deliver(through)
}

// readTies reads rows that the sort field of q cannot put in order. It falls back by one level: from updated_at to
// created_at, or from created_at to cursors. So readInOrder is nested at most once.
func (r *run[T]) readTies(ctx context.Context, q Query) error {
	if q.SortBy == CreatedAt {
		return r.readByCursors(ctx, q)
	}
	q.SortBy = CreatedAt
	return r.readInOrder(ctx, q)
}

type verdict int

const (
	usable     verdict = iota // the read can continue from this page
	lastPage                  // the list ends with this page
	pastEnd                   // the page has rows that are later than the list's end was when the read began
	askAgain                  // the list may have changed since the page was read
	lacksTimes                // some rows have no time to continue from
)

// judge decides what to do with a page.
func (r *run[T]) judge(ctx context.Context, p *progress, page RowPage[T]) (verdict, error) {
	if page.Next == "" {
		return lastPage, nil
	}
	if !p.end.IsZero() && slices.ContainsFunc(timesOf(page.Rows, p.query.SortBy), p.end.Before) {
		return pastEnd, nil
	}
	return r.proveOrder(ctx, p, page.Rows)
}

// proveOrder checks that the service applies the sort, by comparing a page with the end of the list. It skips the check
// once the order has been proven. A page that looks sorted is not enough, because the oldest rows often come first by
// default.
func (r *run[T]) proveOrder(ctx context.Context, p *progress, rows []Row[T]) (verdict, error) {
	times := timesOf(rows, p.query.SortBy)
	if len(times) == 0 {
		return lacksTimes, nil
	}
	if !p.end.IsZero() {
		return usable, nil
	}
	q := p.query
	q.Descending = true
	q.Limit = 10
	tail, err := r.read(ctx, q)
	if err != nil {
		return 0, err
	}
	tailTimes := timesOf(tail.Rows, q.SortBy)
	lastRow := rows[len(rows)-1].version()
	switch {
	case len(tailTimes) < len(tail.Rows):
		return lacksTimes, nil
	case len(tailTimes) == 0 || tailTimes[0].Before(times[len(times)-1]):
		// Either the sort is ignored, or the page's last rows have just been removed.
		if p.doubted == lastRow {
			return 0, unsafeService("ignores sort=" + string(q.SortBy))
		}
		p.doubted = lastRow
		return askAgain, nil
	case tailTimes[0].After(times[0]): // If all the times are equal they prove nothing, and need no order.
		p.end = tailTimes[0]
	}
	return usable, nil
}
