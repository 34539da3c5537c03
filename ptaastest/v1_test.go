package ptaastest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ptaas/ptaas"
)

func TestV1ShowsTheSameObjectsUnderOtherIDs(t *testing.T) {
	a := start(t)
	a.fullFinding()
	a.SetFindingState("vl_1", "out_of_scope")
	a.AddAttachment("as_1", "a.txt", []byte("content"))
	a.AddFinding(ptaas.Finding{PentestID: a.AddPentest(ptaas.Pentest{}).ID})
	old := a.v1()

	orgs, assets := old.want(200, "GET /orgs"), old.want(200, "GET /assets")
	assert.Equal(t, typeV1, orgs.header.Get("Content-Type"))
	assert.Regexp(t, `^or_\w{7}$`, orgs.ids())
	assert.Equal(t, a.V1OrgToken(), orgs.at("/data/0/resource/token"))
	assert.Regexp(t, `^att_\w{7}$`, assets.at("/data/0/resource/attachments/0/token"))
	assert.Equal(t, "content", a.anonymous().want(200, "GET "+assets.at("/data/0/resource/attachments/0/download_url")).body)

	assetID := assets.at("/data/0/resource/id")
	pentests := old.want(200, "GET /pentests?asset="+assetID)
	assert.Regexp(t, `^as_\w{7} pt_\w{7}$`, assetID+" "+pentests.ids())
	assert.Equal(t, assetID, pentests.at("/data/0/resource/asset_id"))
	assert.NotContains(t, pentests.body, "testing_type")

	findings := old.want(200, "GET /findings?pentest="+pentests.ids())
	assert.Regexp(t, `^vu_\w{7}$`, findings.ids())
	assert.Equal(t, findings.ids(), old.ids("/findings?asset="+assetID))
	assert.Equal(t, "XSS", findings.at("/data/0/resource/title"))
	assert.Equal(t, "invalid", findings.at("/data/0/resource/state"))
	assert.NotContains(t, findings.body, "updated_at")

	old.want(404, "GET /pentests?asset=as_1")
	assert.Empty(t, old.ids("/findings?pentest=pt_1"))
	a.want(404, "GET /assets/"+assetID)
}

func TestV1Events(t *testing.T) {
	a := start(t)
	f := a.AddFinding(ptaas.Finding{PentestID: a.AddPentest(ptaas.Pentest{State: "new"}).ID, State: "new"})
	assert.Empty(t, a.v1().ids("/events"), "seeding makes none")

	a.SetFindingState(f.ID, "triaging")
	a.want(204, "DELETE /pentests/"+f.PentestID)

	assert.JSONEq(t, `{"pagination":{"next_page":null,"prev_page":null},"data":[
		{"resource":{"id":"6","action":"finding_created","subject":{"id":"5","type":"vulnerability"},"timestamp":"2026-01-01T00:00:00.001Z"}},
		{"resource":{"id":"7","action":"pentest_deleted","subject":{"id":"3","type":"program"},"timestamp":"2026-01-01T00:00:00.001Z"}}]}`,
		a.v1().want(200, "GET /events").body)
}

func TestRefreshRevokesTheOldToken(t *testing.T) {
	a := start(t)
	second := a.AddToken("CI")
	tokens := a.v1().want(200, "GET /tokens")
	id := tokens.at("/data/0/resource/id")
	assert.Regexp(t, `^api_\w{22}$`, id)
	assert.Equal(t, string(second.Secret[len(second.Secret)-4:]), tokens.at("/data/1/resource/last_characters"))
	assert.NotContains(t, tokens.body, "secret")
	a.v1().want(404, "POST /tokens/api_0/refresh")

	got := a.v1().want(201, "POST /tokens/"+id+"/refresh")

	assert.JSONEq(t, `{"id":"`+id+`","secret":"`+a.APIToken()+`","name":"Default","expire_at":null}`, got.body)
	a.want(401, "GET /orgs")
	a.with("Authorization", "Bearer "+a.APIToken()).want(200, "GET /orgs")
	a.with("Authorization", "Bearer "+string(second.Secret)).want(200, "GET /orgs")
}
