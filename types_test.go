package ptaas_test

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	v1 "github.com/ptaas/ptaas/v1"
)

type stored struct {
	Org       *ptaas.Org
	Asset     *ptaas.Asset
	Pentest   *ptaas.Pentest
	Report    *ptaas.PentestReport
	Finding   *ptaas.Finding
	Webhook   *ptaas.Webhook
	Event     *ptaas.Event
	V1Org     *v1.Org
	V1Asset   *v1.Asset
	V1Pentest *v1.Pentest
	V1Finding *v1.Finding
	V1Event   *v1.Event
	V1Token   *v1.Token
}

var everyResource = stored{
	wiretest.WantOrg, wiretest.WantAsset, wiretest.WantPentest, wiretest.WantReport, wiretest.WantFinding, wiretest.WantWebhook,
	&ptaas.Event{
		ID: "eve_1", Action: ptaas.EventFindingStateUpdated, Details: []byte("7"), Timestamp: wiretest.WantFinding.UpdatedAt,
		Subject: ptaas.EventSubject{ID: "vl_1", Type: ptaas.SubjectTypeFinding, Associations: ptaas.EventAssociations{PentestID: "pt_1", AssetID: "as_1", EngagementID: "scr_1"}},
	},
	(*v1.Org)(wiretest.WantOrg),
	&v1.Asset{ID: "as_1", Attachments: []v1.Attachment{{Token: "att_1", DownloadURL: "https://f.test/1"}}, WebURL: wiretest.WebURL},
	&v1.Pentest{ID: "pt_1", StartDate: wiretest.March(8), WebURL: wiretest.WebURL},
	&v1.Finding{ID: "vu_1", Log: wiretest.WantFinding.Log, WebURL: wiretest.WebURL},
	&v1.Event{ID: "1", Action: v1.EventCommentCreated, Subject: v1.EventSubject{ID: "2", Type: v1.SubjectTypeComment}, Timestamp: wiretest.WantFinding.UpdatedAt},
	&v1.Token{ID: "api_1", Name: "CI", LastCharacters: "-one", Secret: "new-one"},
}

func TestResourcesSurviveEncodingJSON(t *testing.T) {
	t.Parallel()
	zeros := stored{Pentest: &ptaas.Pentest{}, Report: &ptaas.PentestReport{}, Finding: &ptaas.Finding{Log: []ptaas.LogEntry{{}}}, Event: &ptaas.Event{}}
	for _, want := range []stored{everyResource, zeros} {
		data, err := json.Marshal(want)
		require.NoError(t, err)
		var got stored
		require.NoError(t, json.Unmarshal(data, &got))
		assert.Equal(t, want, got)
	}
}

// The file is what the first release wrote. It must never be regenerated.
func TestStoredResourcesOpenWhole(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile("testdata/resources-1.json")
	require.NoError(t, err)
	var got stored
	require.NoError(t, json.Unmarshal(data, &got))
	assert.Equal(t, everyResource, got)
}

func TestDescIsIdempotent(t *testing.T) {
	t.Parallel()
	assert.Equal(t, ptaas.FindingSort("-impact"), ptaas.FindingSortImpact.Desc().Desc())
	assert.Empty(t, ptaas.FindingSort("").Desc())
}

func TestDate(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"Mar 8 2024", "Mar 08 2024", " mar  8, 2024 ", "March 8 2024", "2024-03-08", "2024-3-8", "2024/03/08", "8 Mar 2024", "2024-03-08T23:30:00-08:00"} {
		got, err := ptaas.ParseDate(text)
		require.NoError(t, err, text)
		assert.Equal(t, wiretest.March(8), got, text)
	}
	for _, text := range []string{"03/08/2024", "Feb 30 2024", "2024-13-01", "soon"} {
		require.ErrorContains(t, wiretest.ErrOf(ptaas.ParseDate(text)), "not a date", text)
	}
	assert.Equal(t, "2024-03-08", wiretest.March(8).String())
	assert.Equal(t, wiretest.Instant("2024-03-08T00:00:00Z"), wiretest.March(8).Time())
	assert.Equal(t, wiretest.March(8), ptaas.DateOf(wiretest.Instant("2024-03-08T00:30:00+09:00")))

	zero, err := ptaas.ParseDate("")
	require.NoError(t, err)
	assert.True(t, zero.IsZero())
	assert.Empty(t, zero.String())
	assert.Equal(t, time.Time{}, zero.Time())
}
