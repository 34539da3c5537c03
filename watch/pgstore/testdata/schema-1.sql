-- The tables of version 1, with two entries and a lease that has ended.
CREATE TABLE ptaas_watch_entries (
	name  bytea NOT NULL,
	org   bytea NOT NULL,
	key   bytea NOT NULL,
	value bytea NOT NULL,
	PRIMARY KEY (name, org, key)
);
CREATE TABLE ptaas_watch_leases (
	name       bytea NOT NULL,
	org        bytea NOT NULL,
	holder     text NOT NULL UNIQUE,
	expires_at timestamptz NOT NULL,
	PRIMARY KEY (name, org)
);
CREATE TABLE ptaas_watch_schema (version integer PRIMARY KEY);
INSERT INTO ptaas_watch_schema VALUES (1);
INSERT INTO ptaas_watch_entries VALUES ('default', 'or_1', 'version', '2'), ('default', 'or_1', 'f/vl_1', '{"ok":true}');
INSERT INTO ptaas_watch_leases VALUES ('default', 'or_1', 'GONE', '2020-01-01 00:00:00+00');
