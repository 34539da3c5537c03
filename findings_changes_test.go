package ptaas_test

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

// tracker is a caller of Changes that stops at any error, after saving what came with it.
type tracker struct {
	options    ptaas.FindingChangesOptions
	checkpoint ptaas.Checkpoint
	stored     map[string]string // titles by id
	delivered  int
}

func newTracker(pageSize int) *tracker {
	return &tracker{options: ptaas.FindingChangesOptions{PageSize: pageSize}, stored: map[string]string{}}
}

func (tr *tracker) store(findings []*ptaas.Finding) {
	for _, f := range findings {
		tr.stored[f.ID] = f.Title
		tr.delivered++
	}
}

func (tr *tracker) run(ctx context.Context, client *ptaas.Client) error {
	for batch, err := range client.Findings.Changes(ctx, tr.checkpoint, &tr.options) {
		if batch != nil {
			tr.store(batch.Findings)
			tr.checkpoint = batch.Checkpoint
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func TestChangesAsksOnlyForFirstPages(t *testing.T) {
	t.Parallel()
	m := newModel().add(4, apart)
	tr := newTracker(3)
	tr.options.PentestID, tr.options.AssetID, tr.options.ImageFormat = "pt_1", "as_1", ptaas.ImageFormatToken

	require.NoError(t, tr.run(t.Context(), m.client()))
	require.NoError(t, tr.run(t.Context(), m.client()))

	var got []string
	for _, query := range m.queries {
		text, err := url.QueryUnescape(query.Encode())
		require.NoError(t, err)
		got = append(got, text)
	}
	const common = "asset=as_1&image_attachments_render_format=token&limit="
	assert.Equal(t, []string{
		common + "3&pentest=pt_1&sort=updated_at",
		common + "10&pentest=pt_1&sort=-updated_at",
		common + "3&pentest=pt_1&sort=updated_at&updated_at_gte=2024-03-01T10:00:02.123Z",
		common + "3&pentest=pt_1&sort=updated_at&updated_at_gte=2024-03-01T10:00:04Z",
	}, got)
	assert.Equal(t, 4, tr.delivered)
}

func TestChangesIsThriftyWithRequests(t *testing.T) {
	t.Parallel()
	m, tr := newModel().add(10_000, apart), newTracker(0)
	require.NoError(t, tr.run(t.Context(), m.client()))
	assert.Equal(t, 10_000, tr.delivered)
	assert.Len(t, m.queries, 12)

	for batch, err := range m.client().Findings.Changes(t.Context(), tr.checkpoint, nil) {
		t.Errorf("an idle poll yields %v, %v", batch, err)
	}
	assert.Len(t, m.queries, 13)
}

func TestChangesReadsHardCasesWhole(t *testing.T) {
	t.Parallel()
	fine := func(step time.Duration) func(int) (time.Time, time.Time) {
		return func(i int) (time.Time, time.Time) {
			return longAgo.Add(time.Duration(i%3) * step), longAgo.Add(time.Duration(i) * step)
		}
	}
	for name, m := range map[string]*model{
		"one updated_at":         newModel().add(95, func(i int) (time.Time, time.Time) { return longAgo.Add(-time.Duration(i) * time.Hour), longAgo }),
		"one of both times":      newModel().add(95, together).add(30, apart),
		"hidden microseconds":    newModel().add(95, fine(17*time.Microsecond)),
		"hidden milliseconds":    new(wiretest.Changed(*newModel().add(95, fine(17*time.Millisecond)), func(m *model) { m.shown = time.Second })),
		"no created_at":          newModel().add(95, func(int) (time.Time, time.Time) { return time.Time{}, longAgo }),
		"some lack updated_at":   newModel().add(40, apart).add(3, func(int) (time.Time, time.Time) { return longAgo, time.Time{} }),
		"ties, and some lack":    newModel().add(40, together).add(3, func(int) (time.Time, time.Time) { return longAgo, time.Time{} }),
		"cut filters":            new(wiretest.Changed(*newModel().add(95, fine(370*time.Millisecond)), func(m *model) { m.cuts = true })),
		"cut filters, crowded":   new(wiretest.Changed(*newModel().add(95, fine(37*time.Millisecond)), func(m *model) { m.cuts = true })),
		"cut filters, and ties":  new(wiretest.Changed(*newModel().add(45, together).add(50, apart), func(m *model) { m.cuts = true })),
		"a smaller page at most": new(wiretest.Changed(*newModel().add(300, apart), func(m *model) { m.maxLimit = 100 })),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := newTracker(10)
			if m.maxLimit < 1000 {
				tr = newTracker(0)
			}
			require.NoError(t, tr.run(t.Context(), m.client()))
			assert.Empty(t, m.lost(tr.stored))
			assert.Equal(t, len(m.rows), tr.delivered, "nothing comes twice when nothing changes")

			m.queries = nil
			require.NoError(t, tr.run(t.Context(), m.client()))
			assert.Equal(t, len(m.rows), tr.delivered)
		})
	}
}

func TestChangesDeliversRecentOnesAgain(t *testing.T) {
	t.Parallel()
	m := newModel()
	m.add(2, func(i int) (time.Time, time.Time) { return longAgo, m.now.Add(-time.Duration(1+10*i) * time.Minute) })
	tr := newTracker(0)
	tr.options.Overlap = 5 * time.Minute

	for _, want := range []int{2, 3, 4, 4} {
		require.NoError(t, tr.run(t.Context(), m.client()))
		assert.Equal(t, want, tr.delivered)
		m.now = m.now.Add(3 * time.Minute)
	}
}

func TestOneBadFindingDoesNotStallChanges(t *testing.T) {
	t.Parallel()
	for name, m := range map[string]*model{"apart": newModel().add(35, apart), "tied": newModel().add(35, together)} {
		m.rows[3].extra = `,"impact":"dire"`
		tr := newTracker(10)
		var fault *ptaas.DecodeError
		require.ErrorAs(t, tr.run(t.Context(), m.client()), &fault, name)
		assert.Equal(t, "vl_3", fault.ID)
		require.NoError(t, tr.run(t.Context(), m.client()), name)
		assert.Empty(t, m.lost(tr.stored), name)
	}
}

func TestChangesRefuses(t *testing.T) {
	t.Parallel()
	m, tr := newModel().add(1, apart), newTracker(0)
	require.NoError(t, tr.run(t.Context(), m.client()))
	try := func(c *ptaas.Client, o ptaas.FindingChangesOptions, opts ...ptaas.CallOption) (err error) {
		for batch, e := range c.Findings.Changes(t.Context(), tr.checkpoint, &o, opts...) {
			assert.Nil(t, batch)
			err = e
		}
		return err
	}
	for want, err := range map[string]error{
		"made under other filters":   try(m.client(), ptaas.FindingChangesOptions{AssetID: "as_1"}),
		"another organization token": try(m.client(ptaas.WithOrgToken("other")), tr.options),
		"Overlap is negative":        try(m.client(), ptaas.FindingChangesOptions{Overlap: -1}),
		"WithQuery cannot be used":   try(m.client(), tr.options, ptaas.WithQuery("state", "new")),
		"no Date header":             try(wiretest.New(t, wiretest.Reply(200, wiretest.PageOf(""), "Date", "")).Client(), tr.options),
		"another origin":             try(wiretest.New(t, wiretest.Page("https://evil.test/findings?cursor=c")).Client(), tr.options),
		"403 Forbidden":              try(wiretest.New(t, wiretest.Reply(403, "")).Client(), tr.options),
	} {
		require.ErrorContains(t, err, want)
		assert.Equal(t, strings.Contains(err.Error(), "made under"), errors.Is(err, ptaas.ErrCheckpointMismatch), want)
	}
	assert.Len(t, m.queries, 1)
}

func TestChangesWhenTheServiceRoundsItsTimes(t *testing.T) {
	t.Parallel()
	for _, shown := range []time.Duration{time.Millisecond, time.Second} {
		m, tr := newModel(), newTracker(10)
		m.shown, m.rounds = shown, true
		m.add(200, func(i int) (time.Time, time.Time) { return longAgo, longAgo.Add(time.Duration(i) * shown / 7) })
		require.NoError(t, tr.run(t.Context(), m.client()))
		assert.Empty(t, m.lost(tr.stored))
	}
}

func TestChangesWhenTheServiceRoundsItsFilters(t *testing.T) {
	t.Parallel()
	for _, step := range []time.Duration{7 * time.Millisecond, 170 * time.Millisecond} {
		for _, stopsAtEachBatch := range []bool{false, true} {
			m, tr := newModel(), newTracker(10)
			m.snaps = true
			m.add(200, func(i int) (time.Time, time.Time) {
				return longAgo.Add(time.Duration(i) * step), longAgo.Add(time.Duration(i) * step)
			})
			for hasMoved := stopsAtEachBatch; hasMoved; {
				hasMoved = false
				for batch, err := range m.client().Findings.Changes(t.Context(), tr.checkpoint, &tr.options) {
					require.NoError(t, err)
					tr.store(batch.Findings)
					hasMoved, tr.checkpoint = batch.Checkpoint != tr.checkpoint, batch.Checkpoint
					if hasMoved {
						break
					}
				}
			}
			require.NoError(t, tr.run(t.Context(), m.client()))
			assert.Empty(t, m.lost(tr.stored), "%v apart, stopping: %v", step, stopsAtEachBatch)
		}
	}
}

func TestChangesSurvivesTheDeletionOfTheLastFindingOfAPage(t *testing.T) {
	t.Parallel()
	m, tr := newModel().add(9, apart), newTracker(3)
	m.beforeSecondPage("updated_at_gte", func() { m.rows = slices.Delete(m.rows, 2, 3) })
	require.NoError(t, tr.run(t.Context(), m.client()))
	assert.Empty(t, m.lost(tr.stored))
	assert.Equal(t, 8, tr.delivered)
}

func TestADeletionInACrowdedSecondCostsOneRequest(t *testing.T) {
	t.Parallel()
	m, tr := newModel(), newTracker(50)
	m.shuffle = rand.New(rand.NewPCG(1, 1))
	m.add(300, func(i int) (time.Time, time.Time) {
		return longAgo, longAgo.Add(time.Duration(i) * 2 * time.Millisecond)
	})
	m.between = func() {
		if len(m.queries) == 3 {
			m.rows = slices.Delete(m.rows, 98, 99) // the last row of the second page
		}
	}
	require.NoError(t, tr.run(t.Context(), m.client()))
	assert.Empty(t, m.lost(tr.stored))
	assert.Len(t, m.queries, 9)
}

func TestAnUnreadableTimeDoesNotStallChanges(t *testing.T) {
	t.Parallel()
	m, tr := newModel().add(3, apart), newTracker(0)
	m.rows[2].garbled = true
	require.ErrorAs(t, tr.run(t.Context(), m.client()), new(*ptaas.DecodeError))
	require.NoError(t, tr.run(t.Context(), m.client()))
	assert.Equal(t, 3, tr.delivered)
}

func TestChangesNeverEndsOnAnOlderVersion(t *testing.T) {
	t.Parallel()
	m, tr := newModel(), newTracker(10)
	m.add(35, func(i int) (time.Time, time.Time) { return longAgo, m.now.Add(time.Duration(i-40) * time.Second) })
	m.rows[13].extra = `,"impact":"dire"` // It waits for the checkpoint, which is at the horizon.
	m.between = func() {
		if len(m.queries) == 3 {
			m.rows[13] = modelRow{id: "vl_13", version: 1, created: longAgo, updated: m.now.Add(-15500 * time.Millisecond)}
		}
	}
	require.NoError(t, tr.run(t.Context(), m.client()))
	assert.Empty(t, m.lost(tr.stored))
}

func TestADeletionDoesNotHideAnIgnoredSort(t *testing.T) {
	t.Parallel()
	m := newModel().add(9, apart).add(1, together)
	m.ignored, m.between = []string{"sort"}, func() {
		if len(m.queries) == 1 {
			m.rows = m.rows[3:]
		}
	}
	require.ErrorContains(t, newTracker(3).run(t.Context(), m.client()), "ignores sort=updated_at")
}

func storedCheckpoint(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("testdata/checkpoint-1.txt")
	require.NoError(t, err)
	return string(text)
}

// The file is what the first release wrote. It must never be regenerated.
func TestAStoredCheckpointResumes(t *testing.T) {
	t.Parallel()
	m, tr := newModel().add(6, apart), newTracker(0)
	tr.options.PentestID = "pt_1"
	require.NoError(t, tr.checkpoint.UnmarshalText([]byte("\ufeff  "+storedCheckpoint(t)+" \r\n")))

	require.NoError(t, tr.run(t.Context(), m.client()))

	assert.Equal(t, "2024-03-01T10:00:04Z", m.queries[0].Get("updated_at_gte"))
	assert.Equal(t, map[string]string{"vl_4": "0", "vl_5": "0"}, tr.stored)
}

func TestCheckpointsSurviveJSON(t *testing.T) {
	t.Parallel()
	tr := newTracker(0)
	require.NoError(t, tr.run(t.Context(), newModel().add(1, apart).client()))
	want := []ptaas.Checkpoint{{}, tr.checkpoint}
	data, err := json.Marshal(want)
	require.NoError(t, err)
	var got []ptaas.Checkpoint
	require.NoError(t, json.Unmarshal(data, &got))
	assert.Equal(t, want, got)
	assert.Regexp(t, `^cp1_\S{1,60}$`, tr.checkpoint.String())
}

func TestABadCheckpointSaysSo(t *testing.T) {
	t.Parallel()
	good := storedCheckpoint(t)
	var c ptaas.Checkpoint
	require.ErrorContains(t, c.UnmarshalText([]byte("cp2_whatever")), "later format, version 2")
	for i := range len(good) - 1 {
		require.ErrorContains(t, c.UnmarshalText([]byte(good[:i])), "damaged", "cut at %d", i)
		flipped := []byte(good)
		flipped[i] ^= 1
		require.ErrorContains(t, c.UnmarshalText(flipped), "damaged", "%s", flipped)
	}
	assert.Zero(t, c)
}

// Each case is the smallest that goes wrong when one step of package changes is taken out.
func TestChangesNeeds(t *testing.T) {
	t.Parallel()
	const s, us = time.Second, time.Microsecond
	losesNothing := func(t *testing.T, m *model, tr *tracker) {
		t.Helper()
		require.NoError(t, tr.run(t.Context(), m.client()))
		assert.Empty(t, m.lost(tr.stored))
	}
	refuses := func(t *testing.T, m *model, want string) {
		t.Helper()
		require.ErrorContains(t, newTracker(3).run(t.Context(), m.client()), want)
	}

	t.Run("to ask only for first pages", func(t *testing.T) {
		m := newModel().add(6, apart)
		m.beforeSecondPage("updated_at_gte", func() { m.rows[0].version, m.rows[0].updated = 1, m.now })
		losesNothing(t, m, newTracker(3))
	})
	t.Run("to ask again from the last millisecond", func(t *testing.T) {
		losesNothing(t, after(0, s, 2*s, 2*s, 3*s), newTracker(3))
	})
	t.Run("to step back for rows whose time was rounded up", func(t *testing.T) {
		m := after(0, s, 2*s-400*us, 2*s-300*us, 3*s)
		m.rounds = true
		losesNothing(t, m, newTracker(3))
	})
	t.Run("to read past the millisecond that a tie shows", func(t *testing.T) {
		losesNothing(t, after(0, 100*us, 200*us, 300*us, 400*us), newTracker(3))
	})
	t.Run("to walk cursors backward too", func(t *testing.T) {
		m := newModel().add(6, together)
		m.beforeSecondPage("cursor", func() { m.rows = m.rows[1:] })
		losesNothing(t, m, newTracker(3))
	})
	t.Run("the overlap", func(t *testing.T) {
		m, tr := newModel(), newTracker(3)
		m.add(1, func(int) (time.Time, time.Time) { return longAgo, m.now.Add(-5 * s) })
		losesNothing(t, m, tr)
		m.add(1, func(int) (time.Time, time.Time) { return longAgo, m.now.Add(-30 * s) }) // It commits late.
		losesNothing(t, m, tr)
	})
	t.Run("to check each page", func(t *testing.T) {
		m := newModel().add(6, apart)
		m.ignored = []string{"updated_at_gte"}
		refuses(t, m, "ignores the filter on updated_at")
	})
	t.Run("to prove the order from the end of the list", func(t *testing.T) {
		m := after(5*s, 6*s, 7*s, 8*s, s)
		m.ignored = []string{"sort"}
		refuses(t, m, "ignores sort=updated_at")
	})
	t.Run("to check the order of ties", func(t *testing.T) {
		m := newModel().add(12, together)
		m.shuffle = rand.New(rand.NewPCG(1, 1))
		refuses(t, m, "anew on each request")
	})
}

func TestChangesRefusesCursorsThatLoop(t *testing.T) {
	t.Parallel()
	client := wiretest.New(t, wiretest.Page("/findings?cursor=c1")).Client()
	require.ErrorContains(t, newTracker(3).run(t.Context(), client), "form a loop")
}

func TestChangesAMillisecondApartAreThriftyToo(t *testing.T) {
	t.Parallel()
	m, tr := newModel(), newTracker(0)
	m.add(10_000, func(i int) (time.Time, time.Time) { return longAgo, longAgo.Add(time.Duration(i) * time.Millisecond) })
	require.NoError(t, tr.run(t.Context(), m.client()))
	assert.Equal(t, 10_000, tr.delivered)
	assert.Len(t, m.queries, 12)
}

func TestChangesEndsThoughEditsOutrunTheCaller(t *testing.T) {
	t.Parallel()
	m, tr, edits := newModel().add(3000, apart), newTracker(0), 0
	start := m.now
	for batch, err := range m.client().Findings.Changes(t.Context(), tr.checkpoint, nil) {
		require.NoError(t, err)
		require.Less(t, len(m.queries), 20, "the run does not end")
		tr.store(batch.Findings)
		tr.checkpoint = batch.Checkpoint
		for range 2 * len(batch.Findings) { // Each finding takes a second, in which two are edited.
			m.now, edits = m.now.Add(500*time.Millisecond), edits+1
			row := &m.rows[edits*7%len(m.rows)]
			row.version, row.updated = row.version+1, m.now
		}
	}
	assert.WithinRange(t, tr.checkpoint.Time(), start.Add(-2*time.Minute), start.Add(-time.Minute))

	require.NoError(t, tr.run(t.Context(), m.client()))
	assert.Empty(t, m.lost(tr.stored), "the next run has the rest")
}

func TestChangesReadsFindingsDatedAheadOfTheServicesClock(t *testing.T) {
	t.Parallel()
	m, tr := newModel().add(35, apart), newTracker(10)
	m.now = longAgo.Add(-time.Hour)
	require.NoError(t, tr.run(t.Context(), m.client()))
	assert.Empty(t, m.lost(tr.stored))
}

func TestChangesSuggestsNoPageSizeForItsProbeOfTheSort(t *testing.T) {
	t.Parallel()
	wiretest.Bubble(t, "which has a size of its own", func(t *testing.T) {
		const tied = `"created_at":"1999-01-01T00:00:00Z","updated_at":"1999-01-01T00:00:00Z"`
		srv := wiretest.New(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Get("limit") == "10" {
				w.WriteHeader(http.StatusInternalServerError)
				return
			}
			wiretest.Reply(200, wiretest.PageOf("/findings?cursor=c", `{"id":"a",`+tied+`}`, `{"id":"b",`+strings.ReplaceAll(tied, "-01T", "-02T")+`}`))(w, r)
		})
		var last error
		for _, last = range srv.Client().Findings.Changes(t.Context(), ptaas.Checkpoint{}, nil) {
			if last != nil {
				break
			}
		}
		require.ErrorIs(t, last, ptaas.ErrServer)
		assert.NotContains(t, last.Error(), "PageSize")
	})
}

