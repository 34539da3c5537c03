package systemtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	v1 "github.com/ptaas/ptaas/v1"
)

// limiter is a service that allows 100 reads and 20 writes a minute. Its requests and
// responses each take a random time, so that they overtake each other.
type limiter struct {
	status    int
	fromFirst bool // a window starts at its first request, and not on the minute
	shared    bool // another program takes half of each window
	silent    bool // it sends no headers
	slowness  time.Duration
	// If these are set, each way takes leastLatency and a random part of latencyRange.
	leastLatency, latencyRange time.Duration

	mu       sync.Mutex
	random   *rand.Rand
	windows  map[bool]*limiterWindow // by whether they count reads
	accepted []string                // paths
	times    []time.Time             // of those
	rejected int
}

type limiterWindow struct {
	end  time.Time
	used int
}

func (l *limiter) client(t *testing.T, opts ...ptaas.Option) *ptaas.Client {
	t.Helper()
	l.status, l.random, l.windows = cmp.Or(l.status, 429), rand.New(rand.NewPCG(1, 2)), map[bool]*limiterWindow{true: {}, false: {}}
	client, err := ptaas.NewClient(l.options(opts...)...)
	require.NoError(t, err)
	return client
}

func (l *limiter) options(extra ...ptaas.Option) []ptaas.Option {
	return new(wiretest.Server).Options(append([]ptaas.Option{ptaas.WithHTTPClient(&http.Client{Transport: l})}, extra...)...)
}

func (l *limiter) RoundTrip(r *http.Request) (*http.Response, error) {
	l.mu.Lock()
	there := l.leastLatency + time.Duration(l.random.Int64N(cmp.Or(int64(l.latencyRange), 150e6)))
	back := l.leastLatency + time.Duration(l.random.Int64N(cmp.Or(int64(l.latencyRange), 250e6)))
	l.mu.Unlock()
	<-time.After(there)
	resp := l.answer(r)
	if resp.StatusCode == http.StatusOK {
		back += l.slowness
	}
	select {
	case <-time.After(back):
		return resp, nil
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
}

func (l *limiter) answer(r *http.Request) *http.Response {
	l.mu.Lock()
	defer l.mu.Unlock()
	limit, name := 20, "X-Rate-Limit-Mutate-Limit"
	if r.Method == http.MethodGet {
		limit, name = 100, "X-Rate-Limit-Get-Limit"
	}
	w, now := l.windows[r.Method == http.MethodGet], time.Now()
	if !now.Before(w.end) {
		*w = limiterWindow{end: now.Truncate(time.Minute).Add(time.Minute)}
		if l.fromFirst {
			w.end = now.Add(time.Minute)
		}
		if l.shared {
			w.used = limit / 2
		}
	}
	body := wiretest.AssetResponse
	if r.URL.Query().Has("limit") {
		body = wiretest.PageOf("")
	}
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}
	if w.used++; w.used > limit {
		resp.StatusCode = l.status
		l.rejected++
	} else {
		l.accepted, l.times = append(l.accepted, r.URL.Path), append(l.times, now)
	}
	if !l.silent {
		resp.Header.Set(name, strconv.Itoa(limit))
		resp.Header.Set("X-Rate-Limit-Remaining", strconv.Itoa(max(0, limit-w.used)))
	}
	return resp
}

func read(ctx context.Context, c *ptaas.Client) error {
	return wiretest.ErrOf(c.Assets.Get(ctx, "as_1"))
}
func create(ctx context.Context, c *ptaas.Client) error {
	return wiretest.ErrOf(c.Assets.Create(ctx, wiretest.AssetParams))
}

// repeat makes a call n times, one after another.
func repeat(t *testing.T, n int, c *ptaas.Client, call func(context.Context, *ptaas.Client) error) {
	t.Helper()
	for range n {
		require.NoError(t, call(t.Context(), c))
	}
}

