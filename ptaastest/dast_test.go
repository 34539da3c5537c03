package ptaastest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

// subscribe returns a receiver of the given actions, without the test event.
func (a api) subscribe(actions string) *inbox {
	in := a.inbox(hookURL)
	a.want(201, "POST /webhooks", `{"name":"in","url":"`+hookURL+`","subscribed_event_types":[`+actions+`]}`)
	in.bodies = nil
	return in
}

func (a api) event(in *inbox, i int) answer { return answer{t: a.t, body: in.bodies[i]} }

func TestScans(t *testing.T) {
	a := start(t)
	in := a.subscribe(`"DAST_FINDING_DETECTED"`)
	a.AddDASTTarget(ptaas.DASTTarget{ID: "dt_1"})
	a.AddDASTTarget(ptaas.DASTTarget{ID: "dt_2"})
	a.AddDASTFinding(ptaas.DASTFinding{ID: "old"})
	a.AddDASTFinding(ptaas.DASTFinding{ID: "fixed", State: "valid_fix"})
	a.AddDASTFinding(ptaas.DASTFinding{ID: "elsewhere", TargetID: "dt_2"})

	keyed := a.with("Idempotency-Key", "k")
	scan := keyed.want(200, "POST /dast/targets/dt_1/scans")
	keyed.want(409, "POST /dast/targets/dt_1/scans")
	id := scan.at("/resource/id")
	assert.Equal(t, "queued", scan.at("/resource/status"))
	assert.Equal(t, []string{id, "", ""}, []string{a.ids("/dast/scans?target=dt_1"), a.ids("/dast/scans?target=dt_2"), a.ids("/dast/findings?scan=" + id)})

	a.FinishDASTScan(id, ptaas.DASTFinding{ID: "old"}, ptaas.DASTFinding{ID: "fixed"}, ptaas.DASTFinding{ID: "new"})
	assert.Equal(t, "completed", a.want(200, "GET /dast/scans/"+id).at("/resource/status"))
	assert.Equal(t, []string{"old fixed new", "elsewhere"}, []string{a.ids("/dast/findings?scan=" + id), a.ids("/dast/findings?target=dt_2")})
	assert.Equal(t, "need_fix", a.want(200, "GET /dast/findings/fixed").at("/resource/state"))
	require.Len(t, in.bodies, 2)
	assert.Contains(t, in.bodies[1], `"subject":{"id":"new","type":"DAST_FINDING","associations":{"target_id":"dt_1","scan_ids":["`+id+`"]}}`)

	a.want(422, "POST /dast/targets/dt_1/scheduled_scans", `{}`)
	a.want(422, "POST /dast/targets/dt_1/scheduled_scans", `{"date_time":"2026-03-01T10:00:00Z","recurrence":"HOURLY"}`)
	assert.Contains(t, a.want(200, "POST /dast/targets/dt_1/scheduled_scans", `{"date_time":"2026-03-01T11:00:00+01:00"}`).body,
		`"date_time":"2026-03-01T10:00:00.000Z","recurrence":null`)
}

func TestRetests(t *testing.T) {
	a := start(t)
	in := a.subscribe(`"DAST_FINDING_FIXED"`)
	a.AddDASTFinding(ptaas.DASTFinding{ID: "dfi_1"})
	state := func() string { return a.want(200, "GET /dast/findings/dfi_1").at("/resource/state") }
	a.want(422, "PATCH /dast/findings/dfi_1", `{"state":"valid_fix"}`)
	a.want(200, "PATCH /dast/findings/dfi_1", `{"state":"wont_fix"}`)
	for _, tt := range []struct {
		fixed bool
		want  string
	}{{false, "wont_fix"}, {true, "valid_fix"}} {
		a.want(204, "POST /dast/findings/dfi_1/retest")
		a.want(204, "POST /dast/findings/dfi_1/retest")
		assert.Equal(t, "check_fix", state())
		a.FinishDASTRetest("dfi_1", tt.fixed)
		assert.Equal(t, tt.want, state())
	}
	assert.Len(t, in.bodies, 1)
}

