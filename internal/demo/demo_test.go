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
