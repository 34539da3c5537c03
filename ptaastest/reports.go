package ptaastest

import (
	"cmp"
	"net/http"
	"time"

	"github.com/ptaas/ptaas"
)

// SetReport seeds what a pentest's report cannot compute: it takes Title, Pentesters,
// Report, and the reasons in AcceptedRisks. The rest always follows from the pentest and
// its findings.
func (o *Org) SetReport(pentestID string, report ptaas.PentestReport) {
	o.s.test.Helper()
	o.s.do("SetReport", func() error {
		p, err := find(o, "pentest", o.s.pentests, pentestID)
		for _, risk := range report.AcceptedRisks {
			_, riskErr := find(o, "finding", o.s.findings, risk.FindingID)
			err = cmp.Or(err, riskErr)
		}
		if err = cmp.Or(err, checkDates(report.Report.StartsAt, report.Report.EndsAt)); err != nil {
			return err
		}
		p.report = ptaas.PentestReport{
			Title:         report.Title,
			Pentesters:    cloned(report.Pentesters),
			Report:        report.Report,
			AcceptedRisks: cloned(report.AcceptedRisks),
		}
		return nil
	})
}

type reportJSON struct {
	ID         string            `json:"id"`
	Title      string            `json:"title"`
	State      string            `json:"state"`
	Asset      idJSON            `json:"asset"`
	Pentesters []pentesterJSON   `json:"pentesters"`
	Report     reportContentJSON `json:"report,omitzero"`
	Findings   struct {
		Severity groups `json:"severity"`
		State    groups `json:"state"`
	} `json:"findings"`
	AcceptedRisks []riskJSON `json:"accepted_risks"`
}

type pentesterJSON struct {
	Username string   `json:"username"`
	FullName nullable `json:"full_name"`
}

type reportContentJSON struct {
	ReportState              string   `json:"report_state,omitzero"`
	Title                    string   `json:"title,omitzero"`
	StartsAt                 nullable `json:"starts_at,omitzero"`
	EndsAt                   nullable `json:"ends_at,omitzero"`
	ExecutiveSummary         string   `json:"executive_summary,omitzero"`
	ExecutiveAnalysis        string   `json:"executive_analysis,omitzero"`
	ScopeOfWork              string   `json:"scope_of_work,omitzero"`
	SummaryOfFindings        string   `json:"summary_of_findings,omitzero"`
	SummaryOfRecommendations string   `json:"summary_of_recommendations,omitzero"`
}

type riskJSON struct {
	FindingID string `json:"finding_id"`
	Reason    string `json:"accepted_risk_reason"`
	State     string `json:"state"`
}

// groups has a fixed set of keys, each of which is shown even if it is empty.
type groups map[string][]idJSON

func newGroups(keys ...string) groups {
	g := groups{}
	for _, key := range keys {
		g[key] = nil
	}
	return g
}

func (g groups) add(key, id string) {
	if list, ok := g[key]; ok {
		g[key] = append(list, idJSON{id})
	}
}

func getReport(c *call, p *pentest) *reply {
	if p.State != "live" && p.State != "remediation" && p.State != "closed" {
		return problem(http.StatusNotFound, "a pentest has a report only when it is live, in remediation or closed")
	}
	text := p.report.Report
	r := reportJSON{
		ID:         p.ID,
		Title:      cmp.Or(p.report.Title, p.Title),
		State:      string(p.State),
		Asset:      idJSON{p.AssetID},
		Pentesters: mapped(p.report.Pentesters, func(x ptaas.Pentester) pentesterJSON { return pentesterJSON{x.Username, nullable(x.FullName)} }),
		Report: reportContentJSON{
			string(text.ReportState), text.Title,
			formatted(text.StartsAt.Time(), time.DateOnly), formatted(text.EndsAt.Time(), time.DateOnly),
			text.ExecutiveSummary, text.ExecutiveAnalysis, text.ScopeOfWork, text.SummaryOfFindings, text.SummaryOfRecommendations,
		},
	}
	r.Findings.Severity = newGroups("informational", "low", "medium", "high", "critical")
	r.Findings.State = newGroups("new", "triaging", "invalid", "duplicate", "out_of_scope", "need_fix", "wont_fix", "check_fix", "valid_fix")
	reasons := map[string]string{}
	for _, risk := range p.report.AcceptedRisks {
		reasons[risk.FindingID] = string(risk.AcceptedRiskReason)
	}
	for _, f := range p.allFindings() {
		r.Findings.Severity.add(string(f.Severity), f.ID)
		r.Findings.State.add(string(f.State), f.ID)
		if f.State == "wont_fix" {
			r.AcceptedRisks = append(r.AcceptedRisks, riskJSON{f.ID, cmp.Or(reasons[f.ID], "other"), "wont_fix"})
		}
	}
	return single(http.StatusOK, item(r, webURL(c.base, p.WebURL, p.ID)))
}
