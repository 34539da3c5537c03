package ptaas

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/ptaas/ptaas/internal/decode"
)

// LogEntry is one step in a finding's history.
type LogEntry struct {
	Action    LogAction `json:"action"`
	Value     LogValue  `json:"value,omitzero"`
	Timestamp time.Time `json:"timestamp,omitzero"`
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

// LogValue is the new value that a log entry records. At most one field is set.
type LogValue struct {
	// Number is the new impact or likelihood.
	Number int
	// State is the new state, or the text of an action that has no constant here.
	State FindingState
}

// MarshalJSON writes a string, a number or null, as the service does.
func (v LogValue) MarshalJSON() ([]byte, error) {
	switch {
	case v.State != "":
		return json.Marshal(v.State)
	case v.Number != 0:
		return []byte(strconv.Itoa(v.Number)), nil
	}
	return []byte("null"), nil
}

// UnmarshalJSON reads a string, a whole number, quoted or not, or null.
func (v *LogValue) UnmarshalJSON(data []byte) error {
	number, text, err := decode.IntOrText(data)
	if err == nil {
		*v = LogValue{number, FindingState(text)}
	}
	return err
}
