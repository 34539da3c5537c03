package watch_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"reflect"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
)

var seeds = flag.Uint64("seeds", 10, "how many seeds the property test runs")

func TestMain(m *testing.M) {
	if flag.Parse(); flag.Lookup("test.bench").Value.String() == "" {
		debug.SetGCPercent(800) // The tests make much short-lived garbage. Benchmarks keep the default.
	}
	slog.SetDefault(slog.New(slog.DiscardHandler)) // Most tests make a watcher fail.
	os.Exit(m.Run())
}

var errInjected = errors.New("injected")

// chaos is a service that keeps changing, and a process that keeps failing. Organizations are
// read at the same time, so one lock guards it all.
type chaos struct {
	srv  *ptaastest.Server
	orgs []*ptaastest.Org

	mu      sync.Mutex
	random  *rand.Rand
	calm    bool // nothing changes or fails any more
	dead    bool // the process has died: nothing that it still does has any effect
	fuse    int  // steps until it does
	live    map[string]*ptaastest.Org
	ids     []string          // every finding there has been
	origin  map[string]string // the first finding of each one's chain
	carried map[string]bool
	served  map[string]bool // the findings that a response has held
	undone  map[string]bool // the carry-overs that were undone during this Sync, which it may not have seen
	events  []*ptaas.Event  // on their way

	others     map[string]string // the titles of the first organization's other findings, by path
	wasDeleted map[string]bool   // the ids of those, if they were ever deleted
	broken     string            // the process's fault that stays: see [chaos.isBroken]
	stop       func()            // ends the pass that is running, as a deadline would

	stored  watch.Store
	tickets map[string]*ptaas.Finding // the open ones, by RootID
	known   map[string]*ptaas.Finding // the last that the handler was told of each finding
	roots   map[string]string

	// history is printed if the test fails. Passes run at the same time, so a seed does not always
	// give the same history.
	history []string
}

// note adds a line to the history. The caller holds the lock, or no pass is running.
func (c *chaos) note(words ...any) { c.history = append(c.history, fmt.Sprintln(words...)) }

// step runs effect as one step of the process, which may fail or be its last. A failure can
// come before the effect or after it.
func (c *chaos) step(name string, effect func()) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer func() { c.note(name, "=>", err) }()
	if c.calm {
		effect()
		return nil
	}
	if c.random.IntN(3) == 0 {
		c.mutate()
	}
	c.fuse--
	if c.dead = c.dead || c.fuse < 0; c.dead {
		return errInjected
	}
	if c.random.IntN(60) == 0 {
		c.note("the pass is stopped")
		c.stop()
	}
	roll := c.random.IntN(25)
	if roll != 0 {
		effect()
	}
	if roll <= 1 {
		c.note("the next step fails, and has its effect:", roll == 1)
		return errInjected
	}
	return nil
}

func (c *chaos) mutate() {
	c.srv.Advance(time.Duration(c.random.IntN(3)*c.random.IntN(60)) * time.Second)
	if c.random.IntN(4) == 0 {
		c.mutateOther()
		return
	}
	id := c.ids[len(c.ids)-1-c.random.IntN(1+c.random.IntN(len(c.ids)))] // Recent ones are likelier, so that chains grow.
	org, action := c.live[id], ptaas.EventFindingUpdated
	switch roll := c.random.IntN(7); {
	case org == nil || roll == 0:
		c.add()
	case roll == 1:
		org.UpdateFinding(id, func(f *ptaas.Finding) { f.Title = fmt.Sprint("Title ", c.random.IntN(3)) })
	case roll == 2:
		org.AddAttachment(id, "shot.png", nil) // It leaves updated_at alone.
	case roll == 3 && c.carried[id] && !c.hasLiveCopy(id): // The carry-over is undone.
		org.UpdateFinding(id, func(f *ptaas.Finding) { f.State = ptaas.FindingStateNeedFix })
		c.carried[id], c.undone[id] = false, true
	case roll <= 4 && !c.carried[id]:
		org.UpdateFinding(id, func(f *ptaas.Finding) { f.SuccessorID = "" }) // An undone carry-over leaves it set.
		next := org.CarryOver(id, org.AddPentest(ptaas.Pentest{}).ID).ID
		c.ids, c.live[next], c.origin[next], c.carried[id] = append(c.ids, next), org, c.origin[id], true
	default:
		org.DeleteFinding(id)
		delete(c.live, id)
		action = ptaas.EventFindingDeleted
	}
	c.note("SERVICE:", id, "is live:", c.live[id] != nil, "and carried over:", c.carried[id], "; the newest is", c.ids[len(c.ids)-1])
	for range c.random.IntN(3) { // The event is lost, sent, or sent twice.
		c.events = append(c.events, &ptaas.Event{Action: action, Subject: ptaas.EventSubject{ID: id}})
	}
}

