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

// StateAt returns the state that the finding was in at t, by its log. It reports false if the finding did
// not exist yet. The state is new until its first change or, if the log has no change of state, the present
// one. For the other kinds of finding, see [Finding.Log].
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

// ReportedAt returns when the finding first became open or, if its log does not say, when it was created.
//
// It reports false if the finding was never confirmed, or has no date at all, as a scanner finding does not. It
// also reports false for a carried-over copy, because that vulnerability was reported earlier. For a copy, call
// [FindingsService.Chain] and then [Chain.ReportedAt].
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

// ResolvedAt returns when the finding last became fixed or accepted. It is zero unless the
// finding is so now, and also if its log does not say, as for the other kinds of finding: see [Finding.Log].
func (f *Finding) ResolvedAt() time.Time {
	if d := f.State.Disposition(); d != DispositionFixed && d != DispositionAccepted {
		return time.Time{}
	}
	return f.lastEntered(f.State)
}

// IsOutstanding reports whether the vulnerability still needs a fix. It does if the state is open. It
// also does for a carried-over copy that is not yet confirmed, because that vulnerability was open
// before and nobody has fixed it.
func (f *Finding) IsOutstanding() bool {
	isUnconfirmedCopy := f.PredecessorID != "" && f.State.Disposition() == DispositionUnconfirmed
	return f.State.IsOpen() || isUnconfirmedCopy
}

// TimeToFix returns how long a fixed finding took to fix, from [Finding.ReportedAt]. The fix is dated
// to when the finding was sent to the retest that passed, so the wait for that retest is not counted.
// If it was marked fixed with no retest, the fix is dated to then.
//
// It reports false if the finding is not fixed, or its log does not say when, as for the other kinds of
// finding. It also reports false for a carried-over copy, because that vulnerability was reported
// earlier. Use [Chain.TimeToFix] for those.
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

// stateChanges returns the log's changes of state, oldest first. A log can be out of order,
// so of the changes at its last instant, the one to the present state is put last.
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
