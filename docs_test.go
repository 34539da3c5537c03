package ptaas_test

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

func goCommand(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func readDoc(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestTheREADMEsSnippetsRun(t *testing.T) {
	snippets := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(readDoc(t, "README.md"), -1)
	require.Len(t, snippets, 2)
	program, test := filepath.Join(t.TempDir(), "main.go"), filepath.Join(t.TempDir(), "main_test.go")
	require.NoError(t, os.WriteFile(program, []byte(snippets[0][1]), 0o600))
	require.NoError(t, os.WriteFile(test, []byte(snippets[1][1]), 0o600))
	srv := ptaastest.NewServer(t)
	srv.AddFinding(ptaas.Finding{Title: "XSS", Severity: ptaas.SeverityHigh})
	srv.Setenv(t)

	assert.Contains(t, goCommand(t, "run", program), `high "XSS"`)
	assert.Contains(t, goCommand(t, "test", "-v", test), "--- PASS")
}

func TestTheDocsListEveryEndpoint(t *testing.T) {
	t.Parallel()
	table := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(readDoc(t, "docs/endpoints.md"), "ID")
	for _, e := range endpoints(t, nil, nil) {
		route, _, _ := strings.Cut(regexp.MustCompile(`/[a-z]+_\d`).ReplaceAllString(e.request, "/ID"), "?")
		assert.Contains(t, table, "| `"+route+"` | `"+e.name+"` |")
	}
}

func TestImportersGetNoTestLibrary(t *testing.T) {
	t.Parallel()
	deps := goCommand(t, "list", "-deps", ".", "./v1", "./webhook", "./ptaastest", "./cmd/...")
	assert.Contains(t, deps, "go-retryablehttp")
	assert.NotRegexp(t, "testify|rapid", deps)
}
