// Package demo makes up the data that the examples and the fake process start with.
package demo

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"time"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

// The number of findings in each of the two organizations.
const (
	FirstOrgFindings  = 3200
	SecondOrgFindings = 150
)

var assets = []ptaas.Asset{
	{Title: "Web shop", AssetType: ptaas.AssetTypeWeb, Tags: []ptaas.Tag{{Name: "pci"}, {Name: "public"}}},
	{Title: "Payments API", AssetType: ptaas.AssetTypeAPI, Tags: []ptaas.Tag{{Name: "pci"}}},
	{Title: "Café app", AssetType: ptaas.AssetTypeMobile},
	{Title: "Office network", AssetType: ptaas.AssetTypeInternalNetwork},
}

var weaknesses = []ptaas.CWE{
	{ID: 79, Name: "Cross-site scripting"},
	{ID: 89, Name: "SQL injection"},
	{ID: 352, Name: "Cross-site request forgery"},
	{ID: 639, Name: "Insecure direct object reference"},
	{ID: 918, Name: "Server-side request forgery"},
	{ID: 22, Name: "Path traversal"},
	{ID: 307, Name: "Missing rate limit"},
}

var places = []string{"login", "search", "checkout", "profile", "résumé upload", "admin console", "password reset", "invoices"}

var states = []ptaas.FindingState{
	ptaas.FindingStateNeedFix, ptaas.FindingStateNeedFix, ptaas.FindingStateNeedFix, ptaas.FindingStateCheckFix,
	ptaas.FindingStateValidFix, ptaas.FindingStateValidFix, ptaas.FindingStateValidFix, ptaas.FindingStateValidFix,
	ptaas.FindingStateWontFix, ptaas.FindingStateInvalid, ptaas.FindingStateTriaging,
}

// cvssBySeverity has a CVSS rating that fits each severity.
var cvssBySeverity = map[ptaas.Severity][]ptaas.CVSS{
	ptaas.SeverityLow:      cvss(3.1, "Low", "AV:N/AC:H/PR:N/UI:R/S:U/C:L/I:N/A:N"),
	ptaas.SeverityMedium:   cvss(6.1, "Medium", "AV:N/AC:L/PR:N/UI:R/S:C/C:L/I:L/A:N"),
	ptaas.SeverityHigh:     cvss(8.8, "High", "AV:N/AC:L/PR:L/UI:N/S:U/C:H/I:H/A:H"),
	ptaas.SeverityCritical: cvss(9.8, "Critical", "AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"),
}

func cvss(score float64, severity, metrics string) []ptaas.CVSS {
	return []ptaas.CVSS{{Score: score, Severity: severity, Vector: "CVSS:3.1/" + metrics, Version: "3.1"}}
}

const day = 24 * time.Hour

// Seed fills an empty fake with two organizations, which it returns, and a year of pentests that ends the day before
// the fake's current date. The data is the same every time.
//
// Each asset has a pentest and a retest. One finding in 25 is carried over from the pentest to the retest, and one in
// 20 has a screenshot. The first organization also has engagements, a scanner target and comments.
//
// An id depends on what was seeded before it, and other programs' tests may name it. So add
// new data at the end.
func Seed(srv *ptaastest.Server) []*ptaastest.Org {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // It is meant to be predictable.
	end := srv.Now().Truncate(day).Add(-day)
	first := seedOrg(srv.Org, random, end, FirstOrgFindings)
	labs := srv.AddOrg("Acme Labs")
	second := seedOrg(labs, random, end, SecondOrgFindings)
	addScreenshots(srv.Org, first)
	addScreenshots(labs, second)
	addEngagements(srv.Org, first[0].AssetID, end)
	addScannerFindings(srv.Org, end)
	addComments(srv.Org, first)
	return []*ptaastest.Org{srv.Org, labs}
}

// assetTests is an asset's pentest and its retest.
type assetTests struct{ first, retest *ptaas.Pentest }

