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

func TestAsFinding(t *testing.T) {
	t.Parallel()
	assert.Equal(t, &ptaas.Finding{
		ID: "dfi_1", Title: "XSS", Severity: "high", State: "need_fix", AffectedTargets: []string{"a"}, Description: "b", ProofOfConcept: "c", SuggestedFix: "d", WebURL: wiretest.WebURL,
	}, wiretest.WantDASTFinding.AsFinding())
	assert.Equal(t, &ptaas.Finding{
		ID: "scrf_1", Tag: "#SCR1_1", Title: "XSS", Description: "a", TypeCategory: "b", AffectedTargets: []string{"c"}, ProofOfConcept: "d", SuggestedFix: "e",
		Severity: "high", SeverityJustification: "f", Impact: 5, Likelihood: 4, State: "need_fix", CreatedAt: wiretest.Instant("2024-03-01T10:00:00Z"),
		AssetID: "as_1", Prerequisites: "h", Attachments: wiretest.WantAttachments, WebURL: wiretest.WebURL,
	}, wiretest.WantEngagementFinding.AsFinding())

	for sent, want := range map[string]ptaas.Severity{
		`0`: "informational", `10`: "low", `"20"`: "medium", `30.0`: "high", `40`: "critical", `"50"`: "critical", `5`: "5", `35`: "35", `-1`: "-1",
		`" High"`: "high", `"critical"`: "critical", `null`: "",
	} {
		f, err := wiretest.New(t, wiretest.Reply(200, `{"resource":{"severity":`+sent+`}}`)).Client().DASTFindings.Get(t.Context(), "dfi_1")
		require.NoError(t, err)
		assert.Equal(t, want, f.AsFinding().Severity, sent)
	}
}

func TestScansCommentsAndTicketsAreCreatedAtMostOnce(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		create          func(context.Context, *ptaas.Client) error
		location, fetch string
	}{
		"Start": {func(ctx context.Context, c *ptaas.Client) error {
			return wiretest.ErrOf(c.DASTScans.Start(ctx, "dt_1"))
		}, "/dast/scans/x", "GET /dast/scans/x"},
		"Schedule": {func(ctx context.Context, c *ptaas.Client) error {
			return wiretest.ErrOf(c.DASTScans.Schedule(ctx, "dt_1", ptaas.DASTScheduleParams{At: time.Now()}))
		}, "/dast/scans/x", ""},
		"Comments.Create": {func(ctx context.Context, c *ptaas.Client) error {
			return wiretest.ErrOf(c.Comments.Create(ctx, "vl_1", ptaas.CommentParams{Body: "a"}))
		}, "/findings/vl_1/comments/x", "GET /findings/vl_1/comments/x"},
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			srv := wiretest.New(t, wiretest.Drop, wiretest.Reply(504, ""))
			require.ErrorIs(t, tt.create(t.Context(), srv.Client()), ptaas.ErrMaybeApplied)
			require.Len(t, srv.Requests(), 2)
			assert.Equal(t, srv.Requests()[0].Header["Idempotency-Key"][0], srv.Requests()[1].Header.Get("Idempotency-Key"))

			srv = wiretest.New(t, wiretest.Reply(201, "", "Location", tt.location), wiretest.Reply(200, `{"resource":{"id":"x","token":"x"}}`))
			if err := tt.create(t.Context(), srv.Client()); tt.fetch == "" {
				require.ErrorIs(t, err, ptaas.ErrMaybeApplied)
			} else {
				require.NoError(t, err)
				assert.Equal(t, tt.fetch, srv.Lines()[1])
			}
		})
	}
	srv := wiretest.New(t, wiretest.Drop)
	require.ErrorContains(t, wiretest.ErrOf(srv.Client().DASTScans.Schedule(t.Context(), "dt_1", ptaas.DASTScheduleParams{})), "At is required")
	require.ErrorContains(t, wiretest.ErrOf(srv.Client().Comments.Create(t.Context(), "vl_1", ptaas.CommentParams{Body: " "})), "Body is required")
	assert.Empty(t, srv.Lines())
}
