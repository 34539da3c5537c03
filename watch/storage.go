package watch

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// storeTimeout limits each call to the store, so that a call that hangs becomes an error.
	storeTimeout = 5 * time.Minute
	// lastSaveTimeout limits the final save, which is made after the context has ended.
	lastSaveTimeout = 10 * time.Second
)

// storage wraps the watcher's [Store]. It makes one call of Load or Save at a time, because a store may rely on that.
type storage struct {
	store Store
	mutex semaphore
	orgs  orgLocks // so that Sync, Run and Resend never work on one organization together
}

func (s *storage) call(ctx context.Context, f func(context.Context) error) error {
	if err := s.mutex.acquire(ctx); err != nil {
		return err
	}
	defer s.mutex.release()
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return f(ctx)
}

func (s *storage) load(ctx context.Context, orgID string) (entries map[string]string, err error) {
	err = s.call(ctx, func(ctx context.Context) (err error) {
		entries, err = s.store.Load(ctx, orgID)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("loading from the store: %w", err)
	}
	return entries, nil
}

func (s *storage) save(ctx context.Context, orgID string, entries map[string]string) error {
	if err := s.call(ctx, func(ctx context.Context) error { return s.store.Save(ctx, orgID, entries) }); err != nil {
		return fmt.Errorf("saving to the store: %w", err)
	}
	return nil
}

func (s *storage) loadRecords(ctx context.Context, orgID string) (*records, error) {
	entries, err := s.load(ctx, orgID)
	if err != nil {
		return nil, err
	}
	return parseRecords(entries)
}

func (s *storage) saveRecords(ctx context.Context, orgID string, r *records) error {
	entries := r.unsavedEntries()
	if len(entries) == 0 {
		return nil
	}
	err := s.save(ctx, orgID, entries)
	if err == nil {
		r.markSaved()
	}
	return err
}

// outliving returns a context for a final save. It has the values of ctx, but is not canceled when ctx ends.
func outliving(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), lastSaveTimeout)
}

var (
	errLocked   = errors.New("another watcher holds the organization's lock")
	errLockLost = errors.New("the organization's lock was lost")
)

// withLock calls f while it holds an organization's lock. It takes the watcher's own lock, and also the store's lock if
// the store is a [Locker]. If it cannot get them within maxWait, it returns errLocked. A maxWait of 0 means no limit.
// The context of f ends when ctx ends or the lock is lost.
func (s *storage) withLock(
	ctx context.Context,
	orgID string,
	maxWait time.Duration,
	f func(lockCtx context.Context) error,
) error {
	// Use a timer and not a deadline, because a Locker may derive lockCtx from this context. A deadline would then end
	// the pass as well as the wait.
	waitCtx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	stopTimer := func() bool { return true }
	if maxWait > 0 {
		stopTimer = time.AfterFunc(maxWait, func() { giveUp(errLocked) }).Stop
	}
	defer stopTimer()

	lockers := []Locker{&s.orgs}
	if shared, ok := s.store.(Locker); ok {
		lockers = append(lockers, shared)
	}
	lockCtx := waitCtx
	for _, locker := range lockers {
		next, unlock, err := locker.Lock(lockCtx, orgID)
		if err != nil {
			return lockError(waitCtx, err)
		}
		defer unlock()
		lockCtx = next
	}
	wasInTime := stopTimer()
	if !wasInTime {
		return errLocked
	}

	lockCtx, cancel := context.WithCancel(lockCtx)
	defer cancel()
	stopFollowing := context.AfterFunc(ctx, cancel) // A Locker need not derive lockCtx from ctx.
	defer stopFollowing()
	err := f(lockCtx)
	isLockLost := lockCtx.Err() != nil && ctx.Err() == nil
	if err != nil && isLockLost {
		return fmt.Errorf("%w: %w", errLockLost, errors.Join(err, context.Cause(lockCtx)))
	}
	return err
}

func lockError(waitCtx context.Context, err error) error {
	if errors.Is(context.Cause(waitCtx), errLocked) && errors.Is(err, context.Canceled) {
		return errLocked
	}
	return fmt.Errorf("locking the store: %w", err)
}
