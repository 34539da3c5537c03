package ptaastest_test

import (
	"cmp"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

func TestASeededFindingGetsALogThatCouldBeReal(t *testing.T) {
	a := start(t)
	const rated = "01 00:00 created; 01 01:00 likelihood_changed; 01 01:00 impact_changed; "
	for state, want := range map[ptaas.FindingState]string{
		"new":       strings.TrimSuffix(rated, "; "),
		"triaging":  rated + "01 01:00 triaging",
		"need_fix":  rated + "01 01:00 need_fix",
		"check_fix": rated + "01 01:00 need_fix; 21 00:00 check_fix",
		"valid_fix": rated + "01 01:00 need_fix; 20 00:00 check_fix; 21 00:00 valid_fix",
		"wont_fix":  rated + "01 01:00 need_fix; 21 00:00 wont_fix",
		"duplicate": rated + "01 01:00 triaging; 21 00:00 duplicate",
		"snoozed":   rated + "01 01:00 need_fix; 21 00:00 snoozed",
	} {
		var got []string
		for _, e := range a.AddFinding(ptaas.Finding{State: state, Severity: "high", CreatedAt: day(1).Time(), UpdatedAt: day(21).Time()}).Log {
			got = append(got, e.Timestamp.Format("02 15:04 ")+cmp.Or(string(e.Value.State), string(e.Action)))
		}
		assert.Equal(t, want, strings.Join(got, "; "))
	}
	given := []ptaas.LogEntry{{Action: "created", Timestamp: day(1).Time()}}
	assert.Equal(t, given, a.AddFinding(ptaas.Finding{State: "valid_fix", Log: given}).Log)
}

func TestCarryOver(t *testing.T) {
	a := start(t)
	in := a.inbox(hookURL)
	a.want(201, "POST /webhooks", strings.Replace(webhookBody, `["`, `["FINDING_PUBLISHED","FINDING_UPDATED","`, 1))
	original := a.AddFinding(ptaas.Finding{ID: "vl_1", Title: "XSS", Severity: "high", State: "check_fix"})
	shot := a.AddAttachment("vl_1", "a.png", []byte("png"))
	a.UpdateFinding("vl_1", func(f *ptaas.Finding) { f.Description = "<ServiceImageAttachment " + shot.ID + ">" })
	later := a.AddPentest(ptaas.Pentest{AssetID: original.AssetID})
	a.Advance(time.Hour)
	since := a.Now().Format(time.RFC3339)
	in.bodies = nil

	copied := a.CarryOver("vl_1", later.ID)

	assert.Equal(t, "vl_1 "+copied.ID, a.ids("/findings?sort=updated_at&updated_at_gte="+since))
	old, next := a.want(200, "GET /findings/vl_1"), a.want(200, "GET /findings/"+copied.ID+"?image_attachments_render_format=token")
	assert.Equal(t, []string{"carried_over", copied.ID, "carried_over"}, []string{old.at("/resource/state"), old.at("/resource/successor_id"), old.at("/resource/log/5/value")})
	assert.Equal(t, []string{"XSS", "high", "need_fix", "vl_1", later.ID, later.Tag + "_1", "need_fix"}, []string{
		next.at("/resource/title"), next.at("/resource/severity"), next.at("/resource/state"), next.at("/resource/predecessor_id"),
		next.at("/resource/pentest_id"), next.at("/resource/tag"), next.at("/resource/log/3/value"),
	})
	assert.Equal(t, "<ServiceImageAttachment "+next.at("/resource/attachments/0/id")+">", next.at("/resource/description"))
	assert.Equal(t, "png", a.anonymous().want(200, "GET "+next.at("/resource/attachments/0/download_url")).body)
	require.Len(t, in.bodies, 2)
	assert.Regexp(t, `FINDING_STATE_UPDATED.*"vl_1".*"current_state":"carried_over"`, in.bodies[0])
	assert.Regexp(t, `FINDING_PUBLISHED.*`+copied.ID, in.bodies[1])
}

func TestMisuseChangesNothing(t *testing.T) {
	t.Parallel()
	srv := ptaastest.New()
	defer srv.Close()
	assert.Panics(t, func() { srv.AddFinding(ptaas.Finding{ID: "vl_1", PredecessorID: "vl_0"}) })
	assert.Panics(t, func() {
		srv.AddFinding(ptaas.Finding{ID: "vl_1", Attachments: []ptaas.Attachment{{ID: "at_1"}, {ID: "at_1"}}})
	})
	pentests, err := srv.Client().Pentests.List(nil).Collect(t.Context())
	require.NoError(t, err)
	assert.Empty(t, pentests)

	f := srv.AddFinding(ptaas.Finding{ID: "vl_1", Attachments: []ptaas.Attachment{{ID: "at_1"}}})
	assert.Panics(t, func() { srv.UpdateFinding("vl_1", func(f *ptaas.Finding) { f.Attachments, f.Impact = nil, 6 }) })
	assert.Panics(t, func() { srv.CarryOver("vl_1", "pt_0") })
	assert.Panics(t, func() { srv.CarryOver("vl_1", f.PentestID) })
	require.NoError(t, srv.Client().Findings.DownloadAttachment(t.Context(), f, "at_1", io.Discard))
	srv.CarryOver("vl_1", srv.AddPentest(ptaas.Pentest{}).ID)
	assert.PanicsWithError(t, `ptaastest: CarryOver: the finding "vl_1" has already been carried over`, func() { srv.CarryOver("vl_1", srv.AddPentest(ptaas.Pentest{}).ID) })
}
