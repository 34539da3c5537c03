package ptaas_test

import (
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
	"github.com/ptaas/ptaas/internal/testing/listmodel"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func TestChangesAsksOnlyForFirstPages(t *testing.T) {
	t.Parallel()
	m := listmodel.NewUpdating().Add(4, listmodel.Apart)
	tr := listmodel.NewTracker(3)
	tr.Options.PentestID, tr.Options.AssetID, tr.Options.ImageFormat = "pt_1", "as_1", ptaas.ImageFormatToken

	require.NoError(t, tr.Run(t.Context(), m.Client()))
	require.NoError(t, tr.Run(t.Context(), m.Client()))

	var got []string
	for _, query := range m.Queries {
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
	assert.Equal(t, 4, tr.Delivered)
}

func TestChangesIsThriftyWithRequests(t *testing.T) {
	t.Parallel()
	m, tr := listmodel.NewUpdating().Add(10_000, listmodel.Apart), listmodel.NewTracker(0)
	require.NoError(t, tr.Run(t.Context(), m.Client()))
	assert.Equal(t, 10_000, tr.Delivered)
	assert.Len(t, m.Queries, 12)

	for batch, err := range m.Client().Findings.Changes(t.Context(), tr.Checkpoint, nil) {
		t.Errorf("an idle poll yields %v, %v", batch, err)
	}
	assert.Len(t, m.Queries, 13)
}

func TestChangesReadsHardCasesWhole(t *testing.T) {
	t.Parallel()
	fine := func(step time.Duration) func(int) (time.Time, time.Time) {
		return func(i int) (time.Time, time.Time) {
			return listmodel.LongAgo.Add(time.Duration(i%3) * step), listmodel.LongAgo.Add(time.Duration(i) * step)
		}
	}
	for name, m := range map[string]*listmodel.Updating{
		"one updated_at": listmodel.NewUpdating().Add(95, func(i int) (time.Time, time.Time) {
			return listmodel.LongAgo.Add(-time.Duration(i) * time.Hour), listmodel.LongAgo
		}),
		"one of both times":      listmodel.NewUpdating().Add(95, listmodel.Together).Add(30, listmodel.Apart),
		"hidden microseconds":    listmodel.NewUpdating().Add(95, fine(17*time.Microsecond)),
		"hidden milliseconds":    new(wiretest.Changed(*listmodel.NewUpdating().Add(95, fine(17*time.Millisecond)), func(m *listmodel.Updating) { m.Shown = time.Second })),
		"no created_at":          listmodel.NewUpdating().Add(95, func(int) (time.Time, time.Time) { return time.Time{}, listmodel.LongAgo }),
		"some lack updated_at":   listmodel.NewUpdating().Add(40, listmodel.Apart).Add(3, func(int) (time.Time, time.Time) { return listmodel.LongAgo, time.Time{} }),
		"ties, and some lack":    listmodel.NewUpdating().Add(40, listmodel.Together).Add(3, func(int) (time.Time, time.Time) { return listmodel.LongAgo, time.Time{} }),
		"cut filters":            new(wiretest.Changed(*listmodel.NewUpdating().Add(95, fine(370*time.Millisecond)), func(m *listmodel.Updating) { m.Cuts = true })),
		"cut filters, crowded":   new(wiretest.Changed(*listmodel.NewUpdating().Add(95, fine(37*time.Millisecond)), func(m *listmodel.Updating) { m.Cuts = true })),
		"cut filters, and ties":  new(wiretest.Changed(*listmodel.NewUpdating().Add(45, listmodel.Together).Add(50, listmodel.Apart), func(m *listmodel.Updating) { m.Cuts = true })),
		"a smaller page at most": new(wiretest.Changed(*listmodel.NewUpdating().Add(300, listmodel.Apart), func(m *listmodel.Updating) { m.MaxLimit = 100 })),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := listmodel.NewTracker(10)
			if m.MaxLimit < 1000 {
				tr = listmodel.NewTracker(0)
			}
			require.NoError(t, tr.Run(t.Context(), m.Client()))
			assert.Empty(t, m.Lost(tr.Stored))
			assert.Equal(t, len(m.Rows), tr.Delivered, "nothing comes twice when nothing changes")

			m.Queries = nil
			require.NoError(t, tr.Run(t.Context(), m.Client()))
			assert.Equal(t, len(m.Rows), tr.Delivered)
		})
	}
}

