package ptaas_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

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
		m.between, m.rounds = c.step, seed%3 == 0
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
