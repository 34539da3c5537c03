package paging

import (
	"context"
	"iter"
	"strconv"

	"github.com/ptaas/ptaas/internal/decode"
)

// Whole yields the pages of a list, leaving out the items that it has already yielded. An item that is in the list for
// the whole walk is yielded exactly once. An item that is added or removed during the walk may or may not be yielded,
// but is never yielded twice. The caller must stop at a page that has an error.
//
// A single pass over the pages is not enough for that, because rows can move between two requests. Findings are read by
// creation time (bytime.go), and other lists are read forward and then backward (bycursors.go). Each method has a
// limit: the first can miss a finding whose created_at is rewritten during the walk, and the second stops after
// maxPasses even if rows are still moving.
//
// A sorted list can lose rows even if nothing changes, because SQL may order ties differently for each page.
// Reading the same pages again would not help. So we read it once in the requested order, and then read it with no
// sort to find the rows that are still missing.
func Whole[T any](ctx context.Context, l *List) iter.Seq[Decoded[T]] {
	return func(yield func(Decoded[T]) bool) {
		w := &walk[T]{yield: yield}
		switch {
		case l.StartsAtCursor(): // A cursor is only valid with the query that it came from.
			w.byCursors(ctx, l)
		case l.filters.Has("sort"):
			pages := w.forward(ctx, l, new(positions))
			if len(pages) > 1 && !w.stopped {
				w.findMissing(ctx, l)
			}
		default:
			w.unsorted(ctx, l)
		}
	}
}

// walk is the state of one read of a whole list. It keeps the ids of the items, and never the items.
type walk[T any] struct {
	yield   func(Decoded[T]) bool
	yielded map[string]struct{}
	// hasMadePass is true once every page has been read. An item with no id cannot be deduplicated, so later passes
	// drop such items.
	hasMadePass bool
	stopped     bool // the caller has left its loop
}

// findMissing reads a sorted list again with no sort, to find the rows that the sorted pass missed. With a page size of
// one or two, that would take about a request for every row. So if the caller's size is below ten, it first tries pages
// of ten, and falls back to the caller's size if those are too large.
func (w *walk[T]) findMissing(ctx context.Context, sorted *List) {
	if size, _ := strconv.Atoi(sorted.sizes[0]); size < 10 {
		larger := sorted.withoutSort()
		larger.sizes = []string{"10"}
		isTooLarge := false
		trial := *w // The copy shares the set of yielded ids.
		trial.yield = func(page Decoded[T]) bool {
			isTooLarge = page.Result.TooLarge()
			return !isTooLarge && w.yield(page)
		}
		trial.unsorted(ctx, larger)
		if !isTooLarge {
			return
		}
	}
	w.unsorted(ctx, sorted.withoutSort())
}

// unsorted reads a list by time if it can, and falls back to cursors unless that covered the whole list.
func (w *walk[T]) unsorted(ctx context.Context, l *List) {
	isComplete := l.HasCreationTimes && w.byTime(ctx, l)
	if !isComplete && !w.stopped {
		w.byCursors(ctx, l)
	}
}

// yieldUnseen yields a page with only the items that have not been yielded before.
func (w *walk[T]) yieldUnseen(page Decoded[T]) {
	if w.yielded == nil {
		w.yielded = make(map[string]struct{}, len(page.Items))
	}
	unseen := make([]decode.Item[T], 0, len(page.Items))
	for _, item := range page.Items {
		_, wasYielded := w.yielded[item.Key.ID]
		if item.Key.ID == "" {
			wasYielded = w.hasMadePass
		}
		if !wasYielded {
			w.yielded[item.Key.ID] = struct{}{}
			unseen = append(unseen, item)
		}
	}
	clear(page.Items) // This lets the garbage collector free the items that the caller does not keep.
	page.Items = unseen
	w.stopped = !w.yield(page)
}
