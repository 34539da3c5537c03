package ptaas_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ptaas/ptaas"
)

func TestStateChange(t *testing.T) {
	t.Parallel()
	from, to, ok := (&ptaas.Event{Details: []byte(`{"previous_state":"need_fix","current_state":"snoozed"}`)}).StateChange()
	assert.Equal(t, []any{ptaas.FindingStateNeedFix, ptaas.FindingState("snoozed"), true}, []any{from, to, ok})
	for _, details := range []string{"", "null", "[]", `{"current_state":"new"}`, `{"previous_state":{},"current_state":"new"}`} {
		_, _, ok := (&ptaas.Event{Details: []byte(details)}).StateChange()
		assert.False(t, ok, details)
	}
}
