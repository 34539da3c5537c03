package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
)

// The file is of the first format, and must never be changed.
func firstSeed(t testing.TB) string {
	t.Helper()
	data, err := os.ReadFile("testdata/seed-1.json")
	require.NoError(t, err)
	return string(data)
}

func TestAStoredSeedOpensWhole(t *testing.T) {
	t.Parallel()
	for _, text := range []string{firstSeed(t), "\ufeff" + strings.ReplaceAll(firstSeed(t), "\n", "\r\n")} {
		fake, err := load([]byte(text))
		require.NoError(t, err)
		t.Cleanup(fake.Close)
		client, ctx := fake.Client(), t.Context()

		orgs, err := client.Orgs.List(nil).Collect(ctx)
		require.NoError(t, err)
		asset, err := client.Assets.Get(ctx, "as_shop")
		require.NoError(t, err)
		pentest, err := client.Pentests.Get(ctx, "pt_q1")
		require.NoError(t, err)
		report, err := client.Pentests.Report(ctx, "pt_q1")
		require.NoError(t, err)
		findings, err := client.Findings.List(&ptaas.FindingListOptions{Sort: ptaas.FindingSortCreatedAt.Desc()}).Collect(ctx)
		require.NoError(t, err)
		others, err := client.ForOrg(orgs[1]).Findings.List(nil).Collect(ctx)
		require.NoError(t, err)

		assert.Equal(t, []string{"Café Ltd", "Other", "pci", "2024-03-08", "One finding."},
			[]string{orgs[0].Name, orgs[1].Name, asset.Tags[0].Name, pentest.StartDate.String(), report.Report.ExecutiveSummary})
		assert.Equal(t, ptaas.SeverityHigh, findings[0].Severity)
		assert.Equal(t, []string{"vl_old", "vl_new"}, []string{findings[0].PredecessorID, findings[1].SuccessorID})
		assert.Equal(t, 2024, findings[1].CreatedAt.Year())
		assert.Len(t, others, 1)
	}
}

func TestABadSeedNamesThePlace(t *testing.T) {
	t.Parallel()
	for edit, want := range map[[2]string]string{
		{`"title": "XSS"`, `"titel": "XSS"`}:       `line 9, column 49, at "/orgs/0/findings/0/titel": unknown object member name`,
		{`"impact": 5`, `"impact": "5"`}:           `line 9, column 75, at "/orgs/0/findings/0/impact": want a number`,
		{`"impact": 5`, `"impact": 6`}:             `at /orgs/0/findings/0: AddFinding: the Impact is 6`,
		{`"Café Ltd",`, `"Café Ltd"`}:              `line 6, column 7`,
		{`"2024-03-08"`, `"soon"`}:                 `at "/orgs/0/pentests/0/start_date": want a date such as`,
		{`{"name": "pci"}`, `"pci"`}:               `at "/orgs/0/assets/0/tags/0": want an object`,
		{`"2024-03-09T10:00:00Z"`, `"2024-03-09"`}: `want a time such as`,
		{`[{}]`, `[{}, {"pentest_id": "pt_0"}]`}:   `at /orgs/1/findings/1: AddFinding: there is no pentest "pt_0"`,
		{`"version": 1`, `"version": 2, "x": 0`}:   `a newer format, version 2`,
		{`"version": 1,`, ``}:                      `needs "version": 1`,
		{"{", "\xff\xfe{"}:                         `not valid UTF-8`,
		{"{", "{\"caf\xe9\":1,"}:                   `not valid UTF-8`,
	} {
		t.Run(fmt.Sprint(edit), func(t *testing.T) {
			_, err := load([]byte(strings.Replace(firstSeed(t), edit[0], edit[1], 1)))
			require.ErrorContains(t, err, want)
		})
	}
}

func FuzzSeed(f *testing.F) {
	f.Add(firstSeed(f))
	f.Add(`{"version":1,"orgs":[{"findings":[{"id":"a","predecessor_id":"a","attachments":[{}],"log":[{"value":1}]}]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		fake, err := load([]byte(text))
		if err != nil {
			return
		}
		defer fake.Close()
		_, err = fake.Client().Findings.List(nil).Collect(t.Context())
		require.NoError(t, err)
		_, err = fake.V1Client().Assets.List(nil).Collect(t.Context())
		require.NoError(t, err)
	})
}
