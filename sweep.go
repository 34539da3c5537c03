package ptaas

import (
	"context"
	"slices"
	"time"

	"github.com/ptaas/ptaas/internal/route"
)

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
