package ptaas_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
	v1 "github.com/ptaas/ptaas/v1"
)

func TestDispositions(t *testing.T) {
	t.Parallel()
	for want, states := range map[ptaas.Disposition][]ptaas.FindingState{
		ptaas.DispositionUnconfirmed: {"new", "triaging"},
		ptaas.DispositionOpen:        {"need_fix", "check_fix", "", "snoozed"},
		ptaas.DispositionFixed:       {"valid_fix"},
		ptaas.DispositionAccepted:    {"wont_fix"},
		ptaas.DispositionSuperseded:  {"carried_over"},
		ptaas.DispositionDismissed:   {"invalid", "duplicate", "stale", "out_of_scope", "not_applicable"},
	} {
		for _, state := range states {
			assert.Equal(t, want, state.Disposition(), state)
			assert.Equal(t, want == ptaas.DispositionOpen, state.IsOpen(), state)
		}
	}
	assert.Equal(t, []bool{true, true, false, false}, []bool{
		ptaas.SeverityCritical.AtLeast("high"), ptaas.SeverityHigh.AtLeast("high"), ptaas.SeverityMedium.AtLeast("high"), ptaas.Severity("").AtLeast("informational"),
	})
}

func TestParsingWhatPeopleType(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]ptaas.FindingState{
		"need_fix": "need_fix", " NEED FIX\n": "need_fix", "pending  fix": "need_fix", "Invalid": "invalid", "Out-of-scope": "out_of_scope", "Fixed": "valid_fix",
		"Declined": "invalid",
	} {
		got, err := ptaas.ParseFindingState(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	severity, err := ptaas.ParseSeverity(" Critical ")
	require.NoError(t, err)
	assert.Equal(t, ptaas.SeverityCritical, severity)
	require.ErrorContains(t, wiretest.ErrOf(ptaas.ParseSeverity("")), "[informational low medium high critical]")
	require.ErrorContains(t, wiretest.ErrOf(ptaas.ParseFindingState("open")), "check_fix duplicate")

	srv, ctx := wiretest.New(t, wiretest.Reply(200, wiretest.PageOf("", `{"id":"1","severity":"critical"}`))), t.Context()
	require.NoError(t, wiretest.ErrOf(srv.Client().Findings.List(&ptaas.FindingListOptions{Severity: " Critical", State: "Pending Fix"}).Page(ctx)))
	require.NoError(t, wiretest.ErrOf(srv.Client().Pentests.List(&ptaas.PentestListOptions{State: "LIVE", TestingType: "Agile"}).Page(ctx)))
	require.NoError(t, wiretest.ErrOf(srv.Client().Assets.List(&ptaas.AssetListOptions{AssetType: "API", Tags: []string{"PCI"}}).Page(ctx)))
	assert.Equal(t, []string{
		"GET /findings?limit=1000&severity=critical&state=need_fix", "GET /pentests?limit=1000&state=live&testing_type=agile",
		"GET /assets?asset_type=api&limit=1000&tags_contains_all%5B%5D=PCI",
	}, srv.Lines())
}

// onDay returns a day of March 2024, or the zero time for 0.
func onDay(n int) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.Date(2024, time.March, n, 0, 0, 0, 0, time.UTC)
}

// logged returns a finding that was created on day 5, with changes such as "6:need_fix".
func logged(state ptaas.FindingState, changes string) *ptaas.Finding {
	f := &ptaas.Finding{State: state, CreatedAt: onDay(5)}
	for _, change := range strings.Fields(changes) {
		day, to, _ := strings.Cut(change, ":")
		n, _ := strconv.Atoi(day)
		f.Log = append(f.Log, ptaas.LogEntry{Action: "state_changed", Value: ptaas.LogEntryValue{State: ptaas.FindingState(to)}, Timestamp: onDay(n)})
	}
	return f
}

