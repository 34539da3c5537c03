package ptaastest_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

const (
	tickets   = "/external_ticket_references"
	reference = `{"title":"SEC-1","reference_type":"jira","external_url":"https://jira.test/1","external_id":"1","finding_id":"vl_1"}`
)

func TestAChangeOfStateThroughTheAPI(t *testing.T) {
	a := start(t)
	in := a.inbox(hookURL)
	a.want(201, "POST /webhooks", hook)
	a.AddFinding(ptaas.Finding{ID: "vl_1"})
	a.Advance(time.Hour)
	assert.JSONEq(t, `{"resource":{"current_state":"need_fix","possible_states":["check_fix","wont_fix"]}}`, a.want(200, "GET /findings/vl_1/possible_states").body)

	assert.Contains(t, a.want(422, "PATCH /findings/vl_1", `{"state":"valid_fix"}`).body, "[check_fix wont_fix]")
	a.want(422, "PATCH /findings/vl_1", `{}`)
	a.want(404, "PATCH /findings/vl_0", `{"state":"check_fix"}`)
	for range 2 {
		assert.Empty(t, a.want(204, "PATCH /findings/vl_1", `{"state":"check_fix"}`).body)
	}

	changed := a.want(200, "GET /findings?updated_at_gte=2026-01-01T01:00:00Z")
	assert.Equal(t, []string{"check_fix", "check_fix"}, []string{changed.at("/data/0/resource/state"), changed.at("/data/0/resource/log/2/value")})
	require.Len(t, in.bodies, 2)
	assert.Contains(t, in.bodies[1], `"details":{"previous_state":"need_fix","current_state":"check_fix"}`)
}

func TestTickets(t *testing.T) {
	a := start(t)
	a.want(422, "POST "+tickets, reference)
	a.AddFinding(ptaas.Finding{ID: "vl_1"})
	a.AddEngagementFinding(ptaas.EngagementFinding{ID: "scrf_1"})
	a.want(422, "POST "+tickets, `{"finding_id":"vl_1"}`)
	first, second := a.want(201, "POST "+tickets, reference).at("/resource/id"), a.want(201, "POST "+tickets, reference).at("/resource/id")

	assert.JSONEq(t, `{"resource":{"id":"`+second+`","title":"SEC-1","ticketing_system":"jira","external_url":"https://jira.test/1","external_id":"12","finding_id":"scrf_1"}}`,
		a.want(200, "PATCH "+tickets+"/"+second, `{"external_id":"12","finding_id":"scrf_1","ticketing_system":"github"}`).body)
	for search, want := range map[string]string{
		`{}`: first + " " + second, `{"findings":[]}`: "", `{"findings":[{"id":"vl_1"}]}`: first, `{"external_id":"1"}`: first,
		`{"ticketing_system":"jira","external_id":"12"}`: second, `{"ticketing_system":"github"}`: "",
	} {
		assert.Equal(t, want, a.want(200, "POST "+tickets+"/search", search).ids(), search)
	}
	other := a.with("X-Org-Token", a.AddOrg("Other").OrgToken())
	assert.JSONEq(t, `{"data":[]}`, other.want(200, "POST "+tickets+"/search", `{}`).body)
	other.want(403, "DELETE "+tickets+"/"+first)
	a.want(405, "GET "+tickets+"/"+first)
	a.want(204, "DELETE "+tickets+"/"+first)
	a.want(404, "DELETE "+tickets+"/"+first)
}

