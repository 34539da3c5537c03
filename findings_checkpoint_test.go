package ptaas_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/listmodel"
)

func storedCheckpoint(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("testdata/checkpoint-1.txt")
	require.NoError(t, err)
	return string(text)
}

// The file is what the first release wrote. It must never be regenerated.
func TestAStoredCheckpointResumes(t *testing.T) {
	t.Parallel()
	m, tr := listmodel.NewUpdating().Add(6, listmodel.Apart), listmodel.NewTracker(0)
	tr.Options.PentestID = "pt_1"
	require.NoError(t, tr.Checkpoint.UnmarshalText([]byte("\ufeff  "+storedCheckpoint(t)+" \r\n")))

	require.NoError(t, tr.Run(t.Context(), m.Client()))

	assert.Equal(t, "2024-03-01T10:00:04Z", m.Queries[0].Get("updated_at_gte"))
	assert.Equal(t, map[string]string{"vl_4": "0", "vl_5": "0"}, tr.Stored)
}

func TestCheckpointsSurviveJSON(t *testing.T) {
	t.Parallel()
	tr := listmodel.NewTracker(0)
	require.NoError(t, tr.Run(t.Context(), listmodel.NewUpdating().Add(1, listmodel.Apart).Client()))
	want := []ptaas.Checkpoint{{}, tr.Checkpoint}
	data, err := json.Marshal(want)
	require.NoError(t, err)
	var got []ptaas.Checkpoint
	require.NoError(t, json.Unmarshal(data, &got))
	assert.Equal(t, want, got)
	assert.Regexp(t, `^cp1_\S{1,60}$`, tr.Checkpoint.String())
}

func TestABadCheckpointSaysSo(t *testing.T) {
	t.Parallel()
	good := storedCheckpoint(t)
	var c ptaas.Checkpoint
	require.ErrorContains(t, c.UnmarshalText([]byte("cp2_whatever")), "newer format, version 2")
	for i := range len(good) - 1 {
		require.ErrorContains(t, c.UnmarshalText([]byte(good[:i])), "damaged", "cut at %d", i)
		flipped := []byte(good)
		flipped[i] ^= 1
		require.ErrorContains(t, c.UnmarshalText(flipped), "damaged", "%s", flipped)
	}
	assert.Zero(t, c)
}
