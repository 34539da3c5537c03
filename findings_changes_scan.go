package ptaas

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/ptaas/ptaas/internal/route"
)

// window selects findings by one of their two times. Its bounds are inclusive, and a
// zero one is open. A query is a list of windows, and is sorted by the last.
type window struct {
	by       FindingSort
	from, to time.Time
}

// key returns the time by which w sorts r, to the millisecond. It is zero if r has none.
func (w window) key(r row) time.Time {
	if w.by == FindingSortCreatedAt {
		return r.Value.CreatedAt.Truncate(time.Millisecond)
	}
	return r.Value.UpdatedAt.Truncate(time.Millisecond)
}

func filtersOf(query []window) url.Values {
	filters := url.Values{}
	for _, w := range query {
		filters.Set("sort", string(w.by))
		for suffix, t := range map[string]time.Time{"_gte": w.from, "_lte": w.to} {
			if !t.IsZero() {
				filters.Set(string(w.by)+suffix, t.Format(time.RFC3339Nano))
			}
		}
	}
	return filters
}

// unit returns how coarsely t may have been shown. The service can store finer times, and
// can show whole seconds.
func unit(t time.Time) time.Duration {
	if t.Nanosecond() == 0 {
		return time.Second
	}
	return time.Millisecond
}

// scan delivers the findings that query selects, but for a last page, which it returns.
//
// It asks only for first pages, since a cursor may be an offset under which rows
// shift. It holds back the rows of a page's last millisecond, and asks again from there.
func (s *syncRun) scan(ctx context.Context, query []window) (rest []row, err error) {
	query = slices.Clone(query)
	w := &query[len(query)-1]
	var held, doubted version // the first row held back; the last row of a suspect page
	for {
		rows, more, err := s.read(ctx, s.list.narrowed(filtersOf(query)), query)
		if err == nil {
			err = s.reclaim(ctx, query, held, rows)
		}
		if err != nil || !more {
			return rows, err
		}
		held = version{}
		keyed := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return w.key(r).IsZero() })
		if len(keyed) == 0 {
			return nil, s.sweep(ctx, query)
		}
		lastRow := keyed[len(keyed)-1]
		last := w.key(lastRow)
		isLast := func(r row) bool { return w.key(r).Equal(last) }
		allTied := isLast(keyed[0])

		if w.from.IsZero() || !allTied && !s.sorted[w.by] {
			switch latest, timeless, err := s.probe(ctx, query); {
			case err != nil:
				return nil, err
			case timeless: // A bound would hide such rows.
				return nil, s.sweep(ctx, query)
			case allTied: // Their order does not matter.
			case !latest.Before(last):
				s.sorted[w.by] = true
			case doubted == versionOf(lastRow):
				return nil, s.broken("ignores sort=%s", w.by)
			default: // Or the last rows have just gone. Asking again tells which.
				doubted = versionOf(lastRow)
				continue
			}
		}

		rows = slices.DeleteFunc(rows, isLast)
		var through time.Time
		if allTied {
			through = last.Add(unit(last))
			tied, err := s.scanTies(ctx, query, w.from, through.Add(-time.Microsecond))
			if err != nil {
				return nil, err
			}
			rows, w.from = append(rows, tied...), through
		} else {
			held, w.from = versionOf(keyed[slices.IndexFunc(keyed, isLast)]), last
			through = last.Add(-unit(last)) // After a crash, nothing would reclaim a rounded row.
		}
		if w.by != FindingSortUpdatedAt {
			through = time.Time{}
		}
		if err := s.deliver(rows, through); err != nil {
			return nil, err
		}
	}
}

// reclaim reads the moment before a query's start, if the row that was held back has not
// come again. It may have changed since; but its time may also have been rounded up.
func (s *syncRun) reclaim(ctx context.Context, query []window, held version, rows []row) error {
	if held == (version{}) || slices.ContainsFunc(rows, func(r row) bool { return versionOf(r) == held }) {
		return nil
	}
	from := query[len(query)-1].from
	rest, err := s.scanTies(ctx, query, from.Add(-unit(from)), from)
	if err != nil {
		return err
	}
	return s.deliver(rest, time.Time{})
}