func TestMisuseOfTheScannerChangesNothing(t *testing.T) {
	t.Parallel()
	srv := ptaastest.New()
	defer srv.Close()
	f := srv.AddDASTFinding(ptaas.DASTFinding{ID: "dfi_1"})
	scan, err := srv.Client().DASTScans.Start(t.Context(), f.TargetID)
	require.NoError(t, err)
	assert.PanicsWithError(t, `ptaastest: FinishDASTRetest: the finding "dfi_1" is not being retested: its state is need_fix, not check_fix`, func() { srv.FinishDASTRetest("dfi_1", true) })
	assert.Panics(t, func() { srv.FinishDASTScan(scan.ID, ptaas.DASTFinding{}, ptaas.DASTFinding{TargetID: "other"}) })
	assert.Panics(t, func() { srv.FinishDASTScan(scan.ID, ptaas.DASTFinding{ID: "twice"}, ptaas.DASTFinding{ID: "twice"}) })
	srv.FinishDASTScan(scan.ID)
	assert.Panics(t, func() { srv.FinishDASTScan(scan.ID) })
	findings, err := srv.Client().DASTFindings.List(nil).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []*ptaas.DASTFinding{f}, findings)
}

func TestTicketsOfEveryKindUnderBothNames(t *testing.T) {
	a := start(t)
	for system, id := range map[string]string{
		"jira": a.AddFinding(ptaas.Finding{}).ID, "github": a.AddEngagementFinding(ptaas.EngagementFinding{}).ID, "other": a.AddDASTFinding(ptaas.DASTFinding{}).ID,
	} {
		created := a.want(201, "POST "+tickets, `{"title":"a","external_id":"b","external_url":"c","reference_type":"`+system+`","finding_id":"`+id+`"}`)
		for _, name := range []string{"reference_type", "ticketing_system"} {
			assert.Equal(t, created.at("/resource/id"), a.want(200, "POST "+tickets+"/search", `{"`+name+`":"`+system+`"}`).ids())
		}
	}
}

func TestEditingAndDeletingTheOtherKinds(t *testing.T) {
	a := start(t)
	in := a.subscribe(`"FINDING_DELETED","DAST_FINDING_FIXED","ENGAGEMENT_FINDING_UPDATED","ENGAGEMENT_FINDING_STATE_UPDATED"`)
	a.AddEngagementFinding(ptaas.EngagementFinding{ID: "scrf_1", Severity: "low"})
	a.AddDASTFinding(ptaas.DASTFinding{ID: "dfi_1"})

	a.UpdateEngagementFinding("scrf_1", func(f *ptaas.EngagementFinding) { f.Title, f.Impact, f.Likelihood = "Edited", 5, 5 })
	a.UpdateEngagementFinding("scrf_1", func(f *ptaas.EngagementFinding) { f.State = "wont_fix" })
	assert.Regexp(t, `"title":"Edited".*"severity":"critical".*"state":"wont_fix"`, a.want(200, "GET /engagement_findings").body)
	a.UpdateDASTFinding("dfi_1", func(f *ptaas.DASTFinding) { f.State = "wont_fix" })
	a.UpdateDASTFinding("dfi_1", func(f *ptaas.DASTFinding) { f.Severity, f.State = "40", "check_fix" })
	a.FinishDASTRetest("dfi_1", false)
	assert.Contains(t, a.want(200, "GET /dast/findings").body, `"severity":"40","state":"wont_fix"`)
	for range 2 {
		a.UpdateDASTFinding("dfi_1", func(f *ptaas.DASTFinding) { f.State = "valid_fix" })
	}

	for list, id := range map[string]string{"/engagement_findings": "scrf_1", "/dast/findings": "dfi_1"} {
		a.DeleteFinding(id)
		a.want(404, "GET "+list+"/"+id)
		assert.Empty(t, a.ids(list))
	}
	require.Len(t, in.bodies, 3)
	for i, want := range []string{"ENGAGEMENT_FINDING_UPDATED", "ENGAGEMENT_FINDING_STATE_UPDATED", "DAST_FINDING_FIXED"} {
		assert.Equal(t, want, a.event(in, i).at("/action"))
	}
}
