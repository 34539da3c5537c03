package main

import (
	"errors"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas/examples/internal/programtest"
	"github.com/ptaas/ptaas/internal/pgtest"
	"github.com/ptaas/ptaas/watch"
)

func TestMain(m *testing.M) { programtest.Main(m) }

func playsTheStory(t *testing.T, databaseURL string) {
	t.Helper()
	t.Setenv("DATABASE_URL", databaseURL)
	stdout, _, err := programtest.Run(t, run)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)open or update the ticket of "vl_xss".*close the ticket of "vl_xss".*200: healthy=true organizations=1 findings=1`, stdout)
}

func TestTheStoryInMemory(t *testing.T) { playsTheStory(t, "") }

func TestTheStoryOnPostgres(t *testing.T) {
	url := pgtest.URL(t)
	playsTheStory(t, url)
	var entries, leases int
	require.NoError(t, pgtest.Open(t, url).QueryRowContext(t.Context(),
		"SELECT (SELECT count(*) FROM ptaas_watch_entries), (SELECT count(*) FROM ptaas_watch_leases)").Scan(&entries, &leases))
	assert.Positive(t, entries)
	assert.Zero(t, leases, "a clean stop releases them")
}

func TestHealth(t *testing.T) {
	failed := errors.New("failed")
	for _, tt := range []struct {
		status watch.Status
		want   int
	}{
		{watch.Status{}, 200},
		{watch.Status{Orgs: []watch.OrgStatus{{SyncedAt: time.Now(), Err: failed}}}, 200},
		{watch.Status{Orgs: []watch.OrgStatus{{SyncedAt: time.Now().Add(-2 * time.Hour), Err: failed}}}, 503},
		{watch.Status{Err: failed}, 503},
	} {
		response := httptest.NewRecorder()
		health(response, tt.status)
		assert.Equal(t, tt.want, response.Code)
	}
}
