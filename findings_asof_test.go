package ptaas_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
)

const day = 24 * time.Hour

func TestFindingsAsOf(t *testing.T) {
	t.Parallel()
	rated := func(severity ptaas.Severity, impacts map[int]int) *ptaas.Finding {
		f := logged("need_fix", "6:need_fix")
		f.Severity, f.Likelihood = severity, 5
		for _, day := range []int{20, 6} {
			if impact, ok := impacts[day]; ok {
				f.Log = append(f.Log, ptaas.LogEntry{Action: "impact_changed", Value: ptaas.LogEntryValue{Number: impact}, Timestamp: onDay(day)})
				f.Impact = cmp.Or(f.Impact, impact)
			}
		}
		return f
	}
	for name, tt := range map[string]struct {
		finding *ptaas.Finding
		want    string // on day 10
	}{
		"made later":                 {&ptaas.Finding{State: "need_fix", CreatedAt: onDay(11)}, ""},
		"rated lower later":          {rated("medium", map[int]int{6: 5, 20: 1}), "need_fix critical 2"},
		"first rated later":          {rated("medium", map[int]int{20: 1}), "need_fix  1"},
		"a severity of its own":      {wiretest.Changed(rated("low", map[int]int{6: 5}), func(f **ptaas.Finding) { (*f).UpdatedAt = onDay(20) }), "need_fix low 2"},
		"fixed, and reopened later":  {logged("need_fix", "6:need_fix 8:valid_fix 12:need_fix"), "valid_fix  2"},
		"a log that lacks its state": {logged("need_fix", "6:need_fix 8:valid_fix"), "need_fix  2"},
	} {
		before, got := fmt.Sprint(tt.finding), ""
		past, unknown := ptaas.FindingsAsOf([]*ptaas.Finding{nil, tt.finding}, onDay(10))
		assert.Empty(t, unknown, name)
		for _, f := range past {
			got = fmt.Sprintf("%s %s %d", f.State, f.Severity, len(f.Log))
			assert.NotSame(t, tt.finding, f)
		}
		assert.Equal(t, tt.want, got, name)
		assert.Equal(t, before, fmt.Sprint(tt.finding), "the original is left as it was")
	}

	original := wiretest.Changed(*logged("carried_over", "6:need_fix 12:carried_over"), func(f *ptaas.Finding) { f.SuccessorID = "unlisted" })
	linked := &ptaas.Finding{PredecessorID: "later", SuccessorID: "later", UpdatedAt: onDay(9)}
	past, _ := ptaas.FindingsAsOf([]*ptaas.Finding{&original, linked, {ID: "later", CreatedAt: onDay(11)}}, onDay(10))
	assert.Empty(t, past[0].SuccessorID+past[1].PredecessorID+past[1].SuccessorID)
}

func TestThePastOfAFindingWithNoLogIsUnknown(t *testing.T) {
	t.Parallel()
	engagement := (&ptaas.EngagementFinding{ID: "engagement", State: "valid_fix", CreatedAt: onDay(5)}).AsFinding()
	past, unknown := ptaas.FindingsAsOf([]*ptaas.Finding{
		engagement,
		(&ptaas.EngagementFinding{ID: "made later", CreatedAt: onDay(11)}).AsFinding(),
		(&ptaas.DASTFinding{ID: "scanner"}).AsFinding(),
		{ID: "edited later", CreatedAt: onDay(5), UpdatedAt: onDay(11)},
		{ID: "unchanged", CreatedAt: onDay(5), UpdatedAt: onDay(10)},
	}, onDay(10))
	assert.Equal(t, []string{"unchanged"}, wiretest.IDsOf(past))
	assert.Equal(t, []string{"engagement", "scanner", "edited later"}, wiretest.IDsOf(unknown))
	assert.Equal(t, engagement, unknown[0])
}

func TestFindingsAsOfAgreesWithWhatWasListedThen(t *testing.T) {
	t.Parallel()
	summaries := func(findings []*ptaas.Finding) (lines []string) {
		for _, f := range findings {
			lines = append(lines, fmt.Sprint(f.ID, f.State, f.Severity, f.Impact, f.Likelihood, f.PredecessorID, f.SuccessorID, f.Log))
		}
		return lines
	}
	for seed := range uint64(10) {
		random, srv, then := rand.New(rand.NewPCG(seed, 0)), ptaastest.NewServer(t), map[time.Time][]string{}
		findings := []*ptaas.Finding{srv.AddFinding(ptaas.Finding{})}
		for range 20 {
			srv.Advance(day)
			switch f := findings[random.IntN(len(findings))]; {
			case f.SuccessorID != "":
				srv.AddFinding(ptaas.Finding{Severity: "critical"})
			case random.IntN(4) == 0:
				srv.CarryOver(f.ID, srv.AddPentest(ptaas.Pentest{}).ID)
			default:
				srv.UpdateFinding(f.ID, func(f *ptaas.Finding) {
					f.State, f.Impact, f.Likelihood = []ptaas.FindingState{"need_fix", "valid_fix"}[random.IntN(2)], 1+random.IntN(5), 1+random.IntN(5)
				})
			}
			var err error
			findings, err = srv.Client().Findings.List(nil).Collect(t.Context())
			require.NoError(t, err)
			then[srv.Now()] = summaries(findings)
		}
		for at, want := range then {
			past, unknown := ptaas.FindingsAsOf(findings, at)
			require.Equal(t, want, summaries(past), "seed %d", seed)
			require.Empty(t, unknown)
		}
	}
}
