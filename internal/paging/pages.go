package paging

import (
	"context"
	"errors"
	"iter"

	"github.com/ptaas/ptaas/internal/decode"
)

// pageReader fetches the pages of a list one after another.
type pageReader struct {
	list      *List
	nextQuery string          // empty before the first page, and after the last
	seen      map[string]bool // the cursors that have been followed
}

func newPageReader(l *List) *pageReader {
	return &pageReader{list: l, seen: map[string]bool{l.savedCursor(l.start): true}}
}

// next is the [source] of the pages.
func (reader *pageReader) next(ctx context.Context) (*Fetched, bool) {
	var r *Fetched
	if reader.nextQuery == "" {
		r = reader.list.First(ctx, nil)
	} else {
		r = reader.list.Follow(ctx, reader.nextQuery, nil)
	}
	if r.NextQuery != "" && reader.seen[r.NextCursor] {
		r.NextQuery = ""
		r.LinkErr = errors.New("cannot follow next_page: the service repeated a cursor, so the pages form a loop")
	}
	reader.seen[r.NextCursor] = true
	reader.nextQuery = r.NextQuery
	return r, r.NextQuery != ""
}

// Pages yields each page in turn, without prefetching. The caller must stop at a page that has an error.
func Pages[T any](ctx context.Context, l *List) iter.Seq[Decoded[T]] {
	return func(yield func(Decoded[T]) bool) {
		reader := newPageReader(l)
		for {
			r, hasNext := reader.next(ctx)
			page := Decode[T](r, decode.IDs)
			l.CheckProgress(&page.Fetched, len(page.Items))
			if !yield(page) || !hasNext {
				return
			}
		}
	}
}
