// Package pgstore keeps the state of a [watch.Watcher] in PostgreSQL, where any number of replicas can share it. There
// is no leader: each replica calls Run, and any replica can receive a webhook. While a replica works on an
// organization, it holds a lease, which is a lock that expires unless the replica keeps renewing it.
//
//	db, err := sql.Open("pgx", url) // or "postgres", for lib/pq
//	if err != nil {
//		return err
//	}
//	db.SetConnMaxLifetime(5 * time.Minute) // After a failover, an old connection may be read-only.
//	db.SetConnMaxIdleTime(time.Minute)     // With lib/pq, using a connection that the server closed is an error.
//	store, err := pgstore.New(ctx, db)
//
// The store is tested with pgx and lib/pq. Give it its own connection pool, so that your queries cannot keep it from
// renewing its leases. Each operation is a single statement that needs no transaction or session state. So the store
// works through PgBouncer, and a frozen replica blocks the others only until its leases expire.
//
// See the module's docs/watch-operations.md for more.
package pgstore

import (
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/ptaas/ptaas/watch"
)

// Store is a [watch.Store] and a [watch.Locker]. It is safe for concurrent use.
type Store struct {
	db    *sql.DB
	name  string
	lease time.Duration
}

var (
	_ watch.Store  = (*Store)(nil)
	_ watch.Locker = (*Store)(nil)
)

// Option configures a [Store].
type Option func(*Store)

// WithName sets the name under which the store keeps its state. Use different names to keep independent watchers apart
// in one database, for example one watcher for each tracker. Replicas of the same watcher must use the same name. The
// default is "default".
func WithName(name string) Option { return func(s *Store) { s.name = name } }

// WithLease sets how long a lock lasts if its holder cannot renew it. That is how long a replica that dies or freezes
// holds up the organizations that it has locked. The default is 30 seconds.
//
// The lease is also the timeout for statements. A statement fails if it makes no progress for the length of the lease,
// or for 2 seconds if the lease is shorter than that.
func WithLease(lease time.Duration) Option { return func(s *Store) { s.lease = lease } }

// New returns a store that uses db, and creates the tables of [Schema] if they are missing. Several replicas may call
// it at the same time. The caller still owns db, and is responsible for closing it.
func New(ctx context.Context, db *sql.DB, opts ...Option) (*Store, error) {
	s := &Store{db: db, name: "default", lease: 30 * time.Second}
	for _, opt := range opts {
		if opt != nil {
			opt(s)
		}
	}
	switch {
	case db == nil:
		return nil, errors.New("pgstore: the database is nil")
	case s.name == "":
		return nil, errors.New("pgstore: WithName: the name is empty")
	case s.lease < time.Millisecond:
		return nil, errors.New("pgstore: WithLease: the lease must be at least a millisecond")
	}
	if err := s.ensureSchema(ctx); err != nil {
		return nil, withCause(ctx, fmt.Errorf("pgstore: %w", err))
	}
	return s, nil
}

// Every statement takes the store's name as $1 and the organization as $2. Text is sent in hex, so
// that any bytes arrive as they are, whatever the driver and the database's encoding.
const (
	thisName = `decode($1, 'hex')`
	thisOrg  = `decode($2, 'hex')`
	isOfOrg  = `name = ` + thisName + ` AND org = ` + thisOrg
)

func (s *Store) args(orgID string, more ...any) []any {
	return append([]any{toHex(s.name), toHex(orgID)}, more...)
}

func toHex(text string) string { return hex.EncodeToString([]byte(text)) }

// Load returns an organization's entries.
func (s *Store) Load(ctx context.Context, orgID string) (map[string]string, error) {
	type entry struct{ key, value string }
	scan := func(e *entry) []any { return []any{&e.key, &e.value} }
	rows, err := query(ctx, s, scan, `SELECT key, value FROM ptaas_watch_entries WHERE `+isOfOrg, s.args(orgID)...)
	if err != nil {
		return nil, withCause(ctx, fmt.Errorf("pgstore: %w", err))
	}
	entries := make(map[string]string, len(rows))
	for _, row := range rows {
		entries[row.key] = row.value
	}
	return entries, nil
}

// A save begins with one of these two queries, which return a row if the save is allowed. Each query also locks the
// lease's row, so that no other replica can take the lease until the save has finished.
const (
	// KEY SHARE blocks a change of holder, because holder is a unique key. It does not block a renewal.
	ifLeaseIsHeld = `WITH allowed AS (
		SELECT FROM ptaas_watch_leases WHERE ` + isOfOrg + ` AND holder = $4 AND expires_at > clock_timestamp() FOR KEY SHARE
	)`
	ifNoLeaseIsHeld = `WITH allowed AS (
		INSERT INTO ptaas_watch_leases AS lease VALUES (` + thisName + `, ` + thisOrg + `, $4, '-infinity')
		ON CONFLICT (name, org) DO UPDATE SET holder = excluded.holder WHERE lease.expires_at <= clock_timestamp()
		RETURNING 1
	)`
)

// saveEntries applies the JSON object in $3, and returns a row if the save was allowed. The EXISTS in the DELETE lets a
// save that deletes nothing skip a table scan, which PostgreSQL may have planned while the table was small.
const saveEntries = `, given AS (
		SELECT decode(key, 'hex') AS key, decode(value, 'hex') AS value FROM json_each_text($3::text::json)
		WHERE EXISTS (SELECT FROM allowed)
	), deleted AS (
		DELETE FROM ptaas_watch_entries WHERE ` + isOfOrg + ` AND key = ANY (ARRAY(SELECT key FROM given WHERE value = ''))
		AND EXISTS (SELECT FROM given WHERE value = '')
	), written AS (
		INSERT INTO ptaas_watch_entries SELECT ` + thisName + `, ` + thisOrg + `, key, value FROM given WHERE value <> ''
		ON CONFLICT (name, org, key) DO UPDATE SET value = excluded.value
	)
	SELECT true FROM allowed`

// Save sets the given entries in one statement. An empty value deletes its key.
//
// If ctx comes from [Store.Lock] for this organization, Save fails once that lease has ended. If Save cannot tell
// whether its statement was applied, it ends the lease, because the statement could still arrive and overwrite a newer
// save.
//
// With any other context, Save works only while nobody holds a lease on the organization. That lets you copy another
// store into this store.
func (s *Store) Save(ctx context.Context, orgID string, entries map[string]string) error {
	inHex := make(map[string]string, len(entries))
	for key, value := range entries {
		inHex[toHex(key)] = toHex(value)
	}
	object, _ := json.Marshal(inHex) // Strings always encode.

	l, hasLease := ctx.Value(leaseKey{s.name, orgID}).(*lease)
	if !hasLease {
		err := s.saveIf(ctx, ifNoLeaseIsHeld, errHeldByAnother, s.args(orgID, string(object), newHolder()))
		return withCause(ctx, err)
	}
	err := l.save(ctx, func(ctx context.Context) error {
		return s.saveIf(ctx, ifLeaseIsHeld, errLeaseEnded, s.args(orgID, string(object), l.holder))
	})
	return withCause(ctx, err)
}

// saveIf sends a save under one of the two conditions, and returns errIfNotAllowed if the condition is not met.
func (s *Store) saveIf(ctx context.Context, condition string, errIfNotAllowed error, args []any) error {
	allowed, err := queryAtMostOnce(ctx, s, condition+saveEntries, args...)
	if err != nil {
		return fmt.Errorf("pgstore: %w", err)
	}
	if len(allowed) == 0 {
		return errIfNotAllowed
	}
	return nil
}
