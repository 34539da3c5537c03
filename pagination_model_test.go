package ptaas_test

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
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

// listRow is a finding in a shiftingList.
type listRow struct {
	id      string
	created time.Time
	rank    int  // its place under every sort but that by created_at
	isOut   bool // it does not pass the list's filter
}

// shiftingList is a service whose list changes while it is read. It is written apart from the fake.
type shiftingList struct {
	countsPages bool // its cursors do, and otherwise they count rows
	newestFirst bool // by default
	ignored     []string
	shown       time.Duration // the precision that it rounds times to
	nullsFirst  bool
	shuffleTies bool          // under a sort, it orders tied rows anew for each request
	tiesByPage  bool          // or it orders them in a way that is fixed for each offset, as SQL may
	filterStep  time.Duration // the precision that it rounds the time filter to

	mu       sync.Mutex
	random   *rand.Rand
	rows     []listRow
	made     int
	unstable map[string]bool // the ids that have joined or left
	queries  []url.Values
	before   func(request int) // runs before each request, counted from 0
}

// newShiftingList has n rows, of which each run of tied has one time.
func newShiftingList(seed uint64, n, tied int) *shiftingList {
	l := &shiftingList{random: rand.New(rand.NewPCG(seed, 2)), unstable: map[string]bool{}, shown: time.Millisecond}
	for i := range n {
		l.rows = append(l.rows, l.newRow(longAgo.Add(time.Duration(i/tied)*time.Minute)))
	}
	return l
}

func (l *shiftingList) newRow(created time.Time) listRow {
	l.made++
	return listRow{id: fmt.Sprint("vl_", l.made), created: created, rank: l.random.IntN(5)}
}

func (l *shiftingList) client() *ptaas.Client {
	return newModel().client(ptaas.WithHTTPClient(&http.Client{Transport: l}))
}

func (l *shiftingList) RoundTrip(req *http.Request) (*http.Response, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.before != nil {
		l.before(len(l.queries))
	}
	l.queries = append(l.queries, req.URL.Query())
	query := req.URL.Query()
	for _, name := range l.ignored {
		query.Del(name)
	}
	rows := l.selected(query)
	limit, _ := strconv.Atoi(query.Get("limit"))
	cursor, _ := strconv.Atoi(query.Get("cursor"))
	first, nextCursor := cursor, cursor+limit
	if l.countsPages {
		first, nextCursor = cursor*limit, cursor+1
	}
	var next string
	if first+limit < len(rows) {
		next = fmt.Sprint(req.URL.Path, "?cursor=", nextCursor)
	}
	var resources []string
	for _, r := range rows[min(first, len(rows)):min(first+limit, len(rows))] {
		created := "null"
		if !r.created.IsZero() {
			created = strconv.Quote(r.created.Round(l.shown).Format(time.RFC3339Nano))
		}
		resources = append(resources, fmt.Sprintf(`{"id":%q,"created_at":%s}`, r.id, created))
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(wiretest.PageOf(next, resources...)))}, nil
}

func (l *shiftingList) selected(query url.Values) []listRow {
	rows := slices.DeleteFunc(slices.Clone(l.rows), func(r listRow) bool { return r.isOut })
	if query.Has("created_at_gte") {
		from := wiretest.Instant(query.Get("created_at_gte")).Round(l.filterStep)
		rows = slices.DeleteFunc(rows, func(r listRow) bool { return r.created.Before(from) })
	}
	if l.newestFirst {
		slices.Reverse(rows)
	}
	name, isDescending := strings.CutPrefix(query.Get("sort"), "-")
	if name == "" {
		return rows
	}
	if l.shuffleTies {
		l.random.Shuffle(len(rows), reflect.Swapper(rows))
	}
	if l.tiesByPage {
		cursor, _ := strconv.ParseUint(query.Get("cursor"), 10, 64)
		rand.New(rand.NewPCG(cursor, 0)).Shuffle(len(rows), reflect.Swapper(rows))
	}
	null := longAgo.AddDate(100, 0, 0)
	if l.nullsFirst {
		null = time.Time{}
	}
	slices.SortStableFunc(rows, func(a, b listRow) int {
		if name == "created_at" {
			return cmp.Or(a.created, null).Compare(cmp.Or(b.created, null))
		}
		return a.rank - b.rank
	})
	if isDescending {
		slices.Reverse(rows)
	}
	return rows
}

