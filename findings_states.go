package ptaas

import (
	"cmp"
	"slices"
)

// FindingState is where a finding stands between its report and its fix.
type FindingState string

// The states of a finding. The service no longer assigns the last three, but old
// findings have them.
const (
	FindingStateNew           FindingState = "new"       // not yet submitted for triage
	FindingStateTriaging      FindingState = "triaging"  // being triaged
	FindingStateNeedFix       FindingState = "need_fix"  // valid, and not fixed
	FindingStateCheckFix      FindingState = "check_fix" // the fix awaits a retest
	FindingStateValidFix      FindingState = "valid_fix" // fixed and retested
	FindingStateWontFix       FindingState = "wont_fix"  // the risk is accepted
	FindingStateCarriedOver   FindingState = "carried_over"
	FindingStateNotApplicable FindingState = "not_applicable"
	FindingStateInvalid       FindingState = "invalid"
	FindingStateDuplicate     FindingState = "duplicate"
	FindingStateStale         FindingState = "stale"
	FindingStateOutOfScope    FindingState = "out_of_scope"
)

var findingStateNames = map[FindingState]string{
	FindingStateNew:           "Draft",
	FindingStateTriaging:      "Triaging",
	FindingStateNeedFix:       "Pending Fix",
	FindingStateCheckFix:      "Ready for Retest",
	FindingStateValidFix:      "Fixed",
	FindingStateWontFix:       "Accepted Risk",
	FindingStateCarriedOver:   "Carried Over",
	FindingStateNotApplicable: "Not Applicable",
	FindingStateInvalid:       "Invalid",
	FindingStateDuplicate:     "Invalid",
	FindingStateStale:         "Invalid",
	FindingStateOutOfScope:    "Invalid",
}

// UIName returns the web application's name for the state, such as "Pending Fix". An
// unknown state is returned as it is.
func (s FindingState) UIName() string { return cmp.Or(findingStateNames[s], string(s)) }

// Severity is how grave a finding is. The empty Severity means not yet rated.
type Severity string

// The severities, from least to most grave.
const (
	SeverityInformational Severity = "informational"
	SeverityLow           Severity = "low"
	SeverityMedium        Severity = "medium"
	SeverityHigh          Severity = "high"
	SeverityCritical      Severity = "critical"
)

// Rank orders severities: 1 is informational and 5 is critical. It is 0 for one that
// is empty or unknown.
func (s Severity) Rank() int {
	return 1 + slices.Index([]Severity{SeverityInformational, SeverityLow, SeverityMedium, SeverityHigh, SeverityCritical}, s)
}

// SeverityOf applies the service's risk model, impact × likelihood. It returns ""
// unless both are from 1 to 5. For a finding that you have read, use its own Severity.
func SeverityOf(impact, likelihood int) Severity {
	switch risk := impact * likelihood; {
	case min(impact, likelihood) < 1 || max(impact, likelihood) > 5:
		return ""
	case risk == 25:
		return SeverityCritical
	case risk >= 16:
		return SeverityHigh
	case risk >= 5:
		return SeverityMedium
	case risk >= 2:
		return SeverityLow
	}
	return SeverityInformational
}
