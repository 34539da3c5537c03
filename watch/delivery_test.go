package watch_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas/watch"
)

func TestTheHandlersTimeout(t *testing.T) {
	t.Parallel()
	scenario(t, "does not undo a call that succeeds late", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.handle = func(context.Context, watch.Change) error { wait(time.Hour); return nil }
		assert.Equal(t, []string{"added a-0"}, s.sync())
	})
	scenario(t, "is not blamed for other errors", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.refuse("a", day)
		assert.Equal(t, errRefused, findingError(t, s.syncWithin(time.Minute)).Err)
		s.refuse("a", 0)
		assert.Equal(t, errRefused, findingError(t, s.syncWithin(time.Minute)).Err)
	})
	scenario(t, "is whole for a retry if there is no deadline", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.refuse("a", 0)
		require.Error(t, s.watcher().Sync(t.Context()))
		s.handle = func(ctx context.Context, _ watch.Change) error { wait(9 * time.Minute); return ctx.Err() }
		assert.Equal(t, []string{"added a-0"}, s.sync())
	})
}

func TestWhatIsNoFailureOfAFinding(t *testing.T) {
	t.Parallel()
	scenario(t, "waiting for the handler until the deadline", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.seed("b", 1)
		s.handle = func(context.Context, watch.Change) error { wait(time.Hour); return nil }
		require.NotErrorAs(t, s.syncWithin(time.Minute), new(*watch.FindingError))
	})
	scenario(t, "a stop during its request", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.sync()
		s.fail("/findings/a-0", hang, "")
		ctx, stop := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, stop)
		require.EqualError(t, s.notify(s.watcher(), "a-0").Sync(ctx), `watch: organization "a": context canceled`)
	})
}

func TestAStopIsReportedAsNothingElse(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"/findings", "/assets", scanner} {
		scenario(t, path, func(t *testing.T, s *service) {
			s.seed("a", 1)
			s.fail(path, hang, "")
			ctx, stop := context.WithCancel(t.Context())
			time.AfterFunc(time.Second, stop)
			err := s.watcher(allKinds...).Sync(ctx)
			require.ErrorIs(t, err, context.Canceled)
			assert.NotRegexp(t, "listing|catching up|lock", err)

			var log bytes.Buffer
			ctx, stop = context.WithCancel(t.Context())
			time.AfterFunc(time.Second, stop)
			require.ErrorIs(t, s.watcher(append(allKinds, logTo(&log))...).Run(ctx), context.Canceled)
			assert.NotContains(t, log.String(), "ERROR")
		})
	}
}
