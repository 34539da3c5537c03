package systemtest

import (
	"cmp"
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

var goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")

// words returns text without its layout, and without the marks that start the lines of a comment.
func words(text string) string {
	return strings.Join(strings.Fields(regexp.MustCompile(`(?m)^//`).ReplaceAllString(text, "")), " ")
}

func TestTheSnippetsOfTheGuidesAreThoseThatTestsRun(t *testing.T) {
	t.Parallel()
	tested := words(readDocs(t, "internal/testing/recipes/*_test.go"))
	snippets := goBlock.FindAllStringSubmatch(readDocs(t, "docs/*.md")+readDoc(t, "README.md"), -1)
	require.NotEmpty(t, snippets)
	for _, snippet := range snippets {
		isProgram := strings.HasPrefix(snippet[1], "package main") // TestTheREADMEsProgramRuns has that.
		assert.True(t, isProgram || strings.Contains(tested, words(snippet[1])), "no recipe has this snippet:\n%s", snippet[1])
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

func TestTheREADMEsProgramRuns(t *testing.T) {
	wiretest.Long(t)
	srv := ptaastest.NewServer(t)
	srv.AddFinding(ptaas.Finding{Title: "XSS", Severity: ptaas.SeverityHigh})
	srv.Setenv(t)
	program := filepath.Join(t.TempDir(), "main.go")
	require.NoError(t, os.WriteFile(program, []byte(goBlock.FindStringSubmatch(readDoc(t, "README.md"))[1]), 0o600))
	assert.Equal(t, "high \"XSS\"\n", goCommand(t, "run", program))
}

func TestTheLinksInTheManualLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages, err := fs.Glob(os.DirFS(moduleRoot), "docs/*.md")
	require.NoError(t, err)
	for _, page := range append(pages, "README.md", "CHANGELOG.md") {
		text := regexp.MustCompile("(?s)```.*?```|`.*?`").ReplaceAllString(readDoc(t, page), "") // Code has no links.
		for _, link := range regexp.MustCompile(`]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(text, -1) {
			target := filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page)))
			require.NoError(t, wiretest.ErrOf(os.Stat(filepath.Join(moduleRoot, target))), "%s links to it", page)
			if anchor := link[2]; anchor != "" {
				assert.Contains(t, anchorsOf(readDoc(t, target)), anchor, "%s links to it in %s", page, target)
			}
		}
	}
}

// anchorsOf returns the names that GitHub gives to the headings of a page.
func anchorsOf(page string) (anchors []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		plain := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(plain, " ", "-"))
	}
	return anchors
}
