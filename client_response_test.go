package ptaas_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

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

func TestOtherFormsOfAPage(t *testing.T) {
	t.Parallel()
	item := `{"resource":` + wiretest.FindingJSON + `,` + wiretest.LinksJSON + `}`
	var zipped bytes.Buffer
	zw := gzip.NewWriter(&zipped)
	_, _ = zw.Write([]byte(`{"data":[` + item + `]}`))
	require.NoError(t, zw.Close())
	for i, answer := range []http.HandlerFunc{
		wiretest.Reply(200, "\ufeff{\r\n\"data\" : [ "+item+" ]\r\n}\r\n", "Content-Type", "text/plain"),
		wiretest.Reply(200, `{"pagination":null,"meta":{"pagination":{"next_page":"/x"}},"errors":[],"data":[`+item+`]}`),
		wiretest.Reply(200, `{"data":[`+item+`],"pagination":{"next_page":""},"note":"\"pagination\""}`),
		wiretest.Reply(200, `{"data":[{`+wiretest.LinksJSON+`,"extra":1,"resource":`+wiretest.FindingJSON+`}],"pagination":{}}`),
		wiretest.Reply(200, zipped.String(), "Content-Encoding", "gzip"),
	} {
		got, err := wiretest.New(t, answer).Client().Findings.List(nil).Collect(t.Context())
		require.NoError(t, err, i)
		assert.Equal(t, []*ptaas.Finding{wiretest.WantFinding}, got, i)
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

func TestALoopGoesOnPastADecodeError(t *testing.T) {
	t.Parallel()
	first := wiretest.Reply(200, `{"data":[{"resource":{"id":"1","impact":[],"updated_at":"x"}},null,{"resource":{"id":"2"}}],"pagination":{"next_page":"/findings?cursor=c"}}`)
	pager := func() *ptaas.Pager[ptaas.Finding] {
		return wiretest.New(t, first, wiretest.Page("", "3"), wiretest.Page("", "1", "", "2", "3")).Client().Findings.List(&ptaas.FindingListOptions{Sort: "state"})
	}

	ids, errs := wiretest.WalkIDs(t.Context(), pager())
	assert.Equal(t, []string{"1", "", "2", "3"}, ids)
	require.Len(t, errs, 2)
	require.ErrorContains(t, errs[0], `cannot read "impact" of "1"`)
	require.ErrorContains(t, errs[0], `cannot read "updated_at" of "1"`)
	require.ErrorContains(t, errs[1], `cannot read "resource"`)

	all, err := pager().Collect(t.Context())
	require.ErrorAs(t, err, new(*ptaas.DecodeError))
	assert.Equal(t, ids, wiretest.IDsOf(all))

	var sizes []int
	for p, err := range pager().Pages(t.Context()) {
		assert.Equal(t, len(sizes) == 0, err != nil)
		sizes = append(sizes, len(p.Items))
	}
	assert.Equal(t, []int{3, 1}, sizes)
}

func TestAFaultInsideAnObjectCostsOnlyItsMember(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Reply(200, `{"data":{"resource":{"id":"pt_1","report":{"title":"R","starts_at":"soon"}}}}`))
	got, err := srv.Client().Pentests.Report(t.Context(), "pt_1")
	require.ErrorContains(t, err, `cannot read "report.starts_at" of "pt_1"`)
	assert.Equal(t, &ptaas.PentestReport{ID: "pt_1", Report: ptaas.ReportContent{Title: "R"}}, got)
}

func TestEnvelopes(t *testing.T) {
	t.Parallel()
	for _, body := range []string{`{"data":{"resource":{"id":"as_1"}}}`, `{"resource":{"id":"as_1"},"links":null}`, `{"id":"as_1"}`,
		`{"id":"req_9","errors":[],"data":{"resource":{"id":"as_1"}}}`, `{"id":null,"data":{"id":"as_1"}}`} {
		got, err := wiretest.New(t, wiretest.Reply(200, body)).Client().Assets.Get(t.Context(), "as_1")
		require.NoError(t, err)
		assert.Equal(t, &ptaas.Asset{ID: "as_1"}, got)
	}
	for _, body := range []string{``, `null`, `{}`, `[]`, `<html>`, `{"data":null}`, `{"data":[]}`, `{"resource":null}`, `{"error":{"message":"no"}}`,
		`{"id":"err_1","error":"no"}`, `{"id":null}`} {
		got, err := wiretest.New(t, wiretest.Reply(200, body)).Client().Assets.Get(t.Context(), "as_1")
		require.ErrorContains(t, err, "cannot read the 200 response", body)
		require.NotErrorAs(t, err, new(*ptaas.DecodeError))
		assert.Nil(t, got)
	}
}

func TestNoUnknownMemberIsLost(t *testing.T) {
	t.Parallel()
	const unknown = `"big":12345678901234567890123,"none":null,"extra":"its own","deep":{"pagination":{"next_page":"/x"},"n":[1e999]}`
	want := map[string]json.RawMessage{
		"big": []byte("12345678901234567890123"), "none": []byte("null"), "extra": []byte(`"its own"`), "deep": []byte(`{"pagination":{"next_page":"/x"},"n":[1e999]}`),
	}
	for _, impact := range []string{`5`, `"5"`, `{}`} { // The strict pass, the lenient one, and one with a fault.
		resource := `{"id":"vl_1","impact":` + impact + `,"cves":[{"cve_id":"CVE-1","threat_intel":{"epss":0.97}}],` + unknown + `}`
		f, _ := readFinding(t, resource)
		assert.Equal(t, want, f.Extra)
		assert.Equal(t, []ptaas.CVE{{ID: "CVE-1", ThreatIntel: []byte(`{"epss":0.97}`)}}, f.CVEs)
		var changed []*ptaas.Finding
		for batch, err := range wiretest.New(t, wiretest.Reply(200, wiretest.PageOf("", resource))).Client().Findings.Changes(t.Context(), ptaas.Checkpoint{}, nil) {
			require.NotNil(t, batch, err)
			changed = append(changed, batch.Findings...)
		}
		require.Len(t, changed, 1)
		assert.Equal(t, want, changed[0].Extra)

		stored, err := json.Marshal(f)
		require.NoError(t, err)
		again := new(ptaas.Finding)
		require.NoError(t, json.Unmarshal(stored, again))
		assert.Equal(t, f, again)
	}

	client, ctx := wiretest.New(t, wiretest.Reply(200, `{"resource":{"id":"x",`+unknown+`}}`)).Client(), t.Context()
	asset, _ := client.Assets.Create(ctx, wiretest.AssetParams)
	pentest, _ := client.Pentests.Get(ctx, "x")
	ticket, _ := client.Tickets.Create(ctx, wiretest.TicketParams)
	engagement, _ := client.Engagements.Get(ctx, "x")
	finding, _ := client.EngagementFindings.Get(ctx, "x")
	for _, got := range []map[string]json.RawMessage{asset.Extra, pentest.Extra, ticket.Extra, engagement.Extra, finding.Extra} {
		assert.Equal(t, want, got)
	}

	var logged bytes.Buffer
	slog.New(slog.NewJSONHandler(&logged, nil)).Info("", "a", asset, "p", pentest, "t", ticket, "e", engagement, "ef", finding, "f", ptaas.Chain{{Extra: want}})
	assert.NotContains(t, logged.String(), "its own")
}

// selfDecoding is a user's struct with a decoder of its own.
type selfDecoding struct{ ptaas.Finding }

func (s *selfDecoding) UnmarshalJSON(data []byte) error {
	s.Title = string(data)
	return nil
}

func TestStructsThatEmbedOurs(t *testing.T) {
	t.Parallel()
	const resource = `{"id":"vl_1","kev_listed":true,"extra":7}`
	client := wiretest.New(t, wiretest.Reply(200, wiretest.PageOf("", resource))).Client()
	type wide struct {
		*ptaas.Finding
		KEVListed bool `json:"kev_listed"`
	}
	type withItsOwnExtra struct {
		ptaas.Finding
		More int `json:"extra"`
	}

	wides, err := ptaas.NewPager[wide](client, "/findings", nil).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, &wide{&ptaas.Finding{ID: "vl_1", Extra: map[string]json.RawMessage{"extra": []byte("7")}}, true}, wides[0])
	stored, err := json.Marshal(wides[0])
	require.NoError(t, err)
	assert.Contains(t, string(stored), `"kev_listed":true`)

	owns, err := ptaas.NewPager[withItsOwnExtra](client, "/findings", nil).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, &withItsOwnExtra{ptaas.Finding{ID: "vl_1"}, 7}, owns[0])

	selves, err := ptaas.NewPager[selfDecoding](client, "/findings", nil).Collect(t.Context())
	require.NoError(t, err)
	assert.JSONEq(t, resource, selves[0].Title)
}

