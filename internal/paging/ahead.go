package paging

import (
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/send"
)

// source fetches the next page of a series, and reports whether another page follows. It returns nil if the series ends
// without another page. It is called from different goroutines, but never concurrently.
type source func(context.Context) (r *Fetched, hasNext bool)

// readAhead yields the pages of a source, and prefetches the next page as soon as the current page has arrived. The
// next page is then transferred and decoded while the current page is decoded and the caller works on it. No goroutine
// outlives the loop.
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

var errGoexit = errors.New("a callback called runtime.Goexit (for example, through t.Fatal) while a page was being loaded")

// pendingPage is a page that a goroutine is fetching and then decoding.
type pendingPage[T any] struct {
	hasNext chan bool // receives a value once the page is fetched, when the source may be called again
	done    chan struct{}

	page     *Decoded[T] // nil if the source had no more pages
	returned bool        // the goroutine has ended normally
	panicked any         // a panic from the user's transport, token source or UnmarshalJSON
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

// wait blocks until the page is loaded, and returns it. If loading panicked, wait raises the panic again on the calling
// goroutine, where the user can recover it.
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
