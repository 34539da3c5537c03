package changes_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas/internal/testing/listmodel"
)

// randomModel has ties of every kind, and finer times than it shows.
func randomModel(random *rand.Rand) *listmodel.Updating {
	spread := func() func() time.Time {
		steps := []int{1, 2, 5, 1000}[random.IntN(4)]
		return func() time.Time {
			return listmodel.LongAgo.Add(time.Duration(random.IntN(steps))*time.Millisecond + time.Duration(random.IntN(1000))*time.Microsecond)
		}
	}
	created, updated := spread(), spread()
	return listmodel.NewUpdating().Add(random.IntN(50), func(int) (time.Time, time.Time) { return created().Add(-time.Hour), updated() })
}

// churn edits, deletes and adds rows. An edit may commit up to 50 seconds late.
type churn struct {
	*listmodel.Updating
	random  *rand.Rand
	left    int
	pending []lateEdit
}

type lateEdit struct {
	id             string
	stamp, visible time.Time
}

func (c *churn) step() {
	c.Now = c.Now.Add(time.Duration(c.random.IntN(8_000_000)) * time.Microsecond)
	for ; c.left > 0 && len(c.Rows) > 0 && c.random.IntN(2) == 0; c.left-- {
		switch i := c.random.IntN(len(c.Rows)); c.random.IntN(5) {
		case 0:
			c.Rows = slices.Delete(c.Rows, i, i+1)
		case 1:
			c.Rows = append(c.Rows, listmodel.UpdatingRow{ID: c.Now.String() + time.Duration(c.left).String(), Created: c.Now, Updated: c.Now})
		case 2: // A bulk edit, which makes new ties.
			for _, r := range c.Rows[i:min(i+8, len(c.Rows))] {
				c.pending = append(c.pending, lateEdit{r.ID, c.Now, c.Now})
			}
		default:
			c.pending = append(c.pending, lateEdit{c.Rows[i].ID, c.Now, c.Now.Add(time.Duration(c.random.IntN(51)) * time.Second)})
		}
	}
	c.pending = slices.DeleteFunc(c.pending, func(e lateEdit) bool {
		if e.visible.After(c.Now) {
			return false
		}
		if i := slices.IndexFunc(c.Rows, func(r listmodel.UpdatingRow) bool { return r.ID == e.id }); i >= 0 {
			c.Rows[i].Version++
			c.Rows[i].Updated = slices.MaxFunc([]time.Time{c.Rows[i].Updated, e.stamp}, time.Time.Compare)
		}
		return true
	})
}

// crashyRun stops at a random batch: before storing it, before saving its checkpoint, or after.
func crashyRun(t *testing.T, tr *listmodel.Tracker, m *listmodel.Updating, random *rand.Rand) {
	t.Helper()
	for batch, err := range m.Client().Findings.Changes(t.Context(), tr.Checkpoint, &tr.Options) {
		require.NoError(t, err)
		crash := random.IntN(30)
		if crash == 0 {
			return
		}
		tr.Store(batch.Findings)
		if crash == 1 {
			return
		}
		require.NoError(t, tr.Checkpoint.UnmarshalText([]byte(batch.Checkpoint.String())))
		if crash == 2 {
			return
		}
	}
}

func TestChangesLosesNothing(t *testing.T) {
	t.Parallel()
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		m, tr := randomModel(random), listmodel.NewTracker(1+random.IntN(8))
		c := &churn{Updating: m, random: random, left: 25}
		m.Between, m.Rounds, m.Cuts = c.step, seed%3 == 0, seed%4 == 0
		m.Snaps = seed%4 == 1
		for range 5 {
			crashyRun(t, tr, m, random)
		}

		c.left, m.Now = 0, m.Now.Add(time.Minute) // Things settle.
		require.NoError(t, tr.Run(t.Context(), m.Client()), "seed %d", seed)
		require.Empty(t, m.Lost(tr.Stored), "a quiet loss with seed %d", seed)
	}
}

func TestChangesLosesNothingQuietlyToABrokenService(t *testing.T) {
	t.Parallel()
	for name, breakIt := range map[string]func(*listmodel.Updating, *rand.Rand){
		"ignores sort":           func(m *listmodel.Updating, _ *rand.Rand) { m.Ignored = []string{"sort"} },
		"ignores updated_at_gte": func(m *listmodel.Updating, _ *rand.Rand) { m.Ignored = []string{"updated_at_gte"} },
		"ignores updated_at_lte": func(m *listmodel.Updating, _ *rand.Rand) { m.Ignored = []string{"updated_at_lte"} },
		"ignores created_at":     func(m *listmodel.Updating, _ *rand.Rand) { m.Ignored = []string{"created_at_gte", "created_at_lte"} },
		"ignores sort, and the first pages look sorted": func(m *listmodel.Updating, _ *rand.Rand) {
			m.Ignored = []string{"sort"}
			slices.SortFunc(m.Rows[:len(m.Rows)*3/4], func(a, b listmodel.UpdatingRow) int { return a.Updated.Compare(b.Updated) })
		},
		"orders ties anew": func(m *listmodel.Updating, random *rand.Rand) {
			m.Shuffle = random
			for i, r := range m.Rows {
				m.Rows[i].Created, m.Rows[i].Updated = r.Created.Truncate(time.Millisecond), r.Updated.Truncate(time.Millisecond)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			refusals := 0
			for seed := range uint64(60) {
				random := rand.New(rand.NewPCG(seed, 1))
				m, tr := randomModel(random), listmodel.NewTracker(1+random.IntN(8))
				breakIt(m, random)
				if err := tr.Run(t.Context(), m.Client()); err != nil {
					require.ErrorContains(t, err, "so changes could be missed")
					refusals++
				} else {
					require.Empty(t, m.Lost(tr.Stored), "a quiet loss with seed %d", seed)
				}
			}
			require.Positive(t, refusals)
		})
	}
}
