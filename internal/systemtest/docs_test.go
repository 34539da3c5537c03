package systemtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

const moduleRoot = "../.."

func goCommand(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir = moduleRoot
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func readDoc(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(moduleRoot, path))
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// aroundSnippets makes a test file of the README's two functions.
const aroundSnippets = `package main

import (
	"context"
	"fmt"
	"testing"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
	"github.com/ptaas/ptaas/watch/boltstore"
)

func TestSyncTickets(t *testing.T) {
	srv := ptaastest.NewServer(t)
	srv.AddFinding(ptaas.Finding{ID: "vl_1"})
	if err := syncTickets(t.Context(), srv.Client(), t.TempDir()+"/watch.db"); err != nil {
		t.Fatal(err)
	}
}
`

func TestTheREADMEsSnippetsRun(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles programs")
	}
	snippets := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(readDoc(t, "README.md"), -1)
	require.Len(t, snippets, 3)
	program, test := filepath.Join(t.TempDir(), "main.go"), filepath.Join(t.TempDir(), "main_test.go")
	require.NoError(t, os.WriteFile(program, []byte(snippets[0][1]), 0o600))
	require.NoError(t, os.WriteFile(test, []byte(aroundSnippets+snippets[1][1]+snippets[2][1]), 0o600))
	srv := ptaastest.NewServer(t)
	srv.AddFinding(ptaas.Finding{Title: "XSS", Severity: ptaas.SeverityHigh})
	srv.Setenv(t)

	assert.Contains(t, goCommand(t, "run", program), `high "XSS"`)
	assert.Regexp(t, `(?s)added vl_1.*--- PASS: TestAnOutage`, goCommand(t, "test", "-v", test))
}

func TestImportersGetNoTestLibraryAndNoBbolt(t *testing.T) {
	t.Parallel()
	deps := goCommand(t, "list", "-deps", ".", "./v1", "./webhook", "./watch", "./ptaastest", "./cmd/...")
	assert.Contains(t, deps, "go-retryablehttp")
	assert.NotRegexp(t, "testify|rapid|bbolt", deps)
}

func TestWatchUsesOnlyTheExportedAPI(t *testing.T) {
	t.Parallel()
	imports := goCommand(t, "list", "-f", "{{.Imports}}", "./watch/...")
	assert.Contains(t, imports, "bbolt")
	assert.NotContains(t, imports, "ptaas/internal")
}
