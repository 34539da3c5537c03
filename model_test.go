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
	"time"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/wiretest"
)

// modelRow is a finding whose title is its version.
type modelRow struct {
	id               string
	version          int
	created, updated time.Time
	extra            string // more members
}

// model is a service for Changes to run against, written apart from the fake. Its cursors
// are offsets, and it stores finer times than it shows.
type model struct {
	rows     []modelRow
	now      time.Time
	shown    time.Duration // the precision of times in answers
	rounds   bool          // them, rather than cutting them off
	maxLimit int
	between  func() // runs before each request
	queries  []url.Values

	ignored []string   // query parameters
	shuffle *rand.Rand // orders ties anew on each request
}

var longAgo = instant("2024-03-01T10:00:00.123Z")

func newModel() *model {
	return &model{now: instant("2025-01-01T00:00:00Z"), shown: time.Millisecond, maxLimit: 1000}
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

func together(int) (created, updated time.Time) { return longAgo, longAgo }

func (m *model) client(opts ...ptaas.Option) *ptaas.Client {
	client, err := ptaas.NewClient(append(options{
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
		resources = append(resources, fmt.Sprintf(`{"id":%q,"title":"%d","created_at":%s,"updated_at":%s%s}`,
			r.id, r.version, m.show(r.created), m.show(r.updated), r.extra))
	}
	resp.Body = io.NopCloser(strings.NewReader(pageOf(next, resources...)))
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
				bound := instant(query.Get(name + suffix))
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
