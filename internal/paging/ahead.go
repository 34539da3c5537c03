package paging

import (
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/send"
)

// source fetches one page of a series, and reports whether another follows. It returns nil if the series
// ends without another page. It is called on many goroutines, but on one at a time.
type source func(context.Context) (r *Fetched, hasNext bool)

// readAhead yields the pages of a source, and asks for the next as soon as this one has arrived. Its
// transfer and decoding then overlap this page's decoding and the caller's work. No goroutine outlives
// the loop.
func readAhead[T any](ctx context.Context, next source, keys decode.Keys) iter.Seq[Decoded[T]] {
	return func(yield func(Decoded[T]) bool) {
		var running sync.WaitGroup
		defer running.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		start := func() *pendingPage[T] {
			p := &pendingPage[T]{hasNext: make(chan bool, 1), done: make(chan struct{})}
			running.Go(func() { p.load(ctx, next, keys) })
			return p
		}
		for ahead := start(); ahead != nil; {
			current := ahead
			ahead = nil
			if <-current.hasNext {
				ahead = start()
			}
			page := current.wait()
			if page == nil || !yield(*page) {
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

	page     *Decoded[T] // nil if the source had none
	returned bool        // the goroutine has ended normally
	panicked any         // in the user's transport, token source or UnmarshalJSON
}

func (p *pendingPage[T]) load(ctx context.Context, next source, keys decode.Keys) {
	defer func() {
		p.panicked = recover()
		close(p.hasNext)
		close(p.done)
	}()
	r, hasNext := next(ctx)
	p.hasNext <- hasNext
	if r != nil {
		p.page = new(Decode[T](r, keys))
	}
	p.returned = true
}

// wait returns the page. It raises a panic again on this goroutine, where the user can
// recover it.
func (p *pendingPage[T]) wait() *Decoded[T] {
	<-p.done
	if p.panicked != nil {
		panic(p.panicked)
	}
	if !p.returned {
		return &Decoded[T]{Fetched: Fetched{Result: &send.Result{Err: errGoexit}}}
	}
	return p.page
}
