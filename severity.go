package ptaas

import "slices"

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