var otherLists = []string{"/engagement_findings", "/dast/findings"}

// mutateOther adds, edits or deletes a finding of an engagement or of the scanner. An id can come back
// after its deletion, which the fake does not do, so [chaos.serveOther] serves them.
func (c *chaos) mutateOther() {
	kind := c.random.IntN(len(otherLists))
	path := fmt.Sprintf("%s/other%d-%d", otherLists[kind], kind, c.random.IntN(6))
	if c.others[path] = fmt.Sprint("Title ", c.random.IntN(3)); c.random.IntN(3) == 0 {
		delete(c.others, path)
		c.wasDeleted[strings.TrimPrefix(path, otherLists[kind]+"/")] = true
	}
	c.note("SERVICE:", path, "is", cmp.Or(c.others[path], "deleted"))
}

// serveOther serves pages of two, whose cursors are offsets.
func (c *chaos) serveOther(w http.ResponseWriter, req *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var items []string
	for _, p := range slices.Sorted(maps.Keys(c.others)) {
		if strings.HasPrefix(p, req.URL.Path) && req.Header.Get("X-Org-Token") == c.srv.OrgToken() {
			items = append(items, fmt.Sprintf(`{"id":%q,"engagement_id":"scr_1","target_id":"dt_1","title":%q,"state":"need_fix","scan_ids":["%d"]}`, path.Base(p), c.others[p], c.random.IntN(9)*strings.Count(p, "dast")))
		}
	}
	offset, _ := strconv.Atoi(req.URL.Query().Get("cursor"))
	switch items = items[min(offset, len(items)):]; {
	case slices.Contains(otherLists, req.URL.Path) && len(items) > 2:
		wiretest.Reply(200, wiretest.PageOf(fmt.Sprint("?cursor=", offset+2), items[:2]...))(w, req)
	case slices.Contains(otherLists, req.URL.Path):
		wiretest.Reply(200, wiretest.PageOf("", items...))(w, req)
	case len(items) == 0:
		wiretest.Reply(404, ownError)(w, req)
	default:
		wiretest.Reply(200, `{"resource":`+items[0]+`}`)(w, req)
	}
}

func (c *chaos) hasLiveCopy(id string) bool {
	return slices.ContainsFunc(c.ids[slices.Index(c.ids, id)+1:], func(other string) bool { return c.live[other] != nil && c.origin[other] == c.origin[id] })
}

// isBroken reports whether a path or a finding's id has the fault that stays.
func (c *chaos) isBroken(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.broken != "" && strings.HasSuffix(name, c.broken)
}

func (c *chaos) add() {
	org := c.orgs[c.random.IntN(len(c.orgs))]
	id := org.AddFinding(ptaas.Finding{}).ID
	c.ids, c.live[id], c.origin[id] = append(c.ids, id), org, id
}

func (c *chaos) Load(ctx context.Context, org string) (entries map[string]string, err error) {
	err = c.step("load "+org, func() { entries, _ = c.stored.Load(ctx, org) })
	return entries, err
}

func (c *chaos) Save(ctx context.Context, org string, entries map[string]string) error {
	return c.step(fmt.Sprint("save ", org, " ", entries), func() { _ = c.stored.Save(ctx, org, entries) })
}

// RoundTrip asks for pages of three, so that findings change between the pages of a read.
func (c *chaos) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := c.step("GET "+req.URL.RequestURI(), func() {}); err != nil {
		return nil, err
	}
	if c.isBroken(req.URL.Path) {
		return nil, errInjected
	}
	if req.URL.Path == "/findings" {
		req = req.Clone(req.Context())
		req.URL.RawQuery = strings.Replace(req.URL.RawQuery, "limit=1000", "limit=3", 1)
	}
	recorder := httptest.NewRecorder()
	if c.losesRoute(req) {
		wiretest.Reply(404, ownError)(recorder, req)
	} else if slices.ContainsFunc(otherLists, func(list string) bool { return strings.HasPrefix(req.URL.Path, list) }) {
		c.serveOther(recorder, req)
	} else {
		c.srv.ServeHTTP(recorder, req)
	}
	c.noteServed(recorder.Body.String())
	return recorder.Result(), nil
}

