package systemtest

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
)

const moduleRoot = "../../.."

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

// aroundSnippets makes a test file that runs the README's first lines, its program and its functions.
const aroundSnippets = `package main

import (
	"context"
	"fmt"
	"log"
	"testing"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
	"github.com/ptaas/ptaas/watch/boltstore"
)

func TestTheProgram(t *testing.T) {
	srv := ptaastest.NewServer(t)
	srv.AddFinding(ptaas.Finding{Title: "XSS", Severity: ptaas.SeverityHigh})
	srv.Setenv(t)
	%s
	main()
}

func TestEverydayCalls(t *testing.T) {
	srv := ptaastest.NewServer(t)
	srv.AddFinding(ptaas.Finding{})
	client, ctx := srv.Client(), t.Context()
	pending, err := pendingFindings(ctx, client)
	fmt.Println("pending:", len(pending), err, askForRetest(ctx, client, pending[0].ID))
	asset, err := ensureAsset(ctx, client, "Shop")
	fmt.Println("asset:", asset.Title, err)
}

type Tracker struct{}

func (Tracker) Close(context.Context, string) error { return nil }

func (Tracker) Upsert(_ context.Context, id string, _ *ptaas.Finding) error {
	_, err := fmt.Println("added", id)
	return err
}

func TestSyncTickets(t *testing.T) {
	srv := ptaastest.NewServer(t)
	srv.AddFinding(ptaas.Finding{ID: "vl_1"})
	if err := syncTickets(t.Context(), srv.Client(), Tracker{}, t.TempDir()+"/watch.db"); err != nil {
		t.Fatal(err)
	}
}
`

var goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")

// words returns text without its layout, and without the marks that start the lines of a comment.
func words(text string) string {
	return strings.Join(strings.Fields(regexp.MustCompile(`(?m)^//`).ReplaceAllString(text, "")), " ")
}

// readme holds the README's Go snippets by what they are, so their number and order can change.
type readme struct{ programs, tests, functions, statements []string }

func readmeSnippets(t *testing.T) (r readme) {
	t.Helper()
	for _, match := range goBlock.FindAllStringSubmatch(readDoc(t, "README.md"), -1) {
		snippet := match[1]
		switch {
		case strings.HasPrefix(snippet, "package main"):
			r.programs = append(r.programs, snippet)
		case strings.Contains(snippet, "func Test"):
			r.tests = append(r.tests, snippet)
		case regexp.MustCompile(`(?m)^func `).MatchString(snippet):
			r.functions = append(r.functions, snippet)
		default:
			r.statements = append(r.statements, "{\n"+snippet+"}\n")
		}
	}
	require.NotEmpty(t, r.functions)
	return r
}

func TestTheSnippetsOfTheGuidesAreThoseThatTestsRun(t *testing.T) {
	t.Parallel()
	tested := words(readDocs(t, "internal/testing/recipes/*_test.go"))
	snippets := goBlock.FindAllStringSubmatch(readDocs(t, "docs/*.md"), -1)
	require.NotEmpty(t, snippets)
	for _, snippet := range snippets {
		assert.Contains(t, tested, words(snippet[1]))
	}
	for _, snippet := range readmeSnippets(t).functions { // TestTheREADMEsSnippetsRun has the others.
		assert.Contains(t, tested, words(snippet))
	}

	handler := regexp.MustCompile(`(?s)switch \{.*?\}`).FindString(readDoc(t, "docs/watch.md"))
	require.NotEmpty(t, handler)
	for _, path := range []string{"README.md", "watch/example_test.go", "examples/service/main.go"} {
		assert.Contains(t, words(readDoc(t, path)), words(handler), "%s has the same handler", path)
	}
}

// readDocs joins the files that match a pattern.
func readDocs(t *testing.T, pattern string) (text string) {
	t.Helper()
	paths, err := fs.Glob(os.DirFS(moduleRoot), pattern)
	require.NoError(t, err)
	for _, path := range paths {
		text += readDoc(t, path)
	}
	return text
}

func TestTheGuideToWebhooksNamesEventsThatCanBeSubscribedTo(t *testing.T) {
	t.Parallel()
	params := wiretest.WebhookParams
	params.SubscribedEventTypes = nil
	for _, name := range regexp.MustCompile("`([A-Z]+_[A-Z_]+)`").FindAllStringSubmatch(readDoc(t, "docs/webhooks.md"), -1) {
		params.SubscribedEventTypes = append(params.SubscribedEventTypes, ptaas.EventAction(name[1]))
	}
	assert.Len(t, params.SubscribedEventTypes, 16)
	srv := ptaastest.NewServer(t)
	srv.Receive(params.URL, wiretest.Reply(204, ""))
	_, err := srv.Client().Webhooks.Create(t.Context(), params)
	require.NoError(t, err)
}

func TestTheREADMEsSnippetsRun(t *testing.T) {
	wiretest.Long(t)
	t.Parallel()
	snippets := readmeSnippets(t)
	require.Len(t, snippets.programs, 1)
	dir := t.TempDir()
	program, test := filepath.Join(dir, "main.go"), filepath.Join(dir, "main_test.go")
	require.NoError(t, os.WriteFile(program, []byte(snippets.programs[0]), 0o600))
	tests := fmt.Sprintf(aroundSnippets, strings.Join(snippets.statements, "")) + strings.Join(append(snippets.functions, snippets.tests...), "")
	require.NoError(t, os.WriteFile(test, []byte(tests), 0o600))

	// One binary with no debug information, because linking takes most of the time.
	out := goCommand(t, "test", "-v", "-vet=off", "-ldflags=-s -w", program, test)
	assert.Regexp(t, `(?s)high "XSS"\n1 findings.*pending: 1 <nil> <nil>.*asset: Shop <nil>.*added vl_1.*--- PASS: TestAnOutage`, out)
}
