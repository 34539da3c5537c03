package systemtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
)

// flaky fails a third of the requests to next, in mixed ways.
func flaky(next http.Handler, seed uint64, failed *atomic.Int64) http.HandlerFunc {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 0))
	return func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		roll := random.IntN(21)
		mu.Unlock()
		if roll >= 7 {
			next.ServeHTTP(w, r)
			return
		}
		failed.Add(1)
		if roll < 5 {
			[]http.HandlerFunc{wiretest.Reply(500, ""), wiretest.Reply(503, "<html>"), wiretest.Reply(429, ""), wiretest.Reply(509, ""), wiretest.Drop}[roll](w, r)
			return
		}
		applied := httptest.NewRecorder()
		next.ServeHTTP(applied, r)
		if roll == 5 {
			wiretest.Drop(w, r)
		}
		wiretest.Cut(applied.Code, applied.Body.String(), "Location", applied.Header().Get("Location"))(w, r)
	}
}

// labelledGoroutines returns the stacks of the goroutines that carry the label "soak". A
// goroutine inherits the labels of the one that starts it.
func labelledGoroutines() (stacks []string) {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // A Builder does not fail.
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(stack, `"soak":`) {
			stacks = append(stacks, stack)
		}
	}
	return stacks
}

// waitUntil fails the test unless done soon reports true.
func waitUntil(t *testing.T, done func() bool, failure func() string) {
	t.Helper()
	for giveUp := time.Now().Add(30 * time.Second); !done(); runtime.Gosched() {
		if time.Now().After(giveUp) {
			t.Fatal(failure())
		}
	}
}

func TestSoak(t *testing.T) {
	for _, proto := range []string{"HTTP/1.1", "HTTP/2.0"} {
		t.Run(proto, func(t *testing.T) {
			fake := ptaastest.NewServer(t, ptaastest.WithRequestLogLimit(0))
			var want []string
			for range 120 {
				want = append(want, fake.AddFinding(ptaas.Finding{}).ID)
			}
			source := fake.AddPentest(ptaas.Pentest{})

			var (
				failed, requests, bodies, conns atomic.Int64
			)
			handler := flaky(fake, 1, &failed)
			srv := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				assert.Equal(t, proto, r.Proto)
				requests.Add(1)
				handler(w, r)
			}))
			srv.EnableHTTP2 = proto == "HTTP/2.0"
			srv.Config.ErrorLog = log.New(io.Discard, "", 0)
			srv.StartTLS()
			defer srv.Close()
			transport, _ := srv.Client().Transport.(*http.Transport)
			transport.MaxIdleConnsPerHost = 64
			client := fake.Client(ptaas.WithBaseURL(srv.URL), ptaas.WithHTTPClient(&http.Client{Transport: tracked(transport, &conns, &bodies)}))

			var (
				workers  sync.WaitGroup
				complete atomic.Int64
				outcomes sync.Map // title to error
			)
			for worker := range 32 {
				workers.Go(func() {
					pprof.SetGoroutineLabels(pprof.WithLabels(t.Context(), pprof.Labels("soak", proto)))
					pager := client.Findings.List(&ptaas.FindingListOptions{PageSize: 10 + worker})
					for round := range 3 {
						ids, errs := wiretest.WalkIDs(t.Context(), pager)
						assert.Equal(t, want[:len(ids)], append([]string{}, ids...), "in order")
						if len(errs) == 0 && assert.Len(t, ids, len(want)) {
							complete.Add(1)
						}
						for f, err := range pager.All(t.Context()) {
							assert.NotEqual(t, f == nil, err == nil)
							break
						}
						title := fmt.Sprint(worker, "/", round)
						outcomes.Store(title, wiretest.ErrOf(client.Assets.Create(t.Context(), ptaas.AssetParams{Title: title, AssetType: ptaas.AssetTypeWeb})))
						outcomes.Store("copy "+title, wiretest.ErrOf(client.Pentests.Duplicate(t.Context(), source.ID)))
					}
				})
			}
			workers.Wait()
			assert.Zero(t, bodies.Load(), "bodies left open")
			checkCreates(t, fake, &outcomes)
			assert.Greater(t, complete.Load(), int64(80))
			assert.InDelta(t, 1.0/3, float64(failed.Load())/float64(requests.Load()), 0.05)

			// Every connection must be idle by now, or soon be, and so get closed.
			fake.Close()
			waitUntil(t, func() bool {
				transport.CloseIdleConnections()
				return conns.Load() == 0
			}, func() string { return "a connection is left over" })
			srv.Close()
			waitUntil(t, func() bool { return labelledGoroutines() == nil }, func() string { return fmt.Sprint("goroutines are left over: ", labelledGoroutines()) })
		})
	}
}

func checkCreates(t *testing.T, fake *ptaastest.Server, outcomes *sync.Map) {
	t.Helper()
	assets, err := fake.Client().Assets.List(nil).Collect(t.Context())
	require.NoError(t, err)
	drafts, err := fake.Client().Pentests.List(&ptaas.PentestListOptions{State: ptaas.PentestStateNew}).Collect(t.Context())
	require.NoError(t, err)
	made := map[string]int{}
	for _, a := range assets {
		made[a.Title]++
	}
	var sure, unsure int
	for key, value := range outcomes.Range {
		title, _ := key.(string)
		err, _ := value.(error)
		maybe := errors.Is(err, ptaas.ErrMaybeApplied)
		switch isCopy := strings.HasPrefix(title, "copy"); {
		case isCopy && err == nil:
			sure++
		case isCopy && maybe:
			unsure++
		case isCopy:
		case maybe:
			assert.LessOrEqual(t, made[title], 1)
		default:
			assert.Equal(t, map[bool]int{true: 1}[err == nil], made[title], "%v", err)
		}
	}
	assert.GreaterOrEqual(t, len(drafts), sure)
	assert.LessOrEqual(t, len(drafts), sure+unsure)
}

// tracked counts the connections and response bodies that are open.
func tracked(transport *http.Transport, conns, bodies *atomic.Int64) wiretest.Transport {
	opened := func(n *atomic.Int64) (closed func()) {
		n.Add(1)
		return sync.OnceFunc(func() { n.Add(-1) })
	}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return trackedConn{conn, opened(conns)}, nil
	}
	return func(r *http.Request) (*http.Response, error) {
		resp, err := transport.RoundTrip(r)
		if err == nil {
			resp.Body = trackedBody{resp.Body, opened(bodies)}
		}
		return resp, err
	}
}

type trackedConn struct {
	net.Conn
	closed func()
}

func (c trackedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

type trackedBody struct {
	io.ReadCloser
	closed func()
}

func (b trackedBody) Close() error {
	b.closed()
	return b.ReadCloser.Close()
}
