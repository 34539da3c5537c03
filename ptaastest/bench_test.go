package ptaastest_test

import (
	"bytes"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

// walk returns the time that it takes to list n findings.
func walk(b *testing.B, client *ptaas.Client, options *ptaas.FindingListOptions, n int) time.Duration {
	b.Helper()
	began := time.Now()
	for _, err := range client.Findings.List(options).All(b.Context()) {
		if n--; err != nil {
			b.Fatal(err)
		}
	}
	require.Zero(b, n)
	return time.Since(began)
}

// BenchmarkStart starts a fake, seeds one finding, lists it and closes, both ways in turn.
func BenchmarkStart(b *testing.B) {
	timeOneTest := func(connect func(*ptaastest.Server) *ptaas.Client) time.Duration {
		began := time.Now()
		srv := ptaastest.New()
		srv.AddFinding(ptaas.Finding{})
		walk(b, connect(srv), nil, 1)
		srv.Close()
		return time.Since(began)
	}
	var memory, socket time.Duration
	for b.Loop() {
		memory += timeOneTest(func(srv *ptaastest.Server) *ptaas.Client { return srv.Client() })
		socket += timeOneTest(func(srv *ptaastest.Server) *ptaas.Client {
			return srv.Client(ptaas.WithBaseURL(srv.URL()), ptaas.WithHTTPClient(nil))
		})
	}
	b.ReportMetric(float64(memory)/float64(b.N), "ns/op")
	b.ReportMetric(float64(socket)/float64(memory), "x-socket-speed")
}

// BenchmarkWalk compares a sorted and filtered walk of 100,000 findings with one of 10,000.
func BenchmarkWalk(b *testing.B) {
	for name, opt := range map[string]ptaastest.Option{"keys": nil, "offsets": ptaastest.WithOffsetCursors()} {
		for _, size := range []int{1, 10, 1000} {
			b.Run(fmt.Sprint(name, "/page-", size), func(b *testing.B) {
				options := &ptaas.FindingListOptions{PageSize: size, Sort: ptaas.FindingSortSeverity.Desc(), State: ptaas.FindingStateNeedFix}
				cost := func(n int) time.Duration {
					srv := ptaastest.New(opt)
					defer srv.Close()
					for i := range n {
						srv.AddFinding(ptaas.Finding{Impact: 1 + i%5, Likelihood: 1 + i%3})
					}
					return walk(b, srv.Client(), options, n)
				}
				var small, large time.Duration
				for b.Loop() {
					small, large = small+cost(10_000), large+cost(100_000)
				}
				b.ReportMetric(float64(large)/float64(b.N), "ns/op")
				b.ReportMetric(float64(large)/float64(small), "x-10k-time")
			})
		}
	}
}

// BenchmarkChanges compares a sync of 500,000 findings with one of 50,000.
func BenchmarkChanges(b *testing.B) {
	cost := func(n int) time.Duration {
		srv := ptaastest.New()
		defer srv.Close()
		for range n {
			srv.AddFinding(ptaas.Finding{})
		}
		runtime.GC()
		began := time.Now()
		for batch, err := range srv.Client().Findings.Changes(b.Context(), ptaas.Checkpoint{}, nil) {
			require.NoError(b, err)
			n -= len(batch.Findings)
		}
		require.Zero(b, n)
		return time.Since(began)
	}
	var small, large time.Duration
	for b.Loop() {
		for range 5 { // One short run alone is too noisy.
			small += cost(50_000) / 5
		}
		large += cost(500_000)
	}
	b.ReportMetric(float64(large)/float64(b.N), "ns/op")
	b.ReportMetric(float64(large)/float64(small), "x-50k-time")
}

// BenchmarkDeletedUploads reports the heap that 40 uploads of 9 MB leave once they are deleted.
func BenchmarkDeletedUploads(b *testing.B) {
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1e6
	}
	srv := ptaastest.NewServer(b, ptaastest.WithRequestLogLimit(0))
	assets, id, file := srv.Client().Assets, srv.AddAsset(ptaas.Asset{}).ID, make([]byte, 9_000_000)
	before := live()
	for b.Loop() {
		for range 40 {
			attachment, err := assets.UploadAttachment(b.Context(), id, "f", bytes.NewReader(file))
			require.NoError(b, err)
			require.NoError(b, assets.DeleteAttachment(b.Context(), id, attachment))
		}
	}
	b.ReportMetric(live()-before, "left-MB")
	runtime.KeepAlive(file)
}
