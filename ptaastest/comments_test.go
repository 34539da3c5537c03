package ptaastest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
)

func TestComments(t *testing.T) {
	a := start(t)
	in := a.subscribe(`"FINDING_COMMENT_CREATED","FINDING_COMMENT_UPDATED","FINDING_COMMENT_DELETED"`)
	a.AddFinding(ptaas.Finding{ID: "vl_1"})
	a.AddFinding(ptaas.Finding{ID: "vl_2"})
	a.AddComment("vl_2", ptaas.Comment{ID: "cm_1", Body: "Still there"})

	a.want(422, "POST /findings/vl_1/comments", `{"body":" "}`)
	created := a.want(201, "POST /findings/vl_1/comments", `{"body":" <b> ","source_system":"jira","external_comment_id":"7"}`)
	id := created.at("/resource/token")
	assert.JSONEq(t, `{"resource":{"token":"`+id+`","type":"human_comment","body":" <b> ","rendered_body":"<p> &lt;b&gt; </p>","edited":false,
		"created_at":"2026-01-01T00:00:00.001Z","updated_at":"2026-01-01T00:00:00.001Z","deleted_at":null,"user":{"username":"api","image":null},
		"author_name":null,"author_email":null,"source_system":"jira","external_comment_id":"7"}}`, created.body)
	a.want(404, "GET /findings/vl_2/comments/"+id)

	a.want(422, "PATCH /findings/vl_1/comments/"+id, `{}`)
	assert.Regexp(t, `"body":"Again".*"source_system":"jira".*"edited":true`, a.want(200, "PATCH /findings/vl_1/comments/"+id, `{"body":"Again"}`).body)
	a.want(204, "DELETE /findings/vl_1/comments/"+id)
	a.want(404, "DELETE /findings/vl_1/comments/"+id)
	list := a.want(200, "GET /findings/vl_1/comments")
	assert.Equal(t, []string{id, "This comment was deleted.", ""}, []string{list.at("/data/0/resource/token"), list.at("/data/0/resource/body"), list.at("/data/1/resource/token")})

	require.Len(t, in.bodies, 4)
	assert.Equal(t, []string{"vl_2", "Still there"}, []string{a.event(in, 0).at("/subject/associations/finding_id"), a.event(in, 0).at("/details/body")})
	assert.Equal(t, "jira", a.event(in, 1).at("/details/source_system"), "the echo")
	assert.Contains(t, in.bodies[3], `"details":{"token":"`+id+`","deleted_at":"2026-01-01T00:00:00.001Z","finding_id":"vl_1","external_comment_id":"7"}`)
	assert.Equal(t, "vl_1", a.event(in, 1).at("/details/finding_id"))
}
