package main

import (
	"bufio"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/examples/internal/programtest"
	"github.com/ptaas/ptaas/internal/testing/faultinject"
	"github.com/ptaas/ptaas/ptaastest"
)

func TestMain(m *testing.M) {
	if os.Getenv("RUN_AS_TRACKER") != "" {
		main()
		return
	}
	programtest.Main(m)
}

func TestTheStory(t *testing.T) {
	stdout, _, err := programtest.Run(t, run)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)T-3 \(open\).*T-2 \(in retest\).*T-2 \(closed\).*T-1 \(open\) "Stored XSS": carried over.*T-4 \(open\) "Hard-coded key".*T-5 \(open\) "Missing HSTS.*T-3 \(closed\).*deleted\n$`, stdout)
	assert.NotContains(t, stdout, "T-6")
}

func TestItWritesToAServiceOnlyWhenAsked(t *testing.T) {
	srv, dir := ptaastest.NewServer(t), t.TempDir()
	srv.Setenv(t)
	srv.AddFinding(ptaas.Finding{ID: "vl_1"})
	writes := func(args ...string) (lines []string) {
		before := len(srv.Requests())
		_, _, _ = programtest.Run(t, run, append(args, "-dir", dir)...)
		for _, r := range srv.Requests()[before:] {
			if r.Method != http.MethodGet {
				lines = append(lines, r.Method+" "+r.Path)
			}
		}
		return lines
	}
	const create, search = "POST /external_ticket_references", "POST /external_ticket_references/search"
	assert.Empty(t, writes())
	assert.Empty(t, writes("-done", "t-1"))
	srv.Inject(ptaastest.Fault{Route: create, Times: 1, Applied: true, Status: 504})
	assert.Equal(t, []string{"PATCH /findings/vl_1", search, create}, writes("-write"))
	assert.Equal(t, []string{search}, writes("-write"))
	assert.Empty(t, writes("-write"))
}

// runAndKill starts the example as a process, and kills it once it has printed so many lines
// and the test has yielded so many times. It reports whether the process was still running.
func runAndKill(t *testing.T, dir string, lines, yields int) (killed bool) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-write", "-dir", dir)
	cmd.Env = append(os.Environ(), "RUN_AS_TRACKER=1", "GORACE=atexit_sleep_ms=0")
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	for scanner := bufio.NewScanner(stdout); lines > 0 && scanner.Scan(); {
		lines--
	}
	for range yields {
		runtime.Gosched()
	}
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	return !cmd.ProcessState.Exited()
}

func TestKilledAtRandomMoments(t *testing.T) {
	srv, dir, random := ptaastest.NewServer(t), t.TempDir(), rand.New(rand.NewPCG(1, 1))
	srv.Setenv(t)
	var open []string
	kills := 0
	for range 40 {
		for range 3 {
			open = append(open, srv.AddFinding(ptaas.Finding{}).ID)
		}
		i := random.IntN(len(open))
		switch id := open[i]; random.IntN(4) {
		case 0:
			open[i] = srv.CarryOver(id, srv.AddPentest(ptaas.Pentest{}).ID).ID
		case 1:
			srv.DeleteFinding(id)
			open = slices.Delete(open, i, i+1)
		case 2:
			srv.SetFindingState(id, ptaas.FindingStateValidFix)
			open = slices.Delete(open, i, i+1)
		default:
			srv.Advance(25 * time.Hour)
		}
		if runAndKill(t, dir, random.IntN(2*len(open)/(1+random.IntN(8))+1), random.IntN(20_000)) {
			kills++
		}
	}
	srv.Advance(25 * time.Hour)
	_, _, err := programtest.Run(t, run, "-write", "-dir", dir)
	require.NoError(t, err)

	tracker, err := openTracker(filepath.Join(dir, "tickets.json"), false, io.Discard)
	require.NoError(t, err)
	var got []string
	for _, ticket := range tracker.activeIn(srv.OrgID()) {
		got = append(got, ticket.FindingID)
		links, err := srv.Inspect().Tickets.Search(t.Context(), ptaas.TicketSearch{FindingIDs: []string{ticket.FindingID}})
		require.NoError(t, err)
		require.Len(t, links, 1)
		assert.Equal(t, ticket.Key, links[0].ExternalID)
	}
	assert.ElementsMatch(t, open, got)
	t.Logf("killed %d times", kills)
	assert.Positive(t, kills)
}

