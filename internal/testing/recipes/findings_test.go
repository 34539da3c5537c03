package recipes

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/faultinject"
	"github.com/ptaas/ptaas/ptaastest"
)

// printOpen needs all the findings of an organization, from a list with no filter.
func printOpen(findings []*ptaas.Finding) {
	for _, chain := range ptaas.Chains(findings) {
		if latest := chain.Last(); latest.IsOutstanding() {
			fmt.Printf("%s %q, seen in %d pentests\n", latest.Severity, latest.Title, len(chain))
		}
	}
}

// openSince returns when a vulnerability was first reported, even if that was in an earlier pentest.
func openSince(ctx context.Context, client *ptaas.Client, finding *ptaas.Finding) (time.Time, error) {
	chain, err := client.Findings.Chain(ctx, finding)
	if err != nil {
		return time.Time{}, err
	}
	reported, isKnown := chain.ReportedAt()
	if !isKnown {
		return time.Time{}, fmt.Errorf("finding %s has no known report date", finding.ID)
	}
	return reported, nil
}

// countOpenAt needs all the findings of an organization, from a list with no filter.
func countOpenAt(findings []*ptaas.Finding, t time.Time) (open, unknown int) {
	past, withoutHistory := ptaas.FindingsAsOf(findings, t)
	for _, chain := range ptaas.Chains(past) {
		if chain.Last().IsOutstanding() {
			open++
		}
	}
	return open, len(withoutHistory)
}

func Example_printOpen() {
	printOpen([]*ptaas.Finding{
		{ID: "a", State: "carried_over", SuccessorID: "b"},
		{ID: "b", State: "triaging", PredecessorID: "a", Severity: "low", Title: "XSS"},
		{ID: "c", State: "valid_fix", Severity: "high"},
	})
	// Output: low "XSS", seen in 2 pentests
}

func TestOpenSince(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		original := srv.AddFinding(ptaas.Finding{})
		srv.Advance(400 * 24 * time.Hour)
		carried := srv.CarryOver(original.ID, srv.AddPentest(ptaas.Pentest{}).ID)
		var got time.Time
		job = func() (err error) {
			got, err = openSince(t.Context(), srv.Client(), carried)
			return err
		}
		return job, func() { assert.WithinDuration(t, original.CreatedAt, got, time.Hour) }
	})
	_, err := openSince(t.Context(), ptaastest.NewServer(t).Client(), &ptaas.Finding{ID: "vl_1", State: "new"})
	require.ErrorContains(t, err, "no known report date")
}

func TestCountOpenAt(t *testing.T) {
	t.Parallel()
	srv := ptaastest.NewServer(t)
	fixedLater := srv.AddFinding(ptaas.Finding{})
	srv.AddDASTFinding(ptaas.DASTFinding{})
	srv.Advance(24 * time.Hour)
	reportDay := srv.Now()
	srv.Advance(24 * time.Hour)
	srv.SetFindingState(fixedLater.ID, ptaas.FindingStateValidFix)
	srv.AddFinding(ptaas.Finding{})
	srv.AddFinding(ptaas.Finding{})
	findings, err := findingsOfEveryKind(t.Context(), srv.Client())
	require.NoError(t, err)

	open, unknown := countOpenAt(findings, reportDay)
	assert.Equal(t, 1, open)
	assert.Equal(t, 1, unknown)
}

// askForRetest is safe to call twice. If the finding was carried over, pass the id of its latest copy.
func askForRetest(ctx context.Context, client *ptaas.Client, id string) error {
	finding, err := client.Findings.Get(ctx, id, nil)
	if err != nil {
		return err
	}
	if finding.State == ptaas.FindingStateCheckFix {
		return nil
	}
	return client.Findings.SetState(ctx, id, ptaas.FindingStateCheckFix)
}

func TestAskForRetest(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		id := srv.AddFinding(ptaas.Finding{}).ID
		job = func() error { return askForRetest(t.Context(), srv.Client(), id) }
		return job, func() {
			f, err := srv.Inspect().Findings.Get(t.Context(), id, nil)
			require.NoError(t, err)
			assert.Equal(t, ptaas.FindingStateCheckFix, f.State)
		}
	})
}
