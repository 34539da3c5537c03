package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/examples/internal/programtest"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
)

func TestMain(m *testing.M) { programtest.Main(m) }

func output(t *testing.T) (stdout, stderr string, err error) {
	t.Helper()
	var out, errOut strings.Builder
	err = run(t.Context(), &out, &errOut)
	return out.String(), errOut.String(), err
}

func TestOnTheEmbeddedFake(t *testing.T) {
	stdout, stderr, err := output(t)
	require.NoError(t, err)
	assert.Contains(t, stderr, "Using the embedded fake")
	assert.Regexp(t, `^Vulnerabilities: 3090, of which open: \d+\. Requests made: 5\.\s+By severity\s+critical +120\n`, stdout)
	readme, err := os.ReadFile("../../README.md")
	require.NoError(t, err)
	counts := regexp.MustCompile("(?s)```text\r?\n(.*?)```").FindSubmatch(readme)[1]
	assert.Contains(t, stdout, strings.ReplaceAll(string(counts), "\r", ""), "the README shows the real output")
}

func TestOnAService(t *testing.T) {
	srv := ptaastest.NewServer(t)
	srv.AddFinding(ptaas.Finding{Title: "Log injection with \x1b[2J\r\nforged lines", State: "\x1bodd", Severity: "\x1bodd"})
	srv.AddOrg("Other").AddFinding(ptaas.Finding{State: ptaas.FindingStateValidFix})
	srv.Setenv(t)
	t.Setenv("PTAAS_ORG_TOKEN", "")

	stdout, stderr, err := output(t)
	require.NoError(t, err)
	assert.Empty(t, stderr)
	assert.Contains(t, stdout, "Vulnerabilities: 2, of which open: 1. Requests made: 3.")
	assert.Contains(t, stdout, `Log injection with \x1b[2J\r\nforged lines`)
	assert.NotRegexp(t, `[\x00-\x09\x0b-\x1f]`, stdout)

	srv.Inject(ptaastest.Fault{Route: "GET /findings", After: 1, Status: 403})
	stdout, _, err = output(t)
	require.ErrorIs(t, err, ptaas.ErrForbidden)
	assert.Empty(t, stdout)
}

func TestHalfASetUpIsAnError(t *testing.T) {
	t.Setenv("PTAAS_API_TOKEN", "t")
	_, _, err := output(t)
	require.ErrorContains(t, err, "PTAAS_BASE_URL")
}

func TestOnThePublishedSamples(t *testing.T) {
	sample := wiretest.Reply(http.StatusOK, wiretest.Sample(t, "v2/findings-list.json"))
	var replays atomic.Bool
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("cursor") && !replays.Load() {
			wiretest.Reply(http.StatusOK, `{"data":[]}`).ServeHTTP(w, r)
			return
		}
		sample.ServeHTTP(w, r)
	}))
	defer srv.Close()
	t.Setenv("PTAAS_BASE_URL", srv.URL)
	t.Setenv("PTAAS_API_TOKEN", "t")
	t.Setenv("PTAAS_ORG_TOKEN", "o")

	stdout, _, err := output(t)
	require.NoError(t, err)
	assert.Contains(t, stdout, "high  2022-09-26  #PT3334_37  XSS vulnerability")

	replays.Store(true)
	_, _, err = output(t)
	require.ErrorContains(t, err, "form a loop", "a server that always replays the page")
}