func TestARetestIsAskedForOnlyOnce(t *testing.T) {
	srv, dir := ptaastest.NewServer(t), t.TempDir()
	srv.Setenv(t)
	srv.AddFinding(ptaas.Finding{ID: "vl_1"})
	pass := func(args ...string) error {
		_, _, err := programtest.Run(t, run, append(args, "-write", "-dir", dir)...)
		return err
	}
	require.NoError(t, errors.Join(pass(), pass("-done", "T-1")))
	require.ErrorContains(t, pass("-done", "T-1"), "in retest")

	srv.SetFindingState("vl_1", ptaas.FindingStateNeedFix)
	require.NoError(t, pass())
	srv.SetFindingState("vl_1", ptaas.FindingStateValidFix)
	srv.Inject(ptaastest.Fault{Route: "GET /findings", Times: 1, Status: 403})
	srv.Inject(ptaastest.Fault{Route: "PATCH /findings/vl_1", Status: 418})
	before := len(srv.Requests())
	require.ErrorIs(t, pass("-done", "T-1"), ptaas.ErrForbidden)
	assert.False(t, slices.ContainsFunc(srv.Requests()[before:], func(r ptaastest.Request) bool { return r.Method == http.MethodPatch }))

	require.NoError(t, os.Remove(filepath.Join(dir, "tickets.json")))
	require.ErrorContains(t, pass(), "tickets.json is missing")
}

func TestAnEmptyFileOfTicketsIsRefusedUnlessTheStoreHasNothing(t *testing.T) {
	srv, dir := ptaastest.NewServer(t), t.TempDir()
	srv.Setenv(t)
	path := filepath.Join(dir, "tickets.json")
	pass := func() error {
		_, _, err := programtest.Run(t, run, "-dir", dir)
		return err
	}
	srv.Inject(ptaastest.Fault{Route: "GET /orgs", Times: 1, Status: 401})
	require.Error(t, pass())
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, pass())
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "[]", string(data))

	srv.AddFinding(ptaas.Finding{})
	require.NoError(t, errors.Join(pass(), os.WriteFile(path, []byte("\n"), 0o600)))
	require.ErrorContains(t, pass(), "missing or empty")
}

func TestEveryKindIsLinkedAndRetested(t *testing.T) {
	srv, dir := ptaastest.NewServer(t), t.TempDir()
	srv.Setenv(t)
	srv.AddEngagementFinding(ptaas.EngagementFinding{ID: "scrf_1"})
	srv.AddDASTFinding(ptaas.DASTFinding{ID: "dfi_1"})
	pass := func(args ...string) string {
		stdout, _, err := programtest.Run(t, run, append(args, "-write", "-dir", dir)...)
		require.NoError(t, err)
		return stdout
	}
	assert.Regexp(t, `(?s)T-1 .*linked.*T-2 .*linked`, pass())
	assert.Contains(t, pass("-done", "T-1"), "T-1 (in retest)")
	assert.Contains(t, pass("-done", "T-2"), "T-2 (in retest)")
	srv.FinishDASTRetest("dfi_1", false)
	assert.Contains(t, pass(), "T-2 (open)", "the retest has failed, and the finding looks as it did")
	pass("-done", "T-2")
	srv.FinishDASTRetest("dfi_1", true)
	assert.Contains(t, pass(), "T-2 (closed)")
}

