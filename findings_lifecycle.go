package ptaas

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/times"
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
	// State is the new state, or the text value of an action that this package has no constant for.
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

// UnmarshalJSON accepts a string, an integer (with or without quotes) or null.
func (v *LogEntryValue) UnmarshalJSON(data []byte) error {
	number, text, err := decode.IntOrText(data)
	if err == nil {
		*v = LogEntryValue{number, FindingState(text)}
	}
	return err
}

// StateAt returns the state that the finding was in at time t, according to [Finding.Log]. It returns false if the
// finding did not exist yet.
//
// Before the first state change in the log, the state is [FindingStateNew]. If the log has no state changes, StateAt
// returns the current state. That is always the case for engagement findings and scanner findings, which have no log.
func (f *Finding) StateAt(t time.Time) (FindingState, bool) {
	if t.Before(f.existedSince()) {
		return "", false
	}
	changes := f.stateChanges()
	if len(changes) == 0 {
		return f.State, true
	}
	state := FindingStateNew
	for _, change := range changes {
		if !change.Timestamp.After(t) {
			state = change.Value.State
		}
	}
	return state, true
}

// ReportedAt returns when the finding first became open, according to [Finding.Log]. If the finding was confirmed but
// the log does not say when, it returns the time when the finding was created.
//
// It returns the zero time and false in three cases:
//
//   - The finding was never confirmed.
//   - The finding has neither a log nor a creation time. Scanner findings never have either.
//   - The finding is a carried-over copy, so the vulnerability was reported earlier. For a copy, call
//     [FindingsService.Chain] and then [Chain.ReportedAt].
func (f *Finding) ReportedAt() (time.Time, bool) { return Chain{f}.ReportedAt() }

// confirmedAt returns when this finding itself was confirmed, or zero.
func (f *Finding) confirmedAt() time.Time {
	confirmed := f.State.impliesConfirmed()
	for _, change := range f.stateChanges() {
		if change.Value.State.IsOpen() {
			return change.Timestamp
		}
		confirmed = confirmed || change.Value.State.impliesConfirmed()
	}
	if confirmed {
		return f.existedSince()
	}
	return time.Time{}
}

func (s FindingState) impliesConfirmed() bool {
	return s.Disposition() != DispositionUnconfirmed && s.Disposition() != DispositionDismissed
}

// ResolvedAt returns when the finding last became fixed or accepted, according to [Finding.Log]. It returns the zero
// time if the finding is not currently fixed or accepted, or if the log does not say when that happened. Engagement
// findings and scanner findings have no log, so for them it is always zero.
func (f *Finding) ResolvedAt() time.Time {
	if d := f.State.Disposition(); d != DispositionFixed && d != DispositionAccepted {
		return time.Time{}
	}
	return f.lastEntered(f.State)
}

// IsOutstanding reports whether the vulnerability still needs a fix. That is true if the state is open. It is also true
// for a carried-over copy that is not yet confirmed, because that vulnerability was open before and nobody has fixed
// it.
func (f *Finding) IsOutstanding() bool {
	isUnconfirmedCopy := f.PredecessorID != "" && f.State.Disposition() == DispositionUnconfirmed
	return f.State.IsOpen() || isUnconfirmedCopy
}

// TimeToFix returns how long a fixed finding took to fix, according to [Finding.Log]. It measures from
// [Finding.ReportedAt] until the finding was submitted for the retest that passed, so the wait for that retest is not
// counted. If the finding was marked as fixed without a retest, it measures until the state became valid_fix.
//
// It returns false if the finding is not fixed, or if the log does not say when it was fixed. Engagement findings and
// scanner findings have no log, so for them it always returns false. It also returns false for a carried-over copy,
// because that vulnerability was reported earlier. Use [Chain.TimeToFix] for a copy.
func (f *Finding) TimeToFix() (time.Duration, bool) { return Chain{f}.TimeToFix() }

// fixedAt returns the date of the fix that the log ends with, or zero.
func (f *Finding) fixedAt() (at time.Time) {
	for _, change := range slices.Backward(f.stateChanges()) {
		switch change.Value.State {
		case FindingStateValidFix:
			at = change.Timestamp
		case FindingStateCheckFix:
			return change.Timestamp
		default: // Any retest before this one failed.
			return at
		}
	}
	return at
}

func (f *Finding) lastEntered(state FindingState) time.Time {
	for _, change := range slices.Backward(f.stateChanges()) {
		if change.Value.State == state {
			return change.Timestamp
		}
	}
	return time.Time{}
}

// stateChanges returns the state changes in the log, oldest first. A log can be out of order, so if several changes
// share the latest timestamp, the change to the current state is put last.
func (f *Finding) stateChanges() []LogEntry {
	var changes []LogEntry
	for _, entry := range f.Log {
		if entry.Action == LogActionStateChanged && entry.Value.State != "" && !entry.Timestamp.IsZero() {
			changes = append(changes, entry)
		}
	}
	slices.SortStableFunc(changes, func(a, b LogEntry) int { return a.Timestamp.Compare(b.Timestamp) })
	last := len(changes) - 1
	for i, change := range changes {
		if change.Value.State == f.State && change.Timestamp.Equal(changes[last].Timestamp) {
			changes[i], changes[last] = changes[last], changes[i]
			break
		}
	}
	return changes
}

// existedSince returns the finding's earliest time. Its log can be older than CreatedAt.
func (f *Finding) existedSince() time.Time {
	since := f.CreatedAt
	for _, entry := range f.Log {
		since = times.EarlierKnown(since, entry.Timestamp)
	}
	return since
}