func TestAnyNumberOfWorkersShareTheLimit(t *testing.T) {
	t.Parallel()
	forms := map[string]func() *limiter{
		"429":           func() *limiter { return &limiter{} },
		"509":           func() *limiter { return &limiter{status: 509} },
		"from first":    func() *limiter { return &limiter{fromFirst: true} },
		"shared":        func() *limiter { return &limiter{shared: true} },
		"silent":        func() *limiter { return &limiter{silent: true} },
		"silent, first": func() *limiter { return &limiter{silent: true, fromFirst: true} },
	}
	for form, newLimiter := range forms {
		for perWindow, call := range map[int]func(context.Context, *ptaas.Client) error{100: read, 20: create} {
			for _, workers := range []int{1, 8, 200} {
				for _, phase := range []time.Duration{0, 37 * time.Second} {
					wiretest.Bubble(t, fmt.Sprintf("%s/%d a window/%d workers/at %v", form, perWindow, workers, phase), func(t *testing.T) {
						<-time.After(phase)
						shareTheLimit(t, newLimiter(), perWindow, workers, call)
					})
				}
			}
		}
	}
}

func shareTheLimit(t *testing.T, l *limiter, perWindow, workers int, call func(context.Context, *ptaas.Client) error) {
	t.Helper()
	const windows = 10
	if l.shared {
		perWindow /= 2
	}
	client, start, calls := l.client(t), time.Now(), windows*perWindow
	var (
		taken   atomic.Int64
		running sync.WaitGroup
	)
	for worker := range workers {
		running.Go(func() {
			c := client.ForOrg(&ptaas.Org{Token: ptaas.Secret(fmt.Sprint("org-", worker))})
			for taken.Add(1) <= int64(calls) {
				began := time.Now()
				if err := call(t.Context(), c); err != nil {
					t.Error(err)
					return
				}
				assert.Less(t, time.Since(began), time.Duration(workers/perWindow+2)*62*time.Second, "a worker is starved")
			}
		})
	}
	running.Wait()

	allowed := workers + calls/20
	if l.silent {
		allowed = workers + windows*(workers+12)
	}
	t.Logf("%d rejected, in %v", l.rejected, time.Since(start).Round(time.Second))
	assert.Len(t, l.accepted, calls)
	assert.LessOrEqual(t, l.rejected, allowed)
	assert.LessOrEqual(t, time.Since(start), windows*66*time.Second)
}

