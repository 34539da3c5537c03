package ptaas

import (
	"context"
	"iter"
	"sync"

	"github.com/ptaas/ptaas/internal/decode"
)

// pendingPage is a page that a goroutine is fetching and then decoding.
type pendingPage[T any] struct {
	fetched, decoded chan struct{}

	raw      *rawPage
	items    []decode.Item[T]
	err      error
	panicked any // in the caller's transport, token source or UnmarshalJSON
}

// readAhead yields the items of each page, and stops after an error. The next page
// is asked for as soon as this one's links are known, so its transfer and decoding
// overlap this one's decoding and the caller's work.
func readAhead[T any](ctx context.Context, w *walk) iter.Seq2[[]decode.Item[T], error] {
	return func(yield func([]decode.Item[T], error) bool) {
		var running sync.WaitGroup
		defer running.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		start := func() *pendingPage[T] {
			page := &pendingPage[T]{fetched: make(chan struct{}), decoded: make(chan struct{})}
			running.Go(func() { page.load(ctx, w) })
			return page
		}
		for ahead := start(); ahead != nil; {
			page := ahead
			ahead = nil
			if <-page.fetched; page.raw != nil && w.more {
				ahead = start()
			}
			if <-page.decoded; page.panicked != nil {
				panic(page.panicked) // Here the caller can recover it.
			}
			page.raw.record()
			if !yield(page.items, page.err) || page.err != nil {
				return
			}
			if page.raw.linkErr != nil {
				yield(nil, page.raw.linkErr)
			}
		}
	}
}

// load has w to itself until it closes p.fetched.
func (p *pendingPage[T]) load(ctx context.Context, w *walk) {
	fetched := sync.OnceFunc(func() { close(p.fetched) })
	defer func() {
		p.panicked = recover()
		fetched()
		close(p.decoded)
	}()
	p.raw = w.next(ctx)
	fetched()
	p.items, p.err = decodePage[T](p.raw)
}
