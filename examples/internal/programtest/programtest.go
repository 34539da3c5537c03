// Package programtest runs an example inside a test.
package programtest

import (
	"os"
	"strings"
	"testing"

	"github.com/ptaas/ptaas/examples/internal/program"
	"github.com/ptaas/ptaas/internal/testing/demo"
)

// Main is a TestMain that unsets the developer's own PTAAS_ variables, so that the tests never reach a real service.
func Main(m *testing.M) {
	for _, name := range demo.Variables {
		_ = os.Unsetenv(name)
	}
	os.Exit(m.Run())
}

// Run returns what an example printed, and its error.
func Run(t *testing.T, run program.Func, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	var out, errOut strings.Builder
	err = program.Run(t.Context(), run, args, &out, &errOut)
	return out.String(), errOut.String(), err
}