func TestOneRunOfChangesDeliversEveryFinding(t *testing.T) {
	t.Parallel()
	for name, m := range map[string]*model{
		"with distinct times": newModel().add(2500, func(i int) (time.Time, time.Time) {
			return longAgo.Add(time.Duration(i) * time.Second), longAgo.Add(time.Duration(i) * time.Second)
		}),
		"with one created_at":   newModel().add(2500, apart),
		"and a null among them": newModel().add(2500, apart).add(1, func(int) (time.Time, time.Time) { return longAgo, time.Time{} }),
	} {
		tr := newTracker(0)
		for batch, err := range m.client().Findings.Changes(t.Context(), ptaas.Checkpoint{}, nil) {
			require.NoError(t, err, name)
			if tr.delivered == 0 {
				for i := 1100; i < 2300; i++ {
					m.now = m.now.Add(time.Millisecond)
					m.rows[i].updated = m.now
				}
			}
			tr.store(batch.Findings)
		}
		assert.Len(t, tr.stored, len(m.rows), name)
	}
}

func TestOneRunOfChangesIsCompleteWithANullTimeAndEditsAtEveryRequest(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 3))
		m, tr := newModel(), newTracker(4)
		m.add(30, func(i int) (time.Time, time.Time) {
			return longAgo.Add(time.Duration(i) * time.Minute), longAgo.Add(time.Duration(i) * time.Minute)
		})
		m.rows[0].updated = time.Time{}
		m.between = func() {
			for range 3 {
				m.now = m.now.Add(time.Millisecond)
				m.rows[1+random.IntN(29)].updated = m.now
			}
		}
		require.NoError(t, tr.run(t.Context(), m.client()))
		assert.Len(t, tr.stored, 30, "seed %d", seed)
	}
}
