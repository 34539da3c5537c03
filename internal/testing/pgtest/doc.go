// Package pgtest has the tests that need PostgreSQL. It is a module of its own, so that programs which
// import the SDK inherit no database driver.
//
// The tests run on the server whose URL is in PTAAS_TEST_POSTGRES. Without one they skip or, if
// PTAAS_TEST_NEED_POSTGRES is set, they fail.
package pgtest
