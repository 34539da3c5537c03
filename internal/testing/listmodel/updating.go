package listmodel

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
	"time"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

// UpdatingRow is a finding whose title is its version.
type UpdatingRow struct {
	ID               string
	Version          int
	Created, Updated time.Time
	Extra            string // additional JSON fields
	Garbled          bool   // its updated_at is returned as text that is not a timestamp
}

// Updating is a service for Changes to run against. It is independent of the fake. Its cursors are offsets, and it
// stores more precise times than it returns.
type Updating struct {
	Rows     []UpdatingRow
	Now      time.Time
	Shown    time.Duration // the precision of times in responses
	Rounds   bool          // times in responses are rounded instead of truncated
	Cuts     bool          // time filters are truncated to whole seconds
	Snaps    bool          // time filters are rounded to the nearest second
	MaxLimit int
	Between  func()           // runs before each request
	OnQuery  func(url.Values) // likewise
	Queries  []url.Values

	Ignored []string   // the query parameters that the service ignores
	Shuffle *rand.Rand // if set, tied rows are shuffled for each request
}

// LongAgo is the time of the first row.
var LongAgo = wiretest.Instant("2024-03-01T10:00:00.123Z")

// NewUpdating returns an empty list.
func NewUpdating() *Updating {
	return &Updating{Now: wiretest.Instant("2025-01-01T00:00:00Z"), Shown: time.Millisecond, MaxLimit: 1000}
}

// Add appends n rows, with the times that at returns for each row.
func (m *Updating) Add(n int, at func(i int) (created, updated time.Time)) *Updating {
	for i := range n {
		created, updated := at(i)
		m.Rows = append(m.Rows, UpdatingRow{ID: fmt.Sprint("vl_", len(m.Rows)), Created: created, Updated: updated})
	}
	return m
}

// Apart gives all rows the same created_at, and each row an updated_at one second after the previous row's.
func Apart(i int) (created, updated time.Time) {
	return LongAgo, LongAgo.Add(time.Duration(i) * time.Second)
}

// After returns a list with a row for each offset. The row's updated_at is LongAgo plus that offset.
func After(offsets ...time.Duration) *Updating {
	return NewUpdating().Add(len(offsets), func(i int) (time.Time, time.Time) { return LongAgo, LongAgo.Add(offsets[i]) })
}

// BeforeSecondPage runs change once, before the first request that has a cursor or the
// given parameter.
func (m *Updating) BeforeSecondPage(parameter string, change func()) *Updating {
	once := sync.OnceFunc(change)
	m.OnQuery = func(query url.Values) {
		if query.Has("cursor") || query.Has(parameter) {
			once()
		}
	}
	return m
}

// Together gives all rows the same times.
func Together(int) (created, updated time.Time) { return LongAgo, LongAgo }

// Client returns a client that reads this list.
func (m *Updating) Client(opts ...ptaas.Option) *ptaas.Client {
	client, err := ptaas.NewClient(append([]ptaas.Option{
		ptaas.WithBaseURL(wiretest.Base), ptaas.WithToken(wiretest.Token), ptaas.WithOrgToken(wiretest.OrgToken),
		ptaas.WithHTTPClient(&http.Client{Transport: m}),
	}, opts...)...)
	if err != nil {
		panic(err)
	}
	return client
}

func (r UpdatingRow) time(name string) time.Time {
	if name == "created_at" {
		return r.Created
	}
	return r.Updated
}

// RoundTrip responds to a request for a page.
func (m *Updating) RoundTrip(req *http.Request) (*http.Response, error) {
	if m.Between != nil {
		m.Between()
	}
	if m.OnQuery != nil {
		m.OnQuery(req.URL.Query())
	}
	m.Queries = append(m.Queries, req.URL.Query())
	if len(m.Queries) > 5000 {
		panic("the run does not end")
	}
	query := req.URL.Query()
	for _, name := range m.Ignored {
		query.Del(name)
	}
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Date": {m.Now.Format(http.TimeFormat)}}, Body: http.NoBody}
	limit, _ := strconv.Atoi(query.Get("limit"))
	if limit > m.MaxLimit {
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
		updated := m.show(r.Updated)
		if r.Garbled {
			updated = `"lately"`
		}
		resources = append(resources, fmt.Sprintf(`{"id":%q,"title":"%d","created_at":%s,"updated_at":%s%s}`,
			r.ID, r.Version, m.show(r.Created), updated, r.Extra))
	}
	resp.Body = io.NopCloser(strings.NewReader(wiretest.PageOf(next, resources...)))
	return resp, nil
}

func (m *Updating) show(t time.Time) string {
	if t.IsZero() {
		return "null"
	}
	if m.Rounds {
		t = t.Round(m.Shown)
	}
	return strconv.Quote(t.Truncate(m.Shown).Format(time.RFC3339Nano))
}

// selected treats a zero time as SQL treats null: it sorts last, and passes no filter.
func (m *Updating) selected(query url.Values) []UpdatingRow {
	rows := slices.Clone(m.Rows)
	for _, name := range []string{"created_at", "updated_at"} {
		for suffix, outside := range map[string]int{"_gte": -1, "_lte": 1} {
			if query.Has(name + suffix) {
				bound := wiretest.Instant(query.Get(name + suffix))
				if m.Cuts {
					bound = bound.Truncate(time.Second)
				}
				if m.Snaps {
					bound = bound.Round(time.Second)
				}
				rows = slices.DeleteFunc(rows, func(r UpdatingRow) bool { return r.time(name).IsZero() || r.time(name).Compare(bound) == outside })
			}
		}
	}
	if m.Shuffle != nil {
		m.Shuffle.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	}
	if name, descending := strings.CutPrefix(query.Get("sort"), "-"); name != "" {
		never := m.Now.AddDate(100, 0, 0)
		slices.SortStableFunc(rows, func(a, b UpdatingRow) int { return cmp.Or(a.time(name), never).Compare(cmp.Or(b.time(name), never)) })
		if descending {
			slices.Reverse(rows)
		}
	}
	return rows
}

// Lost returns the ids whose latest version is not in stored.
func (m *Updating) Lost(stored map[string]string) (ids []string) {
	for _, r := range m.Rows {
		if stored[r.ID] != strconv.Itoa(r.Version) {
			ids = append(ids, r.ID)
		}
	}
	return ids
}
