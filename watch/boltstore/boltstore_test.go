package boltstore_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/storetest"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
	"github.com/ptaas/ptaas/watch/boltstore"
)

func open(t testing.TB, path string) *boltstore.Store {
	t.Helper()
	store, err := boltstore.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func TestTheRulesOfAStore(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t testing.TB) watch.Store { return open(t, filepath.Join(t.TempDir(), "watch.db")) })
	assert.NotImplements(t, (*watch.Locker)(nil), new(boltstore.Store), "its file has one user")
}

func TestSaveAndLoad(t *testing.T) {
	t.Parallel()
	path, ctx := filepath.Join(t.TempDir(), "watch.db"), t.Context()
	store := open(t, path)
	require.NoError(t, store.Save(ctx, "or_1", map[string]string{"a": "1", "b": "2", "c": "3"}))
	require.NoError(t, store.Save(ctx, "or_1", map[string]string{"a": "", "b": "4", "never": ""}))
	require.NoError(t, store.Save(ctx, "meta", map[string]string{"version": "9"}))
	require.Error(t, store.Save(ctx, "or_1", map[string]string{"c": "5", strings.Repeat("z", 1<<16): "too long"}))

	_, err := boltstore.Open(path)
	require.ErrorContains(t, err, "in use by another process")
	require.NoError(t, store.Close())
	require.NoError(t, os.Chmod(path, 0o644))

	store = open(t, path)
	for org, want := range map[string]map[string]string{"or_1": {"b": "4", "c": "3"}, "or_2": {}} {
		got, err := store.Load(ctx, org)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	files, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	require.Len(t, files, 1)
	if info, err := files[0].Info(); assert.NoError(t, err) && runtime.GOOS != "windows" {
		assert.Equal(t, os.FileMode(0o600), info.Mode())
	}
}

// fileWith returns the path of a new file that holds data.
func fileWith(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "watch.db")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

// The file is of the first format, and must never be changed.
func firstStore(t *testing.T) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/watch-1.db")
	require.NoError(t, err)
	return data
}

// firstService is the service as it was when the first store was made. Its first finding has
// every field, so that the test sees any change to the hash.
func firstService(t *testing.T) *ptaastest.Server {
	t.Helper()
	data, err := os.ReadFile("../../testdata/resources-1.json")
	require.NoError(t, err)
	var stored struct{ Finding ptaas.Finding }
	require.NoError(t, json.Unmarshal(data, &stored))
	f := stored.Finding
	f.CVEs, f.Extra = []ptaas.CVE{{ID: "CVE-1", ThreatIntel: []byte(`{"b":1,"a":2}`)}}, map[string]json.RawMessage{"kev_listed": []byte("true")}

	srv := ptaastest.NewServer(t)
	srv.AddPentest(ptaas.Pentest{ID: "pt_1", AssetID: srv.AddAsset(ptaas.Asset{ID: "as_1"}).ID})
	plain := ptaas.Finding{ID: "vl_0", Tag: "#0", Title: "XSS", State: "carried_over", CreatedAt: f.CreatedAt, Log: []ptaas.LogEntry{}}
	srv.AddFinding(plain)
	srv.AddFinding(f)
	plain.ID, plain.State, plain.PredecessorID = "vl_2", "need_fix", "vl_1"
	srv.AddFinding(plain)
	return srv
}

func syncOnce(t testing.TB, srv *ptaastest.Server, store watch.Store) (told []string) {
	t.Helper()
	w, err := watch.New(srv.Client(), store, func(_ context.Context, c watch.Change) error {
		told = append(told, fmt.Sprint(c.Kind, " ", c.ID, " of ", c.RootID, " from ", c.PreviousState))
		return nil
	})
	require.NoError(t, err)
	require.NoError(t, w.Sync(t.Context()))
	return told
}

func TestAStoredStoreOpensWhole(t *testing.T) {
	t.Parallel()
	srv, store := firstService(t), open(t, fileWith(t, firstStore(t)))
	assert.Empty(t, syncOnce(t, srv, store))
	assert.NotEmpty(t, srv.Requests()[1].Query.Get("updated_at_gte"), "it resumes at the checkpoint")

	srv.Advance(25 * time.Hour)
	assert.Empty(t, syncOnce(t, srv, store), "an audit replaces the old hashes silently")

	srv.DeleteFinding("vl_2")
	srv.Advance(25 * time.Hour)
	assert.Equal(t, []string{"deleted vl_2 of vl_0 from need_fix", "updated vl_1 of vl_0 from need_fix"}, syncOnce(t, srv, store))
}

// secondService is the service as it was when the store of format 2 was made. The handler had
// refused vl_3, and an audit had failed at its first page.
func secondService(t *testing.T) *ptaastest.Server {
	t.Helper()
	srv := firstService(t)
	srv.AddFinding(ptaas.Finding{ID: "vl_3", Tag: "#3", Title: "CSRF", CreatedAt: srv.Now(), Log: []ptaas.LogEntry{}})
	srv.Advance(25 * time.Hour)
	return srv
}

