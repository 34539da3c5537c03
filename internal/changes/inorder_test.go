package changes_test

import (
	"math/rand/v2"
	"net/http"
	"net/url"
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