func TestAReportsDayFirstDates(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Reply(200, `{"data":{"resource":{"id":"pt_1","report":{"starts_at":"08/03/2024 21:22","ends_at":"22/03/2024"}}}}`))
	got, err := srv.Client().Pentests.Report(t.Context(), "pt_1")
	require.NoError(t, err)
	assert.Equal(t, ptaas.ReportContent{StartsAt: wiretest.March8, EndsAt: wiretest.March22}, got.Report)
	for _, text := range []string{"03/04/2024", "03/04/2024 21:22"} {
		require.ErrorContains(t, wiretest.ErrOf(ptaas.ParseDate(text)), "not a date")
	}
}

func TestTimesInAUsersStructComeInUTC(t *testing.T) {
	t.Parallel()
	type node struct {
		At       *time.Time
		ByName   map[string]time.Time
		Children []node
	}
	const zoned = `"2024-03-01T12:00:00+01:00"`
	want := wiretest.Instant("2024-03-01T11:00:00Z")
	client := wiretest.New(t, wiretest.Reply(200, wiretest.PageOf("", `{"at":`+zoned+`}`, `{"byname":{"a":`+zoned+`}}`, `{"children":[{"at":`+zoned+`}]}`))).Client()
	got, err := ptaas.NewPager[node](client, "/nodes", nil).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []*node{{At: &want}, {ByName: map[string]time.Time{"a": want}}, {Children: []node{{At: &want}}}}, got)
}
