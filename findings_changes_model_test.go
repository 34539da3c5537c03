package ptaas_test

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

// modelRow is a finding whose title is its version.
type modelRow struct {
	id               string
	version          int
	created, updated time.Time
	extra            string // more members
	garbled          bool   // its updated_at is shown as text that is no time
}

// model is a service for Changes to run against, written apart from the fake. Its cursors
// are offsets, and it stores finer times than it shows.
type model struct {
	rows     []modelRow
	now      time.Time
	shown    time.Duration // the precision of times in answers
	rounds   bool          // them, rather than cutting them off
	cuts     bool          // time filters to whole seconds
	snaps    bool          // time filters to the nearest second
	maxLimit int
	between  func()           // runs before each request
	onQuery  func(url.Values) // likewise
	queries  []url.Values

	ignored []string   // query parameters
	shuffle *rand.Rand // orders ties anew on each request
}

var longAgo = wiretest.Instant("2024-03-01T10:00:00.123Z")

func newModel() *model {
	return &model{now: wiretest.Instant("2025-01-01T00:00:00Z"), shown: time.Millisecond, maxLimit: 1000}
}

// add appends n rows, with the times that at gives for each.
func (m *model) add(n int, at func(i int) (created, updated time.Time)) *model {
	for i := range n {
		created, updated := at(i)
		m.rows = append(m.rows, modelRow{id: fmt.Sprint("vl_", len(m.rows)), created: created, updated: updated})
	}
	return m
}

func apart(i int) (created, updated time.Time) {
	return longAgo, longAgo.Add(time.Duration(i) * time.Second)
}

// after gives each row one of the offsets from longAgo as its updated_at.
func after(offsets ...time.Duration) *model {
	return newModel().add(len(offsets), func(i int) (time.Time, time.Time) { return longAgo, longAgo.Add(offsets[i]) })
}

// beforeSecondPage runs change once, before the first request that has a cursor or the
// given parameter.
func (m *model) beforeSecondPage(parameter string, change func()) *model {
	once := sync.OnceFunc(change)
	m.onQuery = func(query url.Values) {
		if query.Has("cursor") || query.Has(parameter) {
			once()
		}
	}
	return m
}

func together(int) (created, updated time.Time) { return longAgo, longAgo }

func (m *model) client(opts ...ptaas.Option) *ptaas.Client {
	client, err := ptaas.NewClient(append([]ptaas.Option{
		ptaas.WithBaseURL(wiretest.Base), ptaas.WithToken(wiretest.Token), ptaas.WithOrgToken(wiretest.OrgToken),
		ptaas.WithHTTPClient(&http.Client{Transport: m}),
	}, opts...)...)
	if err != nil {
		panic(err)
	}
	return client
}

func (r modelRow) time(name string) time.Time {
	if name == "created_at" {
		return r.created
	}
	return r.updated
}

func (m *model) RoundTrip(req *http.Request) (*http.Response, error) {
	if m.between != nil {
		m.between()
	}
	if m.onQuery != nil {
		m.onQuery(req.URL.Query())
	}
	m.queries = append(m.queries, req.URL.Query())
	if len(m.queries) > 5000 {
		panic("the run does not end")
	}
	query := req.URL.Query()
	for _, name := range m.ignored {
		query.Del(name)
	}
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Date": {m.now.Format(http.TimeFormat)}}, Body: http.NoBody}
	limit, _ := strconv.Atoi(query.Get("limit"))
	if limit > m.maxLimit {
		resp.StatusCode = http.StatusBadRequest
		return resp, nil
	}

	rows := m.selected(query)
	offset, _ := strconv.Atoi(query.Get("cursor"))
	var next string
	if offset+limit < len(rows) {
		next = fmt.Sprint("/findings?cursor=", offset+limit)
	}
	var resources []string
	for _, r := range rows[min(offset, len(rows)):min(offset+limit, len(rows))] {
		updated := m.show(r.updated)
		if r.garbled {
			updated = `"lately"`
		}
		resources = append(resources, fmt.Sprintf(`{"id":%q,"title":"%d","created_at":%s,"updated_at":%s%s}`,
			r.id, r.version, m.show(r.created), updated, r.extra))
	}
	resp.Body = io.NopCloser(strings.NewReader(wiretest.PageOf(next, resources...)))
	return resp, nil
}

func (m *model) show(t time.Time) string {
	if t.IsZero() {
		return "null"
	}
	if m.rounds {
		t = t.Round(m.shown)
	}
	return strconv.Quote(t.Truncate(m.shown).Format(time.RFC3339Nano))
}

// selected treats a zero time as SQL treats null: it sorts last, and passes no filter.
func (m *model) selected(query url.Values) []modelRow {
	rows := slices.Clone(m.rows)
	for _, name := range []string{"created_at", "updated_at"} {
		for suffix, outside := range map[string]int{"_gte": -1, "_lte": 1} {
			if query.Has(name + suffix) {
				bound := wiretest.Instant(query.Get(name + suffix))
				if m.cuts {
					bound = bound.Truncate(time.Second)
				}
				if m.snaps {
					bound = bound.Round(time.Second)
				}
				rows = slices.DeleteFunc(rows, func(r modelRow) bool { return r.time(name).IsZero() || r.time(name).Compare(bound) == outside })
			}
		}
	}
	if m.shuffle != nil {
		m.shuffle.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	}
	if name, descending := strings.CutPrefix(query.Get("sort"), "-"); name != "" {
		never := m.now.AddDate(100, 0, 0)
		slices.SortStableFunc(rows, func(a, b modelRow) int { return cmp.Or(a.time(name), never).Compare(cmp.Or(b.time(name), never)) })
		if descending {
			slices.Reverse(rows)
		}
	}
	return rows
}

