package main

import (
	"encoding/csv"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/examples/internal/programtest"
	"github.com/ptaas/ptaas/internal/testing/demo"
	"github.com/ptaas/ptaas/ptaastest"
)

func TestMain(m *testing.M) { programtest.Main(m) }

func TestJSONLinesOnTheEmbeddedFake(t *testing.T) {
	stdout, stderr, err := programtest.Run(t, run, "-format", "jsonl")
	require.NoError(t, err)
	lines := strings.Split(strings.TrimSpace(stdout), "\n")
	require.Len(t, lines, demo.FirstOrgFindings+demo.SecondOrgFindings)
	var last row
	require.NoError(t, json.Unmarshal([]byte(lines[len(lines)-1]), &last))
	assert.Equal(t, "Acme Labs", last.Org)
	assert.Contains(t, last.PentestTitle, last.AssetTitle+", ")
	assert.NotEmpty(t, last.ID)
	assert.Contains(t, stdout, `"download_url":""`)
	assert.NotRegexp(t, `"download_url":"[^"]`, stdout)
	assert.Contains(t, stderr, `"Acme": 2000 so far`)
}

func TestCSVCellsStayText(t *testing.T) {
	srv := ptaastest.NewServer(t)
	srv.Setenv(t)
	srv.AddPentest(ptaas.Pentest{Title: "+Q1", AssetID: srv.AddAsset(ptaas.Asset{Title: "Café"}).ID})
	want := map[string]string{}
	for title, cell := range map[string]string{
		"=1+1 is run by the CSV export": "'=1+1 is run by the CSV export",
		" @x":                           "' @x", "-2": "'-2", "\tx": "'\tx", "＝1": "'＝1", "a=1, \"b\"\nc": "a=1, \"b\"\nc", "\x1b[2J": "\ufffd[2J",
		"a;=1+1": "a;'=1+1", `a; "=1"`: `a;' "=1"`, "a;\n-1\t@x": "a;\n'-1\t'@x", "a; b-c": "a; b-c",
	} {
		want[srv.AddFinding(ptaas.Finding{Title: title}).ID] = cell
	}

	stdout, _, err := programtest.Run(t, run)

	require.NoError(t, err)
	text, marked := strings.CutPrefix(stdout, "\xef\xbb\xbf")
	assert.True(t, marked)
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	require.NoError(t, err)
	got := map[string]string{}
	for _, cells := range rows[1:] {
		assert.Equal(t, []string{"Acme", "Café", "'+Q1"}, cells[:3])
		got[cells[3]] = cells[5]
	}
	assert.Equal(t, want, got)

	srv.Inject(ptaastest.Fault{Route: "GET /findings", Status: 403})
	_, _, err = programtest.Run(t, run)
	require.ErrorContains(t, err, "the export is incomplete")
}

func TestItSaysWhenItWaitsForTheLimit(t *testing.T) {
	srv := ptaastest.NewServer(t)
	srv.Setenv(t)
	_, stderr, err := programtest.Run(t, run)
	require.NoError(t, err)
	assert.NotContains(t, stderr, "Waiting")

	srv.Inject(ptaastest.Fault{Route: "GET /findings", Header: http.Header{"X-Rate-Limit-Remaining": {"0"}}})
	_, stderr, err = programtest.Run(t, run)
	require.NoError(t, err)
	assert.Contains(t, stderr, "Reached the rate limit. Waiting")
}
