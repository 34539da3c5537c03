package main

import (
	"errors"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas/watch"
)

func TestTheStory(t *testing.T) {
	for _, name := range append(variables, "DATABASE_URL") {
		t.Setenv(name, "")
	}
	var stdout strings.Builder
	require.NoError(t, run(t.Context(), "", &stdout, t.Output()))
	assert.Regexp(t, `(?s)open or update the ticket of "vl_xss".*close the ticket of "vl_xss".*200: healthy=true organizations=1 findings=1`, stdout.String())

	t.Setenv("PTAAS_VENDOR", "half-made")
	require.ErrorContains(t, run(t.Context(), "", &stdout, t.Output()), "no API token")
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
