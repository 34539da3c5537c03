//go:build unix

package pgtest

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
	"github.com/ptaas/ptaas/watch/pgstore"
	"github.com/ptaas/ptaas/webhook"
)

func TestMain(m *testing.M) {
	if os.Getenv("REPLICA_DATABASE") == "" {
		os.Exit(m.Run())
	}
	if err := runReplica(); !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runReplica is a process that watches until SIGTERM. It prints the URL of its receiver, and then
// its errors.
func runReplica() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	client, clientErr := ptaas.NewClient(ptaas.FromEnv())
	db, dbErr := sql.Open(os.Getenv("REPLICA_DRIVER"), os.Getenv("REPLICA_DATABASE"))
	lease, leaseErr := time.ParseDuration(os.Getenv("REPLICA_LEASE"))
	if err := errors.Join(clientErr, dbErr, leaseErr); err != nil {
		return err
	}
	store, err := pgstore.New(ctx, db, pgstore.WithLease(lease))
	if err != nil {
		return err
	}
	w, err := watch.New(client, store, fileTicket, watch.WithInterval(300*time.Millisecond), watch.WithErrorHandler(func(err error) { fmt.Printf("%q\n", err) }))
	if err != nil {
		return err
	}
	receiver, err := webhook.NewHandler("s3", w.Notify)
	if err != nil {
		return err
	}
	fmt.Println(httptest.NewServer(receiver).URL)
	return w.Run(ctx)
}

// fileTicket looks for a ticket and then creates it, which makes two if calls overlap. It finishes
// its work even if ctx ends, and after it has created the ticket of the finding "slow" it waits for that.
func fileTicket(ctx context.Context, c watch.Change) error {
	ticket := os.Getenv("REPLICA_TRACKER") + "/" + c.RootID
	status, err := call(context.WithoutCancel(ctx), http.MethodGet, ticket, "")
	if status == http.StatusNotFound {
		status, err = call(context.WithoutCancel(ctx), http.MethodPost, ticket, "")
	}
	if status == http.StatusCreated && c.ID == "slow" {
		<-ctx.Done()
		fmt.Println("the handler's context has ended")
	}
	return err
}

func call(ctx context.Context, method, url, body string) (status int, err error) {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return 0, err
	}
	req.Header.Set("X-Secret", "s3")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}

// cluster is a service, a database and a tracker, for replicas to share.
type cluster struct {
	*ptaastest.Server
	t   *testing.T
	env []string

	mu               sync.Mutex
	changed          *sync.Cond
	lookups, tickets map[string]int // by root
}

func newCluster(t *testing.T, d database, lease time.Duration) *cluster {
	t.Helper()
	c := &cluster{t: t, lookups: map[string]int{}, tickets: map[string]int{}}
	c.Server, c.changed = ptaastest.NewServer(t, ptaastest.WithRequestLogLimit(0)), sync.NewCond(&c.mu)
	tracker := httptest.NewServer(http.HandlerFunc(c.serveTracker))
	t.Cleanup(tracker.Close)
	c.env = []string{
		"PTAAS_API_TOKEN=" + c.APIToken(), "PTAAS_BASE_URL=" + c.URL(), "GORACE=atexit_sleep_ms=0",
		"REPLICA_DRIVER=" + d.driver, "REPLICA_DATABASE=" + d.url.String(), "REPLICA_TRACKER=" + tracker.URL, "REPLICA_LEASE=" + lease.String(),
	}
	return c
}

func (c *cluster) serveTracker(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.changed.Broadcast()
	root := r.URL.Path[1:]
	if r.Method == http.MethodPost {
		c.tickets[root]++
		w.WriteHeader(http.StatusCreated)
	} else if c.lookups[root]++; c.tickets[root] == 0 {
		w.WriteHeader(http.StatusNotFound)
	}
}

// await waits for the tracker. It gives up after a minute, so that a test fails and does not hang.
func (c *cluster) await(done func() bool) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	context.AfterFunc(ctx, c.changed.Broadcast)
	c.mu.Lock()
	defer c.mu.Unlock()
	for !done() {
		require.NoError(c.t, ctx.Err())
		c.changed.Wait()
	}
}

func (c *cluster) awaitTickets(n int) {
	c.t.Helper()
	c.await(func() bool { return len(c.tickets) >= n })
}

