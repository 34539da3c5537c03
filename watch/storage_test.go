package watch_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas/watch"
)

// spyStore calls onSave before each save, which fails if that does.
type spyStore struct {
	watch.Store
	onSave func(orgID string, entries map[string]string) error
}

func (s spyStore) Save(ctx context.Context, orgID string, entries map[string]string) error {
	if err := s.onSave(orgID, entries); err != nil {
		return err
	}
	return s.Store.Save(ctx, orgID, entries)
}

// savesOf returns how many records each save has that f makes.
func (s *service) savesOf(f func()) (sizes []int) {
	store := s.store
	defer func() { s.store = store }()
	s.store = spyStore{store, func(_ string, entries map[string]string) error {
		sizes = append(sizes, 0)
		for key := range entries {
			if strings.HasPrefix(key, "f/") {
				sizes[len(sizes)-1]++
			}
		}
		return nil
	}}
	f()
	return sizes
}

func TestWhatIsSaved(t *testing.T) {
	t.Parallel()
	scenario(t, "after each 100 changes", func(t *testing.T, s *service) {
		s.seed("a", 250)
		assert.Equal(t, []int{0, 250, 100, 100, 50, 0}, s.savesOf(func() { s.sync() }))
	})
	scenario(t, "after each second", func(t *testing.T, s *service) {
		s.seed("a", 3)
		s.handle = takesASecond
		assert.Equal(t, []int{0, 3, 1, 1, 1, 0}, s.savesOf(func() { s.sync() }))
	})
	scenario(t, "once for a page with no change", func(t *testing.T, s *service) {
		s.seed("a", 250)
		s.sync()
		wait(day)
		assert.Equal(t, []int{250, 0}, s.savesOf(func() { s.sync() }))
	})
	scenario(t, "nothing for a pass that finds nothing", func(t *testing.T, s *service) {
		s.org("empty")
		s.put("a", row{id: "x"})
		s.sync()
		assert.Empty(t, s.savesOf(func() { s.sync() }))
	})
}

func TestAPassThatCannotSave(t *testing.T) {
	t.Parallel()
	errFull := errors.New("the disk is full")
	scenario(t, "calls the handler no more", func(t *testing.T, s *service) {
		s.pageSize = 1
		s.seedOthers("a", scanner, "d", 3)
		s.store = spyStore{s.store, func(string, map[string]string) error { return map[bool]error{true: errFull}[len(s.changes) > 0] }}
		var err error
		assert.Equal(t, 1, s.timesAsked(scanner, func() { err = s.watcher(allKinds...).Sync(t.Context()) }))
		require.ErrorIs(t, err, errFull)
		assert.NotContains(t, err.Error(), "lock")
	})
	scenario(t, "is not repeated at once, even if it had yielded", func(t *testing.T, s *service) {
		s.seed("a", 100)
		s.seedOthers("a", scanner, "d", 1)
		s.handle = takesASecond
		s.store = spyStore{s.store, func(_ string, entries map[string]string) error {
			return map[bool]error{true: errFull}[entries["f/d-0"] != ""]
		}}
		s.run(watch.WithDASTFindings(), watch.WithInterval(time.Minute))
		wait(110 * time.Second)
		assert.Len(t, s.told(), 60)
	})
	scenario(t, "at the deadline has both errors", func(t *testing.T, s *service) {
		s.store = faultyStore{s.store, func(ctx context.Context) error { <-ctx.Done(); return errFull }}
		s.org("a")
		err := s.syncWithin(time.Minute)
		require.ErrorIs(t, err, errFull)
		require.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

// slowLocker ignores its context, and answers after a delay.
type slowLocker struct {
	watch.Store
	delay time.Duration
	err   error
}

func (l slowLocker) Lock(ctx context.Context, _ string) (lockCtx context.Context, unlock func(), err error) {
	wait(l.delay)
	return ctx, func() {}, l.err
}

type heldLocker struct{ watch.Store }

func (heldLocker) Lock(ctx context.Context, _ string) (lockCtx context.Context, unlock func(), err error) {
	<-ctx.Done()
	return nil, nil, context.Cause(ctx)
}

func TestALockerThatAnswersLate(t *testing.T) {
	t.Parallel()
	scenario(t, "with the lock is taken for one that is held", func(t *testing.T, s *service) {
		s.org("a")
		s.store = slowLocker{s.store, 6 * time.Second, nil}
		w := s.run()
		wait(time.Minute)
		assert.NotContains(t, fmt.Sprint(w.Status().Orgs[0].Err), "lost")
	})
	scenario(t, "and so is one that gives the cause of its context", func(t *testing.T, s *service) {
		s.org("a")
		s.store = heldLocker{s.store}
		w := s.run()
		wait(time.Minute)
		assert.NotContains(t, fmt.Sprint(w.Status().Orgs[0].Err), "locking the store")
	})
	for name, locker := range map[string]slowLocker{
		"with an error":          {delay: 6 * time.Second, err: errRefused},
		"or is itself cancelled": {delay: time.Second, err: context.Canceled},
	} {
		scenario(t, name, func(t *testing.T, s *service) {
			s.org("a")
			locker.Store = s.store
			s.store = locker
			w := s.run()
			wait(time.Minute)
			require.ErrorIs(t, w.Status().Orgs[0].Err, locker.err)
		})
	}
}

func TestTheOrderOfTheOrganizations(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		orgs, status int
		isSaved      bool
	}{
		"is saved if some did not catch up":     {7, 400, true},
		"but not if all did":                    {7, 0, false},
		"nor if all have their passes together": {6, 400, false},
	} {
		scenario(t, name, func(t *testing.T, s *service) {
			for i := range tt.orgs {
				s.org(fmt.Sprint(i))
			}
			s.fail("/findings", tt.status, "")
			var log bytes.Buffer
			assert.Equal(t, tt.status == 0, s.watcher(logTo(&log)).Sync(t.Context()) == nil)
			assert.NotContains(t, log.String(), "order")
			entries, err := s.store.Load(t.Context(), "_order")
			require.NoError(t, err)
			assert.Equal(t, tt.isSaved, entries["order"] != "")

			require.NoError(t, s.store.Save(t.Context(), "_order", map[string]string{"order": "damaged"}))
			_ = s.watcher(logTo(&log)).Sync(t.Context())
			assert.Equal(t, tt.orgs > 6, strings.Contains(log.String(), "cannot load the order"))
		})
	}
}

// lastMomentLocker loses its lock just after a save, and calls onUnlock in the end.
type lastMomentLocker struct {
	watch.Store
	lose, onUnlock func()
}

func (l *lastMomentLocker) Lock(ctx context.Context, _ string) (lockCtx context.Context, unlock func(), err error) {
	lockCtx, l.lose = context.WithCancel(ctx)
	return lockCtx, l.onUnlock, nil
}

func (l *lastMomentLocker) Save(ctx context.Context, orgID string, entries map[string]string) error {
	defer l.lose()
	return l.Store.Save(ctx, orgID, entries)
}

func TestWorkThatIsSavedHasNoErrorIfItsContextThenEnds(t *testing.T) {
	t.Parallel()
	scenario(t, "", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.sync()
		ctx, stop := context.WithCancel(t.Context())
		store := s.store
		s.store = &lastMomentLocker{Store: store, onUnlock: stop}
		require.NoError(t, s.watcher().Sync(ctx))
		require.NoError(t, s.watcher().Resend(t.Context()))
		s.store = store
		assert.Equal(t, []string{"updated a-0"}, s.sync())
	})
}
