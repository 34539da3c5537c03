package pgtest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas/watch/pgstore"
)

// database is a new, empty schema, which is dropped when the test ends, and a driver to reach it with.
type database struct {
	t      testing.TB
	driver string
	url    url.URL
	admin  *sql.DB
}

// onEachDriver runs a parallel test with pgx and with lib/pq.
func onEachDriver(t *testing.T, test func(*testing.T, database)) {
	t.Helper()
	t.Parallel()
	for name, driver := range map[string]string{"pgx": "pgx", "pq": "postgres"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newDatabase(t, driver))
		})
	}
}

func newDatabase(t testing.TB, driver string) database {
	t.Helper()
	server := os.Getenv("PTAAS_TEST_POSTGRES")
	switch {
	case server != "":
	case os.Getenv("PTAAS_TEST_NEED_POSTGRES") != "":
		t.Fatal("PTAAS_TEST_NEED_POSTGRES is set, and PTAAS_TEST_POSTGRES is not")
	default:
		t.Skip("PTAAS_TEST_POSTGRES is not set")
	}
	address, err := url.Parse(server)
	if err != nil {
		t.Fatal("PTAAS_TEST_POSTGRES is not a URL such as postgres://user@127.0.0.1/db")
	}
	schema := "ptaas_test_" + strings.ToLower(rand.Text())
	d := database{t: t, driver: driver, url: *address}.with("search_path", schema)
	d.admin = d.open()
	d.exec("CREATE SCHEMA " + schema)
	t.Cleanup(func() { d.dropSchema(schema) })
	return d
}

// dropSchema tries again after a deadlock. A statement that the test held back can arrive as the test
// ends, and lock the tables in another order.
func (d database) dropSchema(schema string) {
	d.t.Helper()
	d.exec(`DO $$ BEGIN LOOP
		BEGIN
			DROP SCHEMA ` + schema + ` CASCADE;
			RETURN;
		EXCEPTION WHEN deadlock_detected THEN NULL;
		END;
	END LOOP; END $$`)
}

// with returns the database under another setting of its connections.
func (d database) with(setting, value string) database {
	query := d.url.Query()
	query.Set(setting, value)
	d.url.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	return d
}

// open returns a pool that is closed when the test ends.
func (d database) open() *sql.DB {
	d.t.Helper()
	db, err := sql.Open(d.driver, d.url.String())
	require.NoError(d.t, err)
	d.t.Cleanup(func() { _ = db.Close() })
	return db
}

// store returns a store that has a pool of its own.
func (d database) store(opts ...pgstore.Option) *pgstore.Store {
	d.t.Helper()
	store, err := pgstore.New(d.t.Context(), d.open(), opts...)
	require.NoError(d.t, err)
	return store
}

// exec runs statements that must succeed. It also works while the test cleans up.
func (d database) exec(statements string) {
	d.t.Helper()
	_, err := d.admin.ExecContext(context.WithoutCancel(d.t.Context()), statements)
	require.NoError(d.t, err)
}

func (d database) count(query string) (n int) {
	d.t.Helper()
	require.NoError(d.t, d.admin.QueryRowContext(d.t.Context(), query).Scan(&n))
	return n
}

// failFirst has the first few writes to a table fail with an SQLSTATE. The sequence "writes" counts them all.
func (d database) failFirst(few, table, state string) {
	d.exec(`CREATE SEQUENCE writes;
		CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF nextval('writes') <= ` + few + ` THEN RAISE SQLSTATE '` + state + `'; END IF;
			RETURN NULL;
		END $$;
		CREATE CONSTRAINT TRIGGER fail AFTER INSERT OR UPDATE ON ` + table + ` INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION fail()`)
}

var entry = map[string]string{"a": "1"}

// within returns a context that ends after some time, so that a test fails in place of hanging.
func within(t testing.TB, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

// patience is far longer than anything that a test waits for should take.
const patience = 20 * time.Second

// await returns what f does, and fails the test if f hangs.
func await[T any](t *testing.T, f func() T) T {
	t.Helper()
	done := make(chan T, 1)
	go func() { done <- f() }()
	select {
	case result := <-done:
		return result
	case <-time.After(patience):
		panic(t.Name() + " hangs")
	}
}

// awaitEnd returns why a context has ended.
func awaitEnd(ctx context.Context, t *testing.T) error {
	t.Helper()
	return await(t, func() error {
		<-ctx.Done()
		return context.Cause(ctx)
	})
}

func lock(t *testing.T, store *pgstore.Store) context.Context {
	t.Helper()
	lockCtx, unlock, err := store.Lock(t.Context(), "or_1")
	require.NoError(t, err)
	t.Cleanup(unlock)
	return lockCtx
}

// requireLocked fails unless another store is kept out of the organization for some time.
func requireLocked(t *testing.T, d database, duration time.Duration) {
	t.Helper()
	_, _, err := d.store().Lock(within(t, duration), "or_1")
	require.Error(t, err)
}

func load(t *testing.T, store *pgstore.Store, orgID string) map[string]string {
	t.Helper()
	entries, err := store.Load(t.Context(), orgID)
	require.NoError(t, err)
	return entries
}
