package watch

import (
	"context"
	"sync"
)

// lock is a mutex that a context can stop waiting for. Those who wait get it in turn.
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

// orgLocks has a lock for each organization. The zero value is ready to use.
type orgLocks struct{ byID sync.Map }

// Lock is that of a [Locker], within one process.
func (l *orgLocks) Lock(ctx context.Context, orgID string) (held context.Context, unlock func(), err error) {
	stored, _ := l.byID.LoadOrStore(orgID, newLock())
	orgLock := stored.(lock)
	if err := orgLock.acquire(ctx); err != nil {
		return nil, nil, err
	}
	held, cancel := context.WithCancel(ctx)
	return held, sync.OnceFunc(func() {
		cancel()
		orgLock.release()
	}), nil
}
