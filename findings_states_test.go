package ptaas_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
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

func TestAtLeast(t *testing.T) {
	t.Parallel()
	for severity, want := range map[ptaas.Severity]bool{"Critical": true, "low": false, "very_high": true, "25": true, "": false, " ": false} {
		assert.Equal(t, want, severity.AtLeast("High"), severity)
	}
}

func TestIsOutstanding(t *testing.T) {
	t.Parallel()
	for state, want := range map[ptaas.FindingState][2]bool{ // as a first report, and as a copy
		"need_fix": {true, true}, "check_fix": {true, true}, "snoozed": {true, true}, "new": {false, true}, "triaging": {false, true},
		"valid_fix": {}, "wont_fix": {}, "carried_over": {}, "duplicate": {}, "not_applicable": {},
	} {
		first, copied := ptaas.Finding{State: state}, ptaas.Finding{State: state, PredecessorID: "vl_1"}
		assert.Equal(t, want, [2]bool{first.IsOutstanding(), copied.IsOutstanding()}, state)
	}
}

func TestSeverity(t *testing.T) {
	t.Parallel()
	const i, l, m, h, c = ptaas.SeverityInformational, ptaas.SeverityLow, ptaas.SeverityMedium, ptaas.SeverityHigh, ptaas.SeverityCritical
	for impact, row := range [][]ptaas.Severity{{i, l, l, l, m}, {l, l, m, m, m}, {l, m, m, m, m}, {l, m, m, h, h}, {m, m, m, h, c}} {
		for likelihood, want := range row {
			assert.Equal(t, want, ptaas.SeverityOf(impact+1, likelihood+1))
		}
	}
	for _, pair := range [][2]int{{0, 3}, {3, 6}, {-5, -5}} {
		assert.Empty(t, ptaas.SeverityOf(pair[0], pair[1]))
	}
	for want, s := range []ptaas.Severity{"apocalyptic", i, l, m, h, c} {
		assert.Equal(t, want, s.Rank())
	}
}

func TestStates(t *testing.T) {
	t.Parallel()
	for state, want := range map[ptaas.FindingState]string{
		"new": "Draft", "triaging": "Triaging", "need_fix": "Pending Fix", "check_fix": "Ready for Retest", "valid_fix": "Fixed",
		"wont_fix": "Accepted Risk", "carried_over": "Carried Over", "not_applicable": "Not Applicable",
		"invalid": "Invalid", "duplicate": "Invalid", "stale": "Invalid", "out_of_scope": "Invalid", "snoozed": "snoozed",
	} {
		assert.Equal(t, want, state.UIName())
	}
	assert.Equal(t, "Draft", ptaas.PentestStateNew.UIName())
	for state, want := range map[ptaas.PentestState][3]bool{
		"new": {true, false, false}, "in_review": {true, true, false}, "planned": {false, true, false}, "cancelled": {false, true, false},
		"live": {false, true, true}, "remediation": {false, true, true}, "closed": {false, true, true}, "": {},
	} {
		assert.Equal(t, want, [3]bool{state.CanDelete(), state.CanDuplicate(), state.HasReport()}, state)
	}
}

func TestAMistypedWordMatchesErrInvalid(t *testing.T) {
	t.Parallel()
	require.ErrorIs(t, wiretest.ErrOf(ptaas.ParseSeverity("hgih")), ptaas.ErrInvalid)
	require.ErrorIs(t, wiretest.ErrOf(ptaas.ParseFindingState("fxied")), ptaas.ErrInvalid)
}
