package ptaas_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
)

func scanEndpoints(ctx context.Context, c *ptaas.Client) []wiretest.Endpoint {
	paris := time.FixedZone("", 3600)
	return []wiretest.Endpoint{{
		Name: "DASTScans.List",
		Call: func() (any, error) {
			return c.DASTScans.List(&ptaas.DASTScanListOptions{TargetID: "dt_1"}).Collect(ctx)
		},
		Request:  "GET /dast/scans?limit=1000&target=dt_1",
		Response: wiretest.ListOf(wiretest.ScanJSON), Want: []*ptaas.DASTScan{wiretest.WantScan},
	}, {
		Name:     "DASTScans.Get",
		Call:     func() (any, error) { return c.DASTScans.Get(ctx, "dsc_1") },
		Request:  "GET /dast/scans/dsc_1",
		Response: wiretest.Bare(200, wiretest.ScanJSON), Want: wiretest.WantScan,
	}, {
		Name:     "DASTScans.Start",
		Call:     func() (any, error) { return c.DASTScans.Start(ctx, "dt_1") },
		Request:  "POST /dast/targets/dt_1/scans",
		Response: wiretest.Bare(200, wiretest.ScanJSON), Want: wiretest.WantScan,
	}, {
		Name: "DASTScans.Schedule",
		Call: func() (any, error) {
			return c.DASTScans.Schedule(ctx, "dt_1", ptaas.DASTScheduleParams{At: time.Date(2024, 3, 1, 11, 0, 0, 0, paris), Recurrence: "weekly"})
		},
		Request: "POST /dast/targets/dt_1/scheduled_scans", Body: `{"date_time":"2024-03-01T10:00:00Z","recurrence":"WEEKLY"}`,
		Response: wiretest.Bare(200, `{"id":"dsc_2","target_id":"dt_1","date_time":"2024-03-01T10:00:00.000Z","recurrence":"WEEKLY"}`),
		Want:     &ptaas.DASTSchedule{ID: "dsc_2", TargetID: "dt_1", At: wiretest.Instant("2024-03-01T10:00:00Z"), Recurrence: ptaas.DASTRecurrenceWeekly},
	}}
}

func TestScanEndpoints(t *testing.T) {
	t.Parallel()
	wiretest.CheckEndpoints(t, ptaas.NewClient, scanEndpoints)
}

func scanThatIs(status string) http.HandlerFunc {
	return wiretest.Reply(200, `{"resource":{"id":"dsc_1","status":`+status+`,"completed_at":"2024-03-01T10:00:00Z"}}`)
}

// stopAfter returns a context, and an option that ends it after some requests. A Wait that never
// returns, or never pauses, then fails its test in place of hanging.
func stopAfter(t *testing.T, requests int) (context.Context, ptaas.Option) {
	ctx, stop := context.WithTimeout(t.Context(), time.Hour)
	t.Cleanup(stop)
	return ctx, ptaas.WithObserver(func(context.Context, ptaas.Attempt) {
		if requests--; requests < 0 {
			stop()
		}
	})
}

func TestWait(t *testing.T) {
	t.Parallel()
	for _, final := range []string{"completed", "completed_with_errors", "failed", "canceled", "Failed"} {
		wiretest.Bubble(t, final, func(t *testing.T) {
			srv, start := wiretest.New(t, scanThatIs(`"queued"`), scanThatIs(`"new_status"`), scanThatIs(`"paused"`), scanThatIs(`"`+final+`"`)), time.Now()
			ctx, bound := stopAfter(t, 10)
			scan, err := srv.Client(bound).DASTScans.Wait(ctx, "dsc_1")
			if final != "completed" {
				require.ErrorContains(t, err, "its status is "+strings.ToLower(final))
			} else {
				require.NoError(t, err)
			}
			assert.EqualValues(t, strings.ToLower(final), scan.Status)
			assert.Equal(t, time.Minute, time.Since(start))
		})
	}
	wiretest.Bubble(t, "ends with its context", func(t *testing.T) {
		ctx, bound := stopAfter(t, 10)
		ctx, cancel := context.WithTimeout(ctx, 50*time.Second)
		defer cancel()
		srv, start := wiretest.New(t, scanThatIs(`"started"`)), time.Now()
		scan, err := srv.Client(bound).DASTScans.Wait(ctx, "dsc_1")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, `last status was "started"`)
		assert.Nil(t, scan)
		assert.Equal(t, 50*time.Second, time.Since(start))
		assert.Len(t, srv.Lines(), 3)
	})
	wiretest.Bubble(t, "ends if it cannot read the status", func(t *testing.T) {
		ctx, bound := stopAfter(t, 10)
		require.ErrorIs(t, wiretest.ErrOf(wiretest.New(t, wiretest.Reply(404, "")).Client(bound).DASTScans.Wait(ctx, "dsc_1")), ptaas.ErrNotFound)
		require.ErrorAs(t, wiretest.ErrOf(wiretest.New(t, scanThatIs(`{}`)).Client(bound).DASTScans.Wait(ctx, "dsc_1")), new(*ptaas.DecodeError))
	})
	wiretest.Bubble(t, "tries a stray 404 again", func(t *testing.T) {
		started, missing := scanThatIs(`"started"`), wiretest.Reply(404, wiretest.NotFoundJSON)
		srv := wiretest.New(t, started, missing, wiretest.Reply(404, "<html>"), started, missing, scanThatIs(`"completed"`))
		require.NoError(t, wiretest.ErrOf(srv.Client().DASTScans.Wait(t.Context(), "dsc_1")))

		srv = wiretest.New(t, started, missing)
		require.ErrorIs(t, wiretest.ErrOf(srv.Client().DASTScans.Wait(t.Context(), "dsc_1")), ptaas.ErrNotFound)
		assert.Len(t, srv.Lines(), 4)
	})
	wiretest.Bubble(t, "skips the time on the fake's client", func(t *testing.T) {
		srv, start := ptaastest.NewServer(t), time.Now()
		scan, err := srv.Client().DASTScans.Start(t.Context(), srv.AddDASTTarget(ptaas.DASTTarget{}).ID)
		require.NoError(t, err)
		time.AfterFunc(10*time.Millisecond, func() { srv.FinishDASTScan(scan.ID) })
		ctx, bound := stopAfter(t, 100)
		require.NoError(t, wiretest.ErrOf(srv.Client(bound).DASTScans.Wait(ctx, scan.ID)))
		assert.Less(t, time.Since(start), 20*time.Millisecond)
		assert.Greater(t, srv.Waited(), time.Minute)
	})
}
