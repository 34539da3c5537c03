package demo

import (
	"time"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

// This file has the demo data for engagements, the scanner and comments.

var engagements = []struct {
	title    string
	kind     ptaas.EngagementType
	findings []ptaas.EngagementFinding
}{
	{"Code review of the checkout", ptaas.EngagementTypeSecureCodeReview, []ptaas.EngagementFinding{
		{Title: "Signing key in the source", AffectedResource: "checkout/sign.go", Impact: 5, Likelihood: 4},
		{Title: "Card numbers in the log", AffectedResource: "checkout/log.go", Impact: 4, Likelihood: 3},
		{Title: "Unchecked refund amount", Impact: 4, Likelihood: 4, State: ptaas.FindingStateValidFix},
	}},
	{"Code review of the login", ptaas.EngagementTypeSecureCodeReview, []ptaas.EngagementFinding{
		{Title: "Weak password hashes", AffectedResource: "login/hash.go", Impact: 4, Likelihood: 2},
		{Title: "Reset links never expire", Impact: 3, Likelihood: 3, State: ptaas.FindingStateCheckFix},
	}},
	{"Risk assessment of the public sites", ptaas.EngagementTypeDigitalRiskAssessment, []ptaas.EngagementFinding{
		{Title: "Staging site is public", AffectedResource: "staging.example.com", Impact: 3, Likelihood: 4},
		{Title: "No DMARC record", Impact: 2, Likelihood: 2, State: ptaas.FindingStateWontFix},
	}},
}

// addEngagements seeds the engagements a month apart. The last one starts a month before end.
func addEngagements(org *ptaastest.Org, assetID string, end time.Time) {
	for i, e := range engagements {
		start := end.AddDate(0, i-len(engagements), 0)
		engagement := org.AddEngagement(ptaas.Engagement{
			Title:          e.title,
			EngagementType: e.kind,
			State:          ptaas.EngagementStateRemediation,
			AssetIDs:       []string{assetID},
			StartDate:      ptaas.DateOf(start),
			EndDate:        ptaas.DateOf(start.Add(14 * day)),
		})
		for j, f := range e.findings {
			f.EngagementID = engagement.ID
			f.CreatedAt = start.AddDate(0, 0, j+1)
			org.AddEngagementFinding(f)
		}
	}
}

// scannerFindings have the scanner's own severities, in which 10 is low and 30 is high.
var scannerFindings = []ptaas.DASTFinding{
	{Title: "Reflected cross-site scripting", Severity: "30", AffectedURL: "https://shop.example.com/search"},
	{Title: "Outdated JavaScript library", Severity: "20"},
	{Title: "Missing HSTS header", Severity: "10"},
	{Title: "Cookie without the Secure flag", Severity: "10", State: ptaas.FindingStateValidFix},
}

func addScannerFindings(org *ptaastest.Org, end time.Time) {
	target := org.AddDASTTarget(ptaas.DASTTarget{Name: "Web shop", URL: "https://shop.example.com", Enabled: true})
	for _, f := range scannerFindings {
		f.TargetID = target.ID
		f.LastFoundAt = end.Add(-2 * day)
		org.AddDASTFinding(f)
	}
}

// addComments gives each of the first findings a question and its answer.
func addComments(org *ptaastest.Org, findings []*ptaas.Finding) {
	for _, f := range findings[:5] {
		org.AddComment(f.ID, ptaas.Comment{
			Body:      "Does this need a signed-in user?",
			User:      ptaas.CommentUser{Username: "developer"},
			CreatedAt: f.CreatedAt.Add(2 * time.Hour),
		})
		org.AddComment(f.ID, ptaas.Comment{Body: "No, it works without one.", CreatedAt: f.CreatedAt.Add(3 * time.Hour)})
	}
}