// lost returns the ids whose latest version is not in stored.
func (m *model) lost(stored map[string]string) (ids []string) {
	for _, r := range m.rows {
		if stored[r.id] != strconv.Itoa(r.version) {
			ids = append(ids, r.id)
		}
	}
	return ids
}

// randomModel has ties of every kind, and finer times than it shows.
func randomModel(random *rand.Rand) *model {
	spread := func() func() time.Time {
		steps := []int{1, 2, 5, 1000}[random.IntN(4)]
		return func() time.Time {
			return longAgo.Add(time.Duration(random.IntN(steps))*time.Millisecond + time.Duration(random.IntN(1000))*time.Microsecond)
		}
	}
	created, updated := spread(), spread()
	return newModel().add(random.IntN(50), func(int) (time.Time, time.Time) { return created().Add(-time.Hour), updated() })
}

// churn edits, deletes and adds rows. An edit may commit up to 50 seconds late.
type churn struct {
	*model
	random  *rand.Rand
	left    int
	pending []lateEdit
}

type lateEdit struct {
	id             string
	stamp, visible time.Time
}

func (c *churn) step() {
	c.now = c.now.Add(time.Duration(c.random.IntN(8_000_000)) * time.Microsecond)
	for ; c.left > 0 && len(c.rows) > 0 && c.random.IntN(2) == 0; c.left-- {
		switch i := c.random.IntN(len(c.rows)); c.random.IntN(5) {
		case 0:
			c.rows = slices.Delete(c.rows, i, i+1)
		case 1:
			c.rows = append(c.rows, modelRow{id: c.now.String() + time.Duration(c.left).String(), created: c.now, updated: c.now})
		case 2: // A bulk edit, which makes new ties.
			for _, r := range c.rows[i:min(i+8, len(c.rows))] {
				c.pending = append(c.pending, lateEdit{r.id, c.now, c.now})
			}
		default:
			c.pending = append(c.pending, lateEdit{c.rows[i].id, c.now, c.now.Add(time.Duration(c.random.IntN(51)) * time.Second)})
		}
	}
	c.pending = slices.DeleteFunc(c.pending, func(e lateEdit) bool {
		if e.visible.After(c.now) {
			return false
		}
		if i := slices.IndexFunc(c.rows, func(r modelRow) bool { return r.id == e.id }); i >= 0 {
			c.rows[i].version++
			c.rows[i].updated = slices.MaxFunc([]time.Time{c.rows[i].updated, e.stamp}, time.Time.Compare)
		}
		return true
	})
}

// crashyRun stops at a random batch: before storing it, before saving its checkpoint, or after.
func (tr *tracker) crashyRun(t *testing.T, m *model, random *rand.Rand) {
	t.Helper()
	for batch, err := range m.client().Findings.Changes(t.Context(), tr.checkpoint, &tr.options) {
		require.NoError(t, err)
		crash := random.IntN(30)
		if crash == 0 {
			return
		}
		tr.store(batch.Findings)
		if crash == 1 {
			return
		}
		require.NoError(t, tr.checkpoint.UnmarshalText([]byte(batch.Checkpoint.String())))
		if crash == 2 {
			return
		}
	}
}

func TestChangesLosesNothing(t *testing.T) {
	t.Parallel()
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		m, tr := randomModel(random), newTracker(1+random.IntN(8))
		c := &churn{model: m, random: random, left: 25}
		m.between, m.rounds, m.cuts = c.step, seed%3 == 0, seed%4 == 0
		m.snaps = seed%4 == 1
		for range 5 {
			tr.crashyRun(t, m, random)
		}

		c.left, m.now = 0, m.now.Add(time.Minute) // Things settle.
		require.NoError(t, tr.run(t.Context(), m.client()), "seed %d", seed)
		require.Empty(t, m.lost(tr.stored), "a quiet loss with seed %d", seed)
	}
}

func TestChangesLosesNothingQuietlyToABrokenService(t *testing.T) {
	t.Parallel()
	for name, breakIt := range map[string]func(*model, *rand.Rand){
		"ignores sort":           func(m *model, _ *rand.Rand) { m.ignored = []string{"sort"} },
		"ignores updated_at_gte": func(m *model, _ *rand.Rand) { m.ignored = []string{"updated_at_gte"} },
		"ignores updated_at_lte": func(m *model, _ *rand.Rand) { m.ignored = []string{"updated_at_lte"} },
		"ignores created_at":     func(m *model, _ *rand.Rand) { m.ignored = []string{"created_at_gte", "created_at_lte"} },
		"ignores sort, and the first pages look sorted": func(m *model, _ *rand.Rand) {
			m.ignored = []string{"sort"}
			slices.SortFunc(m.rows[:len(m.rows)*3/4], func(a, b modelRow) int { return a.updated.Compare(b.updated) })
		},
		"orders ties anew": func(m *model, random *rand.Rand) {
			m.shuffle = random
			for i, r := range m.rows {
				m.rows[i].created, m.rows[i].updated = r.created.Truncate(time.Millisecond), r.updated.Truncate(time.Millisecond)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			refusals := 0
			for seed := range uint64(60) {
				random := rand.New(rand.NewPCG(seed, 1))
				m, tr := randomModel(random), newTracker(1+random.IntN(8))
				breakIt(m, random)
				if err := tr.run(t.Context(), m.client()); err != nil {
					require.ErrorContains(t, err, "so changes could be missed")
					refusals++
				} else {
					require.Empty(t, m.lost(tr.stored), "a quiet loss with seed %d", seed)
				}
			}
			require.Positive(t, refusals)
		})
	}
}
