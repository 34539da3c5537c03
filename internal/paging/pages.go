package paging

import (
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/ptaas/ptaas/internal/send"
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

// next fetches the next page.
func (reader *pageReader) next(ctx context.Context) Response {
	var r Response
	if reader.nextQuery == "" {
		r = reader.list.First(ctx, nil)
	} else {
		r = reader.list.Follow(ctx, reader.nextQuery, nil)
	}
	if r.NextQuery != "" && reader.seen[r.NextCursor] {
		r.NextQuery = ""
		r.LinkErr = errors.New("cannot follow next_page: its cursor was seen before, so the pages form a loop")
	}
	reader.seen[r.NextCursor] = true
	reader.nextQuery = r.NextQuery
	return r
}

// Pages yields each page, and asks for none before it is needed. The caller must stop at a
// page that has an error.
func Pages[T any](ctx context.Context, l *List) iter.Seq[Page[T]] {
	return func(yield func(Page[T]) bool) {
		reader := newPageReader(l)
		for {
			page := Decode[T](reader.next(ctx))
			if !yield(page) || reader.nextQuery == "" {
				return
			}
		}
	}
}

// ReadAhead is like [Pages], but asks for the next page as soon as this one's links are
// known. Its transfer and decoding then overlap this page's decoding and the caller's work.
// No goroutine outlives the loop.
func ReadAhead[T any](ctx context.Context, l *List) iter.Seq[Page[T]] {
	return func(yield func(Page[T]) bool) {
		var running sync.WaitGroup
		defer running.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		reader := newPageReader(l)
		start := func() *pendingPage[T] {
			p := &pendingPage[T]{hasNext: make(chan bool, 1), done: make(chan struct{})}
			running.Go(func() { p.load(ctx, reader) })
			return p
		}
		for ahead := start(); ahead != nil; {
			current := ahead
			ahead = nil
			if <-current.hasNext {
				ahead = start()
			}
			if !yield(current.wait()) {
				return
			}
		}
	}
}

var errGoexit = errors.New("a function of yours ended its goroutine with runtime.Goexit, as t.Fatal does")

// pendingPage is a page that a goroutine is fetching and then decoding.
type pendingPage[T any] struct {
	hasNext chan bool // gets its value once the page is fetched, and the reader is free again
	done    chan struct{}

	page     Page[T]
	panicked any // in the user's transport, token source or UnmarshalJSON
}

func (p *pendingPage[T]) load(ctx context.Context, reader *pageReader) {
	defer func() {
		p.panicked = recover()
		close(p.hasNext)
		close(p.done)
	}()
	r := reader.next(ctx)
	p.hasNext <- r.NextQuery != ""
	p.page = Decode[T](r)
}

// wait returns the page. It raises a panic again on this goroutine, where the user can
// recover it.
func (p *pendingPage[T]) wait() Page[T] {
	<-p.done
	if p.panicked != nil {
		panic(p.panicked)
	}
	if p.page.Result == nil {
		p.page.Result = &send.Result{Err: errGoexit}
	}
	return p.page
}
