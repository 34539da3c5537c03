package watch

import (
	"context"
	"errors"
	"sync"
)

// lock is a mutex that a context can stop waiting for.
type lock chan struct{}

func newLock() lock { return make(lock, 1) }

func (l lock) acquire(ctx context.Context) error {
	select {
	case l <- struct{}{}:
		err := ctx.Err()
		if err != nil {
			l.release()
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l lock) release() { <-l }

// do runs f under the lock.
func (l lock) do(ctx context.Context, f func() error) error {
	if err := l.acquire(ctx); err != nil {
		return err
	}
	defer l.release()
	return f()
}

// runAll calls run for each pass, a few at a time, and returns their errors in order. A panic
// in the user's function or store stops the others, and is raised again on this goroutine.
func runAll(ctx context.Context, passes []*orgPass, run func(context.Context, *orgPass) error) []error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		running sync.WaitGroup
		slots   = make(lock, orgsAtOnce)
		errs    = make([]error, len(passes))
		panics  = make([]any, len(passes))
	)
	for i, p := range passes {
		if errs[i] = slots.acquire(ctx); errs[i] != nil {
			break
		}
		running.Go(func() {
			defer slots.release()
			defer func() {
				if panics[i] = recover(); panics[i] != nil {
					cancel()
				}
			}()
			errs[i] = errors.New("watch: a function of yours ended its goroutine with runtime.Goexit, as t.Fatal does")
			errs[i] = run(ctx, p)
		})
	}
	running.Wait()
	for _, p := range panics {
		if p != nil {
			panic(p)
		}
	}
	return errs
}
