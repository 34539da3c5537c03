package ptaastest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ptaas/ptaas"
)

// fullFinding has every field that can be seeded. It belongs to pt_1 and as_1.
func (a api) fullFinding() *ptaas.Finding {
	a.AddPentest(ptaas.Pentest{ID: "pt_1", AssetID: a.AddAsset(ptaas.Asset{ID: "as_1"}).ID})
	return a.AddFinding(ptaas.Finding{
		ID: "vl_1", Title: "XSS", Description: "a", TypeCategory: "b", Labels: []ptaas.Label{{Name: "c"}}, Impact: 5, Likelihood: 4,
		AffectedTargets: []string{"d"}, ProofOfConcept: "e", SeverityJustification: "f", SuggestedFix: "g", Prerequisites: "h", HTTPRequest: "i",
		Attachments: []ptaas.Attachment{{ID: "at_1", FileName: "j", DownloadURL: "https://f.test/k"}}, RefKey: "l", WebURL: "https://ui.test/1",
		CVSSs: []ptaas.CVSS{{Score: 5.3, Severity: "Medium", Vector: "m", Version: "3.1"}}, CWEs: []ptaas.CWE{{ID: 79, Name: "n"}},
	})
}

func TestFindingOnTheWire(t *testing.T) {
	a := start(t)
	a.fullFinding()
	a.Advance(time.Hour)
	a.SetFindingState("vl_1", "check_fix")
	a.AddFinding(ptaas.Finding{ID: "vl_2", PredecessorID: "vl_1", State: "new", WebURL: "https://ui.test/2"})

	const full = `{"links":{"ui":{"url":"https://ui.test/1"}},"resource":{"id":"vl_1","tag":"#PT1001_1","title":"XSS","description":"a","type_category":"b",
		"labels":[{"name":"c"}],"impact":5,"likelihood":4,"severity":"high","affected_targets":["d"],"proof_of_concept":"e","severity_justification":"f",
		"suggested_fix":"g","prerequisites":"h","http_request":"i","pentest_id":"pt_1","asset_id":"as_1","log":[
			{"action":"created","timestamp":"2026-01-01T00:00:00.000Z"},
			{"action":"likelihood_changed","value":4,"timestamp":"2026-01-01T00:00:00.000Z"},
			{"action":"impact_changed","value":5,"timestamp":"2026-01-01T00:00:00.000Z"},
			{"action":"state_changed","value":"need_fix","timestamp":"2026-01-01T00:00:00.000Z"},
			{"action":"state_changed","value":"check_fix","timestamp":"2026-01-01T01:00:00.000Z"}],
		"state":"check_fix","created_at":"2026-01-01T00:00:00.000Z","updated_at":"2026-01-01T01:00:00.000Z",
		"attachments":[{"id":"at_1","file_name":"j","download_url":"https://f.test/k"}],
		"cvsss":[{"score":5.3,"severity":"Medium","vector":"m","version":"3.1"}],"cwes":[{"id":79,"name":"n"}],
		"ref_key":"l","predecessor_id":null,"successor_id":"vl_2"}}`
	const bare = `{"links":{"ui":{"url":"https://ui.test/2"}},"resource":{"id":"vl_2","tag":"#PT1001_2","title":"Finding #PT1001_2","description":"",
		"type_category":"","labels":[],"impact":null,"likelihood":null,"severity":null,"affected_targets":[],"proof_of_concept":"","suggested_fix":"",
		"pentest_id":"pt_1","asset_id":"as_1","log":[{"action":"created","timestamp":"2026-01-01T01:00:00.001Z"}],"state":"new",
		"created_at":"2026-01-01T01:00:00.001Z","updated_at":"2026-01-01T01:00:00.001Z","attachments":[],"cvsss":[],"cwes":[],
		"ref_key":"","predecessor_id":"vl_1","successor_id":null}}`
	assert.JSONEq(t, full, a.want(200, "GET /findings/vl_1").body)
	assert.JSONEq(t, `{"data":[`+full+`,`+bare+`],"pagination":{"next_page":null,"prev_page":null}}`, a.want(200, "GET /findings").body)
}