func TestEngagements(t *testing.T) {
	a := start(t)
	in := a.inbox(hookURL)
	a.want(201, "POST /webhooks", strings.Replace(hook, `["FINDING`, `["ENGAGEMENT_FINDING_PUBLISHED","ENGAGEMENT_FINDING`, 1))
	review := a.AddEngagement(ptaas.Engagement{StartDate: day(2)})
	risk := a.AddEngagement(ptaas.Engagement{EngagementType: "digital_risk_assessment", StartDate: day(1), Activities: []byte(`["osint"]`)})
	low := a.AddEngagementFinding(ptaas.EngagementFinding{Severity: "low", State: "new"})
	high := a.AddEngagementFinding(ptaas.EngagementFinding{EngagementID: risk.ID, Impact: 5, Likelihood: 4})
	assert.Regexp(t, `^scr_\w+ dra_\w+ scrf_\w+ draf_\w+ #DRA1002_1$`, strings.Join([]string{review.ID, risk.ID, low.ID, high.ID, high.Tag}, " "))

	assert.Equal(t, risk.ID+" "+review.ID, a.ids("/engagements?sort=start_date"))
	assert.Equal(t, "osint", a.want(200, "GET /engagements/"+risk.ID).at("/data/resource/activities/0"))
	first := a.want(200, "GET /engagement_findings?sort=-severity&limit=1")
	assert.Equal(t, []string{high.ID, low.ID, ""}, []string{first.ids(), a.ids(first.next()), a.ids("/findings")})
	a.want(400, "GET /engagements?sort=title")

	a.SetEngagementFindingState(low.ID, "need_fix")
	a.want(422, "PATCH /engagement_findings/"+low.ID, `{"state":"new"}`)
	assert.Equal(t, "wont_fix", a.want(200, "PATCH /engagement_findings/"+low.ID, `{"state":"wont_fix"}`).at("/data/resource/state"))
	assert.Equal(t, high.ID+" "+low.ID, a.ids("/engagement_findings?sort=updated_at"))
	require.Len(t, in.bodies, 4)
	assert.Contains(t, in.bodies[1], "ENGAGEMENT_FINDING_PUBLISHED")
	assert.Contains(t, in.bodies[3], `"ENGAGEMENT_FINDING_STATE_UPDATED","subject":{"id":"`+low.ID+`","type":"ENGAGEMENT_FINDING","associations":{"engagement_id":"`+review.ID+`"}}`)

	var file strings.Builder
	require.NoError(t, a.Client().EngagementFindings.DownloadAttachment(t.Context(), low, a.AddAttachment(low.ID, "a", []byte("png")).ID, &file))
	assert.Equal(t, "png", file.String())
}

func TestLaterValuesAndMembers(t *testing.T) {
	a := start(t)
	extra := map[string]json.RawMessage{"big": []byte("12345678901234567890123")}
	a.AddAsset(ptaas.Asset{ID: "as_1", Extra: extra})
	a.AddPentest(ptaas.Pentest{ID: "pt_1", Extra: extra})
	a.AddFinding(ptaas.Finding{ID: "vl_1", Extra: extra, CVEs: []ptaas.CVE{{ID: "CVE-1", ThreatIntel: []byte(`{"kev":true}`)}}})
	a.AddEngagement(ptaas.Engagement{Extra: extra})
	a.AddEngagementFinding(ptaas.EngagementFinding{Extra: extra})
	extra["big"][0] = '9'
	for _, list := range []string{"/assets", "/pentests", "/findings", "/engagements", "/engagement_findings"} {
		assert.Contains(t, a.want(200, "GET "+list).body, `,"big":12345678901234567890123},"links"`)
	}
	assert.Contains(t, a.want(200, "GET /findings/vl_1").body, `"cves":[{"cve_id":"CVE-1","threat_intel":{"kev":true}}]`)

	a.want(201, "POST /assets", `{"title":"App","asset_type":"desktop"}`)
	a.want(201, "POST /pentests", brief(`,"testing_type":"autonomous"`))
	in := a.inbox(hookURL)
	a.want(201, "POST /webhooks", strings.Replace(hook, "FINDING_STATE_UPDATED", "FINDING_COMMENT_CREATED", 1))
	a.Emit(ptaas.Event{Action: ptaas.EventDASTFindingFixed})
	a.Emit(ptaas.Event{Action: ptaas.EventFindingCommentCreated, Subject: ptaas.EventSubject{Associations: ptaas.EventAssociations{FindingID: "vl_1"}}})
	require.Len(t, in.bodies, 2)
	assert.Contains(t, in.bodies[1], `"type":"FINDING_COMMENT","associations":{"finding_id":"vl_1"}`)

	srv := ptaastest.New()
	defer srv.Close()
	assert.Panics(t, func() { srv.AddFinding(ptaas.Finding{Extra: map[string]json.RawMessage{"title": []byte(`"x"`)}}) })
	assert.Panics(t, func() { srv.AddAsset(ptaas.Asset{Extra: map[string]json.RawMessage{"x": []byte(`{`)}}) })
}
