package watch_test

import (
	"testing"

	"github.com/ptaas/ptaas/internal/testing/storetest"
	"github.com/ptaas/ptaas/watch"
)

func TestTheMemoryStore(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(testing.TB) watch.Store { return watch.NewMemoryStore() })
	storetest.RunLocker(t, watch.NewMemoryStore())
}
