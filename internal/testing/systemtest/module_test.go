package systemtest

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

// If reachable code looks a method up by a name that is not a constant, the linker keeps every
// method of the whole program, and marks that code <ReflectMethod>.
func TestTheLinkerCanDropAnImportersUnusedMethods(t *testing.T) {
	wiretest.Long(t)
	t.Parallel()
	kept := goCommand(t, "build", "-o", os.DevNull, "-ldflags=-s -w -dumpdep", "./internal/testing/systemtest/importer")
	assert.Positive(t, strings.Count(kept, "decode.newShape"))
	for line := range strings.Lines(kept) {
		if strings.Contains(line, "<ReflectMethod>") {
			t.Error(line)
		}
	}
}

func TestImportersGetNoTestLibraryBboltOrDriver(t *testing.T) {
	t.Parallel()
	deps := goCommand(t, "list", "-deps", ".", "./v1", "./webhook", "./watch", "./watch/pgstore", "./ptaastest", "./cmd/...")
	assert.Contains(t, deps, "go-retryablehttp")
	assert.NotRegexp(t, "testify|rapid|bbolt|jackc", deps)
}

func TestTheModuleRequiresNoDatabaseDriver(t *testing.T) {
	t.Parallel()
	assert.NotRegexp(t, "jackc|lib/pq", readDoc(t, "go.mod"))
}

func TestTheServiceExampleCanBeCopied(t *testing.T) {
	t.Parallel()
	imports := goCommand(t, "-C", "examples/service", "list", "-f", "{{.Imports}} {{.TestImports}}", ".")
	assert.Contains(t, imports, "pgstore")
	assert.NotContains(t, imports, "internal")
}

func TestWatchAndTheCheckUseOnlyTheExportedAPI(t *testing.T) {
	t.Parallel()
	imports := goCommand(t, "list", "-f", "{{.Imports}}", "./watch/...", "./cmd/ptaas-check")
	assert.Contains(t, imports, "bbolt")
	assert.NotContains(t, imports, "ptaas/internal")
}
