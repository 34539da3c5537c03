package ptaastest_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

func TestValuesAndFieldsBeyondTheSpecification(t *testing.T) {
	a := start(t)
	extra := map[string]json.RawMessage{"big": []byte("12345678901234567890123")}
	a.AddAsset(ptaas.Asset{ID: "as_1", Extra: extra})
	a.AddPentest(ptaas.Pentest{ID: "pt_1", Extra: extra})
	a.AddFinding(ptaas.Finding{ID: "vl_1", Extra: extra, CVEs: []ptaas.CVE{{ID: "CVE-1", ThreatIntel: []byte(`{"kev":true}`)}}})
	a.AddEngagement(ptaas.Engagement{Extra: extra})
	a.AddEngagementFinding(ptaas.EngagementFinding{Extra: extra})
	extra["big"][0] = '9'
	for _, list := range []string{"/assets", "/pentests", "/findings", "/engagements", "/engagement_findings"} {
		assert.Contains(t, a.want(200, "GET "+list).body, `,"big":12345678901234567890123},"links"`)
	}
	assert.Contains(t, a.want(200, "GET /findings/vl_1").body, `"cves":[{"cve_id":"CVE-1","threat_intel":{"kev":true}}]`)

	a.want(201, "POST /assets", `{"title":"App","asset_type":"desktop"}`)
	a.want(201, "POST /pentests", pentestBody(`,"testing_type":"autonomous"`))
	in := a.inbox(hookURL)
	a.want(201, "POST /webhooks", strings.Replace(webhookBody, "FINDING_STATE_UPDATED", "FINDING_COMMENT_CREATED", 1))
	a.Emit(ptaas.Event{Action: ptaas.EventDASTFindingFixed})
	a.Emit(ptaas.Event{Action: ptaas.EventFindingCommentCreated, Subject: ptaas.EventSubject{Associations: ptaas.EventAssociations{FindingID: "vl_1"}}})
	require.Len(t, in.bodies, 2)
	assert.Contains(t, in.bodies[1], `"type":"FINDING_COMMENT","associations":{"finding_id":"vl_1"}`)

	srv := ptaastest.New()
	defer srv.Close()
	assert.Panics(t, func() { srv.AddFinding(ptaas.Finding{Extra: map[string]json.RawMessage{"title": []byte(`"x"`)}}) })
	assert.Panics(t, func() { srv.AddAsset(ptaas.Asset{Extra: map[string]json.RawMessage{"x": []byte(`{`)}}) })
}
