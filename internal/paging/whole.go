package paging

import (
	"context"
	"iter"
	"strconv"

	"github.com/ptaas/ptaas/internal/decode"
)

// Whole yields the pages of a list, each without the items that it has yielded before. An item that is in the
// list from the start of the walk to its end is yielded once, and any other item at most once. The caller must
// stop at a page that has an error.
//
// One pass over the pages is not enough for that, because rows move between two requests. Findings are read by
// time (bytime.go), and other lists forward and then backward (bycursors.go).
//
// A sorted list can lose rows even if nothing changes, because SQL may order ties differently for each page.
// Reading the same pages again would not help. So we read it once in the requested order, and then read it with no
// sort to find the rows that are still missing.
func Whole[T any](ctx context.Context, l *List) iter.Seq[Decoded[T]] {
	return func(yield func(Decoded[T]) bool) {
		w := &walk[T]{yield: yield}
		switch {
		case l.StartsAtCursor(): // A cursor has a meaning only under its own query.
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
	// hasMadePass is true once every page has been read. An item with no id cannot be recognized when it
	// comes again, so later passes drop such items.
	hasMadePass bool
	stopped     bool // the caller has left its loop
}

// findMissing reads a sorted list again with no sort. In pages of one or two, that would take a request for
// every row, so it first tries pages of ten. It goes back to the caller's size if those are too large.
func (w *walk[T]) findMissing(ctx context.Context, sorted *List) {
	if size, _ := strconv.Atoi(sorted.sizes[0]); size < 10 {
		larger := sorted.withoutSort()
		larger.sizes = []string{"10"}
		isTooLarge := false
		trial := *w // It shares the ids that were yielded.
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

// unsorted reads a list by time if that gives a complete result, and otherwise by its cursors.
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
	clear(page.Items) // What the caller drops can be collected.
	page.Items = unseen
	w.stopped = !w.yield(page)
}
