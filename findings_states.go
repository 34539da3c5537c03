package ptaas

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ptaas/ptaas/internal/errs"
)

// FindingState is a finding's stage in the workflow from report to fix.
type FindingState string

// The states of a finding. The specification calls the last three deprecated, but findings can have them.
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

var findingStates = slices.Sorted(maps.Keys(findingStateNames))

// UIName returns the web application's name for the state, such as "Pending Fix". An
// unknown state is returned as it is.
func (s FindingState) UIName() string { return cmp.Or(findingStateNames[s], string(s)) }

// ParseFindingState parses a state that a person typed. It accepts the API's name or the web application's name, in any
// letter case, and ignores surrounding whitespace. The error lists the valid states.
func ParseFindingState(text string) (FindingState, error) {
	words := strings.Join(strings.Fields(text), " ")
	apiName := FindingState(strings.ToLower(strings.NewReplacer(" ", "_", "-", "_").Replace(words)))
	if findingStateNames[apiName] != "" {
		return apiName, nil
	}
	if strings.EqualFold(words, "Declined") { // The web application's other name for it.
		return FindingStateInvalid, nil
	}
	for state, name := range findingStateNames { // "Invalid", which several share, is an API name too.
		if strings.EqualFold(words, name) {
			return state, nil
		}
	}
	return "", errs.Invalid(fmt.Errorf("ptaas: %q is not a finding state: want one of %v", text, findingStates))
}

// normalized returns a known state in the API's spelling, and an unknown state unchanged.
func (s FindingState) normalized() FindingState {
	known, _ := ParseFindingState(string(s))
	return cmp.Or(known, s)
}

type stateBody struct {
	State FindingState `json:"state"`
}

// setState makes a call whose body is a new state.
func (r request) setState(ctx context.Context, state FindingState) error {
	return r.invalidIf(required("the state", state)).withJSON(stateBody{state.normalized()}).run(ctx)
}

// Disposition groups finding states by what they mean when you count vulnerabilities, such as open, fixed or dismissed.
type Disposition string

// The dispositions, with their states.
const (
	DispositionUnconfirmed Disposition = "unconfirmed" // new, triaging
	DispositionOpen        Disposition = "open"        // need_fix, check_fix, and any empty or unknown state
	DispositionFixed       Disposition = "fixed"       // valid_fix
	DispositionAccepted    Disposition = "accepted"    // wont_fix
	DispositionSuperseded  Disposition = "superseded"  // carried_over: its successor has taken its place
	DispositionDismissed   Disposition = "dismissed"   // invalid, duplicate, stale, out_of_scope, not_applicable
)

// Disposition returns the group that the state belongs to. An empty or unknown state counts as open, so that a check
// that blocks a release on open findings does not overlook it.
func (s FindingState) Disposition() Disposition {
	switch s {
	case FindingStateNew, FindingStateTriaging:
		return DispositionUnconfirmed
	case FindingStateValidFix:
		return DispositionFixed
	case FindingStateWontFix:
		return DispositionAccepted
	case FindingStateCarriedOver:
		return DispositionSuperseded
	case FindingStateInvalid, FindingStateDuplicate, FindingStateStale, FindingStateOutOfScope, FindingStateNotApplicable:
		return DispositionDismissed
	default:
		return DispositionOpen
	}
}

// IsOpen reports whether the state's disposition is [DispositionOpen].
func (s FindingState) IsOpen() bool { return s.Disposition() == DispositionOpen }

// Severity is how serious a finding is. The empty Severity means that the finding is not rated yet. The client converts
// the severities in responses to lower case.
type Severity string

// The severities, from least to most serious.
const (
	SeverityInformational Severity = "informational"
	SeverityLow           Severity = "low"
	SeverityMedium        Severity = "medium"
	SeverityHigh          Severity = "high"
	SeverityCritical      Severity = "critical"
)

// Rank returns a number for comparing severities, from 1 for informational to 5 for critical. It ignores letter case,
// and returns 0 for an empty or unknown severity. Do not compare severities with < or >, because as strings "critical"
// sorts before "high".
func (s Severity) Rank() int {
	return 1 + slices.Index(severities, lowerCase(s))
}

var severities = []Severity{SeverityInformational, SeverityLow, SeverityMedium, SeverityHigh, SeverityCritical}

// AtLeast reports whether s is at least as serious as floor, according to [Severity.Rank]. It returns true if s is an
// unknown severity, such as "very_high", so that a check that blocks a release on serious findings does not overlook
// it. An empty severity is below every known severity.
func (s Severity) AtLeast(floor Severity) bool {
	isUnknown := s.Rank() == 0 && !isBlank(s)
	return isUnknown || s.Rank() >= floor.Rank()
}

// ParseSeverity parses a severity that a person typed. It ignores letter case and surrounding whitespace. The error
// lists the valid severities.
func ParseSeverity(text string) (Severity, error) {
	if s := lowerCase(Severity(text)); s.Rank() > 0 {
		return s, nil
	}
	return "", errs.Invalid(fmt.Errorf("ptaas: %q is not a severity: want one of %v", text, severities))
}

// SeverityOf computes a severity with the service's risk model, which is based on impact × likelihood. It returns ""
// unless both are from 1 to 5. For a finding that you have read, use its own Severity.
func SeverityOf(impact, likelihood int) Severity {
	risk := impact * likelihood
	switch {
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