var findingID = regexp.MustCompile(`"id":"(vl_\w+)"`)

func (c *chaos) noteServed(body string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, match := range findingID.FindAllStringSubmatch(body, -1) {
		c.served[match[1]] = true
	}
}

// losesRoute reports whether a gateway gives 404 for a single finding. It spares one that has no root yet, and
// one that a list has lacked, because for those the watcher has to believe it.
func (c *chaos) losesRoute(req *http.Request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := path.Base(req.URL.Path)
	if c.calm || c.live[id] == nil || c.random.IntN(3) > 0 {
		return false
	}
	entries, _ := c.stored.Load(req.Context(), c.live[id].OrgID())
	if record := entries["f/"+id]; !strings.Contains(record, `"ok"`) || strings.Contains(record, `"missing"`) {
		return false
	}
	c.note("a gateway gives 404 for", id)
	return true
}

// checkDeletion fails if the finding of a deletion exists. For one of a pentest that closes a ticket, it
// also fails if a finding needs that ticket, both as the handler knows it and as the service has it.
func (c *chaos) checkDeletion(t *testing.T, change watch.Change) {
	t.Helper()
	assert.Nil(t, c.live[change.ID], "%s is not deleted", change.ID)
	assert.True(t, c.served[change.ID] || change.Source != watch.SourcePentest, "%s was never read", change.ID)
	if change.Source != watch.SourcePentest {
		assert.True(t, c.wasDeleted[change.ID], "%s was never deleted", change.ID) // Such an id can come back.
	}
	for id, f := range c.known {
		if !change.Superseded && f != nil && c.live[id] != nil && c.roots[id] == change.RootID && !c.carried[id] && !c.undone[id] {
			assert.Equal(t, ptaas.FindingStateCarriedOver, f.State, "the ticket of %s is closed", id)
		}
	}
}

func (c *chaos) watcher(t *testing.T, opts ...watch.Option) *watch.Watcher {
	t.Helper()
	client := c.srv.Client(ptaas.WithHTTPClient(&http.Client{Transport: c}), wiretest.NoRetries)
	w, err := watch.New(client, c, func(_ context.Context, change watch.Change) error {
		if c.isBroken(change.ID) {
			return errInjected
		}
		return c.step("HANDLER: "+change.String(), func() {
			assert.Equal(t, cmp.Or(c.roots[change.ID], change.RootID), change.RootID, "a root never changes")
			if change.Kind == watch.Deleted {
				c.checkDeletion(t, change)
			}
			c.roots[change.ID], c.known[change.ID] = change.RootID, change.Finding
			if !change.Superseded {
				c.tickets[change.RootID] = change.Finding
			}
		})
	}, append(opts, watch.WithMassDeletions(), watch.WithEngagementFindings(), watch.WithDASTFindings())...)
	require.NoError(t, err)
	return w
}

func TestOnceThingsSettleTheTrackerEqualsTheService(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := newChaos(t, seed)
			for range 5 {
				c.liveUntilItDies(t)
			}

			// The checkpoint alone must bring every edit that moved updated_at, whatever stays broken.
			c.calm = true
			clear(c.undone)
			c.note("all is calm")
			_ = c.watcher(t, watch.WithFullPassEvery(10_000*time.Hour)).Sync(t.Context())
			c.checkEdits(t)

			c.broken = ""
			c.srv.Advance(25 * time.Hour)
			c.note("nothing is broken, and a day has passed")
			require.NoError(t, c.watcher(t).Sync(t.Context()))
			c.check(t)
		})
	}
}

func newChaos(t *testing.T, seed uint64) *chaos {
	srv := ptaastest.NewServer(t, ptaastest.WithOffsetCursors(), ptaastest.WithRequestLogLimit(0))
	c := &chaos{
		srv: srv, orgs: []*ptaastest.Org{srv.Org, srv.AddOrg("Two"), srv.AddOrg("Three")}[:1+seed%3], random: rand.New(rand.NewPCG(seed, 0)),
		live: map[string]*ptaastest.Org{}, origin: map[string]string{}, carried: map[string]bool{}, served: map[string]bool{}, undone: map[string]bool{},
		others: map[string]string{}, wasDeleted: map[string]bool{}, stored: watch.NewMemoryStore(), tickets: map[string]*ptaas.Finding{}, known: map[string]*ptaas.Finding{}, roots: map[string]string{},
	}
	srv.AddEngagement(ptaas.Engagement{ID: "scr_1"})
	srv.AddDASTTarget(ptaas.DASTTarget{ID: "dt_1"})
	for range 8 {
		c.add()
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("The history:\n", strings.Join(c.history, ""))
		}
	})
	return c
}

