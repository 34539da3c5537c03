package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/examples/internal/programtest"
	"github.com/ptaas/ptaas/ptaastest"
)

func TestMain(m *testing.M) { programtest.Main(m) }

func TestOnTheEmbeddedFake(t *testing.T) {
	stdout, _, err := programtest.Run(t, run)
	assert.Equal(t, 1, exitCode(err))
	assert.Regexp(t, `(?s)^"Web shop": \d+ open.*Median time to fix\n  critical`, stdout)
}

func TestATitleCannotControlTheTerminal(t *testing.T) {
	srv := newFakeWithShop(t)
	srv.AddFinding(ptaas.Finding{Title: "Log injection with \x1b[2J\r\nforged lines", Severity: "critical"})
	srv.Advance(8 * day)
	stdout, _, err := programtest.Run(t, run, "-asset", "Shop")
	assert.Equal(t, 1, exitCode(err))
	assert.Contains(t, stdout, `Log injection with \x1b[2J\r\nforged lines`)
}

func TestMadeUpDataNeverPasses(t *testing.T) {
	_, _, err := programtest.Run(t, run, "-asset", "Web shop", "-sla", "critical=9999d")
	assert.Equal(t, 2, exitCode(err))
}

func newFakeWithShop(t *testing.T) *ptaastest.Server {
	t.Helper()
	srv := ptaastest.NewServer(t)
	srv.Setenv(t)
	srv.AddPentest(ptaas.Pentest{ID: "pt_1", AssetID: srv.AddAsset(ptaas.Asset{ID: "as_1", Title: "Shop"}).ID})
	srv.AddPentest(ptaas.Pentest{ID: "pt_2", AssetID: "as_1"})
	return srv
}

func TestACarriedOverFindingCountsOnceFromItsFirstReport(t *testing.T) {
	srv := newFakeWithShop(t)
	srv.AddFinding(ptaas.Finding{ID: "vl_1", Title: "XSS", Severity: "critical"})
	srv.AddFinding(ptaas.Finding{Severity: "low"})
	srv.AddFinding(ptaas.Finding{Severity: "critical", State: "duplicate"})
	srv.AddFinding(ptaas.Finding{Severity: "critical", PentestID: srv.AddPentest(ptaas.Pentest{}).ID})
	quick := srv.AddFinding(ptaas.Finding{Severity: "critical"})
	srv.Advance(6 * day)
	srv.SetFindingState(quick.ID, "valid_fix")
	copied := srv.CarryOver("vl_1", "pt_2")
	gate := func() (string, int) {
		stdout, _, err := programtest.Run(t, run, "-asset", " shop ", "-sla", " Critical = 7D, high=720h,")
		return stdout, exitCode(err)
	}

	_, code := gate()
	assert.Equal(t, 0, code)

	srv.Advance(2 * day)
	stdout, code := gate()
	assert.Equal(t, 1, code)
	assert.Contains(t, stdout, `"Shop": 2 open, 1 late.`)
	assert.Contains(t, stdout, `critical  8.0 days  "#PT1002_1"  "XSS"`)

	srv.SetFindingState(copied.ID, "valid_fix")
	stdout, code = gate()
	assert.Equal(t, 0, code)
	assert.Contains(t, stdout, "critical  7.0 days  of 2 fixed")
	for _, r := range srv.Requests() {
		assert.NotContains(t, r.Query, "severity")
	}
}