func TestARefusedRetestOpensTheTicketAgain(t *testing.T) {
	srv, dir := ptaastest.NewServer(t), t.TempDir()
	srv.Setenv(t)
	srv.AddFinding(ptaas.Finding{ID: "vl_1"})
	_, _, err := programtest.Run(t, run, "-dir", dir)
	require.NoError(t, err)
	srv.Inject(ptaastest.Fault{Route: "PATCH /findings/vl_1", Times: 1, Status: 401})
	srv.Inject(ptaastest.Fault{Route: "PATCH /findings/vl_1", Times: 1, Status: 422})
	stdout, _, err := programtest.Run(t, run, "-write", "-dir", dir, "-done", "T-1")
	require.ErrorIs(t, err, ptaas.ErrUnauthorized)
	assert.NotContains(t, stdout, "(open)", "that is no refusal")
	stdout, _, err = programtest.Run(t, run, "-write", "-dir", dir)
	require.ErrorIs(t, err, ptaas.ErrUnprocessable)
	assert.Regexp(t, `T-1 \(open\) .*: retest rejected`, stdout)
}

func TestOneSearchServesManyLinks(t *testing.T) {
	srv := ptaastest.NewServer(t, ptaastest.WithRateLimit(100, 20))
	for range 120 {
		srv.AddFinding(ptaas.Finding{})
	}
	require.NoError(t, job{client: srv.Client(), dir: t.TempDir(), write: true, out: io.Discard}.run(t.Context(), ""))
	assert.Len(t, slices.DeleteFunc(srv.Requests(), func(r ptaastest.Request) bool { return r.Method == http.MethodGet }), 120+2)
}

func TestACopyThatIsStillInTriageKeepsItsTicketOpen(t *testing.T) {
	srv, dir := ptaastest.NewServer(t), t.TempDir()
	srv.Setenv(t)
	srv.AddFinding(ptaas.Finding{ID: "vl_1"})
	_, _, err := programtest.Run(t, run, "-dir", dir)
	require.NoError(t, err)
	srv.SetFindingState(srv.CarryOver("vl_1", srv.AddPentest(ptaas.Pentest{}).ID).ID, ptaas.FindingStateTriaging)
	stdout, _, err := programtest.Run(t, run, "-dir", dir)
	require.NoError(t, err)
	assert.Regexp(t, `^  T-1 \(open\) .*: carried over\n$`, stdout)
}

func TestALinkCountsOnlyForItsOwnFindingAndTicket(t *testing.T) {
	srv := ptaastest.NewServer(t)
	srv.AddFinding(ptaas.Finding{ID: "vl_1"})
	srv.AddFinding(ptaas.Finding{ID: "vl_2"})
	require.NoError(t, createLink(t.Context(), srv.Client(), &ticket{Key: "T-2", FindingID: "vl_1"}))
	require.NoError(t, job{client: srv.Client(), dir: t.TempDir(), write: true, out: io.Discard}.run(t.Context(), ""))
	links, err := srv.Inspect().Tickets.Search(t.Context(), ptaas.TicketSearch{TicketingSystem: system, FindingIDs: []string{"vl_1", "vl_2"}})
	require.NoError(t, err)
	assert.Len(t, links, 3)
}

