package decode_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

// readFinding reads a finding both from a list and alone, which must agree.
func readFinding(t *testing.T, resource string) (*ptaas.Finding, error) {
	t.Helper()
	item := `{"resource":` + resource + `,` + wiretest.LinksJSON + `}`
	client := wiretest.New(t, wiretest.Reply(200, `{"data":[`+item+`]}`), wiretest.Reply(200, item)).Client()
	listed, listErr := client.Findings.List(nil).Collect(t.Context())
	alone, err := client.Findings.Get(t.Context(), "vl_1", nil)
	require.Equal(t, []*ptaas.Finding{alone}, listed)
	require.Equal(t, err, listErr)
	return alone, err
}

func TestOtherSpellingsReadAsTheCleanForm(t *testing.T) {
	t.Parallel()
	for clean, spellings := range map[string][]string{
		`"updated_at":"2024-03-02T10:00:00.120Z"`: {
			`"updated_at":"2024-03-02T10:00:00.12+00:00"`, `"updated_at":"2024-03-02T12:00:00.120000+0200"`,
			`"updated_at":"2024-03-02T05:00:00,12-05"`, `"updated_at":"2024-03-02 10:00:00.12 UTC"`,
			`"updated_at":"2024-03-02t10:00:00.120z"`, `"updated_at":" 2024-03-02T10:00:00.120 "`,
			`"updated_at":"20240302T100000.12Z"`, `"updated_at":"2024-03-02T10\u003a00:00.120Z"`,
		},
		`"created_at":"2024-03-01T10:00:00.000Z"`: {`"created_at":"2024-03-01T10:00Z"`, `"created_at":"Fri, 1 Mar 2024 10:00:00 GMT"`},
		`"timestamp":"2024-03-01T11:00:00Z"`:      {`"timestamp":"2024-03-01T12:00:00+01:00"`},
		`"impact":5`:                              {`"impact":5.0`, `"impact":"5"`, `"impact":0.5e1`, `"impact":1,"impact":5`},
		`"value":5`:                               {`"value":5.0`, `"value":"5"`},
		`"score":5.3`:                             {`"score":"5.3"`, `"score":53e-1`},
		`"id":79`:                                 {`"id":"79"`},
		`"title":"XSS"`:                           {`"t\u0069tle" : "\u0058SS"`},
		`"name":"web"`:                            {`"name":"web","new":{"pagination":{"next_page":"/x"},"deep":[[1e999]]}`},
		`"version":"3.1"`:                         {`"version":3.1`},
	} {
		require.Contains(t, wiretest.FindingJSON, clean)
		for _, spelling := range spellings {
			got, err := readFinding(t, strings.Replace(wiretest.FindingJSON, clean, spelling, 1))
			require.NoError(t, err, spelling)
			assert.Equal(t, wiretest.WantFinding, got, spelling)
		}
	}
}

func TestOddValuesAreKept(t *testing.T) {
	t.Parallel()
	got, err := readFinding(t, "{\"title\":\"a\xffb\\ud800\\u0000\",\"state\":\"snoozed\",\"severity\":\"low\",\"impact\":5,\"likelihood\":5,"+
		`"created_at":"","log":[{"action":"assigned","value":"bob"},{"value":null},null]}`)
	require.NoError(t, err)
	assert.Equal(t, &ptaas.Finding{
		Title: "a\ufffdb\ufffd\x00", State: "snoozed", Severity: ptaas.SeverityLow, Impact: 5, Likelihood: 5, WebURL: wiretest.WebURL,
		Log: []ptaas.LogEntry{{Action: "assigned", Value: ptaas.LogEntryValue{State: "bob"}}, {}, {}},
	}, got)
}

func TestEachMemberCanBeNullOrUnreadable(t *testing.T) {
	t.Parallel()
	var members map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(wiretest.FindingJSON), &members))
	for _, name := range slices.Sorted(maps.Keys(members)) {
		with := func(value json.RawMessage) string {
			changed := maps.Clone(members)
			if changed[name] = value; value == nil {
				delete(changed, name)
			}
			text, err := json.Marshal(changed)
			require.NoError(t, err)
			return string(text)
		}
		missing, err := readFinding(t, with(nil))
		require.NoError(t, err)
		require.NotEqual(t, wiretest.WantFinding, missing, name)

		null, err := readFinding(t, with([]byte("null")))
		require.NoError(t, err)
		assert.Equal(t, missing, null, name)

		unreadable, err := readFinding(t, with([]byte(`{"a":"hunter2"}`)))
		var fault *ptaas.DecodeError
		require.ErrorAs(t, err, &fault, name)
		assert.Equal(t, name, fault.Field)
		assert.Equal(t, missing.ID, fault.ID)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.Equal(t, missing, unreadable, "%s costs one field", name)
	}
}

func TestUnreadableValuesAreNeverSilent(t *testing.T) {
	t.Parallel()
	for _, member := range []string{
		`"impact":4.5`, `"impact":"high"`, `"impact":1e30`, `"impact":true`, `"created_at":"yesterday"`, `"created_at":1709287200`,
		`"created_at":"2024-02-30T00:00:00Z"`, `"title":["a","b"]`, `"log":[{"value":{}}]`, `"cvsss":[{"score":"NaN"}]`, `"labels":"web"`,
	} {
		got, err := readFinding(t, `{`+member+`,"id":"vl_1"}`)
		var fault *ptaas.DecodeError
		require.ErrorAs(t, err, &fault, member)
		assert.True(t, strings.HasPrefix(member, `"`+fault.Field+`"`), member)
		assert.Equal(t, &ptaas.Finding{ID: "vl_1", WebURL: wiretest.WebURL}, got)
	}
}

func TestAFaultInsideAnObjectCostsOnlyItsMember(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Reply(200, `{"data":{"resource":{"id":"pt_1","report":{"title":"R","starts_at":"soon"}}}}`))
	got, err := srv.Client().Pentests.Report(t.Context(), "pt_1")
	require.ErrorContains(t, err, `cannot read "report.starts_at" of "pt_1"`)
	assert.Equal(t, &ptaas.PentestReport{ID: "pt_1", Report: ptaas.ReportContent{Title: "R"}}, got)
}
