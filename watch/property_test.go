package watch_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
)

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
	events  []*ptaas.Event // on their way

	stored  watch.Store
	tickets map[string]*ptaas.Finding // the open ones, by RootID
	known   map[string]*ptaas.Finding // the last that the function was told of each finding
	roots   map[string]string
}

// step runs effect as one step of the process, which may fail or be its last. A failure can
// come before the effect or after it.
func (c *chaos) step(effect func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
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
	roll := c.random.IntN(25)
	if roll != 0 {
		effect()
	}
	if roll <= 1 {
		return errInjected
	}
	return nil
}

func (c *chaos) mutate() {
	c.srv.Advance(time.Duration(c.random.IntN(3)*c.random.IntN(60)) * time.Second)
	id := c.ids[len(c.ids)-1-c.random.IntN(1+c.random.IntN(len(c.ids)))] // Recent ones are likelier, so that chains grow.
	org, action := c.live[id], ptaas.EventFindingUpdated
	switch roll := c.random.IntN(7); {
	case org == nil || roll == 0:
		c.add()
	case roll == 1:
		org.UpdateFinding(id, func(f *ptaas.Finding) { f.Title = fmt.Sprint("Title ", c.random.IntN(3)) })
	case roll == 2:
		org.AddAttachment(id, "shot.png", nil) // It leaves updated_at alone.
	case roll <= 4 && !c.carried[id]:
		next := org.CarryOver(id, org.AddPentest(ptaas.Pentest{}).ID).ID
		c.ids, c.live[next], c.origin[next], c.carried[id] = append(c.ids, next), org, c.origin[id], true
	default:
		org.DeleteFinding(id)
		delete(c.live, id)
		action = ptaas.EventFindingDeleted
	}
	for range c.random.IntN(3) { // The event is lost, sent, or sent twice.
		c.events = append(c.events, &ptaas.Event{Action: action, Subject: ptaas.EventSubject{ID: id}})
	}
}

func (c *chaos) add() {
	org := c.orgs[c.random.IntN(len(c.orgs))]
	id := org.AddFinding(ptaas.Finding{}).ID
	c.ids, c.live[id], c.origin[id] = append(c.ids, id), org, id
}

func (c *chaos) Load(ctx context.Context, org string) (entries map[string]string, err error) {
	err = c.step(func() { entries, _ = c.stored.Load(ctx, org) })
	return entries, err
}

func (c *chaos) Save(ctx context.Context, org string, entries map[string]string) error {
	return c.step(func() { _ = c.stored.Save(ctx, org, entries) })
}

// RoundTrip asks for pages of three, so that findings change between the pages of a read.
func (c *chaos) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := c.step(func() {}); err != nil {
		return nil, err
	}
	if req.URL.Path == "/findings" {
		req = req.Clone(req.Context())
		req.URL.RawQuery = strings.Replace(req.URL.RawQuery, "limit=1000", "limit=3", 1)
	}
	recorder := httptest.NewRecorder()
	c.srv.ServeHTTP(recorder, req)
	return recorder.Result(), nil
}

func (c *chaos) watcher(t *testing.T) *watch.Watcher {
	t.Helper()
	client := c.srv.Client(ptaas.WithHTTPClient(&http.Client{Transport: c}), wiretest.Once)
	w, err := watch.New(client, c, func(_ context.Context, change watch.Change) error {
		return c.step(func() {
			assert.Equal(t, cmp.Or(c.roots[change.ID], change.RootID), change.RootID, "a root never changes")
			c.roots[change.ID], c.known[change.ID] = change.RootID, change.Finding
			if !change.Superseded {
				c.tickets[change.RootID] = change.Finding
			}
		})
	}, watch.WithMassDeletions())
	require.NoError(t, err)
	return w
}

func TestOnceThingsSettleTheTrackerEqualsTheService(t *testing.T) {
	t.Parallel()
	for seed := range uint64(150) {
		srv := ptaastest.New(ptaastest.WithOffsetCursors(), ptaastest.WithRequestLogLimit(0))
		c := &chaos{
			srv: srv, orgs: []*ptaastest.Org{srv.Org, srv.AddOrg("Two"), srv.AddOrg("Three")}[:1+seed%3], random: rand.New(rand.NewPCG(seed, 0)),
			live: map[string]*ptaastest.Org{}, origin: map[string]string{}, carried: map[string]bool{},
			stored: watch.NewMemoryStore(), tickets: map[string]*ptaas.Finding{}, known: map[string]*ptaas.Finding{}, roots: map[string]string{},
		}
		for range 8 {
			c.add()
		}
		for range 5 {
			c.liveUntilItDies(t)
		}

		c.calm = true
		srv.Advance(25 * time.Hour)
		require.NoError(t, c.watcher(t).Sync(t.Context()), "seed %d", seed)
		c.check(t, seed)
		srv.Close()
	}
}

func (c *chaos) liveUntilItDies(t *testing.T) {
	t.Helper()
	c.dead, c.fuse = false, c.random.IntN(120)
	for w := c.watcher(t); !c.dead; {
		c.random.Shuffle(len(c.events), reflect.Swapper(c.events))
		arrived := c.random.IntN(len(c.events) + 1)
		for _, e := range c.events[:arrived] {
			require.NoError(t, w.Notify(t.Context(), e))
		}
		c.events = c.events[arrived:]
		if c.random.IntN(5) == 0 {
			c.srv.Advance(25 * time.Hour)
		}
		if err := w.Sync(t.Context()); err != nil {
			require.ErrorIs(t, err, errInjected)
		}
	}
}

func (c *chaos) check(t *testing.T, seed uint64) {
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
	for _, f := range c.known {
		if f != nil {
			known = append(known, summary(f))
		}
	}
	for root, f := range c.tickets {
		if f != nil {
			tickets = append(tickets, summary(f))
			assert.Equal(t, c.origin[f.ID], c.origin[root], "seed %d", seed)
		}
	}
	require.ElementsMatch(t, wantKnown, known, "seed %d", seed)
	require.ElementsMatch(t, wantTickets, tickets, "one ticket for each vulnerability, with seed %d", seed)
}