func TestAKeyIsNeverReused(t *testing.T) {
	for name, edit := range map[string]func([]*ticket) []*ticket{
		"after the first ticket was removed": func(tickets []*ticket) []*ticket { return tickets[1:] },
		"after the last was":                 func(tickets []*ticket) []*ticket { return tickets[:1] },
		"after all were":                     func([]*ticket) []*ticket { return []*ticket{} },
	} {
		t.Run(name, func(t *testing.T) {
			srv, out := ptaastest.NewServer(t), new(strings.Builder)
			j := job{client: srv.Client(), dir: t.TempDir(), out: out}
			srv.AddFinding(ptaas.Finding{})
			srv.AddFinding(ptaas.Finding{})
			require.NoError(t, j.run(t.Context(), ""))
			tracker := trackerOf(t, j)
			tracker.tickets = edit(tracker.tickets)
			require.NoError(t, tracker.write())

			srv.AddFinding(ptaas.Finding{Title: "Third"})
			require.NoError(t, j.run(t.Context(), ""))
			assert.Contains(t, out.String(), `T-3 (open) "Third"`)
		})
	}
	t.Run("in a folder that has only the tickets", func(t *testing.T) {
		srv, out := ptaastest.NewServer(t), new(strings.Builder)
		j := job{client: srv.Client(), dir: t.TempDir(), out: out}
		require.NoError(t, os.WriteFile(filepath.Join(j.dir, "tickets.json"), []byte(`[{"key":"T-7"}]`), 0o600))
		require.NoError(t, j.run(t.Context(), ""))
		require.NoError(t, os.WriteFile(filepath.Join(j.dir, "tickets.json"), []byte(`[]`), 0o600))
		srv.AddFinding(ptaas.Finding{})
		require.NoError(t, j.run(t.Context(), ""))
		assert.Contains(t, out.String(), "T-8 (open)")
	})
}

func trackerOf(t *testing.T, j job) *tracker {
	t.Helper()
	tracker, err := openTracker(filepath.Join(j.dir, "tickets.json"), false, io.Discard)
	require.NoError(t, err)
	return tracker
}

func TestACopyIsLinkedOnlyOnceItIsConfirmed(t *testing.T) {
	srv, out := ptaastest.NewServer(t), new(strings.Builder)
	j := job{client: srv.Client(), dir: t.TempDir(), write: true, out: out}
	copied := srv.CarryOver(srv.AddFinding(ptaas.Finding{}).ID, srv.AddPentest(ptaas.Pentest{}).ID)
	srv.SetFindingState(copied.ID, ptaas.FindingStateTriaging)
	require.NoError(t, j.run(t.Context(), ""))
	assert.NotContains(t, out.String(), "linked")
	srv.SetFindingState(copied.ID, ptaas.FindingStateNeedFix)
	require.NoError(t, j.run(t.Context(), ""))
	assert.Contains(t, out.String(), "linked")
}

func TestARetestThatMayNotHaveBeenRefusedIsAskedForAgain(t *testing.T) {
	for name, faults := range map[string][]ptaastest.Fault{
		"a gateway's 404":       {{Status: 404, Body: "<html>"}},
		"a 422 after a timeout": {{Times: 1, Status: 504}, {Status: 422}},
	} {
		t.Run(name, func(t *testing.T) {
			srv := ptaastest.NewServer(t)
			j := job{client: srv.Client(), dir: t.TempDir(), write: true, out: io.Discard}
			srv.AddFinding(ptaas.Finding{ID: "vl_1"})
			require.NoError(t, j.run(t.Context(), ""))
			for _, fault := range faults {
				fault.Route = "PATCH /findings/vl_1"
				srv.Inject(fault)
			}
			require.Error(t, j.run(t.Context(), "T-1"))
			assert.Equal(t, statusDone, trackerOf(t, j).tickets[0].Status)
		})
	}
}

func TestEachRequestCanFail(t *testing.T) {
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (run func() error, check func()) {
		second := srv.AddOrg("Second")
		second.AddFinding(ptaas.Finding{ID: "vl_1"})
		j := job{client: srv.Client(), dir: t.TempDir(), out: io.Discard}
		require.NoError(t, j.run(t.Context(), ""))
		second.AddFinding(ptaas.Finding{ID: "vl_2"})
		j.write = true

		run = func() error {
			if trackerOf(t, j).tickets[0].Status == statusOpen { // As at first, or after a refusal.
				return j.run(t.Context(), "T-1")
			}
			return j.run(t.Context(), "")
		}
		return run, func() {
			tickets := trackerOf(t, j).tickets
			require.Len(t, tickets, 2)
			assert.Equal(t, statusRetest, tickets[0].Status)
			links, err := second.Inspect().Tickets.Search(t.Context(), ptaas.TicketSearch{})
			require.NoError(t, err)
			assert.Len(t, links, 2)
		}
	})
}