func TestTheQueue(t *testing.T) {
	t.Parallel()
	wiretest.Bubble(t, "costs nothing while there is budget", func(t *testing.T) {
		client := (&limiter{}).client(t, ptaas.WithObserver(func(_ context.Context, a ptaas.Attempt) { assert.Zero(t, a.Waited) }))
		var running sync.WaitGroup
		for range 2 {
			for range 50 {
				running.Go(func() { assert.NoError(t, read(t.Context(), client)) })
			}
			running.Wait()
		}
	})
	wiretest.Bubble(t, "of writes does not hold up reads", func(t *testing.T) {
		client := (&limiter{}).client(t)
		repeat(t, 20, client, create)
		queued := make(chan error)
		go func() { queued <- create(t.Context(), client) }()
		synctest.Wait()
		_, took, err := timedGet(t.Context(), client)
		require.NoError(t, err)
		assert.Less(t, took, time.Second)
		require.NoError(t, <-queued)
	})
	wiretest.Bubble(t, "is first come first served, whoever cancels", func(t *testing.T) {
		l := &limiter{}
		client := l.client(t, ptaas.WithRateLimit(1, 1))
		repeat(t, 1, client, create)
		ctx, cancel := context.WithCancel(t.Context())
		results := make(chan error)
		for i, ctx := range []context.Context{ctx, t.Context(), ctx, t.Context(), t.Context(), t.Context()} {
			go func() { results <- client.Assets.Delete(ctx, fmt.Sprint("as_", i)) }()
			synctest.Wait()
		}
		start := time.Now()
		cancel()
		for range 2 {
			err := <-results
			require.ErrorIs(t, err, context.Canceled)
			require.NotErrorIs(t, err, ptaas.ErrMaybeApplied)
		}
		assert.Zero(t, time.Since(start))
		for range 4 {
			require.NoError(t, <-results)
		}
		assert.Equal(t, []string{"/assets", "/assets/as_1", "/assets/as_3", "/assets/as_4", "/assets/as_5"}, l.accepted)
		assert.InDelta(t, 240, time.Since(start).Seconds(), 2)
	})
	wiretest.Bubble(t, "serves version 1", func(t *testing.T) {
		l := &limiter{}
		l.client(t)
		old, err := v1.NewClient(l.options()...)
		require.NoError(t, err)
		for range 125 {
			require.NoError(t, wiretest.ErrOf(old.Events.List(nil).Page(t.Context())))
			require.NoError(t, wiretest.ErrOf(old.ForOrg(&v1.Org{Token: "o"}).Findings.List(nil).Page(t.Context())))
		}
		assert.Zero(t, l.rejected)
	})
	wiretest.Bubble(t, "does not count downloads", func(t *testing.T) {
		client, start := wiretest.New(t, wiretest.Reply(200, "file")).Client(ptaas.WithRateLimit(1, 1)), time.Now()
		finding := &ptaas.Finding{Attachments: []ptaas.Attachment{{ID: "at_1", DownloadURL: "https://f.test/1"}}}
		for range 3 {
			require.NoError(t, client.Findings.DownloadAttachment(t.Context(), finding, "at_1", io.Discard))
		}
		assert.Zero(t, time.Since(start))
	})
}

func TestAServiceThatRefusesEverything(t *testing.T) {
	t.Parallel()
	for name, refusal := range map[string]http.HandlerFunc{"silently": wiretest.Reply(509, ""), "with headers": wiretest.Reply(429, "", "X-Rate-Limit-Remaining", "0")} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			srv := wiretest.New(t, refusal)
			client := srv.Client()
			var running sync.WaitGroup
			for range 30 {
				running.Go(func() {
					start := time.Now()
					err := create(t.Context(), client)
					assert.InDelta(t, 180, time.Since(start).Seconds(), 1)
					assert.True(t, errors.Is(err, ptaas.ErrRateLimited) && !errors.Is(err, ptaas.ErrMaybeApplied), "%v", err)
				})
				<-time.After(7 * time.Second)
			}
			running.Wait()
			most := map[string]int{"silently": 35, "with headers": 340}[name] // With headers, once a second after the first minute.
			assert.Less(t, len(srv.Lines()), most, "one call probes for all")
		})
	}
}

func TestACallThatCannotWait(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		policy   ptaas.RetryPolicy
		deadline time.Duration
	}{
		"one attempt":        {ptaas.RetryPolicy{MaxAttempts: 1}, time.Hour},
		"a near deadline":    {ptaas.RetryPolicy{}, 5 * time.Second},
		"a short MaxElapsed": {ptaas.RetryPolicy{MaxElapsed: 5 * time.Second}, time.Hour},
	} {
		try := func(t *testing.T, l *limiter, opts ...ptaas.Option) {
			t.Helper()
			client := l.client(t, append(opts, ptaas.WithRetry(tt.policy))...)
			repeat(t, 20, client, create)
			ctx, cancel := context.WithTimeout(t.Context(), tt.deadline)
			defer cancel()
			start := time.Now()
			err := create(ctx, client)
			require.ErrorIs(t, err, ptaas.ErrRateLimited)
			require.NotErrorIs(t, err, ptaas.ErrMaybeApplied)
			assert.Less(t, time.Since(start), 5*time.Second)
		}
		wiretest.Bubble(t, name+" is sent at once", func(t *testing.T) {
			l := &limiter{}
			try(t, l)
			assert.Positive(t, l.rejected)
		})
		wiretest.Bubble(t, name+" is not sent under WithRateLimit", func(t *testing.T) {
			l := &limiter{}
			try(t, l, ptaas.WithRateLimit(100, 20))
			assert.Zero(t, l.rejected)
		})
	}
}

