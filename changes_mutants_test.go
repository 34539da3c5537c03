package ptaas_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each step of Changes is taken out in turn, and the property tests must then find a loss.
func TestEachStepOfChangesIsNeeded(t *testing.T) {
	if os.Getenv("PTAAS_MUTANTS") == "" {
		t.Skip("set PTAAS_MUTANTS=1: this compiles the package once for each step")
	}
	for _, m := range []struct{ without, file, from, to string }{
		{"asking only for first pages", "changes.go", "rest, err := s.scan(ctx, []window{{by: FindingSortUpdatedAt, from: s.checkpoint.at}})",
			`var rest []row
			var err error
			query := []window{{by: FindingSortUpdatedAt, from: s.checkpoint.at}}
			for list := s.list.narrowed(filtersOf(query)); list.more && err == nil; {
				var rows []row
				rows, _, err = s.read(ctx, list, query)
				rest = append(rest, rows...)
			}`},
		{"asking again from the last millisecond", "scan.go", "held, w.from = versionOf(keyed[slices.IndexFunc(keyed, isLast)]), last", "w.from = last.Add(time.Millisecond)"},
		{"reclaiming rounded rows", "scan.go", "if held == (version{}) ||", "if true ||"},
		{"the 999 microseconds", "scan.go", "through.Add(-time.Microsecond)", "last"},
		{"the way back through ties", "sweep.go", "cursors[:len(cursors)-1]", "cursors[:0]"},
		{"the overlap", "changes.go", ".Add(-s.overlap)", ""},
		{"the check of each page", "scan.go", "list.more, s.verify(rows, query)", "list.more, nil"},
		{"the probe of the sort", "scan.go", "if w.from.IsZero() || !allTied && !s.sorted[w.by] {", "if false {"},
		{"the check of the order of ties", "sweep.go", "case forward || place < previous:", "case forward && place < previous && false:"},
	} {
		t.Run("without "+m.without, func(t *testing.T) {
			source, err := os.ReadFile(m.file)
			require.NoError(t, err)
			require.Equal(t, 1, strings.Count(string(source), m.from), "the mutant no longer fits the source")
			mutant, overlayPath := filepath.Join(t.TempDir(), m.file), filepath.Join(t.TempDir(), "overlay.json")
			overlay, err := json.Marshal(map[string]map[string]string{"Replace": {m.file: mutant}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(mutant, []byte(strings.Replace(string(source), m.from, m.to, 1)), 0o600))
			require.NoError(t, os.WriteFile(overlayPath, overlay, 0o600))

			out, err := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-failfast", "-overlay", overlayPath, "-run", "^TestChangesLosesNothing", ".").CombinedOutput()

			require.Error(t, err)
			verdict := regexp.MustCompile(`a quiet loss with seed \d+|the run does not end`).Find(out)
			assert.NotEmpty(t, verdict, "%s", out)
			t.Logf("%s", verdict)
		})
	}
}
