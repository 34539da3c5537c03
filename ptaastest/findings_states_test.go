package ptaastest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
)

func TestAChangeOfStateThroughTheAPI(t *testing.T) {
	a := start(t)
	in := a.inbox(hookURL)
	a.want(201, "POST /webhooks", webhookBody)
	a.AddFinding(ptaas.Finding{ID: "vl_1"})
	a.Advance(time.Hour)
	assert.JSONEq(t, `{"resource":{"current_state":"need_fix","possible_states":["check_fix","wont_fix"]}}`, a.want(200, "GET /findings/vl_1/possible_states").body)

	assert.Contains(t, a.want(422, "PATCH /findings/vl_1", `{"state":"valid_fix"}`).body, "[check_fix wont_fix]")
	a.want(422, "PATCH /findings/vl_1", `{}`)
	a.want(404, "PATCH /findings/vl_0", `{"state":"check_fix"}`)
	for range 2 {
		assert.Empty(t, a.want(204, "PATCH /findings/vl_1", `{"state":"check_fix"}`).body)
	}

	changed := a.want(200, "GET /findings?updated_at_gte=2026-01-01T01:00:00Z")
	assert.Equal(t, []string{"check_fix", "check_fix"}, []string{changed.at("/data/0/resource/state"), changed.at("/data/0/resource/log/2/value")})
	require.Len(t, in.bodies, 2)
	assert.Contains(t, in.bodies[1], `"details":{"previous_state":"need_fix","current_state":"check_fix"}`)
}
