// Package pgstore keeps the state of a [watch.Watcher] in PostgreSQL, where any number of replicas
// can share it. There is no leader: each replica calls Run, and any of them can take a webhook.
//
//	db, err := sql.Open("pgx", url) // or "postgres", for lib/pq
//	if err != nil {
//		return err
//	}
//	db.SetConnMaxLifetime(5 * time.Minute) // After a failover, an old connection may be read-only.
//	db.SetConnMaxIdleTime(time.Minute)     // With lib/pq, one that the server has closed fails a pass.
//	store, err := pgstore.New(ctx, db)
//
// It is tested with pgx and lib/pq. Give it a pool of its own, so that your queries cannot starve the
// renewal of its leases. Each operation is one statement, with no transaction or session around it. So the
// store works through PgBouncer, and a frozen replica blocks nobody.
// The module's docs/watch-operations.md has more.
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

// WithName keeps several watchers apart in one database, such as one for each tracker. Replicas of
// one watcher must use the same name. The default is "default".
func WithName(name string) Option { return func(s *Store) { s.name = name } }

// WithLease sets how long a lock lasts if its holder cannot renew it, and so how long a replica that
// dies or freezes holds up its organizations. A statement that makes no progress for that long, or for 2
// seconds if that is longer, fails. The default is 30 seconds.
func WithLease(lease time.Duration) Option { return func(s *Store) { s.lease = lease } }

// New returns a store in db, and creates the tables of [Schema] if they are missing. Replicas may
// call it at the same time. The caller still owns db, and closes it.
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
		return nil, errors.New("pgstore: WithLease: must be at least a millisecond")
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

// A save begins with one of these two queries, which give a row if it is allowed. Each also locks
// the lease's row, so that no other replica can take the organization until the save is over.
const (
	// KEY SHARE keeps out a change of holder, which is a unique key, but not a renewal.
	ifLeaseIsHeld = `WITH allowed AS (
		SELECT FROM ptaas_watch_leases WHERE ` + isOfOrg + ` AND holder = $4 AND expires_at > clock_timestamp() FOR KEY SHARE
	)`
	ifNoLeaseIsHeld = `WITH allowed AS (
		INSERT INTO ptaas_watch_leases AS lease VALUES (` + thisName + `, ` + thisOrg + `, $4, '-infinity')
		ON CONFLICT (name, org) DO UPDATE SET holder = excluded.holder WHERE lease.expires_at <= clock_timestamp()
		RETURNING 1
	)`
)

// saveEntries applies the JSON object in $3, and returns a row if that was allowed. The EXISTS spares
// a save that deletes nothing a scan of the table, which PostgreSQL may have planned while that was small.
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
// If ctx is from [Store.Lock] for this organization, Save fails once that lease has ended, and a
// save whose outcome is unknown ends it. With any other context, Save works only while nobody holds a
// lease, so that a store can be copied into this one.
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

// saveIf sends a save under one of the two conditions, and returns refusal if that does not hold.
func (s *Store) saveIf(ctx context.Context, condition string, refusal error, args []any) error {
	allowed, err := queryAtMostOnce(ctx, s, condition+saveEntries, args...)
	if err != nil {
		return fmt.Errorf("pgstore: %w", err)
	}
	if len(allowed) == 0 {
		return refusal
	}
	return nil
}