func TestWhatCannotBeToldNeverPasses(t *testing.T) {
	only := func(members string) ptaastest.Fault {
		return ptaastest.Fault{Route: "GET /findings", Body: `{"data":[{"resource":{"id":"vl_1","severity":"high",` + members + `}}]}`}
	}
	copied := func(state, copyMembers string) ptaastest.Fault {
		return only(`"state":"` + state + `"}},{"resource":{"id":"vl_2","asset_id":"as_1","predecessor_id":"vl_1",` + copyMembers)
	}
	for want, tt := range map[string]struct {
		args  []string
		fault ptaastest.Fault
	}{
		"no asset has the name":  {args: []string{"-asset", "Shpo"}},
		"several assets":         {args: []string{"-asset", "Twin"}},
		"set -asset":             {args: []string{"-asset", ""}},
		"is not a severity":      {args: []string{"-sla", "critcal=7d"}},
		`"" is not a severity`:   {args: []string{"-sla", ""}},
		"is not a duration":      {args: []string{"-sla", "high=1m"}},
		"given twice":            {args: []string{"-sla", "high=1d,high=900d"}},
		"could not all be read":  {fault: ptaastest.Fault{Route: "GET /findings", Status: 403}},
		"pass -no-engagements":   {fault: ptaastest.Fault{Route: "GET /engagement_findings", Status: 404}},
		"the state of":           {fault: only(`"asset_id":"as_1","state":{}`)},
		"it has no date":         {fault: only(`"pentest_id":"pt_1"`)},
		"nor its pentest":        {fault: only(`"state":"need_fix"`)},
		`"p0" is not a severity`: {fault: only(`"asset_id":"as_1","severity":"P0"`)},
		"does not list":          {fault: only(`"asset_id":"as_1","state":"carried_over","successor_id":"vl_2"`)},
		"its first report":       {fault: only(`"asset_id":"as_1","created_at":"2099-01-01T00:00:00Z","predecessor_id":"vl_0"`)},
		"no link to its copy":    {fault: only(`"asset_id":"as_1","state":"carried_over"`)},
		"copy is not confirmed":  {fault: copied("carried_over", `"state":"triaging","severity":"high"`)},
		"copy has no severity":   {fault: copied("carried_over", `"state":"need_fix"`)},
		"is open but its copy":   {fault: copied("need_fix", `"state":"duplicate"`)},
		"no readable id":         {fault: ptaastest.Fault{Route: "GET /findings", Body: `{"data":[null]}`}},
	} {
		t.Run(want, func(t *testing.T) {
			srv := newFakeWithShop(t)
			srv.AddAsset(ptaas.Asset{Title: "Twin"})
			srv.AddAsset(ptaas.Asset{Title: "twin"})
			if tt.fault.Route != "" {
				srv.Inject(tt.fault)
			}
			_, _, err := programtest.Run(t, run, append([]string{"-asset", "as_1"}, tt.args...)...)
			require.ErrorContains(t, err, want)
			assert.Equal(t, 2, exitCode(err))
		})
	}
}

func TestEngagementsCountByDefaultAndTheScannerUnderAFlag(t *testing.T) {
	srv := newFakeWithShop(t)
	srv.AddEngagementFinding(ptaas.EngagementFinding{Title: "Key", Severity: "critical", EngagementID: srv.AddEngagement(ptaas.Engagement{AssetIDs: []string{"as_1"}}).ID})
	srv.AddEngagementFinding(ptaas.EngagementFinding{Severity: "critical", TargetAssetID: srv.AddAsset(ptaas.Asset{}).ID})
	target := srv.AddDASTTarget(ptaas.DASTTarget{})
	for range 2 {
		scan, err := srv.Client().DASTScans.Start(t.Context(), target.ID)
		require.NoError(t, err)
		srv.FinishDASTScan(scan.ID, ptaas.DASTFinding{ID: "dfi_1", Title: "Header", Severity: "30"})
		srv.Advance(20 * day)
	}
	stdout, _, err := programtest.Run(t, run, "-asset", "Shop")
	assert.Equal(t, 1, exitCode(err))
	assert.Regexp(t, `(?s)1 open, 1 late.*The scanner's findings were left out.*"Key"`, stdout)

	stdout, _, err = programtest.Run(t, run, "-asset", "Shop", "-no-engagements")
	require.NoError(t, err)
	assert.Contains(t, stdout, "The findings of engagements were left out")

	stdout, _, err = programtest.Run(t, run, "-asset", "Shop", "-all")
	assert.Equal(t, 1, exitCode(err))
	assert.Regexp(t, `(?s)2 open, 2 late.*critical +40.0 days.*"Key".*high +40.0 days.*"Header"`, stdout)

	srv.AddDASTFinding(ptaas.DASTFinding{Severity: "30", ScanIDs: []string{"dsc_1", "dsc_2"}})
	_, _, err = programtest.Run(t, run, "-asset", "Shop", "-all")
	require.ErrorContains(t, err, "it has no date")
}
