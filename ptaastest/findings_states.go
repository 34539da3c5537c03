package ptaastest

import (
	"net/http"
	"slices"

	"github.com/ptaas/ptaas"
)

// moves lists the states that the API lets a finding go to from each state. Only those from
// invalid, need_fix and check_fix are documented. The rest are a guess.
var moves = map[ptaas.FindingState][]string{
	"new":            {"triaging"},
	"triaging":       {"need_fix", "invalid", "duplicate", "out_of_scope"},
	"need_fix":       {"check_fix", "wont_fix"},
	"check_fix":      {"valid_fix", "need_fix"},
	"valid_fix":      {"need_fix"},
	"wont_fix":       {"need_fix", "check_fix"},
	"invalid":        {"triaging", "need_fix", "duplicate", "out_of_scope"},
	"duplicate":      {"triaging", "need_fix"},
	"out_of_scope":   {"triaging", "need_fix"},
	"stale":          {"triaging", "need_fix"},
	"not_applicable": {"triaging", "need_fix"},
}

type stateJSON struct {
	State string `json:"state"`
}

// readMove reads the state that a request asks for. Staying in the same one is allowed.
func (c *call) readMove(from ptaas.FindingState) (ptaas.FindingState, *reply) {
	var body stateJSON
	if refusal := c.readJSON(&body); refusal != nil {
		return "", refusal
	}
	var v validation
	v.check(body.State == string(from) || slices.Contains(moves[from], body.State),
		"state cannot go from %s to %q; it can go to %v", from, body.State, moves[from])
	return ptaas.FindingState(body.State), v.refusal()
}

func moveFinding(c *call, f *finding) *reply {
	state, refusal := c.readMove(f.State)
	if refusal != nil {
		return refusal
	}
	if err := f.setState(state); err != nil {
		return problem(http.StatusUnprocessableEntity, "%v", err)
	}
	return answer(http.StatusNoContent, nil)
}

func getPossibleStates(_ *call, f *finding) *reply {
	return answer(http.StatusOK, item(struct {
		Current  string   `json:"current_state"`
		Possible []string `json:"possible_states"`
	}{string(f.State), moves[f.State]}, ""))
}
