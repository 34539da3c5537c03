// Package pgtest gives a test a PostgreSQL schema of its own. The test has to import the driver "pgx".
package pgtest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"strings"
	"testing"
)

// URL returns the address of a new, empty schema, which is dropped when the test ends. It skips the
// test unless PTAAS_TEST_POSTGRES holds the URL of a server.
func URL(t testing.TB) string {
	t.Helper()
	server := os.Getenv("PTAAS_TEST_POSTGRES")
	if server == "" {
		t.Skip("PTAAS_TEST_POSTGRES is not set")
	}
	address, err := url.Parse(server)
	if err != nil {
		t.Fatal("PTAAS_TEST_POSTGRES is not a URL such as postgres://user@127.0.0.1/db")
	}
	admin, schema := Open(t, server), "ptaas_test_"+strings.ToLower(rand.Text())
	Exec(t, admin, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { Exec(t, admin, "DROP SCHEMA "+schema+" CASCADE") })

	query := address.Query()
	query.Set("search_path", schema)
	address.RawQuery = query.Encode()
	return address.String()
}

// Open returns a pool that is closed when the test ends.
func Open(t testing.TB, address string) *sql.DB {
	t.Helper()
	db, err := sql.Open("pgx", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// Exec runs statements that must succeed. It also works while the test cleans up.
func Exec(t testing.TB, db *sql.DB, statements string) {
	t.Helper()
	if _, err := db.ExecContext(context.WithoutCancel(t.Context()), statements); err != nil {
		t.Fatal(err)
	}
}
