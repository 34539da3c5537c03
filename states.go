package ptaas

import "cmp"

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

// PentestState is where a pentest stands between its draft and its close.
type PentestState string

// The states of a pentest.
const (
	PentestStateNew         PentestState = "new" // a draft
	PentestStateInReview    PentestState = "in_review"
	PentestStatePlanned     PentestState = "planned"
	PentestStateCancelled   PentestState = "cancelled"
	PentestStateLive        PentestState = "live"
	PentestStateRemediation PentestState = "remediation"
	PentestStateClosed      PentestState = "closed"
)

var pentestStateNames = map[PentestState]string{
	PentestStateNew:         "Draft",
	PentestStateInReview:    "In Review",
	PentestStatePlanned:     "Planned",
	PentestStateCancelled:   "Cancelled",
	PentestStateLive:        "Live",
	PentestStateRemediation: "Remediation",
	PentestStateClosed:      "Closed",
}

// UIName returns the state's name for people: "Draft" for new, as in the web
// application, and otherwise the state in words. An unknown state is returned as it is.
func (s PentestState) UIName() string { return cmp.Or(pentestStateNames[s], string(s)) }

// CanDelete reports whether a pentest in this state can be deleted: in draft or review.
func (s PentestState) CanDelete() bool { return s == PentestStateNew || s == PentestStateInReview }

// CanDuplicate reports whether a pentest in this state can be duplicated: not in draft.
func (s PentestState) CanDuplicate() bool { return s != PentestStateNew && s != "" }

// HasReport reports whether a pentest in this state has a report: when it is live, in
// remediation or closed.
func (s PentestState) HasReport() bool {
	return s == PentestStateLive || s == PentestStateRemediation || s == PentestStateClosed
}
