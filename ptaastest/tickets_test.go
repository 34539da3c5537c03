package ptaastest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ptaas/ptaas"
)

const (
	tickets   = "/external_ticket_references"
	reference = `{"title":"SEC-1","reference_type":"jira","external_url":"https://jira.test/1","external_id":"1","finding_id":"vl_1"}`
)

func TestTickets(t *testing.T) {
	a := start(t)
	a.want(422, "POST "+tickets, reference)
	a.AddFinding(ptaas.Finding{ID: "vl_1"})
	a.AddEngagementFinding(ptaas.EngagementFinding{ID: "scrf_1"})
	a.want(422, "POST "+tickets, `{"finding_id":"vl_1"}`)
	first, second := a.want(201, "POST "+tickets, reference).at("/resource/id"), a.want(201, "POST "+tickets, reference).at("/resource/id")

	assert.JSONEq(t, `{"resource":{"id":"`+second+`","title":"SEC-1","ticketing_system":"jira","external_url":"https://jira.test/1","external_id":"12","finding_id":"scrf_1"}}`,
		a.want(200, "PATCH "+tickets+"/"+second, `{"external_id":"12","finding_id":"scrf_1","ticketing_system":"github"}`).body)
	for search, want := range map[string]string{
		`{}`: first + " " + second, `{"findings":[]}`: "", `{"findings":[{"id":"vl_1"}]}`: first, `{"external_id":"1"}`: first,
		`{"ticketing_system":"jira","external_id":"12"}`: second, `{"ticketing_system":"github"}`: "",
	} {
		assert.Equal(t, want, a.want(200, "POST "+tickets+"/search", search).ids(), search)
	}
	plain := a.with("Content-Type", "application/json")
	plain.want(201, "POST "+tickets, reference)
	plain.want(406, "PATCH "+tickets+"/"+first, `{"title":"SEC-2"}`)
	other := a.with("X-Org-Token", a.AddOrg("Other").OrgToken())
	assert.JSONEq(t, `{"data":[]}`, other.want(200, "POST "+tickets+"/search", `{}`).body)
	other.want(403, "DELETE "+tickets+"/"+first)
	a.want(405, "GET "+tickets+"/"+first)
	a.want(204, "DELETE "+tickets+"/"+first)
	a.want(404, "DELETE "+tickets+"/"+first)
}