// rowChange changes the list at one of its rows.
type rowChange func(l *shiftingList, i int)

var rowChanges = []struct {
	name  string
	apply rowChange
}{
	{"is deleted", func(l *shiftingList, i int) {
		l.unstable[l.rows[i].id] = true
		l.rows = slices.Delete(l.rows, i, i+1)
	}},
	{"leaves the filter", func(l *shiftingList, i int) {
		l.unstable[l.rows[i].id] = true
		l.rows[i].isOut = true
	}},
	{"joins", func(l *shiftingList, i int) {
		row := l.newRow(l.rows[i].created.Add(-time.Duration(1+l.made) * 3 * time.Millisecond))
		l.unstable[row.id] = true
		l.rows = slices.Insert(l.rows, i, row)
	}},
	{"moves to the front", func(l *shiftingList, i int) { l.rows[i].rank = -1 }},
	{"moves to the middle", func(l *shiftingList, i int) { l.rows[i].rank = 2 }},
	{"moves to the end", func(l *shiftingList, i int) { l.rows[i].rank = 9 }},
	{"half the list goes", func(l *shiftingList, i int) {
		first := i / 2
		end := first + len(l.rows)/2
		for _, r := range l.rows[first:end] {
			l.unstable[r.id] = true
		}
		l.rows = slices.Delete(l.rows, first, end)
	}},
}

func (l *shiftingList) changeAnyRow(change rowChange) {
	if len(l.rows) > 0 {
		change(l, l.random.IntN(len(l.rows)))
	}
}

// changeAnyhow makes a random change to one row.
func (l *shiftingList) changeAnyhow() {
	l.changeAnyRow(rowChanges[l.random.IntN(len(rowChanges)-1)].apply)
}

// walk ranges over the list, and returns what is wrong with the result, or "".
func (l *shiftingList) walk(t *testing.T, options ptaas.FindingListOptions, body func(id string)) string {
	t.Helper()
	atStart := slices.Clone(l.rows)
	yields := map[string]int{}
	for f, err := range l.client().Findings.List(&options).All(t.Context()) {
		require.NoError(t, err)
		yields[f.ID]++
		if yields[f.ID] > 1 {
			return f.ID + " came twice"
		}
		if body != nil {
			l.mu.Lock()
			body(f.ID)
			l.mu.Unlock()
		}
	}
	for _, r := range atStart {
		if yields[r.id] == 0 && !l.unstable[r.id] {
			return r.id + " was missed"
		}
	}
	return ""
}

// listShape is a kind of service, and a way to list it.
type listShape struct {
	countsPages, newestFirst bool
	tied                     int
	sort                     ptaas.FindingSort
}

func (s listShape) list(seed uint64) (*shiftingList, ptaas.FindingListOptions) {
	l := newShiftingList(seed, 14+int(seed%5), s.tied)
	l.countsPages = s.countsPages
	l.newestFirst = s.newestFirst
	return l, ptaas.FindingListOptions{PageSize: 4, Sort: s.sort}
}

func listShapes() (shapes []listShape) {
	sorts := []ptaas.FindingSort{""}
	for _, sort := range []ptaas.FindingSort{"severity", "impact", "state", "created_at", "updated_at"} {
		sorts = append(sorts, sort, sort.Desc())
	}
	for _, sort := range sorts {
		for _, tied := range []int{1, 3, 100} {
			for flags := range 4 {
				shapes = append(shapes, listShape{countsPages: flags&1 > 0, newestFirst: flags&2 > 0, tied: tied, sort: sort})
			}
		}
	}
	return shapes
}

func TestAllIsRightAfterOneChange(t *testing.T) {
	t.Parallel()
	for _, change := range rowChanges {
		t.Run(change.name, func(t *testing.T) {
			t.Parallel()
			for seed, shape := range listShapes() {
				for at, requests := 0, 1; at < requests; at++ {
					l, options := shape.list(uint64(seed*100 + at))
					l.before = func(request int) {
						if request == at {
							l.changeAnyRow(change.apply)
						}
					}
					require.Empty(t, l.walk(t, options, nil), "%+v, at request %d", shape, at)
					requests = len(l.queries)
				}
			}
		})
	}
}

