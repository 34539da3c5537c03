package systemtest

import (
	"context"
	"io"
	"math"
	"net/http"
	"net/http/cookiejar"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

// timedGet reads an asset, and returns the attempts and the time that it took.
func timedGet(ctx context.Context, client *ptaas.Client) (attempts int, took time.Duration, err error) {
	var resp ptaas.Response
	start := time.Now()
	_, err = client.Assets.Get(ctx, "as_1", ptaas.WithResponse(&resp))
	return resp.Attempts, time.Since(start), err
}

func TestAReadIsRetried(t *testing.T) {
	t.Parallel()
	for name, failure := range map[string]http.HandlerFunc{
		"408": wiretest.Reply(408, ""), "500": wiretest.Reply(500, ""), "502": wiretest.Reply(502, "<html>"), "504": wiretest.Reply(504, ""), "429": wiretest.Reply(429, ""), "509": wiretest.Reply(509, ""),
		"dropped": wiretest.Drop, "timed out": wiretest.Hang, "cut": wiretest.Cut(200, wiretest.AssetResponse), "cut with no length": wiretest.Reply(200, wiretest.AssetResponse[:20]),
		"a 503 that is cut": wiretest.Cut(503, "maintenance"),
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			attempts, _, err := timedGet(t.Context(), wiretest.New(t, failure, failure, wiretest.Reply(200, wiretest.AssetResponse)).Client())
			require.NoError(t, err)
			assert.Equal(t, 3, attempts)
		})
	}
}

func TestBackoffDoublesWithJitter(t *testing.T) {
	t.Parallel()
	wiretest.Bubble(t, "within its bounds", func(t *testing.T) {
		var times []time.Time
		srv := wiretest.New(t, func(w http.ResponseWriter, r *http.Request) {
			times = append(times, time.Now())
			wiretest.Reply(503, `{"error":{"message":"down"}}`)(w, r)
		})
		_, _, err := timedGet(t.Context(), srv.Client(ptaas.WithRetry(ptaas.RetryPolicy{MaxAttempts: 6, MinWait: time.Second, MaxWait: 8 * time.Second})))

		require.EqualError(t, err, "ptaas: GET /assets/as_1: 503 Service Unavailable: down", "the last answer survives")
		require.Len(t, times, 6)
		var waits []time.Duration
		for i, low := range []time.Duration{1, 2, 4, 4, 4} {
			waits = append(waits, times[i+1].Sub(times[i]))
			assert.GreaterOrEqual(t, waits[i], low*time.Second)
			assert.LessOrEqual(t, waits[i], 2*low*time.Second)
		}
		assert.Greater(t, len(slices.Compact(waits[2:])), 1, "equal waits have no jitter")
	})
	wiretest.Bubble(t, "for five attempts by default", func(t *testing.T) {
		attempts, _, err := timedGet(t.Context(), wiretest.New(t, wiretest.Reply(500, "")).Client())
		require.ErrorIs(t, err, ptaas.ErrServer)
		assert.Equal(t, 5, attempts)
	})
}

func TestRateLimits(t *testing.T) {
	t.Parallel()
	wiretest.Bubble(t, "are waited out without using up attempts", func(t *testing.T) {
		opens := time.Now().Add(time.Minute)
		srv := wiretest.New(t, func(w http.ResponseWriter, r *http.Request) {
			if time.Now().Before(opens) {
				wiretest.Reply(509, "")(w, r)
			} else {
				wiretest.Reply(200, wiretest.AssetResponse)(w, r)
			}
		})
		attempts, _, err := timedGet(t.Context(), srv.Client(ptaas.WithRetry(ptaas.RetryPolicy{MaxAttempts: 2})))
		require.NoError(t, err)
		assert.Greater(t, attempts, 5)
	})
	wiretest.Bubble(t, "end within MaxElapsed", func(t *testing.T) {
		_, took, err := timedGet(t.Context(), wiretest.New(t, wiretest.Reply(429, "")).Client())
		require.ErrorIs(t, err, ptaas.ErrRateLimited)
		assert.InDelta(t, 165, took.Seconds(), 15)
	})
	wiretest.Bubble(t, "are not waited for with one attempt", func(t *testing.T) {
		attempts, took, err := timedGet(t.Context(), wiretest.New(t, wiretest.Reply(429, "", "Retry-After", "1")).Client(wiretest.NoRetries))
		require.ErrorIs(t, err, ptaas.ErrRateLimited)
		assert.Equal(t, 1, attempts)
		assert.Zero(t, took)
	})
}

