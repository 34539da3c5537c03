package watch

import (
	"context"
	"sync"
)

// semaphore lets in as many holders as its capacity, in the order in which they came. With a capacity
// of one, it is a mutex that a context can stop waiting for.
type semaphore chan struct{}

func newMutex() semaphore { return make(semaphore, 1) }

func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		err := ctx.Err()
		if err != nil {
			s.release()
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s semaphore) release() { <-s }

// orgLocks has a mutex for each organization. The zero value is ready to use.
type orgLocks struct{ byID sync.Map }

// Lock is that of a [Locker], within one process.
func (l *orgLocks) Lock(ctx context.Context, orgID string) (lockCtx context.Context, unlock func(), err error) {
	stored, _ := l.byID.LoadOrStore(orgID, newMutex())
	mutex := stored.(semaphore)
	if err := mutex.acquire(ctx); err != nil {
		return nil, nil, err
	}
	lockCtx, cancel := context.WithCancel(ctx)
	return lockCtx, sync.OnceFunc(func() {
		cancel()
		mutex.release()
	}), nil
}
