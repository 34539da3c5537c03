package ptaas

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/ptaas/ptaas/internal/decode"
)

// LogEntry is one step in a finding's history.
type LogEntry struct {
	Action    LogAction     `json:"action"`
	Value     LogEntryValue `json:"value,omitzero"`
	Timestamp time.Time     `json:"timestamp,omitzero"`
}

// LogAction is what a log entry records.
type LogAction string

// The actions in a finding's log.
const (
	LogActionCreated           LogAction = "created"
	LogActionImpactChanged     LogAction = "impact_changed"
	LogActionLikelihoodChanged LogAction = "likelihood_changed"
	LogActionStateChanged      LogAction = "state_changed"
)

// LogEntryValue is the new value that a log entry records. At most one field is set.
type LogEntryValue struct {
	// Number is the new impact or likelihood.
	Number int
	// State is the new state, or the text of an action that has no constant here.
	State FindingState
}

// MarshalJSON writes a string, a number or null, as the service does.
func (v LogEntryValue) MarshalJSON() ([]byte, error) {
	switch {
	case v.State != "":
		return json.Marshal(v.State)
	case v.Number != 0:
		return []byte(strconv.Itoa(v.Number)), nil
	}
	return []byte("null"), nil
}

// UnmarshalJSON reads a string, a whole number, quoted or not, or null.
func (v *LogEntryValue) UnmarshalJSON(data []byte) error {
	number, text, err := decode.IntOrText(data)
	if err == nil {
		*v = LogEntryValue{number, FindingState(text)}
	}
	return err
}
