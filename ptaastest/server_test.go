package ptaastest_test

import (
	"fmt"
	"math"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

// witness is a test that records why it failed.
type witness struct {
	testing.TB
	failure string
}

func (w *witness) Fatalf(format string, args ...any) {
	w.failure = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestMisuseFailsTheTestByName(t *testing.T) {
	t.Parallel()
	type server = *ptaastest.Server
	for want, misuse := range map[string]func(server){
		`AddFinding: there is no pentest "pt_0"`:          func(s server) { s.AddFinding(ptaas.Finding{PentestID: "pt_0"}) },
		`AddFinding: the id "vl_1" has already been used`: func(s server) { s.AddFinding(ptaas.Finding{ID: "vl_1"}) },
		`the Impact is 6`:                             func(s server) { s.AddFinding(ptaas.Finding{Impact: 6}) },
		`not a finite number`:                         func(s server) { s.AddFinding(ptaas.Finding{CVSSs: []ptaas.CVSS{{Score: math.NaN()}}}) },
		`PredecessorID: there is no finding "vl_0"`:   func(s server) { s.AddFinding(ptaas.Finding{PredecessorID: "vl_0"}) },
		`belongs to the asset "as_1", not to "as_0"`:  func(s server) { s.AddFinding(ptaas.Finding{PentestID: "pt_1", AssetID: "as_0"}) },
		`AddPentest: there is no asset "as_0"`:        func(s server) { s.AddPentest(ptaas.Pentest{AssetID: "as_0"}) },
		`is not a calendar day`:                       func(s server) { s.AddPentest(ptaas.Pentest{EndDate: ptaas.Date{Year: 2024}}) },
		`has no asset or finding "pt_1"`:              func(s server) { s.AddAttachment("pt_1", "a", nil) },
		`belongs to the organization "Acme", not to`:  func(s server) { s.AddOrg("Other").DeleteFinding("vl_1") },
		`SetFindingState: the state is empty`:         func(s server) { s.SetFindingState("vl_1", "") },
		`SetPentestState: there is no pentest`:        func(s server) { s.SetPentestState("vl_1", "live") },
		`SetReport: there is no pentest`:              func(s server) { s.SetReport("", ptaas.PentestReport{}) },
		`UpdateFinding: there is no finding`:          func(s server) { s.UpdateFinding("vl_0", func(*ptaas.Finding) {}) },
		`PentestID and AssetID cannot change`:         func(s server) { s.UpdateFinding("vl_1", func(f *ptaas.Finding) { f.AssetID = "x" }) },
		`Emit: the event has no Action`:               func(s server) { s.Emit(ptaas.Event{}) },
		`Details are not valid JSON`:                  func(s server) { s.Emit(ptaas.Event{Action: "X", Details: []byte("{")}) },
		`the clock cannot go back`:                    func(s server) { s.Advance(-1) },
		`"GET /finding" matches no route`:             func(s server) { s.Inject(ptaastest.Fault{Route: "GET /finding", Status: 500}) },
		`"POST /findings" matches no route`:           func(s server) { s.Inject(ptaastest.Fault{Route: "POST /findings", Status: 500}) },
		`Inject: invalid Route`:                       func(s server) { s.Inject(ptaastest.Fault{Route: "findings", Status: 500}) },
		`the fault does nothing`:                      func(s server) { s.Inject(ptaastest.Fault{Times: 1}) },
		`Client: ptaas: WithTimeout: must be positiv`: func(s server) { s.Client(ptaas.WithTimeout(0)) },
	} {
		w := &witness{TB: t}
		srv := ptaastest.NewServer(w)
		srv.AddFinding(ptaas.Finding{ID: "vl_1", PentestID: srv.AddPentest(ptaas.Pentest{ID: "pt_1", AssetID: srv.AddAsset(ptaas.Asset{ID: "as_1"}).ID}).ID})
		var wg sync.WaitGroup
		wg.Go(func() { misuse(srv) })
		wg.Wait()
		assert.Contains(t, w.failure, want)
		srv.UpdateFinding("vl_1", func(*ptaas.Finding) {}) // No lock is left held.
	}
	assert.PanicsWithError(t, `ptaastest: WithRegion: unknown region "mars"`, func() { ptaastest.New(ptaastest.WithRegion("mars")) })
}

func TestRoutesThatAFaultCanName(t *testing.T) {
	a := start(t)
	for _, route := range []string{"/", "/assets/", "GET /files/{id}", "/files/", "DELETE /assets/{a}/attachments/at_1", "POST /tokens/{rest...}"} {
		remove := a.Inject(ptaastest.Fault{Route: route, Status: 500})
		remove()
	}
	a.want(200, "GET /orgs")
}

func TestWhatIsSeededIsWhatIsRead(t *testing.T) {
	a := start(t)
	client, ctx := a.Client(), t.Context()
	asset := a.AddAsset(ptaas.Asset{Tags: []ptaas.Tag{{Name: "a"}}})
	pentest := a.AddPentest(ptaas.Pentest{AssetID: asset.ID, StartDate: day(8)})
	log := []ptaas.LogEntry{{Action: "created", Timestamp: march(1).Add(time.Nanosecond)}, {Action: "commented", Timestamp: march(2)}}
	finding := a.AddFinding(ptaas.Finding{Severity: "high", Log: log, State: "snoozed"})

	gotAsset, err := client.Assets.Get(ctx, asset.ID)
	require.NoError(t, err)
	gotPentest, err := client.Pentests.Get(ctx, pentest.ID)
	require.NoError(t, err)
	gotFinding, err := client.Findings.Get(ctx, finding.ID, nil)
	require.NoError(t, err)

	assert.Equal(t, []any{asset, pentest, finding}, []any{gotAsset, gotPentest, gotFinding})
	assert.Equal(t, log, finding.Log)
	assert.Equal(t, []any{pentest.ID, 4, log[0].Timestamp, march(2)}, []any{finding.PentestID, finding.Impact, finding.CreatedAt, finding.UpdatedAt})
}

func TestValuesAreCopied(t *testing.T) {
	a := start(t)
	labels, tags, content := []ptaas.Label{{Name: "kept"}}, []ptaas.Tag{{Name: "kept"}}, []byte("kept")
	asset, f := a.AddAsset(ptaas.Asset{Tags: tags}), a.AddFinding(ptaas.Finding{Labels: labels})
	a.AddAttachment(f.ID, "a", content)
	var leaked *ptaas.Finding
	a.UpdateFinding(f.ID, func(f *ptaas.Finding) { leaked, f.AffectedTargets = f, []string{"kept"} })

	labels[0].Name, tags[0].Name, content[0], asset.Tags[0].Name, f.Labels[0].Name, leaked.AffectedTargets[0] = "x", "x", 'x', "x", "x", "x"

	got := a.want(200, "GET /findings/"+f.ID)
	assert.Equal(t, []string{"kept", "kept", "kept", "kept"}, []string{
		got.at("/resource/labels/0/name"), got.at("/resource/affected_targets/0"),
		a.anonymous().want(200, "GET "+got.at("/resource/attachments/0/download_url")).body,
		a.want(200, "GET /assets/"+asset.ID).at("/data/resource/tags/0/name"),
	})
}

func TestTheSameCallsGiveTheSameAnswers(t *testing.T) {
	t.Parallel()
	var bodies [2]string
	t.Cleanup(func() { assert.Equal(t, bodies[0], bodies[1]) })
	for i := range bodies {
		t.Run("", func(t *testing.T) {
			a := start(t)
			a.AddAttachment(a.AddFinding(ptaas.Finding{}).ID, "a", nil)
			a.AddFinding(ptaas.Finding{})
			bodies[i] = a.want(200, "GET /findings?limit=1").body + a.want(201, "POST /assets", assetBody).body + a.APIToken()
		})
	}
}

func TestConcurrentUse(t *testing.T) {
	a := start(t)
	f := a.AddFinding(ptaas.Finding{})
	var wg sync.WaitGroup
	for range 16 {
		wg.Go(func() {
			a.AddFinding(ptaas.Finding{})
			a.UpdateFinding(f.ID, func(f *ptaas.Finding) { f.RefKey += "x" })
			a.Advance(time.Hour)
			_, err := a.Client().Findings.List(&ptaas.FindingListOptions{Sort: ptaas.FindingSortUpdatedAt, PageSize: 5}).Collect(t.Context())
			assert.NoError(t, err)
		})
	}
	wg.Wait()
	assert.Len(t, a.want(200, "GET /findings/"+f.ID).at("/resource/ref_key"), 16)
	assert.Equal(t, 16, a.Now().Hour())
}

func TestSetenvAndRegion(t *testing.T) {
	srv := ptaastest.NewServer(t, ptaastest.WithRegion(ptaas.RegionEU), ptaastest.WithVendor("acme"))
	srv.AddFinding(ptaas.Finding{})
	srv.Setenv(t)
	list := func(opts ...ptaas.Option) error {
		client, err := ptaas.NewClient(append([]ptaas.Option{ptaas.FromEnv()}, opts...)...)
		require.NoError(t, err)
		_, err = client.Findings.List(nil).Collect(t.Context())
		return err
	}
	require.NoError(t, list())
	require.ErrorIs(t, list(ptaas.WithRegion(ptaas.RegionUS)), ptaas.ErrUnauthorized)
	assert.Equal(t, srv.URL(), srv.Endpoints().EU)

	_, err := srv.V1Client(ptaas.WithRegion(ptaas.RegionUS)).Findings.List(nil).Collect(t.Context())
	require.NoError(t, err, "version 1 has one address")
	srv.Close()
	require.Error(t, list(ptaas.WithRetry(ptaas.RetryPolicy{MaxAttempts: 1})))
}

func TestChangesAgainstTheFake(t *testing.T) {
	a := start(t, ptaastest.WithOffsetCursors())
	for i := range 60 {
		a.AddFinding(ptaas.Finding{CreatedAt: march(1 + i/30)})
	}
	seen := map[string]bool{}
	for batch, err := range a.Client().Findings.Changes(t.Context(), ptaas.Checkpoint{}, &ptaas.FindingChangesOptions{PageSize: 7}) {
		require.NoError(t, err)
		for _, f := range batch.Findings {
			if !seen[f.ID] && len(seen)%3 == 0 {
				a.UpdateFinding(f.ID, func(f *ptaas.Finding) { f.Title = "Moved" })
			}
			seen[f.ID] = true
		}
	}
	assert.Len(t, seen, 60)
}

func TestAReadIsTheSameWithAndWithoutAConnection(t *testing.T) {
	a := start(t)
	a.AddAttachment(a.fullFinding().ID, "a", nil)
	read := func(opts ...ptaas.Option) (*ptaas.Finding, ptaas.Response) {
		var resp ptaas.Response
		f, err := a.Client(opts...).Findings.Get(t.Context(), "vl_1", nil, ptaas.WithResponse(&resp))
		require.NoError(t, err)
		resp.RequestID = ""
		resp.Header.Del("X-Request-Id")
		return f, resp
	}
	direct, directResp := read()
	piped, pipedResp := read(ptaas.WithHTTPClient(a.HTTPClient()))
	assert.Equal(t, piped, direct)
	assert.Equal(t, pipedResp, directResp)

	a.Close()
	_, err := a.Client().Findings.Get(t.Context(), "vl_1", nil)
	require.ErrorContains(t, err, "closed")
}
