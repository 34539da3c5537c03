package ptaastest_test

import (
	"context"
	"fmt"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

func Example() {
	srv := ptaastest.New() // In a test, ptaastest.NewServer(t).
	defer srv.Close()
	asset := srv.AddAsset(ptaas.Asset{Title: "Shop"})
	pentest := srv.AddPentest(ptaas.Pentest{AssetID: asset.ID})
	seeded := srv.AddFinding(ptaas.Finding{PentestID: pentest.ID, Impact: 5, Likelihood: 4})
	srv.SetFindingState(seeded.ID, ptaas.FindingStateCheckFix)

	finding, err := srv.Client().Findings.Get(context.Background(), seeded.ID, nil)
	fmt.Println(finding.Tag, finding.Severity, finding.State, err)
	// Output: #PT1001_1 high check_fix <nil>
}

func ExampleServer_Inject() {
	srv := ptaastest.New()
	defer srv.Close()
	srv.Inject(ptaastest.Fault{Route: "GET /findings", Times: 2, Status: 503})

	_, err := srv.Client().Findings.List(nil).Collect(context.Background())

	fmt.Println(err)
	for _, r := range srv.Requests() {
		fmt.Println(r.Method, r.Path, r.Status)
	}
	// Output:
	// <nil>
	// GET /findings 503
	// GET /findings 503
	// GET /findings 200
}
