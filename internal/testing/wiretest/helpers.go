package wiretest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ptaas/ptaas"
)

// Valid params for each kind of create, and a response that contains an asset.
var (
	AssetParams   = ptaas.AssetParams{Title: "Shop", AssetType: ptaas.AssetTypeWeb, Description: new("Sells")}
	PentestParams = ptaas.PentestParams{AssetID: "as_1", Title: "Q1", Description: "All of it", TechnologyStack: []string{"go"}}
	WebhookParams = ptaas.WebhookCreateParams{
		Name:                 "in",
		URL:                  "https://hooks.test/in",
		SubscribedEventTypes: []ptaas.EventAction{ptaas.EventFindingPublished},
	}

	AssetResponse = `{"data":{"resource":{"id":"as_1","title":"Shop"}}}`
)

// NoRetries turns off every retry.
var NoRetries = ptaas.WithRetry(ptaas.RetryPolicy{MaxAttempts: 1})

// Attached is the response to an upload.
var Attached = Reply(http.StatusCreated, "", "Location", "/assets/as_1/attachments/at_1")

// Bubble runs a parallel subtest in which waits take no real time, and which fails if it
// leaves a goroutine behind.
func Bubble(t *testing.T, name string, test func(t *testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, test)
	})
}

// PageOf returns a page of the given resources. The empty link is null.
func PageOf(next string, resources ...string) string {
	link := "null"
	if next != "" {
		link = strconv.Quote(next)
	}
	var items []string
	for _, r := range resources {
		items = append(items, `{"resource":`+r+`}`)
	}
	return `{"data":[` + strings.Join(items, ",") + `],"pagination":{"next_page":` + link + `,"prev_page":null}}`
}

// Page responds with a page of objects that have only an id.
func Page(next string, ids ...string) http.HandlerFunc {
	var resources []string
	for _, id := range ids {
		resources = append(resources, fmt.Sprintf(`{"id":%q}`, id))
	}
	return Reply(http.StatusOK, PageOf(next, resources...))
}

// WalkIDs ranges over every finding, and continues after errors, as a careless caller would.
func WalkIDs(ctx context.Context, pager *ptaas.Pager[ptaas.Finding]) (ids []string, errs []error) {
	for f, err := range pager.All(ctx) {
		if f != nil {
			ids = append(ids, f.ID)
		}
		if err != nil {
			errs = append(errs, err)
		}
	}
	return ids, errs
}

// Instant parses an RFC 3339 time, and panics on any other text.
func Instant(text string) time.Time {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return t
}

// NeverEndingBody responds with 200, and then sends a space at the given interval, forever.
func NeverEndingBody(every time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for {
			_, _ = io.WriteString(w, " ")
			_ = http.NewResponseController(w).Flush()
			select {
			case <-time.After(every):
			case <-r.Context().Done():
				return
			}
		}
	}
}

// AssertQuiet runs the tests that match pattern in a new process, and fails if they print
// anything. Both net/http and retryablehttp can print where this process would not see it.
func AssertQuiet(t *testing.T, pattern string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+pattern) //nolint:gosec // This test binary.
	out, err := cmd.CombinedOutput()
	if err != nil || !regexp.MustCompile(`^PASS\n(coverage: .*\n)?$`).Match(out) {
		t.Errorf("the tests printed %q, and ended with %v", out, err)
	}
}

// Long skips a test that takes seconds, unless PTAAS_TEST_LONG is set, as it is in CI.
func Long(t *testing.T) {
	t.Helper()
	if os.Getenv("PTAAS_TEST_LONG") == "" || testing.Short() {
		t.Skip("PTAAS_TEST_LONG is not set")
	}
}

// IDsOf returns the id of each finding.
func IDsOf(findings []*ptaas.Finding) (ids []string) {
	for _, f := range findings {
		ids = append(ids, f.ID)
	}
	return ids
}

// ErrOf discards a call's value, and returns its error.
func ErrOf[T any](_ T, err error) error { return err }

// Changed returns a copy of v after edit.
func Changed[T any](v T, edit func(*T)) T {
	edit(&v)
	return v
}