func TestWithRateLimitHoldsInAnyMinute(t *testing.T) {
	t.Parallel()
	wiretest.Bubble(t, "", func(t *testing.T) {
		l := &limiter{}
		client := l.client(t, ptaas.WithRateLimit(7, 1))
		var running sync.WaitGroup
		for range 10 {
			running.Go(func() { repeat(t, 7, client, read) })
		}
		running.Wait()
		for i, at := range l.times[7:] {
			assert.GreaterOrEqual(t, at.Sub(l.times[i]), time.Minute)
		}
		assert.Less(t, l.times[69].Sub(l.times[0]), 9*61*time.Second)
	})
}

func TestAWriteIsNotStartedTooLate(t *testing.T) {
	t.Parallel()
	for left := time.Duration(0); left < 30*time.Second; left += 700 * time.Millisecond {
		for name, policy := range map[string]ptaas.RetryPolicy{"default": {}, "set": {MaxElapsed: 3 * time.Minute}} {
			wiretest.Bubble(t, fmt.Sprint(name, " ", left), func(t *testing.T) {
				l := &limiter{silent: true, slowness: 1500 * time.Millisecond}
				policy.MaxWait = time.Second
				client, start := l.client(t, ptaas.WithRetry(policy)), time.Now()
				*l.windows[false] = limiterWindow{end: start.Add(3*time.Minute - left), used: 20}

				err := create(t.Context(), client)

				require.NotErrorIs(t, err, ptaas.ErrMaybeApplied)
				assert.Equal(t, err == nil, len(l.accepted) == 1)
				assert.True(t, err == nil || left < 22*time.Second)
			})
		}
	}
}

func TestOddHeadersNeverStopTheClient(t *testing.T) {
	t.Parallel()
	const remaining, limit = "X-Rate-Limit-Remaining", "X-Rate-Limit-Get-Limit"
	ok := func(header ...string) http.HandlerFunc { return wiretest.Reply(200, wiretest.AssetResponse, header...) }
	for name, answers := range map[string][]http.HandlerFunc{
		"negative":          {ok(remaining, "-1", limit, "-1")},
		"text":              {ok(remaining, "soon", limit, "1e9")},
		"huge":              {ok(remaining, "99999999999999999999", limit, "0")},
		"always none left":  {ok(remaining, "0", limit, "100")},
		"always one left":   {ok(remaining, "1", limit, "0")},
		"over the limit":    {ok(remaining, "500", limit, "1")},
		"they stop coming":  {ok(remaining, "0", limit, "100"), ok()},
		"refused with room": {wiretest.Reply(429, "", remaining, "50"), ok()},
		"wait for ever":     {wiretest.Reply(429, "", "Retry-After", "99999999999"), ok()},
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			client, start := wiretest.New(t, answers...).Client(), time.Now()
			_ = read(t.Context(), client)
			var running sync.WaitGroup
			for range 8 {
				running.Go(func() { repeat(t, 5, client, read) })
			}
			running.Wait()
			assert.LessOrEqual(t, time.Since(start), time.Minute)
		})
	}
}

