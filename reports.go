package ptaas

// PentestReport is the result of a pentest. Only ID, State and Findings are always there.
type PentestReport struct {
	// ID is the pentest's.
	ID            string         `json:"id"`
	Title         string         `json:"title"`
	State         PentestState   `json:"state"`
	Asset         Ref            `json:"asset,omitzero"`
	Pentesters    []Pentester    `json:"pentesters"`
	Report        ReportContent  `json:"report,omitzero"`
	Findings      ReportFindings `json:"findings"`
	AcceptedRisks []AcceptedRisk `json:"accepted_risks"`
	// WebURL leads to the report in the web application.
	WebURL string `json:"web_url,omitempty"`
}

// Ref points to an asset or a finding.
type Ref struct {
	ID string `json:"id"`
}

// Pentester is someone who worked on a pentest.
type Pentester struct {
	Username string `json:"username"`
	FullName string `json:"full_name"`
}

// ReportContent is the written part of a report.
type ReportContent struct {
	ReportState              ReportState `json:"report_state"`
	Title                    string      `json:"title"`
	StartsAt                 Date        `json:"starts_at,omitzero"`
	EndsAt                   Date        `json:"ends_at,omitzero"`
	ExecutiveSummary         string      `json:"executive_summary"`
	ExecutiveAnalysis        string      `json:"executive_analysis"`
	ScopeOfWork              string      `json:"scope_of_work"`
	SummaryOfFindings        string      `json:"summary_of_findings"`
	SummaryOfRecommendations string      `json:"summary_of_recommendations"`
}

// ReportState is how far the writing of a report has come.
type ReportState string

// The states of a report.
const (
	ReportStateNew      ReportState = "new_state"
	ReportStateDraft    ReportState = "draft"
	ReportStateInReview ReportState = "in_review"
	ReportStateFinal    ReportState = "final"
)

// ReportFindings groups a pentest's findings in two ways. A finding that has no
// severity is only under State.
type ReportFindings struct {
	Severity map[Severity][]Ref     `json:"severity"`
	State    map[FindingState][]Ref `json:"state"`
}

// AcceptedRisk is a finding that will not be fixed.
type AcceptedRisk struct {
	FindingID          string       `json:"finding_id"`
	AcceptedRiskReason RiskReason   `json:"accepted_risk_reason"`
	State              FindingState `json:"state"`
}

// RiskReason is why a risk was accepted.
type RiskReason string

// The reasons to accept a risk.
const (
	RiskReasonLowSeverity            RiskReason = "low_severity"
	RiskReasonMitigatedByWAF         RiskReason = "mitigated_by_waf"
	RiskReasonMitigatedByOther       RiskReason = "mitigated_by_other"
	RiskReasonNoLongerRelevant       RiskReason = "no_longer_relevant"
	RiskReasonThirdPartyDependencies RiskReason = "third_party_dependencies"
	RiskReasonInternalDependencies   RiskReason = "internal_dependencies"
	RiskReasonIntendedFunctionality  RiskReason = "intended_functionality"
	RiskReasonOther                  RiskReason = "other"
)
