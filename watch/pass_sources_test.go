package watch_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
)

func newRigOfAllKinds(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	r := newRig(t, watch.WithEngagementFindings(), watch.WithDASTFindings())
	r.AddEngagementFinding(ptaas.EngagementFinding{ID: "review", TargetAssetID: r.AddAsset(ptaas.Asset{Title: "Shop"}).ID})
	r.AddDASTFinding(ptaas.DASTFinding{ID: "scanned", Severity: "30"})
	return r
}

func TestWhatAChangeOfAnotherKindHolds(t *testing.T) {
	r := newRigOfAllKinds(t)
	require.NoError(t, r.watcher().Sync(t.Context()))
	review, scanned := r.changes[0], r.changes[1]
	assert.Equal(t, "engagement review review Shop\n", fmt.Sprintln(review.Source, review.Finding.ID, review.EngagementFinding.ID, review.Asset.Title))
	assert.Equal(t, "dast high 30\n", fmt.Sprintln(scanned.Source, scanned.Finding.Severity, scanned.DASTFinding.Severity))
	assert.Equal(t, []string{"added review", "added scanned"}, r.told())
	assert.Equal(t, 4, r.requests(func() { assert.Empty(t, r.sync()) }))

	scan, err := r.client.DASTScans.Start(t.Context(), scanned.DASTFinding.TargetID)
	require.NoError(t, err)
	r.Advance(day)
	r.FinishDASTScan(scan.ID, ptaas.DASTFinding{ID: "scanned"})
	r.SetEngagementFindingState("review", ptaas.FindingStateValidFix)
	assert.Equal(t, []string{"updated review"}, r.sync(), "a flaw that is only found again is no change")
}

func TestDeletionsOfOtherKinds(t *testing.T) {
	r := newRigOfAllKinds(t)
	r.sync()
	r.Inject(ptaastest.Fault{Route: "GET /dast/findings", Times: 1, Body: wiretest.PageOf("")})
	assert.Empty(t, r.sync(), "a list that skips it is no deletion")

	r.Inject(ptaastest.Fault{Route: "GET /dast/findings/scanned", Status: 404})
	for _, status := range []int{403, 404} {
		r.sync()
		r.Inject(ptaastest.Fault{Route: "GET /dast/findings", Times: 2, Status: status})
		require.ErrorContains(t, r.watcher().Sync(t.Context()), "1 findings are now hidden")
		assert.Empty(t, r.fullSync(), "nor a list that may not be read")
	}
	r.Inject(ptaastest.Fault{Route: "GET /dast/findings", Times: 1, Status: 404, Body: "<html>"})
	require.ErrorContains(t, r.watcher().Sync(t.Context()), "listing the dast findings")

	r.Inject(ptaastest.Fault{Route: "GET /dast/findings", Body: wiretest.PageOf("")})
	all := r.options
	r.options = nil
	assert.Empty(t, r.fullSync(), "nor taking the option away")
	r.options = all
	r.Advance(day)
	require.NoError(t, r.watcher().Sync(t.Context()))
	assert.Equal(t, watch.SourceDAST, r.changes[0].Source)
	assert.Equal(t, []string{"deleted scanned"}, r.told())
}

func TestAMassDeletionOfAnotherKindStopsOnlyThatKind(t *testing.T) {
	r := newRigOfAllKinds(t)
	for range 30 {
		r.AddDASTFinding(ptaas.DASTFinding{})
	}
	ids := r.addMany(100)
	r.sync()
	r.Inject(ptaastest.Fault{Route: "GET /dast/findings", Body: wiretest.PageOf("")})
	r.Inject(ptaastest.Fault{Route: "GET /dast/findings/{id}", Status: 404})
	r.DeleteFinding(ids[0])
	r.Advance(day)
	require.ErrorIs(t, r.watcher().Sync(t.Context()), watch.ErrMassDeletion)
	assert.Equal(t, []string{"deleted " + ids[0]}, r.told())
}

func TestAFindingOnTwoPagesIsDeliveredAgainOnlyIfItChanged(t *testing.T) {
	r := newRigOfAllKinds(t)
	r.Inject(ptaastest.Fault{Route: "GET /engagement_findings", Status: 404})
	r.Inject(ptaastest.Fault{Route: "GET /dast/findings", Times: 1, Body: wiretest.PageOf("?cursor=1", `{"id":"a","title":"Old"}`, `{"id":"b"}`)})
	r.Inject(ptaastest.Fault{Route: "GET /dast/findings", Times: 1, Status: 200, Body: wiretest.PageOf("", `{"id":"a","title":"New"}`, `{"id":"b"}`)})
	require.NoError(t, r.watcher().Sync(t.Context()))
	assert.Equal(t, "New", r.changes[len(r.changes)-1].Finding.Title)
	assert.Equal(t, []string{"added a", "added b", "updated a"}, r.told())
}

// BenchmarkHeapOfAScannersList compares the live heap during a first read of 20,000 findings, which have
// 30 KB of exchanges each, with the size of one page.
func BenchmarkHeapOfAScannersList(b *testing.B) {
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1e6
	}
	var peak float64
	for b.Loop() {
		s, exchanges := newService(b), `,"http_exchanges":[{"response":"`+strings.Repeat("x", 30_000)+`"}]`
		s.seedOthers("a", scanner, "d", 20_000)
		for _, r := range s.org("a").others[scanner] {
			r.more = exchanges
		}
		before, delivered := live(), 0
		w, err := watch.New(s.client, s.store, func(context.Context, watch.Change) error {
			if delivered++; delivered%1000 == 1 {
				peak = max(peak, live()-before)
			}
			return nil
		}, watch.WithDASTFindings())
		require.NoError(b, errors.Join(err, w.Sync(b.Context())))
	}
	b.ReportMetric(peak, "heap-MB")
	b.ReportMetric(peak/30, "x-page")
}