func TestFindingQueries(t *testing.T) {
	a := start(t)
	other := a.AddPentest(ptaas.Pentest{})
	a.AddPentest(ptaas.Pentest{ID: "pt_1", AssetID: a.AddAsset(ptaas.Asset{ID: "as_1"}).ID})
	x, y := ptaas.Label{Name: "x"}, ptaas.Label{Name: "y"}
	a.AddFinding(ptaas.Finding{ID: "a", PentestID: "pt_1", Impact: 4, Likelihood: 4, State: "valid_fix", Labels: []ptaas.Label{x}, CreatedAt: march(3), UpdatedAt: march(4)})
	a.AddFinding(ptaas.Finding{ID: "b", PentestID: other.ID, Impact: 5, Likelihood: 1, State: "check_fix", Labels: []ptaas.Label{y, x}, CreatedAt: march(1), UpdatedAt: march(6)})
	a.AddFinding(ptaas.Finding{ID: "c", AssetID: "as_1", Impact: 1, Likelihood: 2, CreatedAt: march(2), UpdatedAt: march(5).Add(500 * time.Microsecond)})
	for query, want := range map[string]string{
		"pentest=pt_1": "a c", "asset=" + other.AssetID: "b", "asset=as_2": "", "state=need_fix": "c", "severity=high": "a", "pentest=pt_1&severity=medium": "",
		"labels_contains_all[]=x": "a b", "labels_contains_all[]=x&labels_contains_all[]=y": "b",
		"created_at_gte=2024-03-02T00:00:00Z": "a c", "created_at_lte=2024-03-02T01:00:00%2B01:00": "b c",
		"updated_at_gte=2024-03-06T00:00:00.000Z": "b", "updated_at_lte=2024-03-05T00:00:00Z": "a", "updated_at_lte=2024-03-05T00:00:00.000999Z": "a c",
		"sort=severity": "c b a", "sort=-severity": "a b c", "sort=impact": "c a b", "sort=-impact": "b a c", "sort=state": "b c a", "sort=-state": "a c b",
		"sort=created_at": "b c a", "sort=-created_at": "a c b", "sort=updated_at": "a c b", "sort=-updated_at": "b c a",
	} {
		assert.Equal(t, want, a.ids("/findings?"+query), query)
	}
}

func TestImageFormats(t *testing.T) {
	a := start(t)
	a.AddFinding(ptaas.Finding{ID: "vl_1"})
	var token string
	a.UpdateFinding("vl_1", func(f *ptaas.Finding) {
		token = "<ServiceImageAttachment " + a.AddAttachment("vl_1", "a.png", []byte("png")).ID + ">"
		f.ProofOfConcept = "See " + token
	})

	got := a.want(200, "GET /findings/vl_1")
	url := got.at("/resource/attachments/0/download_url")
	assert.Regexp(t, `^See !\[a.png\]\(https://api.test/v1/attachments/att_\w+/preview\)$`, got.at("/resource/proof_of_concept"))
	assert.Equal(t, "png", a.anonymous().want(200, "GET "+url).body)
	assert.Equal(t, "See "+token, a.want(200, "GET /findings/vl_1?image_attachments_render_format=token").at("/resource/proof_of_concept"))
	assert.Equal(t, "See "+token, a.want(200, "GET /findings?image_attachments_render_format=token").at("/data/0/resource/proof_of_concept"))
}

func TestUpdateFindingRatesAndLogs(t *testing.T) {
	a := start(t)
	a.fullFinding()
	a.UpdateFinding("vl_1", func(f *ptaas.Finding) { f.Likelihood = 5 })
	got := a.want(200, "GET /findings/vl_1")
	assert.Equal(t, "critical", got.at("/resource/severity"))
	assert.Equal(t, "likelihood_changed", got.at("/resource/log/4/action"))
	assert.Equal(t, "2026-01-01T00:00:00.001Z", got.at("/resource/updated_at"))

	a.UpdateFinding("vl_1", func(f *ptaas.Finding) { f.Impact, f.Severity, f.UpdatedAt = 4, "low", march(1) })
	got = a.want(200, "GET /findings/vl_1")
	assert.Equal(t, "low", got.at("/resource/severity"))
	assert.Equal(t, "2024-03-01T00:00:00.000Z", got.at("/resource/updated_at"))
}

func TestUpdateFindingCanNest(t *testing.T) {
	a := start(t)
	a.AddFinding(ptaas.Finding{ID: "vl_1", CreatedAt: a.Now().Add(time.Hour)})
	a.UpdateFinding("vl_1", func(f *ptaas.Finding) {
		a.UpdateFinding("vl_1", func(f *ptaas.Finding) { f.RefKey = "inner" })
		f.Title = "outer"
	})
	got := a.want(200, "GET /findings/vl_1")
	assert.Equal(t, "inner outer", got.at("/resource/ref_key")+" "+got.at("/resource/title"))
	assert.Equal(t, "2026-01-01T01:00:00.002Z", got.at("/resource/updated_at"), "it never goes back")
}
