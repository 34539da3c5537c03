package demo

import (
	"bytes"
	"image/png"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

func TestTheDataSuitsAReportATrackerAndADownload(t *testing.T) {
	t.Parallel()
	srv := ptaastest.NewServer(t)
	Seed(srv)
	client := srv.Client()
	findings, err := client.Findings.List(nil).Collect(t.Context())
	require.NoError(t, err)
	require.Len(t, findings, FirstOrgFindings)

	var rated, carried int
	for _, f := range findings {
		assert.Regexp(t, `^[A-Z][\pL -]+$`, f.Title)
		rated += len(f.CVSSs)
		assert.Equal(t, f.State == ptaas.FindingStateCarriedOver, f.SuccessorID != "")
		if f.PredecessorID != "" {
			carried++
		}
		assert.True(t, f.UpdatedAt.Before(srv.Now()))
		if f.State == ptaas.FindingStateNeedFix {
			assert.WithinDuration(t, f.CreatedAt, f.Log[len(f.Log)-1].Timestamp, time.Hour, "it has been open since it was found")
		}
	}
	assert.Greater(t, rated, 2500)
	assert.Greater(t, carried, 100)

	var file bytes.Buffer
	require.NoError(t, client.Findings.DownloadAttachment(t.Context(), findings[0], findings[0].Attachments[0].ID, &file))
	_, err = png.Decode(&file)
	require.NoError(t, err)
}

// Tests in other languages may name these ids.
func TestTheIDsStayTheSame(t *testing.T) {
	t.Parallel()
	srv := ptaastest.NewServer(t)
	orgs := Seed(srv)
	assert.Equal(t, "or_jjwDYT72sQqJXZjKK2jI0p", orgs[1].OrgID())
	for i, id := range []string{"vl_s0KJyiIjte87ebFN9iFnFy", "vl_nwJiRrgyhIzKKW0Rn1nq5a"} {
		var last *ptaas.Finding
		for page, err := range orgs[i].Client().Findings.List(nil).Pages(t.Context()) {
			require.NoError(t, err)
			last = page.Items[len(page.Items)-1]
		}
		assert.Equal(t, id, last.ID)
	}
	pentest, err := srv.Client().Pentests.Get(t.Context(), "pt_a1pcKJ2gJITAKNrC915Wcq")
	require.NoError(t, err)
	assert.Equal(t, "as_IDLvgYG8WkKI4iqBXJNua8", pentest.AssetID)
}

func TestTheDataShowsTheWholeService(t *testing.T) {
	t.Parallel()
	srv := ptaastest.NewServer(t)
	Seed(srv)
	client, ctx := srv.Client(), t.Context()
	reviewed, err := client.EngagementFindings.List(nil).Collect(ctx)
	require.NoError(t, err)
	assert.Len(t, reviewed, 7)
	scanned, err := client.DASTFindings.List(nil).Collect(ctx)
	require.NoError(t, err)
	assert.Len(t, scanned, 4)
	comments, err := client.Comments.List(ctx, "vl_cchy5sEuJWzbo4sxRXlALj")
	require.NoError(t, err)
	assert.Len(t, comments, 2)
}