// total adds up the tracker's lookups or tickets.
func (c *cluster) total(counts map[string]int) (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, count := range counts {
		n += count
	}
	return n
}

func seed(org *ptaastest.Org, n int) {
	for range n {
		org.AddFinding(ptaas.Finding{})
	}
}

type replica struct {
	*exec.Cmd
	output   *bufio.Scanner
	receiver string
}

func (c *cluster) start() *replica {
	c.t.Helper()
	r := &replica{Cmd: exec.CommandContext(c.t.Context(), os.Args[0])}
	r.Env, r.Stderr = c.env, os.Stderr
	stdout, err := r.StdoutPipe()
	require.NoError(c.t, errors.Join(err, r.Start()))
	c.t.Cleanup(func() { _ = r.Wait() })
	r.output = bufio.NewScanner(stdout)
	r.receiver = r.nextLine()
	return r
}

func (r *replica) nextLine() string {
	r.output.Scan()
	return r.output.Text()
}

func TestThreeReplicasMakeOneTicketForEachVulnerability(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		c := newCluster(t, d, time.Minute)
		orgs := []*ptaastest.Org{c.Org, c.AddOrg("Two"), c.AddOrg("Three"), c.AddOrg("Four")}
		replicas := []*replica{c.start(), c.start(), c.start()}
		for i := range 100 {
			org := orgs[i%len(orgs)]
			seed(org, 9)
			id := org.CarryOver(org.AddFinding(ptaas.Finding{}).ID, org.AddPentest(ptaas.Pentest{}).ID).ID
			event := fmt.Sprintf(`{"id":"eve_%d","action":"FINDING_PUBLISHED","subject":{"id":%q}}`, i, id)
			status, err := call(t.Context(), http.MethodPost, replicas[i%len(replicas)].receiver, event)
			require.NoError(t, err)
			require.Equal(t, http.StatusNoContent, status)
		}
		c.awaitTickets(1000)
		for _, r := range replicas {
			require.NoError(t, errors.Join(r.Process.Signal(syscall.SIGTERM), r.Wait()))
		}
		assert.Equal(t, 1000, c.total(c.tickets))
	})
}

// The lease is an hour, so each replica can go on only because the one before has let go.
func TestARollingRestartRepeatsNothing(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		c := newCluster(t, d, time.Hour)
		seed(c.Org, 1000)
		old := c.start()
		for _, tickets := range []int{0, 1, 100, 333, 700} {
			c.awaitTickets(tickets)
			require.NoError(t, old.Process.Signal(syscall.SIGTERM))
			next := c.start()
			require.NoError(t, old.Wait())
			old = next
		}
		c.awaitTickets(1000)
		require.NoError(t, errors.Join(old.Process.Signal(syscall.SIGTERM), old.Wait()))
		assert.Equal(t, 1000, c.total(c.lookups))
	})
}

func TestAReplicaThatIsKilledLosesNothing(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		c := newCluster(t, d, 2*time.Second)
		seed(c.Org, 150)
		c.AddFinding(ptaas.Finding{ID: "slow"})
		seed(c.Org, 149)
		killed := c.start()
		c.awaitTickets(151)
		require.NoError(t, killed.Process.Kill())
		c.start()
		c.awaitTickets(300)
		assert.Equal(t, 300, c.total(c.tickets))
	})
}

func TestAReplicaThatWasFrozenSavesNothing(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		c := newCluster(t, d, 2*time.Second)
		c.AddFinding(ptaas.Finding{ID: "slow"})
		frozen := c.start()
		c.awaitTickets(1)
		require.NoError(t, frozen.Process.Signal(syscall.SIGSTOP))

		c.SetFindingState("slow", ptaas.FindingStateValidFix)
		other := c.start()
		c.await(func() bool { return c.lookups["slow"] == 2 })
		require.NoError(t, errors.Join(other.Process.Signal(syscall.SIGTERM), other.Wait()))
		store := d.store()
		saved := load(t, store, c.OrgID())["f/slow"]
		require.Contains(t, saved, "valid_fix")

		require.NoError(t, frozen.Process.Signal(syscall.SIGCONT))
		assert.Equal(t, "the handler's context has ended", frozen.nextLine())
		assert.Contains(t, frozen.nextLine(), "lock was lost")
		assert.Equal(t, saved, load(t, store, c.OrgID())["f/slow"])
		assert.Equal(t, 2, c.total(c.lookups))
	})
}