func TestChangesDeliversRecentOnesAgain(t *testing.T) {
	t.Parallel()
	m := listmodel.NewUpdating()
	m.Add(2, func(i int) (time.Time, time.Time) {
		return listmodel.LongAgo, m.Now.Add(-time.Duration(1+10*i) * time.Minute)
	})
	tr := listmodel.NewTracker(0)
	tr.Options.Overlap = 5 * time.Minute

	for _, want := range []int{2, 3, 4, 4} {
		require.NoError(t, tr.Run(t.Context(), m.Client()))
		assert.Equal(t, want, tr.Delivered)
		m.Now = m.Now.Add(3 * time.Minute)
	}
}

func TestOneBadFindingDoesNotStallChanges(t *testing.T) {
	t.Parallel()
	for name, m := range map[string]*listmodel.Updating{"apart": listmodel.NewUpdating().Add(35, listmodel.Apart), "tied": listmodel.NewUpdating().Add(35, listmodel.Together)} {
		m.Rows[3].Extra = `,"impact":"dire"`
		tr := listmodel.NewTracker(10)
		var fault *ptaas.DecodeError
		require.ErrorAs(t, tr.Run(t.Context(), m.Client()), &fault, name)
		assert.Equal(t, "vl_3", fault.ID)
		require.NoError(t, tr.Run(t.Context(), m.Client()), name)
		assert.Empty(t, m.Lost(tr.Stored), name)
	}
}

func TestChangesRefuses(t *testing.T) {
	t.Parallel()
	m, tr := listmodel.NewUpdating().Add(1, listmodel.Apart), listmodel.NewTracker(0)
	require.NoError(t, tr.Run(t.Context(), m.Client()))
	try := func(c *ptaas.Client, o ptaas.FindingChangesOptions, opts ...ptaas.CallOption) (err error) {
		for batch, e := range c.Findings.Changes(t.Context(), tr.Checkpoint, &o, opts...) {
			assert.Nil(t, batch)
			err = e
		}
		return err
	}
	for want, err := range map[string]error{
		"made under other filters":   try(m.Client(), ptaas.FindingChangesOptions{AssetID: "as_1"}),
		"another organization token": try(m.Client(ptaas.WithOrgToken("other")), tr.Options),
		"Overlap is negative":        try(m.Client(), ptaas.FindingChangesOptions{Overlap: -1}),
		"WithQuery cannot be used":   try(m.Client(), tr.Options, ptaas.WithQuery("state", "new")),
		"no Date header":             try(wiretest.New(t, wiretest.Reply(200, wiretest.PageOf(""), "Date", "")).Client(), tr.Options),
		"another origin":             try(wiretest.New(t, wiretest.Page("https://evil.test/findings?cursor=c")).Client(), tr.Options),
		"403 Forbidden":              try(wiretest.New(t, wiretest.Reply(403, "")).Client(), tr.Options),
	} {
		require.ErrorContains(t, err, want)
		assert.Equal(t, strings.Contains(err.Error(), "made under"), errors.Is(err, ptaas.ErrCheckpointMismatch), want)
	}
	assert.Len(t, m.Queries, 1)
}

func TestChangesWhenTheServiceRoundsItsTimes(t *testing.T) {
	t.Parallel()
	for _, shown := range []time.Duration{time.Millisecond, time.Second} {
		m, tr := listmodel.NewUpdating(), listmodel.NewTracker(10)
		m.Shown, m.Rounds = shown, true
		m.Add(200, func(i int) (time.Time, time.Time) {
			return listmodel.LongAgo, listmodel.LongAgo.Add(time.Duration(i) * shown / 7)
		})
		require.NoError(t, tr.Run(t.Context(), m.Client()))
		assert.Empty(t, m.Lost(tr.Stored))
	}
}