func TestTheObserver(t *testing.T) {
	t.Parallel()
	wiretest.Bubble(t, "", func(t *testing.T) {
		slow := func(w http.ResponseWriter, r *http.Request) {
			<-time.After(2 * time.Second)
			wiretest.Reply(200, wiretest.AssetResponse, "X-Rate-Limit-Remaining", "0")(w, r)
		}
		srv := wiretest.New(t, wiretest.Reply(503, "", "Retry-After", "3"), slow, wiretest.Reply(404, "", "X-Rate-Limit-Remaining", "99"), wiretest.Drop)
		var got []ptaas.Attempt
		client := srv.Client(ptaas.WithObserver(func(_ context.Context, a ptaas.Attempt) { got = append(got, a) }))

		require.NoError(t, wiretest.ErrOf(client.Findings.Get(t.Context(), "vl_1", nil)))
		require.Error(t, client.Do(t.Context(), http.MethodGet, "/findings/vl_abc/comments/7?q=1", nil, nil))
		require.Error(t, client.Do(t.Context(), http.MethodOptions, "/tokens/api_1/refresh", nil, nil))

		require.Error(t, got[3].Err)
		got[3].Err = nil
		assert.Equal(t, []ptaas.Attempt{
			{Method: "GET", Route: "/findings/{finding_id}", Number: 1, StatusCode: 503, Remaining: -1},
			{Method: "GET", Route: "/findings/{finding_id}", Number: 2, StatusCode: 200, Duration: 2 * time.Second, Waited: 3 * time.Second},
			{Method: "GET", Route: "/findings/{finding_id}/comments/{comment_id}", Number: 1, StatusCode: 404, Waited: 55 * time.Second, Remaining: 99},
			{Method: "OPTIONS", Route: "/tokens/{token_id}/refresh", Number: 1, Remaining: -1},
		}, got[:4])
	})
}

func TestAReadIsNotStartedTooLate(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		<-time.After(15 * time.Second) // So the window ends well before the client can be sure of it.
		l := &limiter{}
		client := l.client(t, ptaas.WithRetry(ptaas.RetryPolicy{MaxWait: time.Second})) // A long backoff could miss the deadline by chance.
		repeat(t, 100, client, read)
		l.slowness = 2 * time.Second
		ctx, cancel := context.WithDeadline(t.Context(), l.times[0].Add(61*time.Second))
		defer cancel()
		require.NoError(t, read(ctx, client))
	})
}

func TestOnlyRefusalsStallAQueue(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		outage := errors.New("no route")
		down := wiretest.Transport(func(*http.Request) (*http.Response, error) { return nil, outage })
		client := new(limiter).client(t, ptaas.WithHTTPClient(&http.Client{Transport: down}), ptaas.WithRateLimit(2, 2))
		var calls sync.WaitGroup
		for range 10 {
			calls.Go(func() {
				err := read(t.Context(), client)
				assert.True(t, errors.Is(err, outage) && !errors.Is(err, ptaas.ErrRateLimited), "%v", err)
			})
		}
		calls.Wait()
	})
}

func TestARetryAfterCountsWhenAnotherRefusalOvertakesIt(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		late := func(by time.Duration, header ...string) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) {
				<-time.After(by)
				wiretest.Reply(429, "", header...)(w, r)
			}
		}
		client := wiretest.New(t, late(100*time.Millisecond), late(200*time.Millisecond, "Retry-After", "30"), wiretest.Reply(200, wiretest.AssetResponse)).Client()
		var calls sync.WaitGroup
		for range 2 {
			calls.Go(func() {
				err := read(t.Context(), client)
				assert.Greater(t, time.Since(start), 30*time.Second)
				assert.NoError(t, err)
			})
		}
		calls.Wait()
	})
}

func TestAnUploadIsNotResentIfItCouldNotEndInTheKeysLife(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		sent := 0
		slow := wiretest.Transport(func(r *http.Request) (*http.Response, error) {
			sent++
			for range 15 {
				_, _ = r.Body.Read(make([]byte, 1))
				<-time.After(10 * time.Second)
			}
			_, _ = io.Copy(io.Discard, r.Body)
			return &http.Response{StatusCode: http.StatusBadGateway, Body: http.NoBody}, nil
		})
		client := new(limiter).client(t, ptaas.WithHTTPClient(&http.Client{Transport: slow}))
		_, err := client.Assets.UploadAttachment(t.Context(), "as_1", "scope.txt", strings.NewReader("text"))
		require.ErrorIs(t, err, ptaas.ErrMaybeApplied)
		assert.Equal(t, 1, sent)
	})
}
