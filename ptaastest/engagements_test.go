package ptaastest_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
)

func TestEngagements(t *testing.T) {
	a := start(t)
	in := a.inbox(hookURL)
	a.want(201, "POST /webhooks", strings.Replace(webhookBody, `["FINDING`, `["ENGAGEMENT_FINDING_PUBLISHED","ENGAGEMENT_FINDING`, 1))
	review := a.AddEngagement(ptaas.Engagement{StartDate: day(2)})
	risk := a.AddEngagement(ptaas.Engagement{EngagementType: "digital_risk_assessment", StartDate: day(1), Activities: []byte(`["osint"]`)})
	low := a.AddEngagementFinding(ptaas.EngagementFinding{Severity: "low", State: "new"})
	high := a.AddEngagementFinding(ptaas.EngagementFinding{EngagementID: risk.ID, Impact: 5, Likelihood: 4})
	assert.Regexp(t, `^scr_\w+ dra_\w+ scrf_\w+ draf_\w+ #DRA1002_1$`, strings.Join([]string{review.ID, risk.ID, low.ID, high.ID, high.Tag}, " "))

	assert.Equal(t, risk.ID+" "+review.ID, a.ids("/engagements?sort=start_date"))
	assert.Equal(t, "osint", a.want(200, "GET /engagements/"+risk.ID).at("/data/resource/activities/0"))
	first := a.want(200, "GET /engagement_findings?sort=-severity&limit=1")
	assert.Equal(t, []string{high.ID, low.ID, ""}, []string{first.ids(), a.ids(first.next()), a.ids("/findings")})
	a.want(400, "GET /engagements?sort=title")

	a.SetEngagementFindingState(low.ID, "need_fix")
	a.want(422, "PATCH /engagement_findings/"+low.ID, `{"state":"new"}`)
	assert.Equal(t, "wont_fix", a.want(200, "PATCH /engagement_findings/"+low.ID, `{"state":"wont_fix"}`).at("/data/resource/state"))
	assert.Equal(t, high.ID+" "+low.ID, a.ids("/engagement_findings?sort=updated_at"))
	require.Len(t, in.bodies, 4)
	assert.Contains(t, in.bodies[1], "ENGAGEMENT_FINDING_PUBLISHED")
	assert.Contains(t, in.bodies[3], `"ENGAGEMENT_FINDING_STATE_UPDATED","subject":{"id":"`+low.ID+`","type":"ENGAGEMENT_FINDING","associations":{"engagement_id":"`+review.ID+`"}}`)

	var file strings.Builder
	require.NoError(t, a.Client().EngagementFindings.DownloadAttachment(t.Context(), low, a.AddAttachment(low.ID, "a", []byte("png")).ID, &file))
	assert.Equal(t, "png", file.String())
}
