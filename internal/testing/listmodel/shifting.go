package listmodel

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"reflect"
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

// ShiftingRow is a finding in a Shifting.
type ShiftingRow struct {
	ID      string
	Created time.Time
	Rank    int  // its position in every sort order except created_at
	IsOut   bool // it does not pass the list's filter
}

// Shifting is a service whose list changes while it is read. It is independent of the fake.
type Shifting struct {
	CountsPages bool // cursors count pages instead of rows
	NewestFirst bool // the default order is newest first
	Ignored     []string
	Shown       time.Duration // the precision that it rounds times to
	NullsFirst  bool
	ShuffleTies bool          // in a sorted list, tied rows are shuffled for each request
	TiesByPage  bool          // the order of tied rows depends on the offset, as it may in SQL
	FilterStep  time.Duration // the precision that it rounds the time filter to

	Mu       sync.Mutex
	Random   *rand.Rand
	Rows     []ShiftingRow
	Made     int
	Unstable map[string]bool // the ids that have been added to or removed from the list
	Queries  []url.Values
	Before   func(request int) // runs before each request, counted from 0
}

// NewShifting returns a list of n rows. The rows are in groups of size tied, and each group shares a creation time.
func NewShifting(seed uint64, n, tied int) *Shifting {
	l := &Shifting{Random: rand.New(rand.NewPCG(seed, 2)), Unstable: map[string]bool{}, Shown: time.Millisecond}
	for i := range n {
		l.Rows = append(l.Rows, l.NewRow(LongAgo.Add(time.Duration(i/tied)*time.Minute)))
	}
	return l
}

// NewRow returns a row with a new id and a random rank.
func (l *Shifting) NewRow(created time.Time) ShiftingRow {
	l.Made++
	return ShiftingRow{ID: fmt.Sprint("vl_", l.Made), Created: created, Rank: l.Random.IntN(5)}
}

// Client returns a client that reads this list.
func (l *Shifting) Client() *ptaas.Client {
	return NewUpdating().Client(ptaas.WithHTTPClient(&http.Client{Transport: l}))
}

// RoundTrip responds to a request for a page.
func (l *Shifting) RoundTrip(req *http.Request) (*http.Response, error) {
	l.Mu.Lock()
	defer l.Mu.Unlock()
	if l.Before != nil {
		l.Before(len(l.Queries))
	}
	l.Queries = append(l.Queries, req.URL.Query())
	query := req.URL.Query()
	for _, name := range l.Ignored {
		query.Del(name)
	}
	rows := l.Selected(query)
	limit, _ := strconv.Atoi(query.Get("limit"))
	cursor, _ := strconv.Atoi(query.Get("cursor"))
	first, nextCursor := cursor, cursor+limit
	if l.CountsPages {
		first, nextCursor = cursor*limit, cursor+1
	}
	var next string
	if first+limit < len(rows) {
		next = fmt.Sprint(req.URL.Path, "?cursor=", nextCursor)
	}
	var resources []string
	for _, r := range rows[min(first, len(rows)):min(first+limit, len(rows))] {
		created := "null"
		if !r.Created.IsZero() {
			created = strconv.Quote(r.Created.Round(l.Shown).Format(time.RFC3339Nano))
		}
		resources = append(resources, fmt.Sprintf(`{"id":%q,"created_at":%s}`, r.ID, created))
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(wiretest.PageOf(next, resources...)))}, nil
}

// Selected returns the rows of a query, in its order.
func (l *Shifting) Selected(query url.Values) []ShiftingRow {
	rows := slices.DeleteFunc(slices.Clone(l.Rows), func(r ShiftingRow) bool { return r.IsOut })
	if query.Has("created_at_gte") {
		from := wiretest.Instant(query.Get("created_at_gte")).Round(l.FilterStep)
		rows = slices.DeleteFunc(rows, func(r ShiftingRow) bool { return r.Created.Before(from) })
	}
	if l.NewestFirst {
		slices.Reverse(rows)
	}
	name, isDescending := strings.CutPrefix(query.Get("sort"), "-")
	if name == "" {
		return rows
	}
	if l.ShuffleTies {
		l.Random.Shuffle(len(rows), reflect.Swapper(rows))
	}
	if l.TiesByPage {
		cursor, _ := strconv.ParseUint(query.Get("cursor"), 10, 64)
		rand.New(rand.NewPCG(cursor, 0)).Shuffle(len(rows), reflect.Swapper(rows))
	}
	null := LongAgo.AddDate(100, 0, 0)
	if l.NullsFirst {
		null = time.Time{}
	}
	slices.SortStableFunc(rows, func(a, b ShiftingRow) int {
		if name == "created_at" {
			return cmp.Or(a.Created, null).Compare(cmp.Or(b.Created, null))
		}
		return a.Rank - b.Rank
	})
	if isDescending {
		slices.Reverse(rows)
	}
	return rows
}

// RowChange changes the list at one of its rows.
type RowChange func(l *Shifting, i int)

// RowChanges are the ways in which a list can change. The last one changes many rows.
var RowChanges = []struct {
	Name  string
	Apply RowChange
}{
	{"is deleted", func(l *Shifting, i int) {
		l.Unstable[l.Rows[i].ID] = true
		l.Rows = slices.Delete(l.Rows, i, i+1)
	}},
	{"leaves the filter", func(l *Shifting, i int) {
		l.Unstable[l.Rows[i].ID] = true
		l.Rows[i].IsOut = true
	}},
	{"joins", func(l *Shifting, i int) {
		row := l.NewRow(l.Rows[i].Created.Add(-time.Duration(1+l.Made) * 3 * time.Millisecond))
		l.Unstable[row.ID] = true
		l.Rows = slices.Insert(l.Rows, i, row)
	}},
	{"moves to the front", func(l *Shifting, i int) { l.Rows[i].Rank = -1 }},
	{"moves to the middle", func(l *Shifting, i int) { l.Rows[i].Rank = 2 }},
	{"moves to the end", func(l *Shifting, i int) { l.Rows[i].Rank = 9 }},
	{"half the list goes", func(l *Shifting, i int) {
		first := i / 2
		end := first + len(l.Rows)/2
		for _, r := range l.Rows[first:end] {
			l.Unstable[r.ID] = true
		}
		l.Rows = slices.Delete(l.Rows, first, end)
	}},
}

// ChangeAnyRow applies a change to a random row.
func (l *Shifting) ChangeAnyRow(change RowChange) {
	if len(l.Rows) > 0 {
		change(l, l.Random.IntN(len(l.Rows)))
	}
}

// ChangeAnyhow makes a random change to one row.
func (l *Shifting) ChangeAnyhow() {
	l.ChangeAnyRow(RowChanges[l.Random.IntN(len(RowChanges)-1)].Apply)
}

// Walk ranges over the list, and returns what is wrong with the result, or "".
func (l *Shifting) Walk(t *testing.T, options ptaas.FindingListOptions, body func(id string)) string {
	t.Helper()
	atStart := slices.Clone(l.Rows)
	yields := map[string]int{}
	for f, err := range l.Client().Findings.List(&options).All(t.Context()) {
		require.NoError(t, err)
		yields[f.ID]++
		if yields[f.ID] > 1 {
			return f.ID + " came twice"
		}
		if body != nil {
			l.Mu.Lock()
			body(f.ID)
			l.Mu.Unlock()
		}
	}
	for _, r := range atStart {
		if yields[r.ID] == 0 && !l.Unstable[r.ID] {
			return r.ID + " was missed"
		}
	}
	return ""
}
