package pgtest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
	"github.com/ptaas/ptaas/watch/pgstore"
)

var entry = map[string]string{"a": "1"}

func newDB(t *testing.T) *sql.DB {
	t.Helper()
	t.Parallel()
	return open(t, newSchema(t))
}

func newStore(t testing.TB, db *sql.DB, opts ...pgstore.Option) *pgstore.Store {
	t.Helper()
	store, err := pgstore.New(t.Context(), db, opts...)
	require.NoError(t, err)
	return store
}

func lock(t *testing.T, store *pgstore.Store) context.Context {
	t.Helper()
	held, unlock, err := store.Lock(t.Context(), "or_1")
	require.NoError(t, err)
	t.Cleanup(unlock)
	return held
}

func load(t *testing.T, store *pgstore.Store, orgID string) map[string]string {
	t.Helper()
	entries, err := store.Load(t.Context(), orgID)
	require.NoError(t, err)
	return entries
}

func TestReplicasCanStartTogether(t *testing.T) {
	db := newDB(t)
	var replicas sync.WaitGroup
	for range 8 {
		replicas.Go(func() {
			_, err := pgstore.New(t.Context(), db)
			assert.NoError(t, err)
		})
	}
	replicas.Wait()
}

func TestARoleThatMayNotCreateTables(t *testing.T) {
	t.Parallel()
	address, role := newSchema(t), "ptaas_test_"+strings.ToLower(rand.Text())
	admin, limited := open(t, address), open(t, address+"&role="+role)
	var schema string
	require.NoError(t, admin.QueryRowContext(t.Context(), "SELECT current_schema()").Scan(&schema))
	execute(t, admin, "CREATE ROLE "+role+"; GRANT USAGE ON SCHEMA "+schema+" TO "+role)
	t.Cleanup(func() { execute(t, admin, "DROP OWNED BY "+role+"; DROP ROLE "+role) })

	_, err := pgstore.New(t.Context(), limited)
	require.ErrorContains(t, err, "pgstore.Schema")

	execute(t, admin, pgstore.Schema+pgstore.Schema+"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA "+schema+" TO "+role)
	store := newStore(t, limited)
	require.NoError(t, store.Save(lock(t, store), "or_1", entry))
}

// The file is of the first format, and must never be changed.
func TestStoredTablesOpenWhole(t *testing.T) {
	db := newDB(t)
	dump, err := os.ReadFile("../../watch/pgstore/testdata/schema-1.sql")
	require.NoError(t, err)
	execute(t, db, string(dump))
	store := newStore(t, db)
	require.NoError(t, store.Save(lock(t, store), "or_1", entry))
	assert.Equal(t, map[string]string{"version": "2", "f/vl_1": `{"ok":true}`, "a": "1"}, load(t, store, "or_1"))

	execute(t, db, "INSERT INTO ptaas_watch_schema VALUES (2)")
	_, err = pgstore.New(t.Context(), db)
	require.ErrorContains(t, err, "later format, version 2")
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	errOf := func(_ *pgstore.Store, err error) error { return err }
	require.ErrorContains(t, errOf(pgstore.New(t.Context(), nil)), "database is nil")
	require.ErrorContains(t, errOf(pgstore.New(t.Context(), new(sql.DB), pgstore.WithName(""))), "WithName")
	require.ErrorContains(t, errOf(pgstore.New(t.Context(), new(sql.DB), pgstore.WithLease(30))), "WithLease")
}

func TestNamesKeepWatchersApart(t *testing.T) {
	db := newDB(t)
	one, other := newStore(t, db), newStore(t, db, pgstore.WithName("it's\x00\xff"))
	require.NoError(t, one.Save(lock(t, one), "or_1", entry))
	lock(t, other)
	assert.Empty(t, load(t, other, "or_1"))
}

func TestASaveIsAllOrNothing(t *testing.T) {
	store, tooLong := newStore(t, newDB(t)), ""
	for range 1000 {
		tooLong += rand.Text()
	}
	require.ErrorContains(t, store.Save(t.Context(), "or_1", map[string]string{"A": "1", tooLong: "2"}), "index row")
	assert.Empty(t, load(t, store, "or_1"))
}