func TestChangesWhenTheServiceRoundsItsFilters(t *testing.T) {
	t.Parallel()
	for _, step := range []time.Duration{7 * time.Millisecond, 170 * time.Millisecond} {
		for _, stopsAtEachBatch := range []bool{false, true} {
			m, tr := listmodel.NewUpdating(), listmodel.NewTracker(10)
			m.Snaps = true
			m.Add(200, func(i int) (time.Time, time.Time) {
				return listmodel.LongAgo.Add(time.Duration(i) * step), listmodel.LongAgo.Add(time.Duration(i) * step)
			})
			for hasMoved := stopsAtEachBatch; hasMoved; {
				hasMoved = false
				for batch, err := range m.Client().Findings.Changes(t.Context(), tr.Checkpoint, &tr.Options) {
					require.NoError(t, err)
					tr.Store(batch.Findings)
					hasMoved, tr.Checkpoint = batch.Checkpoint != tr.Checkpoint, batch.Checkpoint
					if hasMoved {
						break
					}
				}
			}
			require.NoError(t, tr.Run(t.Context(), m.Client()))
			assert.Empty(t, m.Lost(tr.Stored), "%v apart, stopping: %v", step, stopsAtEachBatch)
		}
	}
}

func TestChangesSurvivesTheDeletionOfTheLastFindingOfAPage(t *testing.T) {
	t.Parallel()
	m, tr := listmodel.NewUpdating().Add(9, listmodel.Apart), listmodel.NewTracker(3)
	m.BeforeSecondPage("updated_at_gte", func() { m.Rows = slices.Delete(m.Rows, 2, 3) })
	require.NoError(t, tr.Run(t.Context(), m.Client()))
	assert.Empty(t, m.Lost(tr.Stored))
	assert.Equal(t, 8, tr.Delivered)
}

func TestADeletionInACrowdedSecondCostsOneRequest(t *testing.T) {
	t.Parallel()
	m, tr := listmodel.NewUpdating(), listmodel.NewTracker(50)
	m.Shuffle = rand.New(rand.NewPCG(1, 1))
	m.Add(300, func(i int) (time.Time, time.Time) {
		return listmodel.LongAgo, listmodel.LongAgo.Add(time.Duration(i) * 2 * time.Millisecond)
	})
	m.Between = func() {
		if len(m.Queries) == 3 {
			m.Rows = slices.Delete(m.Rows, 98, 99) // the last row of the second page
		}
	}
	require.NoError(t, tr.Run(t.Context(), m.Client()))
	assert.Empty(t, m.Lost(tr.Stored))
	assert.Len(t, m.Queries, 9)
}

func TestAnUnreadableTimeDoesNotStallChanges(t *testing.T) {
	t.Parallel()
	m, tr := listmodel.NewUpdating().Add(3, listmodel.Apart), listmodel.NewTracker(0)
	m.Rows[2].Garbled = true
	require.ErrorAs(t, tr.Run(t.Context(), m.Client()), new(*ptaas.DecodeError))
	require.NoError(t, tr.Run(t.Context(), m.Client()))
	assert.Equal(t, 3, tr.Delivered)
}

func TestChangesNeverEndsOnAnOlderVersion(t *testing.T) {
	t.Parallel()
	m, tr := listmodel.NewUpdating(), listmodel.NewTracker(10)
	m.Add(35, func(i int) (time.Time, time.Time) {
		return listmodel.LongAgo, m.Now.Add(time.Duration(i-40) * time.Second)
	})
	m.Rows[13].Extra = `,"impact":"dire"` // It waits for the checkpoint, which is at the horizon.
	m.Between = func() {
		if len(m.Queries) == 3 {
			m.Rows[13] = listmodel.UpdatingRow{ID: "vl_13", Version: 1, Created: listmodel.LongAgo, Updated: m.Now.Add(-15500 * time.Millisecond)}
		}
	}
	require.NoError(t, tr.Run(t.Context(), m.Client()))
	assert.Empty(t, m.Lost(tr.Stored))
}

func TestADeletionDoesNotHideAnIgnoredSort(t *testing.T) {
	t.Parallel()
	m := listmodel.NewUpdating().Add(9, listmodel.Apart).Add(1, listmodel.Together)
	m.Ignored, m.Between = []string{"sort"}, func() {
		if len(m.Queries) == 1 {
			m.Rows = m.Rows[3:]
		}
	}
	require.ErrorContains(t, listmodel.NewTracker(3).Run(t.Context(), m.Client()), "ignores sort=updated_at")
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
	m, tr := listmodel.NewUpdating().Add(6, listmodel.Apart), listmodel.NewTracker(0)
	tr.Options.PentestID = "pt_1"
	require.NoError(t, tr.Checkpoint.UnmarshalText([]byte("\ufeff  "+storedCheckpoint(t)+" \r\n")))

	require.NoError(t, tr.Run(t.Context(), m.Client()))

	assert.Equal(t, "2024-03-01T10:00:04Z", m.Queries[0].Get("updated_at_gte"))
	assert.Equal(t, map[string]string{"vl_4": "0", "vl_5": "0"}, tr.Stored)
}