// scanTies is scan for a window of query that is too narrow to split by its own time.
func (s *syncRun) scanTies(ctx context.Context, query []window, from, to time.Time) (rest []row, err error) {
	query = slices.Clone(query)
	w := &query[len(query)-1]
	if w.from, w.to = from, to; w.by == FindingSortCreatedAt {
		return nil, s.sweep(ctx, query)
	}
	return s.scan(ctx, append(query, window{by: FindingSortCreatedAt}))
}

// probe reads a query's last rows, and returns the latest key and whether any has none. A
// page that looks sorted does not prove that the list is: by default, the first rows are
// often the oldest too.
func (s *syncRun) probe(ctx context.Context, query []window) (latest time.Time, timeless bool, err error) {
	w := query[len(query)-1]
	filters := filtersOf(query)
	filters.Set("sort", string(w.by.Desc()))
	filters.Set("limit", "10")
	rows, err := decodePage[Finding](s.list.narrowed(filters).next(ctx))
	if err != nil || len(rows) == 0 {
		return time.Time{}, false, err
	}
	latest = w.key(rows[0])
	slices.Reverse(rows)
	return latest, slices.ContainsFunc(rows, func(r row) bool { return w.key(r).IsZero() }), s.verify(rows, query)
}

// read returns the next page of list, and checks it against the query.
func (s *syncRun) read(ctx context.Context, list *walk, query []window) (rows []row, more bool, err error) {
	began := time.Now()
	page := list.next(ctx)
	took := time.Since(began)
	page.record()
	if rows, err = decodePage[Finding](page); err != nil {
		return nil, false, err
	}
	if page.linkErr != nil {
		return nil, false, page.linkErr
	}
	if s.horizon.IsZero() {
		s.list.filters["limit"], s.list.smaller = list.filters["limit"], nil // Keep the size that worked.
		if err := s.setHorizon(page.res.Header, took); err != nil {
			return nil, false, err
		}
	}
	return rows, list.more, s.verify(rows, query)
}

func (s *syncRun) verify(rows []row, query []window) error {
	for i, w := range query {
		var previous time.Time
		for _, r := range rows {
			switch key := w.key(r); {
			case key.IsZero():
			case key.Before(w.from), !w.to.IsZero() && key.Add(-unit(key)).After(w.to): // It may be rounded up.
				return s.broken("ignores the filter on %s", w.by)
			case key.Before(previous) && i == len(query)-1:
				return s.broken("ignores sort=%s", w.by)
			default:
				previous = key
			}
		}
	}
	return nil
}

func (s *syncRun) broken(format string, args ...any) error {
	return s.list.wrap(fmt.Errorf("the service %s, so changes could be missed", fmt.Sprintf(format, args...)))
}

// version identifies a finding as it was at one time.
type version struct {
	id        string
	updatedAt time.Time
}

func versionOf(r row) version { return version{r.Value.ID, r.Value.UpdatedAt} }

// sweep delivers a query that no time can split, by its cursors. Rows from before the
// horizon can only leave it, so they only shift toward the front. The way forward can
// miss such a row, and the way back cannot.
func (s *syncRun) sweep(ctx context.Context, query []window) error {
	var (
		list    = s.list.narrowed(filtersOf(query))
		cursors []route.Link
		places  = map[version]int{} // on the way forward, from 1; 0 if first seen on the way back
	)
	visit := func(forward bool) error {
		rows, _, err := s.read(ctx, list, query)
		if err != nil {
			return err
		}
		var fresh []row
		previous := 0
		for _, r := range rows {
			v := versionOf(r)
			place, seen := places[v]
			switch {
			case !seen || v.id == "":
				fresh, places[v] = append(fresh, r), 0
				if forward {
					places[v] = len(places)
				}
			case !v.updatedAt.Before(s.horizon) || place == 0: // The next run reads a recent row again.
			case forward || place < previous:
				return s.broken("orders findings of the same time anew on each request")
			default:
				previous = place
			}
		}
		return s.deliver(fresh, time.Time{})
	}
	for list.more {
		cursors = append(cursors, list.at)
		if err := visit(true); err != nil {
			return err
		}
	}
	for _, cursor := range slices.Backward(cursors[:len(cursors)-1]) {
		list.start(list.filters, cursor)
		if err := visit(false); err != nil {
			return err
		}
	}
	return nil
}
