package paging

import (
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/ptaas/ptaas/internal/send"
)

// source fetches one page of a series, and reports whether another follows. It is called on many
// goroutines, but on one at a time.
type source func(context.Context) (r Response, hasNext bool)

// readAhead yields the pages of a source, and asks for the next as soon as this one has arrived. Its
// transfer and decoding then overlap this page's decoding and the caller's work. No goroutine outlives
// the loop.
func readAhead[T any](ctx context.Context, next source) iter.Seq[Page[T]] {
	return func(yield func(Page[T]) bool) {
		var running sync.WaitGroup
		defer running.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		start := func() *pendingPage[T] {
			p := &pendingPage[T]{hasNext: make(chan bool, 1), done: make(chan struct{})}
			running.Go(func() { p.load(ctx, next) })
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
	hasNext chan bool // gets its value once the page is fetched, and the source is free again
	done    chan struct{}

	page     Page[T]
	panicked any // in the user's transport, token source or UnmarshalJSON
}

func (p *pendingPage[T]) load(ctx context.Context, next source) {
	defer func() {
		p.panicked = recover()
		close(p.hasNext)
		close(p.done)
	}()
	r, hasNext := next(ctx)
	p.hasNext <- hasNext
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