func TestTheDatesOfAFinding(t *testing.T) {
	t.Parallel()
	const none = -1
	for name, tt := range map[string]struct {
		finding                       *ptaas.Finding
		onDays4To7                    string
		reported, resolved, daysToFix int
	}{
		"fixed":                {logged("valid_fix", "6:need_fix 9:check_fix 12:valid_fix"), ",new,need_fix,need_fix", 6, 12, 3},
		"out of order":         {logged("valid_fix", "12:valid_fix 6:need_fix 9:check_fix"), ",new,need_fix,need_fix", 6, 12, 3},
		"retested twice":       {logged("valid_fix", "6:need_fix 7:check_fix 8:need_fix 10:check_fix 12:valid_fix"), ",new,need_fix,check_fix", 6, 12, 4},
		"a retest that failed": {logged("valid_fix", "6:need_fix 8:check_fix 11:need_fix 371:valid_fix"), ",new,need_fix,need_fix", 6, 371, 365},
		"never retested":       {logged("valid_fix", "6:need_fix 12:valid_fix"), ",new,need_fix,need_fix", 6, 12, 6},
		"never logged as open": {logged("valid_fix", "12:valid_fix"), ",new,new,new", 5, 12, 7},
		"reopened":             {logged("need_fix", "6:need_fix 7:valid_fix 9:need_fix"), ",new,need_fix,valid_fix", 6, 0, none},
		"accepted":             {logged("wont_fix", "6:need_fix 7:wont_fix"), ",new,need_fix,wont_fix", 6, 7, none},
		"newest first, tied":   {logged("wont_fix", "6:wont_fix 6:need_fix"), ",new,wont_fix,wont_fix", 6, 6, none},
		"older than created":   {logged("need_fix", "2:need_fix"), "need_fix,need_fix,need_fix,need_fix", 2, 0, none},
		"never confirmed":      {logged("invalid", "6:triaging 7:invalid"), ",new,triaging,invalid", 0, 0, none},
		"open with no log":     {logged("need_fix", ""), ",need_fix,need_fix,need_fix", 5, 0, none},
		"fixed with no log":    {logged("valid_fix", "0:valid_fix 6:"), ",valid_fix,valid_fix,valid_fix", 5, 0, none},
	} {
		f, log := tt.finding, slices.Clone(tt.finding.Log)
		assert.Equal(t, tt.onDays4To7, fmt.Sprintf("%s,%s,%s,%s", stateAt(t, f, onDay(4)), stateAt(t, f, onDay(5)), stateAt(t, f, onDay(6)), stateAt(t, f, onDay(7))), name)
		reported, isKnown := f.ReportedAt()
		assert.Equal(t, onDay(tt.reported), reported, name)
		assert.Equal(t, tt.reported != 0, isKnown, name)
		assert.Equal(t, onDay(tt.resolved), f.ResolvedAt(), name)
		took, ok := f.TimeToFix()
		assert.Equal(t, tt.daysToFix != none, ok, name)
		assert.Equal(t, time.Duration(max(0, tt.daysToFix))*24*time.Hour, took, name)
		assert.Equal(t, log, f.Log, "the log is left as it was")
	}
}

// stateAt returns "" for a finding that did not exist yet.
func stateAt(t *testing.T, f *ptaas.Finding, at time.Time) ptaas.FindingState {
	t.Helper()
	state, existed := f.StateAt(at)
	assert.Equal(t, state != "", existed)
	return state
}

func TestOnlyAWholeChainHasTheTimeToFixOfACopy(t *testing.T) {
	t.Parallel()
	original, copied := logged("carried_over", "6:need_fix"), logged("valid_fix", "20:need_fix 21:valid_fix")
	original.ID, copied.ID, copied.PredecessorID = "a", "b", "a"
	_, ok := copied.TimeToFix()
	assert.False(t, ok)
	_, ok = ptaas.Chains([]*ptaas.Finding{copied})[0].TimeToFix()
	assert.False(t, ok)
	took, ok := ptaas.Chains([]*ptaas.Finding{copied, original})[0].TimeToFix()
	assert.True(t, ok)
	assert.Equal(t, 15*24*time.Hour, took)
}

func TestChainsKeepsTheLatestVersion(t *testing.T) {
	t.Parallel()
	older := &ptaas.Finding{ID: "a", UpdatedAt: onDay(1)}
	newer := &ptaas.Finding{ID: "a", UpdatedAt: onDay(2), SuccessorID: "b"}
	relabelled := &ptaas.Finding{ID: "a", UpdatedAt: onDay(2), SuccessorID: "b", Labels: []ptaas.Label{{Name: "pci"}}}
	copied := &ptaas.Finding{ID: "b"}
	assert.Equal(t, []ptaas.Chain{{newer, copied}}, ptaas.Chains([]*ptaas.Finding{older, copied, newer}))
	assert.Equal(t, []ptaas.Chain{{newer, copied}}, ptaas.Chains([]*ptaas.Finding{newer, copied, older}))
	assert.Equal(t, []ptaas.Chain{{relabelled}}, ptaas.Chains([]*ptaas.Finding{newer, relabelled}))
}

func TestStateAtAgreesWithRandomHistories(t *testing.T) {
	t.Parallel()
	states := []ptaas.FindingState{"new", "triaging", "need_fix", "check_fix", "valid_fix", "wont_fix", "invalid", "snoozed"}
	for seed := range uint64(40) {
		random, srv := rand.New(rand.NewPCG(seed, 0)), ptaastest.NewServer(t)
		client := srv.Client()
		var ids []string
		now, moments := map[string]ptaas.FindingState{}, map[time.Time]map[string]ptaas.FindingState{}
		for range 40 {
			srv.Advance(time.Duration(1+random.IntN(1e6)) * time.Second)
			id, state := "", states[random.IntN(len(states))]
			if len(ids) > 0 {
				id = ids[random.IntN(len(ids))]
			}
			switch step := random.IntN(5); {
			case step == 0 || id == "" || now[id] == "carried_over":
				id = srv.AddFinding(ptaas.Finding{State: state}).ID
				ids, now[id] = append(ids, id), state
			case step == 1:
				copied := srv.CarryOver(id, srv.AddPentest(ptaas.Pentest{}).ID)
				ids, now[id], now[copied.ID] = append(ids, copied.ID), "carried_over", "need_fix"
			case step == 2:
				srv.SetFindingState(id, state)
				now[id] = state
			case client.Findings.SetState(t.Context(), id, state) == nil:
				now[id] = state
			}
			moments[srv.Now()] = maps.Clone(now)
		}
		findings, err := client.Findings.List(nil).Collect(t.Context())
		require.NoError(t, err)
		for _, f := range findings {
			for moment, was := range moments {
				require.Equal(t, was[f.ID], stateAt(t, f, moment), "seed %d", seed)
			}
		}
	}
}

