package ptaastest

import (
	"net/http"
	"slices"

	"github.com/ptaas/ptaas"
)

// moves lists, for each state, the states that the API lets a finding move to. Only the moves from invalid, need_fix
// and check_fix are documented. The rest are guesses, listed in docs/fake-reference.md.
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

// readMove reads and validates the state that a request asks for. Asking for the current state is allowed.
func (c *call) readMove(from ptaas.FindingState) (ptaas.FindingState, *reply) {
	var body stateJSON
	if rejection := c.readJSON(&body); rejection != nil {
		return "", rejection
	}
	var v validation
	v.check(body.State == string(from) || slices.Contains(moves[from], body.State),
		"state cannot go from %s to %q; it can go to %v", from, body.State, moves[from])
	return ptaas.FindingState(body.State), v.rejection()
}

func moveFinding(c *call, f *finding) *reply {
	state, rejection := c.readMove(f.State)
	if rejection != nil {
		return rejection
	}
	if err := f.setState(state); err != nil {
		return problem(http.StatusUnprocessableEntity, "%v", err)
	}
	return newReply(http.StatusNoContent, nil)
}

func getPossibleStates(_ *call, f *finding) *reply {
	return newReply(http.StatusOK, item(struct {
		Current  string   `json:"current_state"`
		Possible []string `json:"possible_states"`
	}{string(f.State), moves[f.State]}, ""))
}
