package ptaas_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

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