func TestChains(t *testing.T) {
	t.Parallel()
	// Each finding is predecessor<id>successor. They were created in the order of their ids.
	for findings, want := range map[string]string{
		"<a> <b>":                 "a b",
		"b<c> <a>b a<b>c":         "abc",
		"<c> <a>b <b>c":           "abc",
		"b<c> a<b> <a>":           "abc",
		"b<a> <b>":                "ba",
		"x<a> <b>y":               "a b",
		"a<a>a":                   "a",
		"a<b>c b<c>a c<a>b":       "abc",
		"a<c> a<b> <a>":           "abc",
		"<b>c <a>c <c> <d>":       "abc d",
		"<> <>":                   " ",
		"c<d> b<c>a a<b> <a> <e>": "abcd e",
	} {
		list := []*ptaas.Finding{nil}
		for _, text := range strings.Fields(findings) {
			parts := regexp.MustCompile("[<>]").Split(text, 3)
			list = append(list, &ptaas.Finding{PredecessorID: parts[0], ID: parts[1], SuccessorID: parts[2], CreatedAt: onDay(strings.Index("abcde", parts[1]) + 1)})
		}
		var got []string
		for _, chain := range ptaas.Chains(list) {
			got = append(got, strings.Join(wiretest.IDsOf(chain), ""))
		}
		assert.Equal(t, want, strings.Join(got, " "), findings)
	}

	chain := ptaas.Chain{logged("invalid", ""), logged("carried_over", "6:need_fix"), logged("need_fix", "20:need_fix")}
	reported, isKnown := chain.ReportedAt()
	assert.Equal(t, onDay(6), reported)
	assert.True(t, isKnown)
	chain[2].PredecessorID = "earlier"
	for _, reportedAt := range []func() (time.Time, bool){chain[2].ReportedAt, chain[2:].ReportedAt, ptaas.Chain{}.ReportedAt} {
		reported, isKnown = reportedAt()
		assert.Zero(t, reported)
		assert.False(t, isKnown, "the vulnerability is older than the copy")
	}
	assert.Same(t, chain[0], chain.First())
	assert.Same(t, chain[2], chain.Last())
	assert.Nil(t, ptaas.Chain{}.Last())
}

func TestAtLeast(t *testing.T) {
	t.Parallel()
	for severity, want := range map[ptaas.Severity]bool{"Critical": true, "low": false, "very_high": true, "25": true, "": false, " ": false} {
		assert.Equal(t, want, severity.AtLeast("High"), severity)
	}
}

func TestASeverityIsReadInLowerCase(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	for _, more := range []string{"", `,"title":7`} { // The second takes the lenient pass.
		resource := `{"id":"x","severity":"Critical","cvsss":[{"severity":"High"}]` + more + `}`
		one, list := wiretest.New(t, wiretest.Reply(200, `{"resource":`+resource+`}`)), wiretest.New(t, wiretest.Reply(200, wiretest.PageOf("", resource)))
		f, err := one.Client().Findings.Get(ctx, "x", nil)
		require.NoError(t, err)
		assert.Equal(t, "High", f.CVSSs[0].Severity, "that is no Severity, and is in a watcher's hash")
		reviewed, err := list.Client().EngagementFindings.List(nil).Collect(ctx)
		require.NoError(t, err)
		scanned, err := one.Client().DASTFindings.Get(ctx, "x")
		require.NoError(t, err)
		old, err := v1.NewClient(list.Options()...)
		require.NoError(t, err)
		oldFindings, err := old.Findings.List(nil).Collect(ctx)
		require.NoError(t, err)
		var raw struct {
			Data []struct{ Resource *struct{ ptaas.Finding } }
			None *ptaas.Finding
		}
		require.NoError(t, list.Client().Do(ctx, "GET", "/findings", nil, &raw))

		got := []ptaas.Severity{f.Severity, reviewed[0].Severity, ptaas.Severity(scanned.Severity), oldFindings[0].Severity, raw.Data[0].Resource.Severity}
		assert.Equal(t, slices.Repeat([]ptaas.Severity{ptaas.SeverityCritical}, 5), got)
	}

	const groups = `{"resource":{"id":"pt_1","findings":{"severity":{"High":[{"id":"b"}],"high":[{"id":"a"}]}}}}`
	report, err := wiretest.New(t, wiretest.Reply(200, groups)).Client().Pentests.Report(ctx, "pt_1")
	require.NoError(t, err)
	assert.Equal(t, map[ptaas.Severity][]ptaas.Ref{"high": {{ID: "a"}, {ID: "b"}}}, report.Findings.Severity)
}