func seedOrg(org *ptaastest.Org, random *rand.Rand, end time.Time, count int) (findings []*ptaas.Finding) {
	var tests []assetTests
	for i, a := range assets {
		asset := org.AddAsset(a)
		org.AddAttachment(asset.ID, "scope.txt", []byte("In scope: "+a.Title+"\n"))
		start := end.AddDate(0, 3*i-12, 0)
		first := org.AddPentest(pentest("", asset, start))
		tests = append(tests, assetTests{first, org.AddPentest(pentest(first.ID+"R", asset, start.Add(75*day)))})
	}
	for i := 0; len(findings) < count; i++ {
		test := pick(random, tests)
		f := finding(random, test.first)
		if i%10 == 0 {
			f.Labels = []ptaas.Label{{Name: "regression"}}
		}
		if i < 2 { // The first two are critical and overdue, so that a release gate has something to report.
			f.State = ptaas.FindingStateNeedFix
			f.Impact = 5
			f.Likelihood = 5
			f.PentestID = tests[0].first.ID
			f.CreatedAt = tests[0].first.StartDate.Time()
		}
		f.CVSSs = cvssBySeverity[ptaas.SeverityOf(f.Impact, f.Likelihood)]
		if i%25 == 24 && f.Impact > 0 && len(findings) < count-1 {
			findings = append(findings, carryOver(org, random, f, test.retest)...)
		} else {
			findings = append(findings, org.AddFinding(f))
		}
	}
	return findings
}

func pentest(id string, asset *ptaas.Asset, start time.Time) ptaas.Pentest {
	return ptaas.Pentest{
		ID:           id,
		AssetID:      asset.ID,
		Title:        fmt.Sprintf("%s, %s", asset.Title, start.Format("January 2006")),
		State:        ptaas.PentestStateRemediation,
		PlatformTags: []string{"go", "postgres"},
		StartDate:    ptaas.DateOf(start),
		EndDate:      ptaas.DateOf(start.Add(14 * day)),
	}
}

func finding(random *rand.Rand, in *ptaas.Pentest) ptaas.Finding {
	weakness := pick(random, weaknesses)
	place := pick(random, places)
	created := within(random, in.StartDate.Time(), 14*day)
	f := ptaas.Finding{
		PentestID:       in.ID,
		Title:           weakness.Name + " in " + place,
		Description:     "The " + place + " page trusts its input.",
		TypeCategory:    weakness.Name,
		CWEs:            []ptaas.CWE{weakness},
		AffectedTargets: []string{"https://shop.example.com"},
		State:           pick(random, states),
		CreatedAt:       created,
		UpdatedAt:       within(random, created, 60*day),
	}
	if f.State != ptaas.FindingStateTriaging {
		f.Impact = 1 + random.IntN(5)
		f.Likelihood = 1 + random.IntN(5)
	}
	return f
}

// carryOver seeds f as carried over at the start of a retest, and its copy there.
func carryOver(org *ptaastest.Org, random *rand.Rand, f ptaas.Finding, retest *ptaas.Pentest) []*ptaas.Finding {
	f.State = ptaas.FindingStateCarriedOver
	f.UpdatedAt = within(random, retest.StartDate.Time(), day)
	original := org.AddFinding(f)
	f.State = pick(random, []ptaas.FindingState{ptaas.FindingStateNeedFix, ptaas.FindingStateValidFix})
	f.PentestID = retest.ID
	f.PredecessorID = original.ID
	f.CreatedAt = f.UpdatedAt
	f.UpdatedAt = within(random, f.UpdatedAt, 10*day)
	return []*ptaas.Finding{original, org.AddFinding(f)}
}

func addScreenshots(org *ptaastest.Org, findings []*ptaas.Finding) {
	var screenshot bytes.Buffer
	_ = png.Encode(&screenshot, image.NewGray(image.Rect(0, 0, 64, 48))) // A Buffer does not fail.
	for i := 0; i < len(findings); i += 20 {
		attachment := org.AddAttachment(findings[i].ID, "screenshot.png", screenshot.Bytes())
		org.UpdateFinding(findings[i].ID, func(f *ptaas.Finding) {
			f.ProofOfConcept = "The result: <ServiceImageAttachment " + attachment.ID + ">"
			f.UpdatedAt = f.UpdatedAt.Add(time.Second) // Otherwise it would become now.
		})
	}
}

// within returns a time from start to start plus span, in whole milliseconds.
func within(random *rand.Rand, start time.Time, span time.Duration) time.Time {
	return start.Add(time.Duration(random.Int64N(int64(span))).Truncate(time.Millisecond))
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
