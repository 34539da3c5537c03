package pgtest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/storetest"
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
func newPostgresStore(t testing.TB, driver string) watch.Store {
	t.Helper()
	db := newDatabase(t, driver).open()
	db.SetMaxOpenConns(1)
	store, err := pgstore.New(t.Context(), db)
	require.NoError(t, err)
	return store
}

func TestTheRulesOfAStore(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		storetest.Run(t, func(t testing.TB) watch.Store { return newPostgresStore(t, d.driver) })
		storetest.RunLocker(t, newPostgresStore(t, d.driver))
	})
}

// This is a recipe of docs/watch-operations.md, here with the two real stores.
func copyStore(ctx context.Context, client *ptaas.Client, from, to watch.Store) error {
	for org, err := range client.Orgs.List(nil).All(ctx) {
		if err != nil {
			return err
		}
		entries, err := from.Load(ctx, org.ID)
		if err != nil {
			return err
		}
		if err := to.Save(ctx, org.ID, entries); err != nil {
			return err
		}
	}
	return nil
}

func TestCopyingABoltStoreIntoPostgres(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		postgres, bolt, srv := d.store(), newBoltStore(t), ptaastest.NewServer(t)
		srv.AddFinding(ptaas.Finding{ID: "a"})
		srv.AddFinding(ptaas.Finding{ID: "b"})
		srv.AddOrg("Other").AddFinding(ptaas.Finding{})
		assert.Len(t, storetest.Sync(t, srv, bolt), 3)
		srv.DeleteFinding("b")

		require.NoError(t, copyStore(t.Context(), srv.Client(), bolt, postgres))
		srv.Advance(24 * time.Hour)
		assert.Equal(t, []string{"deleted b"}, storetest.Sync(t, srv, postgres))
	})
}

func TestTheServiceExample(t *testing.T) {
	t.Parallel()
	d := newDatabase(t, "pgx")
	service := exec.CommandContext(t.Context(), "go", "run", "-C", "../../../examples/service", ".")
	service.Env = append(withoutClientSettings(os.Environ()), "DATABASE_URL="+d.url.String())
	output, err := service.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Contains(t, string(output), `close the ticket of "vl_xss"`)

	assert.Positive(t, d.count("SELECT count(*) FROM ptaas_watch_entries"))
	assert.Zero(t, d.count("SELECT count(*) FROM ptaas_watch_leases"), "a clean stop releases them")
}

// withoutClientSettings keeps a developer's own PTAAS_ variables, and so a real service, out of a test.
func withoutClientSettings(env []string) []string {
	return slices.DeleteFunc(env, func(setting string) bool { return strings.HasPrefix(setting, "PTAAS_") })
}

// BenchmarkPostgresAgainstBolt compares a first pass over 100,000 findings in the two stores.
func BenchmarkPostgresAgainstBolt(b *testing.B) {
	srv := ptaastest.NewServer(b, ptaastest.WithRequestLogLimit(0))
	for range 100_000 {
		srv.AddFinding(ptaas.Finding{})
	}
	pass := func(store watch.Store) float64 {
		began := time.Now()
		require.Len(b, storetest.Sync(b, srv, store), 100_000)
		return time.Since(began).Seconds()
	}
	var postgres, bolt float64
	for b.Loop() {
		postgres, bolt = postgres+pass(newPostgresStore(b, "pgx")), bolt+pass(newBoltStore(b))
	}
	b.ReportMetric(postgres/bolt, "x-bolt-time")
}
