package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/examples/internal/programtest"
	"github.com/ptaas/ptaas/ptaastest"
)

func TestMain(m *testing.M) { programtest.Main(m) }

func TestOnTheEmbeddedFake(t *testing.T) {
	dir := t.TempDir()
	for _, want := range []string{"^3200 changed", "^0 changed"} {
		stdout, _, err := programtest.Run(t, run, "-dir", dir)
		require.NoError(t, err)
		assert.Regexp(t, want, stdout)
	}
}

func TestARunThatDiedLosesNothing(t *testing.T) {
	srv, dir := ptaastest.NewServer(t), t.TempDir()
	srv.Setenv(t)
	want := map[string]string{}
	for range 1500 {
		f := srv.AddFinding(ptaas.Finding{})
		want[f.ID] = f.Title
	}
	srv.Advance(time.Hour)
	path := filepath.Join(dir, "findings.jsonl")

	srv.Inject(ptaastest.Fault{After: 2, Times: 1, Status: 403})
	_, _, err := programtest.Run(t, run, "-dir", dir)
	require.ErrorIs(t, err, ptaas.ErrForbidden)
	journal, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, append(journal, `{"id":"cut sho`...), 0o600))

	stdout, _, err := programtest.Run(t, run, "-dir", dir)

	require.NoError(t, err)
	assert.Regexp(t, "^502 changed", stdout)
	journal, err = os.ReadFile(path)
	require.NoError(t, err)
	got := map[string]string{}
	for line := range bytes.Lines(journal) {
		var f ptaas.Finding
		require.NoError(t, json.Unmarshal(line, &f))
		got[f.ID] = f.Title
	}
	assert.Equal(t, want, got)

	require.NoError(t, os.WriteFile(filepath.Join(dir, "checkpoint"), nil, 0o600))
	_, _, err = programtest.Run(t, run, "-dir", dir)
	require.ErrorContains(t, err, "damaged or empty")
}

func TestALastLineWithNoNewlineIsKept(t *testing.T) {
	srv, dir := ptaastest.NewServer(t), t.TempDir()
	srv.Setenv(t)
	srv.AddFinding(ptaas.Finding{ID: "vl_2"})
	path := filepath.Join(dir, "findings.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(`{"id":"vl_1"}`), 0o600))
	_, _, err := programtest.Run(t, run, "-dir", dir)
	require.NoError(t, err)
	journal, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Regexp(t, `^\{"id":"vl_1"\}\n\{"id":"vl_2".*\}\n$`, string(journal))
}
