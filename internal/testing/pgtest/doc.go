// Package pgtest has the tests that need PostgreSQL. It is a module of its own, so that programs which
// import the SDK inherit no database driver.
//
// The tests run on the server whose URL is in PTAAS_TEST_POSTGRES. If that variable is not set, they are skipped,
// unless PTAAS_TEST_NEED_POSTGRES is set, in which case they fail.
package pgtest