func TestAllIsRightAfterMixedChanges(t *testing.T) {
	t.Parallel()
	for i, shape := range listShapes() {
		for seed := range 12 {
			l, options := shape.list(uint64(i*100 + seed))
			at := []int{l.random.IntN(10), l.random.IntN(10), l.random.IntN(10)}
			l.before = func(request int) {
				for _, n := range at {
					if n == request {
						l.changeAnyhow()
					}
				}
			}
			require.Empty(t, l.walk(t, options, nil), "%+v, seed %d", shape, seed)
		}
	}
}

func TestAllIsRightWhenTheLoopChangesTheList(t *testing.T) {
	t.Parallel()
	for _, change := range rowChanges[:len(rowChanges)-1] {
		t.Run(change.name, func(t *testing.T) {
			t.Parallel()
			for seed, shape := range listShapes() {
				for _, every := range []int{1, 3} {
					l, options := shape.list(uint64(seed))
					wrong := l.walk(t, options, func(id string) {
						i := slices.IndexFunc(l.rows, func(r listRow) bool { return r.id == id })
						if !l.unstable[id] && l.random.IntN(every) == 0 {
							change.apply(l, i)
						}
					})
					require.Empty(t, wrong, "%+v, changing one in %d", shape, every)
				}
			}
		})
	}
}

func TestUnsortedFindingsAreExactWithAChangeAtEveryRequest(t *testing.T) {
	t.Parallel()
	for seed := range uint64(400) {
		l := newShiftingList(seed, 40, 1)
		l.countsPages = seed%2 == 0
		l.newestFirst = seed%4 < 2
		l.before = func(int) {
			for range 1 + seed%8 {
				l.changeAnyhow()
			}
		}
		require.Empty(t, l.walk(t, ptaas.FindingListOptions{PageSize: 3 + int(seed%7)}, nil), "seed %d", seed)
	}
}

func TestAQuietServiceIsReadWhole(t *testing.T) {
	t.Parallel()
	crowd := func(l *shiftingList) {
		for i := range l.rows {
			l.rows[i].created = longAgo.Add(time.Duration(i*l.made) * 9 * time.Millisecond)
		}
	}
	disorder := func(l *shiftingList) {
		i, j := l.random.IntN(len(l.rows)), l.random.IntN(len(l.rows))
		l.rows[i], l.rows[j] = l.rows[j], l.rows[i]
	}
	dropATime := func(l *shiftingList) { l.rows[l.random.IntN(len(l.rows))].created = time.Time{} }
	for name, breakIt := range map[string]func(*shiftingList){
		"ignores the sort":           func(l *shiftingList) { l.ignored = []string{"sort"}; disorder(l) },
		"ignores the time filter":    func(l *shiftingList) { l.ignored = []string{"created_at_gte"} },
		"ignores both":               func(l *shiftingList) { l.ignored = []string{"sort", "created_at_gte"}; disorder(l) },
		"rounds times to seconds":    func(l *shiftingList) { l.shown = time.Second; crowd(l) },
		"sorts a null time last":     dropATime,
		"sorts a null time first":    func(l *shiftingList) { l.nullsFirst = true; dropATime(l) },
		"sorts equal times anew":     func(l *shiftingList) { l.shuffleTies = true },
		"rounds the time filter":     func(l *shiftingList) { l.filterStep = time.Second; crowd(l) },
		"has a time in microseconds": func(l *shiftingList) { l.shown = time.Microsecond; crowd(l) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(240) {
				l := newShiftingList(seed, 5+int(seed%37), []int{1, 1, 2, 12}[seed%4])
				l.newestFirst = seed%5 < 2
				breakIt(l)
				require.Empty(t, l.walk(t, ptaas.FindingListOptions{PageSize: 1 + l.random.IntN(14)}, nil), "seed %d", seed)
			}
		})
	}
}

var unstableTies = map[string]func(*shiftingList){
	"fixed for each offset":   func(l *shiftingList) { l.tiesByPage = true },
	"random for each request": func(l *shiftingList) { l.shuffleTies = true },
}

func TestASortedListIsWholeWithUnstableTies(t *testing.T) {
	t.Parallel()
	for name, unsettle := range unstableTies {
		for seed, shape := range listShapes() {
			l, options := shape.list(uint64(seed))
			unsettle(l)
			require.Empty(t, l.walk(t, options, nil), "%s: %+v", name, shape)
		}

		l := newShiftingList(1, 300, 1)
		unsettle(l)
		assets, err := l.client().Assets.List(&ptaas.AssetListOptions{PageSize: 50, Sort: ptaas.AssetSortAssetType}).Collect(t.Context())
		require.NoError(t, err)
		assert.Len(t, assets, 300, name)
	}
}

