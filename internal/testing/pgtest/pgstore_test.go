package pgtest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
	"github.com/ptaas/ptaas/watch/pgstore"
)

func TestEveryIsolation(t *testing.T) {
	t.Parallel()
	for _, isolation := range []string{"read committed", "repeatable read", "serializable"} {
		t.Run(isolation, func(t *testing.T) {
			onEachDriver(t, func(t *testing.T, d database) {
				db := d.with("default_transaction_isolation", isolation).open()
				var replicas sync.WaitGroup
				for i := range 20 {
					replicas.Go(func() {
						if store, err := pgstore.New(t.Context(), db); assert.NoError(t, err) {
							addOne(t, store, fmt.Sprint("or_", i%4))
						}
					})
				}
				replicas.Wait()
				assert.Equal(t, 4, d.count("SELECT count(*) FROM ptaas_watch_entries WHERE value = '11111'"))
				assert.Zero(t, d.count("SELECT count(*) FROM ptaas_watch_leases"))
			})
		})
	}
}

// addOne loses a digit if it is not alone under the lock.
func addOne(t *testing.T, store *pgstore.Store, orgID string) {
	lockCtx, unlock, err := store.Lock(within(t, patience), orgID)
	if assert.NoError(t, err) {
		defer unlock()
		entries, err := store.Load(lockCtx, orgID)
		assert.NoError(t, errors.Join(err, store.Save(lockCtx, orgID, map[string]string{"count": entries["count"] + "1"})))
	}
}

func TestOnlyAStatementThatMetAnotherIsRetried(t *testing.T) {
	t.Parallel()
	for state, writes := range map[string]int{"40001": 3, "40P01": 3, "23505": 3, "55P03": 1, "25006": 1} {
		t.Run(state, func(t *testing.T) {
			onEachDriver(t, func(t *testing.T, d database) {
				store := d.store()
				d.failFirst("2", "ptaas_watch_entries", state)
				lockCtx := lock(t, store)
				err := store.Save(lockCtx, "or_1", entry)
				assert.Equal(t, writes == 1, err != nil, "%v", err)
				assert.Equal(t, writes, d.count("SELECT last_value FROM writes"))
				require.NoError(t, store.Save(lockCtx, "or_1", nil), "a refusal leaves the lease alone")
			})
		})
	}
}

func TestARoleThatMayNotCreateTables(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		role, schema := "ptaas_test_"+strings.ToLower(rand.Text()), d.url.Query().Get("search_path")
		d.exec("CREATE ROLE " + role + "; GRANT USAGE ON SCHEMA " + schema + " TO " + role)
		t.Cleanup(func() { d.exec("DROP OWNED BY " + role + "; DROP ROLE " + role) })

		_, err := pgstore.New(t.Context(), d.with("role", role).open())
		require.ErrorContains(t, err, "pgstore.Schema")
		_, err = pgstore.New(t.Context(), d.with("default_transaction_read_only", "on").open())
		require.ErrorContains(t, err, "read-only")
		assert.NotContains(t, err.Error(), "role")

		d.exec(pgstore.Schema + pgstore.Schema + "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA " + schema + " TO " + role)
		store := d.with("role", role).store()
		require.NoError(t, store.Save(lock(t, store), "or_1", entry))
	})
}

// The file is of the first format, and must never be changed.
func TestStoredTablesOpenWhole(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		dump, err := os.ReadFile("../../../watch/pgstore/testdata/schema-1.sql")
		require.NoError(t, err)
		d.exec(string(dump))
		store := d.store()
		require.NoError(t, store.Save(lock(t, store), "or_1", entry))
		assert.Equal(t, map[string]string{"version": "2", "f/vl_1": `{"ok":true}`, "a": "1"}, load(t, store, "or_1"))

		d.exec("INSERT INTO ptaas_watch_schema VALUES (2)")
		_, err = pgstore.New(t.Context(), d.open())
		require.ErrorContains(t, err, "later format, version 2")
	})
}

func TestADeletionDuringAnUpgradeIsDelivered(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		dump, err := os.ReadFile("../../../watch/pgstore/testdata/schema-1.sql")
		require.NoError(t, err)
		d.exec(string(dump))
		srv := ptaastest.NewServer(t)
		d.exec("UPDATE ptaas_watch_entries SET org = '" + srv.OrgID() + "'")
		var told []string
		w, err := watch.New(srv.Client(), d.store(), func(_ context.Context, c watch.Change) error {
			told = append(told, string(c.Kind)+" "+c.ID)
			return nil
		})
		require.NoError(t, err)
		require.NoError(t, w.Sync(t.Context()))
		assert.Equal(t, []string{"deleted vl_1"}, told)
	})
}

func TestADumpOfTheSchemaAlone(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		d.exec(pgstore.Schema + "DELETE FROM ptaas_watch_schema")
		require.NoError(t, d.store().Save(t.Context(), "or_1", entry))
	})
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	errOf := func(_ *pgstore.Store, err error) error { return err }
	require.ErrorContains(t, errOf(pgstore.New(t.Context(), nil)), "database is nil")
	require.ErrorContains(t, errOf(pgstore.New(t.Context(), new(sql.DB), pgstore.WithName(""))), "WithName")
	require.ErrorContains(t, errOf(pgstore.New(t.Context(), new(sql.DB), pgstore.WithLease(30))), "WithLease")
}

func TestNamesKeepWatchersApart(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		one, other := d.store(), d.store(pgstore.WithName("it's\x00\xff"))
		require.NoError(t, one.Save(lock(t, one), "or_1", entry))
		lock(t, other)
		assert.Empty(t, load(t, other, "or_1"))
	})
}

func TestASaveIsAllOrNothing(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		store, tooLong := d.store(), ""
		for range 1000 {
			tooLong += rand.Text()
		}
		require.ErrorContains(t, store.Save(t.Context(), "or_1", map[string]string{"A": "1", tooLong: "2"}), "index row")
		assert.Empty(t, load(t, store, "or_1"))
	})
}

func TestASaveIsOneStatement(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		d, n := d.behindNetwork()
		store, entries := d.store(), map[string]string{"deleted": ""}
		for range 5000 {
			entries[rand.Text()] = "x"
		}
		const endOfAMessage = "S\x00\x00\x00\x04" // One prepares a statement, and one runs it.
		before := n.countSent(endOfAMessage)
		require.NoError(t, store.Save(t.Context(), "or_1", entries))
		assert.Equal(t, before+2, n.countSent(endOfAMessage))
		assert.Len(t, load(t, store, "or_1"), 5000)
	})
}
