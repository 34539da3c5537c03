package pgstore

import (
	"context"
	"fmt"
)

// schemaVersion is the version of [Schema], which is a stored format. Any change to Schema needs a new version and a
// migration.
const schemaVersion = 1

// Schema is the SQL that creates the store's tables, in the first schema of the search path. Run it yourself if the
// watcher's database role is not allowed to create tables. That role then needs SELECT, INSERT, UPDATE and DELETE on
// the tables. It is safe to run Schema twice.
const Schema = `
CREATE TABLE IF NOT EXISTS ptaas_watch_entries (
	name  bytea NOT NULL,
	org   bytea NOT NULL,
	key   bytea NOT NULL,
	value bytea NOT NULL,
	PRIMARY KEY (name, org, key)
);
CREATE TABLE IF NOT EXISTS ptaas_watch_leases (
	name       bytea NOT NULL,
	org        bytea NOT NULL,
	holder     text NOT NULL UNIQUE,
	expires_at timestamptz NOT NULL,
	PRIMARY KEY (name, org)
);
CREATE TABLE IF NOT EXISTS ptaas_watch_schema (version integer PRIMARY KEY);
INSERT INTO ptaas_watch_schema SELECT 1 WHERE NOT EXISTS (SELECT FROM ptaas_watch_schema);
`

// createSchema holds a lock while it runs, because IF NOT EXISTS fails when two sessions race. The
// lock's number is "ptaas" in ASCII.
const createSchema = `DO $$ BEGIN PERFORM pg_advisory_xact_lock(482988876147);` + Schema + `END $$`

func (s *Store) ensureSchema(ctx context.Context) error {
	// Even CREATE TABLE IF NOT EXISTS needs the CREATE privilege, so look for the tables first.
	found, err := query(ctx, s, oneColumn[bool], `SELECT true WHERE to_regclass('ptaas_watch_schema') IS NOT NULL`)
	if err != nil {
		return fmt.Errorf("looking for the tables: %w", err)
	}
	if len(found) == 0 {
		const insufficientPrivilege = "42501"
		_, err := query(ctx, s, oneColumn[bool], createSchema)
		if sqlState(err) == insufficientPrivilege {
			return fmt.Errorf("this role is not allowed to create the tables, so run pgstore.Schema as a role that is: %w", err)
		}
		if err != nil {
			return fmt.Errorf("creating the tables: %w", err)
		}
	}
	// This table is empty if the database was restored from a schema-only dump, so do not require a row.
	const laterVersions = `SELECT version FROM ptaas_watch_schema WHERE version > $1 ORDER BY version DESC`
	later, err := query(ctx, s, oneColumn[int], laterVersions, schemaVersion)
	if err != nil {
		return fmt.Errorf("reading the version of the tables: %w", err)
	}
	if len(later) > 0 {
		return fmt.Errorf("the tables use a later format, version %d: upgrade this module to read them", later[0])
	}
	return nil
}
