package ptaastest_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

// differences lists where the fake's answers and the samples differ in shape, and why.
var differences = []struct{ sample, path, reason string }{
	{"v2/finding", `/cwes|/ref_key`, "the spec lists them, and the samples are older"},
	{"v2/finding-get", `/log/\*/value`, "the spec gives a value to each change, and this sample's log has no change"},
	{"v2/delivery-engagement", `/details`, "the spec gives every event nullable details, and this sample omits them"},
}

// shape returns the JSON types at each path, with "*" for the index in an array.
func shape(t *testing.T, text string) map[string][]string {
	t.Helper()
	types := map[string][]string{}
	for path, v := range wiretest.Leaves(t, text) {
		path = regexp.MustCompile(`/\d+`).ReplaceAllString(path, "/*")
		types[path] = append(types[path], fmt.Sprintf("%T", v))
	}
	return types
}

// unmatched returns the paths of a that b lacks, or has with another type. Null matches
// every scalar, and an empty array every array.
func unmatched(a, b map[string][]string) (paths []string) {
	const null, empty = "<nil>", "[]interface {}"
	for path, types := range a {
		list, _, _ := strings.Cut(strings.Replace(path, "/data/*", "/data/\x00", 1), "/*")
		list = strings.Replace(list, "\x00", "*", 1)
		for _, typ := range types {
			switch {
			case slices.Contains(b[path], typ), slices.Contains(b[path], null), typ == null && b[path] != nil, slices.Contains(b[list], empty):
			case typ == empty && slices.ContainsFunc(slices.Collect(maps.Keys(b)), func(p string) bool { return strings.HasPrefix(p, path+"/*") }):
			default:
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func answersLikeTheSamples(a api) map[string]string {
	f := a.fullFinding()
	a.AddAsset(ptaas.Asset{ID: "as_2", Logo: "l", TechnologyStack: []ptaas.Technology{{Title: "t"}}, Tags: []ptaas.Tag{{Name: "n"}}, Attachments: []ptaas.Attachment{{}}})
	a.AddPentest(ptaas.Pentest{ID: "pt_2", PlatformTags: []string{"p"}, Targets: []string{"t"}, StartDate: day(1), EndDate: day(2)})
	a.AddFinding(ptaas.Finding{State: "wont_fix"})
	a.SetReport("pt_1", ptaas.PentestReport{Pentesters: []ptaas.Pentester{{Username: "u", FullName: "f"}}, Report: ptaas.ReportContent{
		ReportState: "final", Title: "t", StartsAt: day(1), EndsAt: day(2), ExecutiveSummary: "a", ExecutiveAnalysis: "b",
		ScopeOfWork: "c", SummaryOfFindings: "d", SummaryOfRecommendations: "e",
	}})
	got := map[string]string{"v2/webhook-create": func() string {
		a.inbox(hookURL + "2")
		return a.want(201, "POST /webhooks", `{"name":"two","url":"`+hookURL+`2","subscribed_event_types":["FINDING_DELETED"]}`).body
	}()}
	hookPath := "/webhooks/" + a.ids("/webhooks")
	in := a.subscribeToAll()
	maps.Copy(got, map[string]string{
		"v2/asset-create":      a.want(201, "POST /assets", assetBody).body,
		"v2/asset-get":         a.want(200, "GET /assets/as_2").body,
		"v2/asset-update":      a.want(200, "PUT /assets/as_2", assetBody).body,
		"v2/finding-get":       a.want(200, "GET /findings/vl_1").body,
		"v2/pentest-create":    a.want(201, "POST /pentests", pentestBody("")).body,
		"v2/pentest-duplicate": a.want(201, "POST /pentests/pt_2/duplicate").body,
		"v2/pentest-get":       a.want(200, "GET /pentests/pt_2").body,
		"v2/pentest-report":    a.want(200, "GET /pentests/pt_1/report").body,
		"v2/pentest-update":    a.want(200, "PUT /pentests/pt_1", pentestBody(`,"targets":"a"`)).body,
		"v2/webhook-get":       a.want(200, "GET "+hookPath).body,
		"v2/webhook-update":    a.want(200, "PATCH "+hookPath, "{}").body,
		"v1/token-refresh":     a.v1().want(201, "POST /tokens/"+a.AddToken("CI").ID+"/refresh").body,
	})
	for _, list := range []string{"assets", "findings", "orgs", "pentests", "webhooks"} {
		got["v2/"+list+"-list"] = a.want(200, "GET /"+list).body
	}
	a.SetFindingState(f.ID, "new")
	a.UpdateFinding(f.ID, func(f *ptaas.Finding) { f.Title, f.State = "Edited", "triaging" })
	for _, list := range []string{"assets", "events", "findings", "orgs", "pentests", "tokens"} {
		got["v1/"+list+"-list"] = a.v1().want(200, "GET /"+list).body
	}
	maps.Copy(got, responsesOfTheOptionalRoutes(a))
	a.SetPentestState("pt_1", "closed")
	a.DeleteFinding(f.ID)
	a.Emit(ptaas.Event{Action: ptaas.EventEngagementFindingStateUpdated})
	for _, body := range in.bodies {
		got["v2/delivery-"+strings.ToLower(strings.ReplaceAll(answer{t: a.t, body: body}.at("/action"), "_", "-"))] = body
	}
	return got
}

func responsesOfTheOptionalRoutes(a api) map[string]string {
	a.AddEngagement(ptaas.Engagement{ID: "scr_1", AssetIDs: []string{"as_1"}})
	a.AddEngagement(ptaas.Engagement{ID: "dra_1", EngagementType: "digital_risk_assessment"})
	a.AddEngagementFinding(ptaas.EngagementFinding{ID: "scrf_1", Attachments: []ptaas.Attachment{{}}})
	a.AddEngagementFinding(ptaas.EngagementFinding{EngagementID: "dra_1"})
	created := a.want(201, "POST "+tickets, reference)
	a.AddDASTTarget(ptaas.DASTTarget{ID: "dt_1"})
	a.AddDASTFinding(ptaas.DASTFinding{ID: "dfi_1", ScanIDs: []string{"dsc_1"}, HTTPExchanges: []ptaas.HTTPExchange{{}}})
	scan := a.want(200, "POST /dast/targets/dt_1/scans")
	return map[string]string{
		"later/dast/finding-get":           a.want(200, "GET /dast/findings/dfi_1").body,
		"later/dast/findings-list":         a.want(200, "GET /dast/findings").body,
		"later/dast/scan-create":           scan.body,
		"later/dast/scan-get":              a.want(200, "GET /dast/scans/"+scan.at("/resource/id")).body,
		"later/dast/scans-list":            a.want(200, "GET /dast/scans").body,
		"later/dast/scheduled-scan-create": a.want(200, "POST /dast/targets/dt_1/scheduled_scans", `{"date_time":"2026-03-01T10:00:00Z","recurrence":"WEEKLY"}`).body,
		"later/dast/target-get":            a.want(200, "GET /dast/targets/dt_1").body,
		"later/dast/targets-list":          a.want(200, "GET /dast/targets").body,
		"later/engagement-finding-get":     a.want(200, "GET /engagement_findings/scrf_1").body,
		"later/engagement-findings-list":   a.want(200, "GET /engagement_findings").body,
		"later/engagement-get":             a.want(200, "GET /engagements/scr_1").body,
		"later/engagements-list":           a.want(200, "GET /engagements").body,
		"later/finding-possible-states":    a.want(200, "GET /findings/vl_1/possible_states").body,
		"later/ticket-create":              created.body,
		"later/ticket-update":              a.want(200, "PATCH "+tickets+"/"+created.at("/resource/id"), "{}").body,
		"later/tickets-search":             a.want(200, "POST "+tickets+"/search", "{}").body,
	}
}

func TestAnswersHaveTheShapeOfTheSamples(t *testing.T) {
	names := wiretest.SampleNames(t)
	answers := answersLikeTheSamples(start(t))
	met := map[int]bool{}
	for _, name := range names {
		require.Contains(t, answers, strings.TrimSuffix(name, ".json"))
		fake, sample := shape(t, answers[strings.TrimSuffix(name, ".json")]), shape(t, wiretest.Sample(t, name))
		assert.Empty(t, unmatched(sample, fake), "%s has what the fake lacks", name)
		extra := unmatched(fake, sample)
		for i, d := range differences {
			extra = slices.DeleteFunc(extra, func(path string) bool {
				known := strings.HasPrefix(name, d.sample) && regexp.MustCompile(d.path).MatchString(path)
				met[i] = met[i] || known
				return known
			})
		}
		assert.Empty(t, extra, "the fake has what %s lacks", name)
	}
	for i, d := range differences {
		assert.True(t, met[i], "no longer differs: %s", d.reason)
	}
}
