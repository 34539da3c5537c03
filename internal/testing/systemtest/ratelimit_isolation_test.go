package systemtest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

// refusing returns a client of a limiter that also refuses every path with "bad" in it.
func refusing(t *testing.T, l *limiter, header http.Header) *ptaas.Client {
	t.Helper()
	return l.client(t, ptaas.WithHTTPClient(&http.Client{Transport: wiretest.Transport(func(r *http.Request) (*http.Response, error) {
		if !strings.Contains(r.URL.Path+r.Header.Get("X-Org-Token"), "bad") {
			return l.RoundTrip(r)
		}
		<-time.After(100 * time.Millisecond)
		return &http.Response{StatusCode: http.StatusTooManyRequests, Header: header.Clone(), Body: http.NoBody}, nil
	})}))
}

func TestOneRefusedRequestHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	for name, header := range map[string]http.Header{
		"no headers":  {},
		"none left":   {"X-Rate-Limit-Remaining": {"0"}, "X-Rate-Limit-Get-Limit": {"100"}},
		"some left":   {"X-Rate-Limit-Remaining": {"57"}, "X-Rate-Limit-Get-Limit": {"100"}},
		"Retry-After": {"Retry-After": {"20"}},
	} {
		for _, every := range []time.Duration{time.Second, 25 * time.Second, 100 * time.Second} {
			for _, refusedCalls := range []int{1, 5} {
				wiretest.Bubble(t, fmt.Sprintf("%s/%d refused/a healthy call every %v", name, refusedCalls, every), func(t *testing.T) {
					client := refusing(t, &limiter{silent: len(header) == 0}, header)
					var calls sync.WaitGroup
					for range refusedCalls {
						calls.Go(func() {
							start := time.Now()
							err := wiretest.ErrOf(client.Assets.Get(t.Context(), "as_bad"))
							assert.InDelta(t, 180, time.Since(start).Seconds(), 1)
							assert.ErrorIs(t, err, ptaas.ErrRateLimited)
						})
					}
					healthyCalls(t, &calls, client, every)
				})
			}
		}
	}
	wiretest.Bubble(t, "just after a second path is refused", func(t *testing.T) {
		client := refusing(t, &limiter{silent: true}, http.Header{})
		var calls sync.WaitGroup
		calls.Go(func() { assert.Error(t, wiretest.ErrOf(client.Assets.Get(t.Context(), "as_bad1"))) })
		<-time.After(70 * time.Second)
		calls.Go(func() { assert.Error(t, wiretest.ErrOf(client.Assets.Get(t.Context(), "as_bad2"))) })
		<-time.After(300 * time.Millisecond)
		_, took, err := timedGet(t.Context(), client)
		require.NoError(t, err)
		assert.Less(t, took, 2*time.Second)
		calls.Wait()
	})
	wiretest.Bubble(t, "several paths and an organization", func(t *testing.T) {
		client := refusing(t, &limiter{}, http.Header{"X-Rate-Limit-Remaining": {"0"}})
		var calls sync.WaitGroup
		for i := range 3 {
			calls.Go(func() {
				assert.ErrorIs(t, wiretest.ErrOf(client.Assets.Get(t.Context(), fmt.Sprint("as_bad", i))), ptaas.ErrRateLimited)
			})
		}
		calls.Go(func() {
			assert.ErrorIs(t, read(t.Context(), client.ForOrg(&ptaas.Org{Token: "bad"})), ptaas.ErrRateLimited)
		})
		healthyCalls(t, &calls, client, 2*time.Second)
	})
}

// healthyCalls starts a call at each interval for four minutes, and waits for all the calls.
func healthyCalls(t *testing.T, calls *sync.WaitGroup, client *ptaas.Client, every time.Duration) {
	t.Helper()
	for range 4 * time.Minute / every {
		<-time.After(every)
		calls.Go(func() {
			_, took, err := timedGet(t.Context(), client)
			assert.Less(t, took, 5*time.Second)
			assert.NoError(t, err)
		})
	}
	calls.Wait()
}

var seeds = flag.Uint64("seeds", 4, "how many runs the test of replicas makes")

func TestReplicasShareTheLimit(t *testing.T) {
	t.Parallel()
	for _, replicas := range []int{2, 4} {
		for seed := range *seeds {
			wiretest.Bubble(t, fmt.Sprintf("%d replicas/seed %d", replicas, seed), func(t *testing.T) {
				l, random := &limiter{}, rand.New(rand.NewPCG(seed, 0))
				l.client(t)
				l.random, l.leastLatency, l.latencyRange = rand.New(rand.NewPCG(seed, 1)), 25*time.Millisecond, 125*time.Millisecond
				var (
					workers sync.WaitGroup
					failed  atomic.Int64
				)
				for range replicas {
					client, err := ptaas.NewClient(l.options()...)
					require.NoError(t, err)
					startsAfter, taken := time.Duration(random.IntN(60))*time.Second, new(atomic.Int64)
					for range 10 {
						workers.Go(func() {
							<-time.After(startsAfter)
							for n := taken.Add(1); n <= 500; n = taken.Add(1) {
								if wiretest.ErrOf(client.Assets.Get(t.Context(), fmt.Sprint("as_", n*int64(seed%2)))) != nil {
									failed.Add(1)
								}
							}
						})
					}
				}
				workers.Wait()
				assert.Zero(t, failed.Load())
			})
		}
	}
}