func TestRetryAfter(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]http.HandlerFunc{
		"in seconds":                   wiretest.Reply(429, "", "Retry-After", "45"),
		"on 509":                       wiretest.Reply(509, "", "Retry-After", "45"),
		"on 502":                       wiretest.Reply(502, "", "Retry-After", "45"),
		"as a date by the server time": wiretest.Reply(503, "", "Date", "Mon, 04 Mar 2024 10:00:00 GMT", "Retry-After", "Mon, 04 Mar 2024 10:00:45 GMT"),
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			_, took, err := timedGet(t.Context(), wiretest.New(t, answer, wiretest.Reply(200, wiretest.AssetResponse)).Client())
			require.NoError(t, err)
			assert.Equal(t, 45*time.Second, took)
		})
	}
	for _, nonsense := range []string{"-5", "0", "soon", "1.2.3", "0.001"} {
		wiretest.Bubble(t, nonsense+" leaves the backoff", func(t *testing.T) {
			_, took, err := timedGet(t.Context(), wiretest.New(t, wiretest.Reply(429, "", "Retry-After", nonsense), wiretest.Reply(200, wiretest.AssetResponse)).Client())
			require.NoError(t, err)
			assert.InDelta(t, 0.75, took.Seconds(), 0.25)
		})
	}
	for header, want := range map[string]time.Duration{"20": 20 * time.Second, "3600": time.Hour, "99999999999999999999": math.MaxInt64} {
		wiretest.Bubble(t, header+" is past the deadline or the budget", func(t *testing.T) {
			deadline := 24 * time.Hour
			if header == "20" {
				deadline = 10 * time.Second
			}
			ctx, cancel := context.WithTimeout(t.Context(), deadline)
			defer cancel()
			_, took, err := timedGet(ctx, wiretest.New(t, wiretest.Reply(429, "", "Retry-After", header)).Client())
			var apiErr *ptaas.APIError
			require.ErrorAs(t, err, &apiErr)
			assert.Equal(t, want, apiErr.RetryAfter)
			assert.Zero(t, took)
		})
	}
}

func TestCancellingEndsEveryWaitAtOnce(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		answer http.HandlerFunc
		also   error
	}{
		"backoff":     {wiretest.Reply(503, ""), ptaas.ErrServer},
		"Retry-After": {wiretest.Reply(429, "", "Retry-After", "100"), ptaas.ErrRateLimited},
		"the answer":  {wiretest.Hang, context.Canceled},
		"the body":    {wiretest.NeverEndingBody(time.Second), context.Canceled},
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(100*time.Millisecond, cancel)
			_, took, err := timedGet(ctx, wiretest.New(t, tt.answer).Client())
			require.ErrorIs(t, err, context.Canceled)
			require.ErrorIs(t, err, tt.also)
			assert.Equal(t, 100*time.Millisecond, took)
		})
	}
}

type closeCounter struct {
	http.RoundTripper
	closes atomic.Int32
}

func (c *closeCounter) CloseIdleConnections() { c.closes.Add(1) }

func TestTheCallersHTTPClientIsLeftAlone(t *testing.T) {
	t.Parallel()
	wiretest.Bubble(t, "when retries run out", func(t *testing.T) {
		srv := wiretest.New(t, wiretest.Drop)
		transport := &closeCounter{RoundTripper: srv.HTTP.Transport}
		mine := &http.Client{Transport: transport}
		_, _, err := timedGet(t.Context(), srv.Client(ptaas.WithHTTPClient(mine)))
		require.Error(t, err)
		assert.Zero(t, transport.closes.Load())
		assert.Equal(t, &http.Client{Transport: transport}, mine)
	})
}

func TestRedirectsAreErrors(t *testing.T) {
	t.Parallel()
	for _, status := range []int{301, 302, 303, 307, 308} {
		srv := wiretest.New(t, wiretest.Reply(status, "", "Location", "https://evil.test/assets/as_1"), wiretest.Reply(200, wiretest.AssetResponse))
		srv.HTTP.CheckRedirect = func(*http.Request, []*http.Request) error { return nil }
		require.ErrorContains(t, srv.Client().Assets.Delete(t.Context(), "as_1"), "redirects are not followed")
		assert.Equal(t, []string{"DELETE /assets/as_1"}, srv.Lines())
		assert.Equal(t, wiretest.OrgToken, srv.Requests()[0].Header.Get("X-Org-Token"))
	}
}

func TestAPanicInTheTransportGivesBackItsTurn(t *testing.T) {
	t.Parallel()
	wiretest.Bubble(t, "", func(t *testing.T) {
		srv, panics := wiretest.New(t, wiretest.Reply(200, wiretest.AssetResponse, "X-Rate-Limit-Remaining", "1")), false
		client := srv.Client(ptaas.WithHTTPClient(&http.Client{Transport: wiretest.Transport(func(r *http.Request) (*http.Response, error) {
			if panics {
				panic("a bug in the user's transport")
			}
			return srv.HTTP.Transport.RoundTrip(r)
		})}))
		require.NoError(t, read(t.Context(), client))
		panics = true
		require.Panics(t, func() { _ = read(t.Context(), client) })
		panics = false
		_, took, err := timedGet(t.Context(), client)
		require.NoError(t, err)
		assert.Zero(t, took)
	})
}

func TestAFileStoreGetsNoCookie(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Reply(200, wiretest.AssetResponse, "Set-Cookie", "session=hunter2"))
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	srv.HTTP.Jar = jar
	finding := &ptaas.Finding{Attachments: []ptaas.Attachment{{ID: "at_1", DownloadURL: wiretest.Base + "/assets/file"}}}

	repeat(t, 2, srv.Client(), read)
	require.NoError(t, srv.Client().Findings.DownloadAttachment(t.Context(), finding, "at_1", io.Discard))

	assert.NotEmpty(t, srv.Requests()[1].Header.Get("Cookie"))
	assert.Empty(t, srv.Requests()[2].Header.Get("Cookie"))
}