func (c *chaos) liveUntilItDies(t *testing.T) {
	t.Helper()
	c.dead, c.fuse = false, c.random.IntN(120)
	c.broken = []string{"", "/assets", "/pentests", "/dast/findings", "other0-1", c.ids[c.random.IntN(len(c.ids))]}[c.random.IntN(6)]
	c.note("a process starts, and this stays broken:", c.broken)
	for w := c.watcher(t); !c.dead; {
		c.random.Shuffle(len(c.events), reflect.Swapper(c.events))
		arrived := c.random.IntN(len(c.events) + 1)
		for _, e := range c.events[:arrived] {
			c.note("an event names", e.Subject.ID)
			require.NoError(t, w.Notify(t.Context(), e))
		}
		c.events = c.events[arrived:]
		if c.random.IntN(5) == 0 {
			c.srv.Advance(25 * time.Hour)
		}
		ctx, stop := context.WithCancel(t.Context())
		c.stop = stop
		clear(c.undone)
		c.note("Sync at", c.srv.Now())
		if err := w.Sync(ctx); err != nil && ctx.Err() == nil {
			require.True(t, errors.Is(err, errInjected) || errors.Is(err, ptaas.ErrNotFound), "%v", err)
		}
		stop()
	}
}

// checkEdits compares what the handler has with the service, except for the chain that is broken.
func (c *chaos) checkEdits(t *testing.T) {
	t.Helper()
	for _, org := range c.orgs {
		findings, err := org.Client().Findings.List(nil).Collect(t.Context())
		require.NoError(t, err)
		for _, f := range findings {
			if c.origin[f.ID] != c.origin[c.broken] && !c.mayAwaitAudit(f.ID) {
				require.NotNil(t, c.known[f.ID], f.ID)
				require.Equal(t, f.UpdatedAt, c.known[f.ID].UpdatedAt, f.ID)
			}
		}
	}
}

// mayAwaitAudit reports whether a copy may have to wait for a later pass. Only an audit can show that an
// earlier finding of its chain was deleted before it could be delivered.
func (c *chaos) mayAwaitAudit(id string) bool {
	return c.roots[id] == "" && slices.ContainsFunc(c.ids[:slices.Index(c.ids, id)], func(earlier string) bool {
		return c.origin[earlier] == c.origin[id] && c.live[earlier] == nil && c.roots[earlier] == ""
	})
}

// hasUnseenCopy reports whether a chain has a deleted copy that the handler never got. Nothing proves that
// deletion, so the chain's ticket may stay.
func (c *chaos) hasUnseenCopy(root string) bool {
	return slices.ContainsFunc(c.ids, func(id string) bool {
		return c.origin[id] == c.origin[root] && id != c.origin[id] && c.live[id] == nil && c.roots[id] == ""
	})
}

func (c *chaos) check(t *testing.T) {
	t.Helper()
	summary := func(f *ptaas.Finding) string {
		return fmt.Sprint(f.ID, f.Title, f.State, f.SuccessorID, len(f.Attachments))
	}
	var wantKnown, wantTickets, known, tickets []string
	for _, org := range c.orgs {
		findings, err := org.Client().Findings.List(nil).Collect(t.Context())
		require.NoError(t, err)
		for _, f := range findings {
			if wantKnown = append(wantKnown, summary(f)); !c.carried[f.ID] {
				wantTickets = append(wantTickets, summary(f))
			}
		}
	}
	for p, title := range c.others {
		other := summary(&ptaas.Finding{ID: path.Base(p), Title: title, State: "need_fix"})
		wantKnown, wantTickets = append(wantKnown, other), append(wantTickets, other)
	}
	for _, f := range c.known {
		if f != nil {
			known = append(known, summary(f))
		}
	}
	for root, f := range c.tickets {
		if f != nil && (slices.Contains(wantTickets, summary(f)) || !c.hasUnseenCopy(root)) {
			tickets = append(tickets, summary(f))
			assert.Equal(t, c.origin[f.ID], c.origin[root])
		}
	}
	require.ElementsMatch(t, wantKnown, known)
	require.ElementsMatch(t, wantTickets, tickets, "one ticket for each vulnerability")
}