// The file must never be changed.
func TestAStoreOfFormat2OpensWhole(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile("testdata/watch-2.db")
	require.NoError(t, err)
	srv, store := secondService(t), open(t, fileWith(t, data))
	w, err := watch.New(srv.Client(), store, func(context.Context, watch.Change) error { return errors.New("refused") })
	require.NoError(t, err)
	require.EqualError(t, w.Sync(t.Context()), `watch: organization "`+srv.OrgID()+`": finding "vl_3", attempt 3: refused`)

	srv.DeleteFinding("vl_2")
	srv.Advance(25 * time.Hour)
	assert.Equal(t, []string{"added vl_3 of vl_3 from ", "deleted vl_2 of vl_0 from need_fix", "updated vl_1 of vl_0 from need_fix"}, syncOnce(t, srv, store))
}

func TestADeletionDuringAnUpgradeIsDelivered(t *testing.T) {
	t.Parallel()
	for fixture, newService := range map[string]func(*testing.T) *ptaastest.Server{"watch-1.db": firstService, "watch-2.db": secondService} {
		data, err := os.ReadFile("testdata/" + fixture)
		require.NoError(t, err)
		srv := newService(t)
		srv.DeleteFinding("vl_2")
		assert.Contains(t, syncOnce(t, srv, open(t, fileWith(t, data))), "deleted vl_2 of vl_0 from need_fix", fixture)
	}
}

func TestSaveFailsIfTheFileIsNoLongerTheStore(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be deleted")
	}
	for name, harm := range map[string]func(path string, backup []byte) error{
		"deleted":     func(path string, _ []byte) error { return os.Remove(path) },
		"replaced":    func(path string, backup []byte) error { return os.Rename(fileWith(t, backup), path) },
		"overwritten": func(path string, backup []byte) error { return os.WriteFile(path, backup, 0o600) },
	} {
		path := fileWith(t, firstStore(t))
		store := open(t, path)
		require.NoError(t, store.Save(t.Context(), "or_1", map[string]string{"a": "1"}))
		require.NoError(t, harm(path, firstStore(t)))
		for range 2 {
			require.ErrorContains(t, store.Save(t.Context(), "or_1", map[string]string{"a": "2"}), "deleted or replaced", name)
		}
	}
}

func TestARelativePathSurvivesAChangeOfDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	store := open(t, "watch.db")
	t.Chdir(t.TempDir())
	require.NoError(t, store.Save(t.Context(), "or_1", map[string]string{"a": "1"}))
}

func TestABadFileIsNeverTakenForAnEmptyStore(t *testing.T) {
	t.Parallel()
	good := firstStore(t)
	edited := func(edit func(*bbolt.Tx) error) []byte {
		path := fileWith(t, good)
		db, err := bbolt.Open(path, 0o600, nil)
		require.NoError(t, err)
		require.NoError(t, errors.Join(db.Update(edit), db.Close()))
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		return data
	}
	for want, files := range map[string][][]byte{
		"later format, version 2":       {edited(func(tx *bbolt.Tx) error { return tx.Bucket([]byte("meta")).Put([]byte("version"), []byte("2")) })},
		"empty. If it is a placeholder": {{}},
		"damaged": {
			[]byte("not a store"), good[:100], good[:8192], good[:12288], make([]byte, len(good)),
			slices.Concat(good[:8192], make([]byte, len(good)-8192)),
			bytes.ReplaceAll(good, []byte("f/vl_2"), []byte("f/vl_3")),
			edited(func(tx *bbolt.Tx) error { return tx.DeleteBucket([]byte("meta")) }),
			edited(func(tx *bbolt.Tx) error { return tx.DeleteBucket([]byte("org/" + firstService(t).OrgID())) }),
		},
	} {
		for i, data := range files {
			path := fileWith(t, data)
			_, err := boltstore.Open(path)
			require.ErrorContains(t, err, want, "file %d", i)
			after, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, data, after, "it is left as it was")
		}
	}
}

// BenchmarkFirstPass compares a first pass over 100,000 findings with one over 10,000. A tenth
// of them are carried over, and each has 3 KB of text.
func BenchmarkFirstPass(b *testing.B) {
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1e6
	}
	type cost struct{ seconds, bytes, heap float64 }
	pass := func(n int) (c cost) {
		srv, path, text := ptaastest.New(), filepath.Join(b.TempDir(), "watch.db"), strings.Repeat("x", 3000)
		defer srv.Close()
		first, later := srv.AddPentest(ptaas.Pentest{}), srv.AddPentest(ptaas.Pentest{})
		for i := range n * 9 / 10 {
			if f := srv.AddFinding(ptaas.Finding{PentestID: first.ID, Description: text}); i%9 == 0 {
				srv.CarryOver(f.ID, later.ID)
			}
		}
		store, before, began := open(b, path), live(), time.Now()
		w, err := watch.New(srv.Client(), store, func(context.Context, watch.Change) error {
			if n--; n == 0 {
				c.seconds, c.heap = time.Since(began).Seconds(), live()-before
			}
			return nil
		})
		require.NoError(b, errors.Join(err, w.Sync(b.Context())))
		entries, err := store.Load(b.Context(), srv.OrgID())
		require.NoError(b, err)
		for key, value := range entries {
			c.bytes += float64(len(key) + len(value))
		}
		return c
	}
	var small, large cost
	for b.Loop() {
		s, l := pass(10_000), pass(100_000)
		small, large = cost{small.seconds + s.seconds, s.bytes, s.heap}, cost{large.seconds + l.seconds, l.bytes, l.heap}
	}
	b.ReportMetric(large.seconds/small.seconds, "x-10k-time")
	b.ReportMetric(large.bytes/small.bytes, "x-10k-bytes")
	b.ReportMetric(large.heap, "heap-MB")
}
