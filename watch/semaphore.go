package watch

import (
	"context"
	"sync"
)

// semaphore admits as many holders as its capacity, in order of arrival. With a capacity of one, it is a mutex whose
// wait can be canceled through a context.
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

func (s semaphore) isHeld() bool { return len(s) > 0 }

// orgMutexes has a mutex for each organization. The zero value is ready to use.
type orgMutexes struct{ byID sync.Map }

func (m *orgMutexes) of(orgID string) semaphore {
	mutex, _ := m.byID.LoadOrStore(orgID, newMutex())
	return mutex.(semaphore)
}

// orgLocks is a [Locker] within one process. The zero value is ready to use.
type orgLocks struct{ mutexes orgMutexes }

func (l *orgLocks) Lock(ctx context.Context, orgID string) (lockCtx context.Context, unlock func(), err error) {
	mutex := l.mutexes.of(orgID)
	if err := mutex.acquire(ctx); err != nil {
		return nil, nil, err
	}
	lockCtx, cancel := context.WithCancel(ctx)
	return lockCtx, sync.OnceFunc(func() {
		cancel()
		mutex.release()
	}), nil
}
