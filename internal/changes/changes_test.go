package changes_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/listmodel"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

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
		refuses(t, m, "in a different order on each request")
	})
}

func TestChangesRefusesCursorsThatLoop(t *testing.T) {
	t.Parallel()
	client := wiretest.New(t, wiretest.Page("/findings?cursor=c1")).Client()
	require.ErrorContains(t, listmodel.NewTracker(3).Run(t.Context(), client), "form a loop")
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
