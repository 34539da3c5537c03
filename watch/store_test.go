package watch_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/pgtest"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
	"github.com/ptaas/ptaas/watch/boltstore"
	"github.com/ptaas/ptaas/watch/pgstore"
)

func newBoltStore(t testing.TB) watch.Store {
	t.Helper()
	store, err := boltstore.Open(filepath.Join(t.TempDir(), "watch.db"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

// newPostgresStore has a pool of one connection, which is the hardest case.
func newPostgresStore(t testing.TB) watch.Store {
	t.Helper()
	db := pgtest.Open(t, pgtest.URL(t))
	db.SetMaxOpenConns(1)
	store, err := pgstore.New(t.Context(), db)
	require.NoError(t, err)
	return store
}

func TestEveryStore(t *testing.T) {
	t.Parallel()
	for name, newStore := range map[string]func(testing.TB) watch.Store{
		"memory": func(testing.TB) watch.Store { return watch.NewMemoryStore() }, "bolt": newBoltStore, "postgres": newPostgresStore,
	} {
		for rule, check := range map[string]func(*testing.T, watch.Store){
			"sets and deletes": setsAndDeletes, "keeps any text": keepsAnyText, "serves a watcher": servesAWatcher, "locks": locks,
		} {
			t.Run(name+"/"+rule, func(t *testing.T) {
				t.Parallel()
				check(t, newStore(t))
			})
		}
	}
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
	r := newRig(t)
	r.store = store
	ids := r.addMany(250)
	assert.Len(t, r.sync(), 250)
	r.DeleteFinding(ids[0])
	assert.Equal(t, []string{"deleted " + ids[0]}, r.fullSync())
	assert.Empty(t, r.fullSync())
}

func locks(t *testing.T, store watch.Store) {
	locker, ok := store.(watch.Locker)
	if _, isBolt := store.(*boltstore.Store); isBolt {
		assert.False(t, ok, "its file has one user")
		return
	}
	ctx, stop := context.WithCancel(t.Context())
	held, unlock, err := locker.Lock(ctx, "or_1")
	require.NoError(t, err)
	_, unlockOther, err := locker.Lock(t.Context(), "or_2")
	require.NoError(t, err)
	unlockOther()

	stop()
	require.Error(t, held.Err())
	require.NoError(t, store.Save(context.WithoutCancel(held), "or_1", map[string]string{"a": "1"}), "the last save of a clean stop")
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

// BenchmarkPostgresAgainstBolt compares a first pass over 100,000 findings in the two stores.
func BenchmarkPostgresAgainstBolt(b *testing.B) {
	srv := ptaastest.NewServer(b, ptaastest.WithRequestLogLimit(0))
	for range 100_000 {
		srv.AddFinding(ptaas.Finding{})
	}
	pass := func(store watch.Store) float64 {
		delivered, began := 0, time.Now()
		w, err := watch.New(srv.Client(), store, func(context.Context, watch.Change) error { delivered++; return nil })
		require.NoError(b, errors.Join(err, w.Sync(b.Context())))
		require.Equal(b, 100_000, delivered)
		return time.Since(began).Seconds()
	}
	var postgres, bolt float64
	for b.Loop() {
		postgres, bolt = postgres+pass(newPostgresStore(b)), bolt+pass(newBoltStore(b))
	}
	b.ReportMetric(postgres/bolt, "x-bolt-time")
}
