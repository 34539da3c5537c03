package recipes

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/faultinject"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
)

func countBySeverity(ctx context.Context, client *ptaas.Client) (map[ptaas.Severity]int, error) {
	counts := map[ptaas.Severity]int{}
	for finding, err := range client.Findings.List(nil).All(ctx) {
		if err != nil {
			return nil, err
		}
		counts[finding.Severity]++
	}
	return counts, nil
}

// findingsPage returns the first page if cursor is empty. The next cursor is empty after the last page.
func findingsPage(ctx context.Context, client *ptaas.Client, cursor string) (items []*ptaas.Finding, next string, err error) {
	page, err := client.Findings.List(&ptaas.FindingListOptions{PageSize: 50, Cursor: cursor}).Page(ctx)
	if err != nil {
		return nil, "", err
	}
	return page.Items, page.NextCursor, nil
}

func findingsWithoutAttachments(ctx context.Context, client *ptaas.Client) ([]*ptaas.Finding, error) {
	return client.Findings.List(nil, ptaas.WithQuery("includeAttachments", "false")).Collect(ctx)
}

func findingsOfEveryKind(ctx context.Context, client *ptaas.Client) ([]*ptaas.Finding, error) {
	all, err := client.Findings.List(nil).Collect(ctx)
	if err != nil {
		return nil, err
	}
	for f, err := range client.EngagementFindings.List(nil).All(ctx) {
		if err != nil {
			return nil, err
		}
		all = append(all, f.AsFinding())
	}
	for f, err := range client.DASTFindings.List(nil).All(ctx) {
		if err != nil {
			return nil, err
		}
		all = append(all, f.AsFinding())
	}
	return all, nil
}

func TestCountBySeverity(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		for _, severity := range []ptaas.Severity{"low", "high", "low"} {
			srv.AddFinding(ptaas.Finding{Severity: severity})
		}
		var got map[ptaas.Severity]int
		job = func() (err error) {
			got, err = countBySeverity(t.Context(), srv.Client())
			return err
		}
		return job, func() { assert.Equal(t, map[ptaas.Severity]int{"low": 2, "high": 1}, got) }
	})
}

func TestFindingsPage(t *testing.T) {
	t.Parallel()
	srv := ptaastest.NewServer(t)
	for range 51 {
		srv.AddFinding(ptaas.Finding{})
	}
	first, cursor, err := findingsPage(t.Context(), srv.Client(), "")
	require.NoError(t, err)
	assert.Len(t, first, 50)
	second, cursor, err := findingsPage(t.Context(), srv.Client(), cursor)
	require.NoError(t, err)
	assert.Len(t, second, 1)
	assert.Empty(t, cursor)
}

func TestFindingsWithoutAttachments(t *testing.T) {
	t.Parallel()
	srv := ptaastest.NewServer(t, ptaastest.WithMaxPageSize(2))
	for range 5 {
		srv.AddFinding(ptaas.Finding{})
	}
	findings, err := findingsWithoutAttachments(t.Context(), srv.Client())
	require.NoError(t, err)
	assert.Len(t, findings, 5)
	for _, request := range srv.Requests() {
		assert.Equal(t, "false", request.Query.Get("includeAttachments"))
	}
}

func TestFindingsOfEveryKind(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		want := []string{
			srv.AddFinding(ptaas.Finding{}).ID, srv.AddEngagementFinding(ptaas.EngagementFinding{}).ID, srv.AddDASTFinding(ptaas.DASTFinding{}).ID,
		}
		var got []*ptaas.Finding
		job = func() (err error) {
			got, err = findingsOfEveryKind(t.Context(), srv.Client())
			return err
		}
		return job, func() { assert.Equal(t, want, wiretest.IDsOf(got)) }
	})
}

// pendingFindings returns the findings that are waiting for a fix, the most severe first.
func pendingFindings(ctx context.Context, client *ptaas.Client) ([]*ptaas.Finding, error) {
	options := &ptaas.FindingListOptions{State: ptaas.FindingStateNeedFix, Sort: ptaas.FindingSortSeverity.Desc()}
	return client.Findings.List(options).Collect(ctx)
}

func TestPendingFindings(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		srv.AddFinding(ptaas.Finding{ID: "low", Severity: "low"})
		srv.AddFinding(ptaas.Finding{ID: "fixed", State: "valid_fix"})
		srv.AddFinding(ptaas.Finding{ID: "high", Severity: "high"})
		var got []*ptaas.Finding
		job = func() (err error) {
			got, err = pendingFindings(t.Context(), srv.Client())
			return err
		}
		return job, func() {
			require.Len(t, got, 2)
			assert.Equal(t, "high", got[0].ID)
		}
	})
}