func TestOnlyTheHolderOfALeaseCanSave(t *testing.T) {
	db := newDB(t)
	store := newStore(t, db)
	first := context.WithoutCancel(lock(t, store))
	require.ErrorContains(t, store.Save(t.Context(), "or_1", entry), "has no lease")
	require.NoError(t, store.Save(first, "or_2", entry), "nobody holds that one")

	execute(t, db, "UPDATE ptaas_watch_leases SET expires_at = now()")
	require.ErrorContains(t, store.Save(first, "or_1", entry), "has ended")
	second := lock(t, store)
	require.ErrorContains(t, store.Save(first, "or_1", entry), "has ended")
	assert.Empty(t, load(t, store, "or_1"))
	require.NoError(t, store.Save(second, "or_1", entry))
}

func TestALeaseIsRenewedUntilItIsLost(t *testing.T) {
	db := newDB(t)
	store := newStore(t, db, pgstore.WithLease(time.Second))
	held := lock(t, store)
	longerThanTheLease, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
	defer cancel()
	_, _, err := store.Lock(longerThanTheLease, "or_1")
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.NoError(t, held.Err())

	execute(t, db, "UPDATE ptaas_watch_leases SET expires_at = now()")
	<-held.Done()
	require.ErrorContains(t, context.Cause(held), "has ended")
}

// network stands between a pool and the server, and can fail.
type network struct {
	down, silent atomic.Bool
	statements   atomic.Int64
}

type failingConn struct {
	net.Conn
	network *network
}

func (c failingConn) Write(p []byte) (int, error) {
	switch {
	case c.network.down.Load():
		return 0, errors.Join(net.ErrClosed, c.Close())
	case c.network.silent.Load():
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (n *network) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	n.statements.Add(1)
	return ctx
}

func (*network) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

func newNetwork(t *testing.T) (*network, *sql.DB) {
	t.Helper()
	t.Parallel()
	config, err := pgx.ParseConfig(newSchema(t))
	require.NoError(t, err)
	n, dial := new(network), config.DialFunc
	config.Tracer = n
	config.DialFunc = func(ctx context.Context, kind, address string) (net.Conn, error) {
		conn, err := dial(ctx, kind, address)
		return failingConn{conn, n}, err
	}
	db := stdlib.OpenDB(*config)
	t.Cleanup(func() { _ = db.Close() })
	return n, db
}

func TestASaveIsOneStatement(t *testing.T) {
	n, db := newNetwork(t)
	store, entries := newStore(t, db), map[string]string{"deleted": ""}
	for range 5000 {
		entries[rand.Text()] = "x"
	}
	before := n.statements.Load()
	require.NoError(t, store.Save(t.Context(), "or_1", entries))
	assert.Equal(t, before+1, n.statements.Load())
	assert.Len(t, load(t, store, "or_1"), 5000)
}

func TestADatabaseThatFallsSilent(t *testing.T) {
	n, db := newNetwork(t)
	store := newStore(t, db, pgstore.WithLease(300*time.Millisecond))
	held := lock(t, store)
	n.silent.Store(true)
	defer n.silent.Store(false)
	<-held.Done()

	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, _, err := store.Lock(brief, "or_2")
	require.EqualError(t, err, "pgstore: the database did not respond", "it does not pass for a lock that is busy")
}

func TestAWatcherRecoversFromAnOutage(t *testing.T) {
	n, db := newNetwork(t)
	srv, delivered, failed := ptaastest.NewServer(t), make(chan string, 10), make(chan error)
	store := newStore(t, db, pgstore.WithLease(500*time.Millisecond))
	w, err := watch.New(srv.Client(), store, func(_ context.Context, c watch.Change) error {
		delivered <- c.ID
		return nil
	}, watch.WithInterval(10*time.Millisecond), watch.WithErrorHandler(func(err error) {
		select {
		case failed <- err:
		default:
		}
	}))
	require.NoError(t, err)
	srv.AddFinding(ptaas.Finding{ID: "before"})
	require.NoError(t, w.Sync(t.Context()))
	require.Equal(t, "before", <-delivered)

	n.down.Store(true)
	_, err = store.Load(t.Context(), srv.OrgID())
	require.Error(t, err, "never an empty store")
	srv.AddFinding(ptaas.Finding{ID: "during"})
	var running sync.WaitGroup
	running.Go(func() { _ = w.Run(t.Context()) })
	t.Cleanup(running.Wait)
	require.ErrorContains(t, <-failed, "pgstore")
	n.down.Store(false)
	assert.Equal(t, "during", <-delivered)
}
