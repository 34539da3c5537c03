// Package storetest has the tests that every [watch.Store] must pass.
package storetest

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
)

// Run tests each rule on a new store.
func Run(t *testing.T, newStore func(testing.TB) watch.Store) {
	for rule, check := range map[string]func(*testing.T, watch.Store){
		"sets and deletes": setsAndDeletes, "keeps any text": keepsAnyText, "serves a watcher": servesAWatcher,
	} {
		t.Run(rule, func(t *testing.T) {
			t.Parallel()
			check(t, newStore(t))
		})
	}
}

// Sync makes a pass that must succeed, and returns the kind and id of each change.
func Sync(t testing.TB, srv *ptaastest.Server, store watch.Store) (changes []string) {
	t.Helper()
	w, err := watch.New(srv.Client(), store, func(_ context.Context, c watch.Change) error {
		changes = append(changes, string(c.Kind)+" "+c.ID)
		return nil
	})
	require.NoError(t, errors.Join(err, w.Sync(t.Context())))
	return changes
}

func load(t *testing.T, store watch.Store, orgID string) map[string]string {
	t.Helper()
	entries, err := store.Load(t.Context(), orgID)
	require.NoError(t, err)
	return entries
}

func setsAndDeletes(t *testing.T, store watch.Store) {
	assert.Empty(t, load(t, store, "or_1"))
	require.NoError(t, store.Save(t.Context(), "or_1", map[string]string{"a": "1", "b": "2", "c": "3"}))
	require.NoError(t, store.Save(t.Context(), "or_2", map[string]string{"a": "5"}))
	require.NoError(t, store.Save(t.Context(), "or_1", map[string]string{"a": "", "b": "4", "never": ""}))
	require.NoError(t, store.Save(t.Context(), "or_1", nil))
	load(t, store, "or_1")["c"] = "changed by the caller"
	assert.Equal(t, map[string]string{"b": "4", "c": "3"}, load(t, store, "or_1"))
	assert.Equal(t, map[string]string{"a": "5"}, load(t, store, "or_2"))
}

func keepsAnyText(t *testing.T, store watch.Store) {
	entries := map[string]string{"long": strings.Repeat("x", 100_000)}
	for _, text := range []string{`'); DROP TABLE ptaas_watch_entries; --`, `"\`, "a\x00b", "\xff\xfe", "$1", "é", `\x41`} {
		entries[text] = text
		require.NoError(t, store.Save(t.Context(), text, entries))
		assert.Equal(t, entries, load(t, store, text))
	}
}

func servesAWatcher(t *testing.T, store watch.Store) {
	srv := ptaastest.NewServer(t)
	srv.AddFinding(ptaas.Finding{ID: "gone"})
	for range 249 {
		srv.AddFinding(ptaas.Finding{})
	}
	assert.Len(t, Sync(t, srv, store), 250)
	srv.DeleteFinding("gone")
	srv.Advance(24 * time.Hour)
	assert.Equal(t, []string{"deleted gone"}, Sync(t, srv, store))
	srv.Advance(24 * time.Hour)
	assert.Empty(t, Sync(t, srv, store))
}

// RunLocker tests a store that is also a [watch.Locker].
func RunLocker(t *testing.T, store watch.Store) {
	locker := store.(watch.Locker)
	ctx, stop := context.WithCancel(t.Context())
	held, unlock, err := locker.Lock(ctx, "or_1")
	require.NoError(t, err)
	_, unlockOther, err := locker.Lock(t.Context(), "or_2")
	require.NoError(t, err)
	unlockOther()

	stop()
	require.Error(t, held.Err())
	lastSave := store.Save(context.WithoutCancel(held), "or_1", map[string]string{"a": "1"})
	require.NoError(t, lastSave, "the last save of a clean stop")
	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, _, err = locker.Lock(brief, "or_1")
	require.ErrorIs(t, err, context.DeadlineExceeded)

	unlock()
	unlock()
	held, unlock, err = locker.Lock(t.Context(), "or_1")
	require.NoError(t, err)
	unlock()
	require.Error(t, held.Err())
}
