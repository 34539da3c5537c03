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

func TestAJournalThatWasLostIsFilledAgain(t *testing.T) {
	srv, dir := ptaastest.NewServer(t), t.TempDir()
	srv.Setenv(t)
	srv.AddFinding(ptaas.Finding{})
	srv.Advance(time.Hour)
	path := filepath.Join(dir, "findings.jsonl")
	for _, left := range []string{"the first run", "deleted", "", "\r\n", "\ufeff", `{"id":"cut`} {
		if left == "deleted" {
			require.NoError(t, os.Remove(path))
		} else if left != "the first run" {
			require.NoError(t, os.WriteFile(path, []byte(left), 0o600))
		}
		stdout, _, err := programtest.Run(t, run, "-dir", dir)
		require.NoError(t, err)
		assert.Regexp(t, "^1 changed", stdout, "%q", left)
	}
}

func TestAJournalThatCannotBeReadIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "findings.jsonl")
	for name, data := range map[string]string{
		"UTF-16": "\xff\xfe{\x00}\x00\n\x00", "UTF-16 with no mark": "{\x00}\x00", "indented": "{\n  \"id\": \"vl_1\"\n}", "CSV": "id,title",
	} {
		require.NoError(t, os.WriteFile(path, []byte(data), 0o600))
		_, _, err := programtest.Run(t, run, "-dir", dir)
		require.ErrorContains(t, err, "line 1 is not a JSON object", name)
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, data, string(after))
	}
}