func TestCheckpointsSurviveJSON(t *testing.T) {
	t.Parallel()
	tr := listmodel.NewTracker(0)
	require.NoError(t, tr.Run(t.Context(), listmodel.NewUpdating().Add(1, listmodel.Apart).Client()))
	want := []ptaas.Checkpoint{{}, tr.Checkpoint}
	data, err := json.Marshal(want)
	require.NoError(t, err)
	var got []ptaas.Checkpoint
	require.NoError(t, json.Unmarshal(data, &got))
	assert.Equal(t, want, got)
	assert.Regexp(t, `^cp1_\S{1,60}$`, tr.Checkpoint.String())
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
	losesNothing := func(t *testing.T, m *listmodel.Updating, tr *listmodel.Tracker) {
		t.Helper()
		require.NoError(t, tr.Run(t.Context(), m.Client()))
		assert.Empty(t, m.Lost(tr.Stored))
	}
	refuses := func(t *testing.T, m *listmodel.Updating, want string) {
		t.Helper()
		require.ErrorContains(t, listmodel.NewTracker(3).Run(t.Context(), m.Client()), want)
	}

	t.Run("to ask only for first pages", func(t *testing.T) {
		m := listmodel.NewUpdating().Add(6, listmodel.Apart)
		m.BeforeSecondPage("updated_at_gte", func() { m.Rows[0].Version, m.Rows[0].Updated = 1, m.Now })
		losesNothing(t, m, listmodel.NewTracker(3))
	})
	t.Run("to ask again from the last millisecond", func(t *testing.T) {
		losesNothing(t, listmodel.After(0, s, 2*s, 2*s, 3*s), listmodel.NewTracker(3))
	})
	t.Run("to step back for rows whose time was rounded up", func(t *testing.T) {
		m := listmodel.After(0, s, 2*s-400*us, 2*s-300*us, 3*s)
		m.Rounds = true
		losesNothing(t, m, listmodel.NewTracker(3))
	})
	t.Run("to read past the millisecond that a tie shows", func(t *testing.T) {
		losesNothing(t, listmodel.After(0, 100*us, 200*us, 300*us, 400*us), listmodel.NewTracker(3))
	})
	t.Run("to walk cursors backward too", func(t *testing.T) {
		m := listmodel.NewUpdating().Add(6, listmodel.Together)
		m.BeforeSecondPage("cursor", func() { m.Rows = m.Rows[1:] })
		losesNothing(t, m, listmodel.NewTracker(3))
	})
	t.Run("the overlap", func(t *testing.T) {
		m, tr := listmodel.NewUpdating(), listmodel.NewTracker(3)
		m.Add(1, func(int) (time.Time, time.Time) { return listmodel.LongAgo, m.Now.Add(-5 * s) })
		losesNothing(t, m, tr)
		m.Add(1, func(int) (time.Time, time.Time) { return listmodel.LongAgo, m.Now.Add(-30 * s) }) // It commits late.
		losesNothing(t, m, tr)
	})
	t.Run("to check each page", func(t *testing.T) {
		m := listmodel.NewUpdating().Add(6, listmodel.Apart)
		m.Ignored = []string{"updated_at_gte"}
		refuses(t, m, "ignores the filter on updated_at")
	})
	t.Run("to prove the order from the end of the list", func(t *testing.T) {
		m := listmodel.After(5*s, 6*s, 7*s, 8*s, s)
		m.Ignored = []string{"sort"}
		refuses(t, m, "ignores sort=updated_at")
	})
	t.Run("to check the order of ties", func(t *testing.T) {
		m := listmodel.NewUpdating().Add(12, listmodel.Together)
		m.Shuffle = rand.New(rand.NewPCG(1, 1))
		refuses(t, m, "anew on each request")
	})
}