func TestSortedFindingsAreExactWithAChangeAtEveryRequest(t *testing.T) {
	t.Parallel()
	for seed := range uint64(200) {
		l := newShiftingList(seed, 60, 1)
		l.shuffleTies = true
		l.before = func(int) { l.changeAnyhow() }
		require.Empty(t, l.walk(t, ptaas.FindingListOptions{PageSize: 3 + int(seed%12), Sort: "-severity"}, nil), "seed %d", seed)
	}
}

func TestWhatASortCosts(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		options        ptaas.FindingListOptions
		rows, read     int
		wantedRequests int
	}{
		"one page":            {rows: 1000, read: 1000, wantedRequests: 1},
		"ten pages":           {rows: 10_000, read: 10_000, wantedRequests: 22},
		"pages of one":        {ptaas.FindingListOptions{PageSize: 1}, 100, 100, 112},
		"from a cursor":       {ptaas.FindingListOptions{PageSize: 10, Cursor: "70"}, 100, 30, 5},
		"a loop that is left": {ptaas.FindingListOptions{PageSize: 10}, 100, 15, 3},
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			l := newShiftingList(1, tt.rows, 1)
			tt.options.Sort = ptaas.FindingSortSeverity
			read := 0
			for _, err := range l.client().Findings.List(&tt.options).All(t.Context()) {
				require.NoError(t, err)
				read++
				if name == "a loop that is left" && read == tt.read {
					synctest.Wait()
					break
				}
			}
			assert.Equal(t, tt.read, read)
			assert.Len(t, l.queries, tt.wantedRequests)
		})
	}
}

func TestAQuietListKeepsItsOrder(t *testing.T) {
	t.Parallel()
	for sort, order := range map[ptaas.FindingSort]string{"": "created_at", "-severity": "-severity"} {
		l := newShiftingList(1, 30, 1)
		l.newestFirst = true
		var want []string
		for _, r := range l.selected(url.Values{"sort": {order}}) {
			want = append(want, r.id)
		}
		got, err := l.client().Findings.List(&ptaas.FindingListOptions{PageSize: 4, Sort: sort}).Collect(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, wiretest.IDsOf(got))
	}
}

func TestAWholeListIsThriftyWithRequests(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		path           string
		rows, requests int
	}{{"/findings", 1000, 1}, {"/pentests", 1000, 1}, {"/findings", 10_000, 12}, {"/pentests", 3000, 5}} {
		l := newShiftingList(1, tt.rows, 1)
		all, err := ptaas.NewPager[ptaas.Ref](l.client(), tt.path, nil).Collect(t.Context())
		require.NoError(t, err)
		assert.Len(t, all, tt.rows)
		assert.Len(t, l.queries, tt.requests, "%d of %s", tt.rows, tt.path)
	}
}

func TestAListThatNeverStandsStillEndsAfterFourPasses(t *testing.T) {
	t.Parallel()
	l := newShiftingList(1, 25, 1)
	l.newestFirst = true
	l.before = func(int) { l.rows = append(l.rows[1:], l.newRow(longAgo)) }
	_, err := l.client().Pentests.List(&ptaas.PentestListOptions{PageSize: 10}).Collect(t.Context())
	require.NoError(t, err)
	var cursors []string
	for _, query := range l.queries {
		cursors = append(cursors, query.Get("cursor"))
	}
	assert.Equal(t, []string{"", "10", "20", "10", "", "", "10", "20", "10", ""}, cursors)
}

func TestAWalkByTimeStaysWithinTheCallersBound(t *testing.T) {
	t.Parallel()
	l := newShiftingList(1, 30, 10)
	from := longAgo.Add(time.Minute)
	l.rows[9].created = from.Add(-time.Millisecond)
	got, errs := wiretest.WalkIDs(t.Context(), l.client().Findings.List(&ptaas.FindingListOptions{PageSize: 4, CreatedAtGTE: from}))
	assert.Empty(t, errs)
	assert.Len(t, got, 20)
	for _, query := range l.queries {
		assert.False(t, wiretest.Instant(query.Get("created_at_gte")).Before(from), query)
	}
}
