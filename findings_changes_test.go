package ptaas_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/listmodel"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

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
		"created with different filters": try(m.Client(), ptaas.FindingChangesOptions{AssetID: "as_1"}),
		"a different organization token": try(m.Client(ptaas.WithOrgToken("other")), tr.Options),
		"Overlap is negative":            try(m.Client(), ptaas.FindingChangesOptions{Overlap: -1}),
		"WithQuery cannot be used":       try(m.Client(), tr.Options, ptaas.WithQuery("state", "new")),
		"no Date header":                 try(wiretest.New(t, wiretest.Reply(200, wiretest.PageOf(""), "Date", "")).Client(), tr.Options),
		"another origin":                 try(wiretest.New(t, wiretest.Page("https://evil.test/findings?cursor=c")).Client(), tr.Options),
		"403 Forbidden":                  try(wiretest.New(t, wiretest.Reply(403, "")).Client(), tr.Options),
	} {
		require.ErrorContains(t, err, want)
		assert.Equal(t, strings.Contains(err.Error(), "was created with"), errors.Is(err, ptaas.ErrCheckpointMismatch), want)
	}
	assert.Len(t, m.Queries, 1)
}
