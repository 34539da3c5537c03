package pgstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

var errNoResponse = errors.New("the database did not respond")

// query runs a statement that is safe to execute twice, and returns its rows. The scan callback returns the
// destinations for the columns of a row.
func query[Row any](ctx context.Context, s *Store, scan func(*Row) []any, statement string, args ...any) ([]Row, error) {
	return bounded(ctx, s, func(ctx context.Context, onRow func()) ([]Row, error) {
		rows, err := s.db.QueryContext(ctx, statement, args...)
		if err != nil {
			return nil, err
		}
		return readRows(rows, scan, onRow)
	})
}

// queryAtMostOnce runs a statement that must not be executed twice, such as a save or taking a lease. It uses one fixed
// connection. Otherwise, if the connection dropped, database/sql could resend the statement on another connection, and
// the first statement might still arrive.
func queryAtMostOnce(ctx context.Context, s *Store, statement string, args ...any) ([]bool, error) {
	return bounded(ctx, s, func(ctx context.Context, onRow func()) ([]bool, error) {
		conn, err := s.db.Conn(ctx)
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		rows, err := conn.QueryContext(ctx, statement, args...)
		if err != nil {
			return nil, err
		}
		return readRows(rows, oneColumn[bool], onRow)
	})
}

// bounded runs a statement with a timeout, and retries it if it was rolled back because of a conflict with another
// statement. Every statement of the store goes through bounded.
//
// It fails with errNoResponse if no row arrives for the length of a lease, or for grace if that is longer. It returns
// as soon as that happens or ctx ends, without waiting for the driver, because lib/pq never returns on a hung
// connection.
func bounded[Row any](ctx context.Context, s *Store, send func(ctx context.Context, onRow func()) ([]Row, error)) ([]Row, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	limit := max(s.lease, grace)
	timer := time.AfterFunc(limit, func() { cancel(errNoResponse) })
	defer timer.Stop()

	type result struct {
		rows []Row
		err  error
	}
	done := make(chan result, 1)
	go func() {
		onRow := func() { timer.Reset(limit) }
		rows, err := retryConflicts(ctx, func() ([]Row, error) { return send(ctx, onRow) })
		done <- result{rows, err}
	}()
	select {
	case r := <-done:
		if r.err == nil || ctx.Err() == nil {
			return r.rows, r.err
		}
		// The driver failed because ctx ended, so the context's cause is the more useful error.
	case <-ctx.Done():
	}
	return nil, context.Cause(ctx)
}

// retryConflicts sends a statement, and retries it for as long as it is rolled back because of a conflict, or until ctx
// ends.
func retryConflicts[Row any](ctx context.Context, send func() ([]Row, error)) ([]Row, error) {
	pause := time.Millisecond
	for {
		rows, err := send()
		if !isWorthRetrying(err) {
			return rows, err
		}
		sleep(ctx, rand.N(pause)) //nolint:gosec // Jitter needs no secrecy.
		if ctx.Err() != nil {
			return rows, err
		}
		pause = min(2*pause, pollEvery)
	}
}

// readRows reads to the end of the rows, because a statement's commit can fail after the last of them.
func readRows[Row any](rows *sql.Rows, scan func(*Row) []any, onRow func()) (all []Row, err error) {
	defer rows.Close()
	for rows.Next() {
		var row Row
		if err := rows.Scan(scan(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
		onRow()
	}
	return all, rows.Err()
}

// oneColumn is the scan callback for a row with a single column.
func oneColumn[T any](value *T) []any { return []any{value} }

// isWorthRetrying reports whether a statement was rolled back because it conflicted with another statement. That
// happens if the database's default isolation level is repeatable read or serializable.
func isWorthRetrying(err error) bool {
	const serializationFailure, deadlock, uniqueViolation = "40001", "40P01", "23505"
	state := sqlState(err)
	return state == serializationFailure || state == deadlock || state == uniqueViolation
}

// wasRolledBack reports whether an error proves that its statement was not applied, and never will be. Some error codes
// do not prove that, even though they come from a server. For example, PgBouncer sends 08P01 when it has lost its own
// connection to the database.
func wasRolledBack(err error) bool {
	state := sqlState(err)
	switch state {
	case "": // The network or the driver failed.
		return false
	case "57P01", "57P02", "57P03": // The server is shutting down, has crashed or is starting.
		return false
	case "40003": // The statement's completion is unknown.
		return false
	}
	return !strings.HasPrefix(state, "08") // That class is for failed connections.
}

// sqlState returns the code of an error that came from the server, or else "".
func sqlState(err error) string {
	var fromServer interface{ SQLState() string }
	if errors.As(err, &fromServer) {
		return fromServer.SQLState()
	}
	return ""
}

// sleep returns after d, or sooner if ctx ends.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// withCause makes an error that was caused by ctx ending match both ctx.Err() and context.Cause(ctx).
func withCause(ctx context.Context, err error) error {
	cause := context.Cause(ctx)
	if cause == nil || errors.Is(err, cause) == errors.Is(err, ctx.Err()) {
		return err
	}
	return fmt.Errorf("pgstore: %w: %w", ctx.Err(), cause)
}
