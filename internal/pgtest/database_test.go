package pgtest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
)

// newSchema returns the address of a new, empty schema, which is dropped when the test ends.
func newSchema(t testing.TB) string {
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
	admin, schema := open(t, server), "ptaas_test_"+strings.ToLower(rand.Text())
	execute(t, admin, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { execute(t, admin, "DROP SCHEMA "+schema+" CASCADE") })

	query := address.Query()
	query.Set("search_path", schema)
	address.RawQuery = query.Encode()
	return address.String()
}

// open returns a pool that is closed when the test ends.
func open(t testing.TB, address string) *sql.DB {
	t.Helper()
	db, err := sql.Open("pgx", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// execute runs statements that must succeed. It also works while the test cleans up.
func execute(t testing.TB, db *sql.DB, statements string) {
	t.Helper()
	if _, err := db.ExecContext(context.WithoutCancel(t.Context()), statements); err != nil {
		t.Fatal(err)
	}
}
