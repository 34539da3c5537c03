package systemtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func TestEveryProgramExplainsItselfAndRefusesABadFlag(t *testing.T) {
	wiretest.Long(t)
	t.Parallel()
	dir := t.TempDir()
	goCommand(t, "build", "-ldflags=-s -w", "-o", dir, "./cmd/...", "./examples/...")
	goCommand(t, "-C", "examples/service", "build", "-ldflags=-s -w", "-o", dir, ".")
	programs, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, programs, 11)

	run := func(name string, args ...string) (output string, exitCode int) {
		cmd := exec.CommandContext(t.Context(), filepath.Join(dir, name), args...)
		cmd.Env = []string{} // No variable leads it to a real service.
		cmd.Dir = t.TempDir()
		out, _ := cmd.CombinedOutput()
		return string(out), cmd.ProcessState.ExitCode()
	}
	for _, program := range programs {
		name := strings.TrimSuffix(program.Name(), ".exe")
		t.Run(name, func(t *testing.T) {
			help, code := run(name, "-h")
			assert.Zero(t, code)
			assert.Regexp(t, `(?is)^`+name+` \w+ .*PTAAS_.*flags`, help)

			complaint, code := run(name, "-bogus")
			assert.Equal(t, 2, code)
			assert.Equal(t, 1, strings.Count(complaint, "-bogus"), complaint)

			_, code = run(name, "stray")
			assert.Equal(t, 2, code)
		})
	}
	for _, line := range []string{"export -format xml", "ptaas-fake -port 70000", "ptaas-fake -vendor a/b", "ptaas-fake -rate-limit=-1,2"} {
		args := strings.Fields(line)
		complaint, code := run(args[0], args[1:]...)
		assert.Equal(t, 2, code, line)
		assert.Equal(t, 1, strings.Count(complaint, "\n"), complaint)
	}
}