func TestChangesRefusesCursorsThatLoop(t *testing.T) {
	t.Parallel()
	client := wiretest.New(t, wiretest.Page("/findings?cursor=c1")).Client()
	require.ErrorContains(t, listmodel.NewTracker(3).Run(t.Context(), client), "form a loop")
}

func TestChangesAMillisecondApartAreThriftyToo(t *testing.T) {
	t.Parallel()
	m, tr := listmodel.NewUpdating(), listmodel.NewTracker(0)
	m.Add(10_000, func(i int) (time.Time, time.Time) {
		return listmodel.LongAgo, listmodel.LongAgo.Add(time.Duration(i) * time.Millisecond)
	})
	require.NoError(t, tr.Run(t.Context(), m.Client()))
	assert.Equal(t, 10_000, tr.Delivered)
	assert.Len(t, m.Queries, 12)
}

func TestChangesEndsThoughEditsOutrunTheCaller(t *testing.T) {
	t.Parallel()
	m, tr, edits := listmodel.NewUpdating().Add(3000, listmodel.Apart), listmodel.NewTracker(0), 0
	start := m.Now
	for batch, err := range m.Client().Findings.Changes(t.Context(), tr.Checkpoint, nil) {
		require.NoError(t, err)
		require.Less(t, len(m.Queries), 20, "the run does not end")
		tr.Store(batch.Findings)
		tr.Checkpoint = batch.Checkpoint
		for range 2 * len(batch.Findings) { // Each finding takes a second, in which two are edited.
			m.Now, edits = m.Now.Add(500*time.Millisecond), edits+1
			row := &m.Rows[edits*7%len(m.Rows)]
			row.Version, row.Updated = row.Version+1, m.Now
		}
	}
	assert.WithinRange(t, tr.Checkpoint.Time(), start.Add(-2*time.Minute), start.Add(-time.Minute))

	require.NoError(t, tr.Run(t.Context(), m.Client()))
	assert.Empty(t, m.Lost(tr.Stored), "the next run has the rest")
}

func TestChangesReadsFindingsDatedAheadOfTheServicesClock(t *testing.T) {
	t.Parallel()
	m, tr := listmodel.NewUpdating().Add(35, listmodel.Apart), listmodel.NewTracker(10)
	m.Now = listmodel.LongAgo.Add(-time.Hour)
	require.NoError(t, tr.Run(t.Context(), m.Client()))
	assert.Empty(t, m.Lost(tr.Stored))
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
	for name, m := range map[string]*listmodel.Updating{
		"with distinct times": listmodel.NewUpdating().Add(2500, func(i int) (time.Time, time.Time) {
			return listmodel.LongAgo.Add(time.Duration(i) * time.Second), listmodel.LongAgo.Add(time.Duration(i) * time.Second)
		}),
		"with one created_at":   listmodel.NewUpdating().Add(2500, listmodel.Apart),
		"and a null among them": listmodel.NewUpdating().Add(2500, listmodel.Apart).Add(1, func(int) (time.Time, time.Time) { return listmodel.LongAgo, time.Time{} }),
	} {
		tr := listmodel.NewTracker(0)
		for batch, err := range m.Client().Findings.Changes(t.Context(), ptaas.Checkpoint{}, nil) {
			require.NoError(t, err, name)
			if tr.Delivered == 0 {
				for i := 1100; i < 2300; i++ {
					m.Now = m.Now.Add(time.Millisecond)
					m.Rows[i].Updated = m.Now
				}
			}
			tr.Store(batch.Findings)
		}
		assert.Len(t, tr.Stored, len(m.Rows), name)
	}
}

func TestOneRunOfChangesIsCompleteWithANullTimeAndEditsAtEveryRequest(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 3))
		m, tr := listmodel.NewUpdating(), listmodel.NewTracker(4)
		m.Add(30, func(i int) (time.Time, time.Time) {
			return listmodel.LongAgo.Add(time.Duration(i) * time.Minute), listmodel.LongAgo.Add(time.Duration(i) * time.Minute)
		})
		m.Rows[0].Updated = time.Time{}
		m.Between = func() {
			for range 3 {
				m.Now = m.Now.Add(time.Millisecond)
				m.Rows[1+random.IntN(29)].Updated = m.Now
			}
		}
		require.NoError(t, tr.Run(t.Context(), m.Client()))
		assert.Len(t, tr.Stored, 30, "seed %d", seed)
	}
}
