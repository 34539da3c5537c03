package paging_test

import (
	"net/url"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/listmodel"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

// listShape is a kind of service, and a way to list it.
type listShape struct {
	countsPages, newestFirst bool
	tied                     int
	sort                     ptaas.FindingSort
}

func (s listShape) list(seed uint64) (*listmodel.Shifting, ptaas.FindingListOptions) {
	l := listmodel.NewShifting(seed, 14+int(seed%5), s.tied)
	l.CountsPages = s.countsPages
	l.NewestFirst = s.newestFirst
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
	for _, change := range listmodel.RowChanges {
		t.Run(change.Name, func(t *testing.T) {
			t.Parallel()
			for seed, shape := range listShapes() {
				for at, requests := 0, 1; at < requests; at++ {
					l, options := shape.list(uint64(seed*100 + at))
					l.Before = func(request int) {
						if request == at {
							l.ChangeAnyRow(change.Apply)
						}
					}
					require.Empty(t, l.Walk(t, options, nil), "%+v, at request %d", shape, at)
					requests = len(l.Queries)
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
			at := []int{l.Random.IntN(10), l.Random.IntN(10), l.Random.IntN(10)}
			l.Before = func(request int) {
				for _, n := range at {
					if n == request {
						l.ChangeAnyhow()
					}
				}
			}
			require.Empty(t, l.Walk(t, options, nil), "%+v, seed %d", shape, seed)
		}
	}
}

func TestAllIsRightWhenTheLoopChangesTheList(t *testing.T) {
	t.Parallel()
	for _, change := range listmodel.RowChanges[:len(listmodel.RowChanges)-1] {
		t.Run(change.Name, func(t *testing.T) {
			t.Parallel()
			for seed, shape := range listShapes() {
				for _, every := range []int{1, 3} {
					l, options := shape.list(uint64(seed))
					wrong := l.Walk(t, options, func(id string) {
						i := slices.IndexFunc(l.Rows, func(r listmodel.ShiftingRow) bool { return r.ID == id })
						if !l.Unstable[id] && l.Random.IntN(every) == 0 {
							change.Apply(l, i)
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
		l := listmodel.NewShifting(seed, 40, 1)
		l.CountsPages = seed%2 == 0
		l.NewestFirst = seed%4 < 2
		l.Before = func(int) {
			for range 1 + seed%8 {
				l.ChangeAnyhow()
			}
		}
		require.Empty(t, l.Walk(t, ptaas.FindingListOptions{PageSize: 3 + int(seed%7)}, nil), "seed %d", seed)
	}
}

func TestAQuietServiceIsReadWhole(t *testing.T) {
	t.Parallel()
	crowd := func(l *listmodel.Shifting) {
		for i := range l.Rows {
			l.Rows[i].Created = listmodel.LongAgo.Add(time.Duration(i*l.Made) * 9 * time.Millisecond)
		}
	}
	disorder := func(l *listmodel.Shifting) {
		i, j := l.Random.IntN(len(l.Rows)), l.Random.IntN(len(l.Rows))
		l.Rows[i], l.Rows[j] = l.Rows[j], l.Rows[i]
	}
	dropATime := func(l *listmodel.Shifting) { l.Rows[l.Random.IntN(len(l.Rows))].Created = time.Time{} }
	for name, breakIt := range map[string]func(*listmodel.Shifting){
		"ignores the sort":           func(l *listmodel.Shifting) { l.Ignored = []string{"sort"}; disorder(l) },
		"ignores the time filter":    func(l *listmodel.Shifting) { l.Ignored = []string{"created_at_gte"} },
		"ignores both":               func(l *listmodel.Shifting) { l.Ignored = []string{"sort", "created_at_gte"}; disorder(l) },
		"rounds times to seconds":    func(l *listmodel.Shifting) { l.Shown = time.Second; crowd(l) },
		"sorts a null time last":     dropATime,
		"sorts a null time first":    func(l *listmodel.Shifting) { l.NullsFirst = true; dropATime(l) },
		"sorts equal times anew":     func(l *listmodel.Shifting) { l.ShuffleTies = true },
		"rounds the time filter":     func(l *listmodel.Shifting) { l.FilterStep = time.Second; crowd(l) },
		"has a time in microseconds": func(l *listmodel.Shifting) { l.Shown = time.Microsecond; crowd(l) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(240) {
				l := listmodel.NewShifting(seed, 5+int(seed%37), []int{1, 1, 2, 12}[seed%4])
				l.NewestFirst = seed%5 < 2
				breakIt(l)
				require.Empty(t, l.Walk(t, ptaas.FindingListOptions{PageSize: 1 + l.Random.IntN(14)}, nil), "seed %d", seed)
			}
		})
	}
}

var unstableTies = map[string]func(*listmodel.Shifting){
	"fixed for each offset":   func(l *listmodel.Shifting) { l.TiesByPage = true },
	"random for each request": func(l *listmodel.Shifting) { l.ShuffleTies = true },
}

func TestASortedListIsWholeWithUnstableTies(t *testing.T) {
	t.Parallel()
	for name, unsettle := range unstableTies {
		for seed, shape := range listShapes() {
			l, options := shape.list(uint64(seed))
			unsettle(l)
			require.Empty(t, l.Walk(t, options, nil), "%s: %+v", name, shape)
		}

		l := listmodel.NewShifting(1, 300, 1)
		unsettle(l)
		assets, err := l.Client().Assets.List(&ptaas.AssetListOptions{PageSize: 50, Sort: ptaas.AssetSortAssetType}).Collect(t.Context())
		require.NoError(t, err)
		assert.Len(t, assets, 300, name)
	}
}

func TestSortedFindingsAreExactWithAChangeAtEveryRequest(t *testing.T) {
	t.Parallel()
	for seed := range uint64(200) {
		l := listmodel.NewShifting(seed, 60, 1)
		l.ShuffleTies = true
		l.Before = func(int) { l.ChangeAnyhow() }
		require.Empty(t, l.Walk(t, ptaas.FindingListOptions{PageSize: 3 + int(seed%12), Sort: "-severity"}, nil), "seed %d", seed)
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
			l := listmodel.NewShifting(1, tt.rows, 1)
			tt.options.Sort = ptaas.FindingSortSeverity
			read := 0
			for _, err := range l.Client().Findings.List(&tt.options).All(t.Context()) {
				require.NoError(t, err)
				read++
				if name == "a loop that is left" && read == tt.read {
					synctest.Wait()
					break
				}
			}
			assert.Equal(t, tt.read, read)
			assert.Len(t, l.Queries, tt.wantedRequests)
		})
	}
}

func TestAQuietListKeepsItsOrder(t *testing.T) {
	t.Parallel()
	for sort, order := range map[ptaas.FindingSort]string{"": "created_at", "-severity": "-severity"} {
		l := listmodel.NewShifting(1, 30, 1)
		l.NewestFirst = true
		var want []string
		for _, r := range l.Selected(url.Values{"sort": {order}}) {
			want = append(want, r.ID)
		}
		got, err := l.Client().Findings.List(&ptaas.FindingListOptions{PageSize: 4, Sort: sort}).Collect(t.Context())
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
		l := listmodel.NewShifting(1, tt.rows, 1)
		all, err := ptaas.NewPager[ptaas.Ref](l.Client(), tt.path, nil).Collect(t.Context())
		require.NoError(t, err)
		assert.Len(t, all, tt.rows)
		assert.Len(t, l.Queries, tt.requests, "%d of %s", tt.rows, tt.path)
	}
}

func TestAListThatNeverStandsStillEndsAfterFourPasses(t *testing.T) {
	t.Parallel()
	l := listmodel.NewShifting(1, 25, 1)
	l.NewestFirst = true
	l.Before = func(int) { l.Rows = append(l.Rows[1:], l.NewRow(listmodel.LongAgo)) }
	_, err := l.Client().Pentests.List(&ptaas.PentestListOptions{PageSize: 10}).Collect(t.Context())
	require.NoError(t, err)
	var cursors []string
	for _, query := range l.Queries {
		cursors = append(cursors, query.Get("cursor"))
	}
	assert.Equal(t, []string{"", "10", "20", "10", "", "", "10", "20", "10", ""}, cursors)
}

func TestAWalkByTimeStaysWithinTheCallersBound(t *testing.T) {
	t.Parallel()
	l := listmodel.NewShifting(1, 30, 10)
	from := listmodel.LongAgo.Add(time.Minute)
	l.Rows[9].Created = from.Add(-time.Millisecond)
	got, errs := wiretest.WalkIDs(t.Context(), l.Client().Findings.List(&ptaas.FindingListOptions{PageSize: 4, CreatedAtGTE: from}))
	assert.Empty(t, errs)
	assert.Len(t, got, 20)
	for _, query := range l.Queries {
		assert.False(t, wiretest.Instant(query.Get("created_at_gte")).Before(from), query)
	}
}
