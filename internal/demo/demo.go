// Package demo makes up the data that the examples and the fake process start with.
package demo

import (
	"fmt"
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

// awkwardTitles are what a pentester's payloads do to a terminal and a spreadsheet.
var awkwardTitles = []string{"Log injection with \x1b[2J\r\nforged lines", "=1+1 is run by the CSV export"}

var states = []ptaas.FindingState{
	ptaas.FindingStateNeedFix, ptaas.FindingStateNeedFix, ptaas.FindingStateNeedFix, ptaas.FindingStateCheckFix,
	ptaas.FindingStateValidFix, ptaas.FindingStateValidFix, ptaas.FindingStateValidFix, ptaas.FindingStateValidFix,
	ptaas.FindingStateWontFix, ptaas.FindingStateInvalid, ptaas.FindingStateTriaging,
}

// Seed fills an empty fake with two organizations and a year of pentests, up to the day
// before the fake's. The data is the same every time.
func Seed(srv *ptaastest.Server) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // It is meant to be predictable.
	end := srv.Now().Truncate(24 * time.Hour).Add(-24 * time.Hour)
	seedOrg(srv.Org, random, end, FirstOrgFindings)
	seedOrg(srv.AddOrg("Acme Labs"), random, end, SecondOrgFindings)
}

func seedOrg(org *ptaastest.Org, random *rand.Rand, end time.Time, findings int) {
	var pentests []*ptaas.Pentest
	for i, a := range assets {
		asset := org.AddAsset(a)
		org.AddAttachment(asset.ID, "scope.txt", []byte("In scope: "+a.Title+"\n"))
		start := end.AddDate(0, 3*i-12, 0)
		pentests = append(pentests, org.AddPentest(ptaas.Pentest{
			AssetID:      asset.ID,
			Title:        fmt.Sprintf("%s, %s", a.Title, start.Format("January 2006")),
			State:        ptaas.PentestStateRemediation,
			PlatformTags: []string{"go", "postgres"},
			StartDate:    ptaas.DateOf(start),
			EndDate:      ptaas.DateOf(start.AddDate(0, 0, 14)),
		}))
	}
	for i := range findings {
		pentest, weakness, place := pick(random, pentests), pick(random, weaknesses), pick(random, places)
		created := pentest.StartDate.Time().Add(time.Duration(random.IntN(14*24*3600)) * time.Second)
		f := ptaas.Finding{
			PentestID:       pentest.ID,
			Title:           weakness.Name + " in " + place,
			Description:     "The " + place + " page trusts its input.",
			TypeCategory:    weakness.Name,
			CWEs:            []ptaas.CWE{weakness},
			AffectedTargets: []string{"https://shop.example.com"},
			State:           pick(random, states),
			CreatedAt:       created,
			UpdatedAt:       created.Add(time.Duration(random.Int64N(60*24*3600*1000)) * time.Millisecond),
		}
		if f.State != ptaas.FindingStateTriaging {
			f.Impact, f.Likelihood = 1+random.IntN(5), 1+random.IntN(5)
		}
		if i%10 == 0 {
			f.Labels = []ptaas.Label{{Name: "regression"}}
		}
		if i < len(awkwardTitles) {
			f.Title, f.State, f.Impact, f.Likelihood = awkwardTitles[i], ptaas.FindingStateNeedFix, 5, 5
			f.CreatedAt = pentests[0].StartDate.Time()
		}
		org.AddFinding(f)
	}
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
