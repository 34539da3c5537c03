package ptaastest_test

import (
	"context"
	"errors"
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

func ExampleWithMaxPageSize() {
	srv := ptaastest.New(ptaastest.WithMaxPageSize(2))
	defer srv.Close()
	for range 5 {
		srv.AddFinding(ptaas.Finding{})
	}

	for page, err := range srv.Client().Findings.List(nil).Pages(context.Background()) {
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println("a page of", len(page.Items))
	}
	// Output:
	// a page of 2
	// a page of 2
	// a page of 1
}

func ExampleOrg_Inspect() {
	srv := ptaastest.New()
	defer srv.Close()
	ctx := context.Background()
	srv.Inject(ptaastest.Fault{Status: 504, Applied: true}) // Every request is handled, and then fails.

	_, err := srv.Client().Assets.Create(ctx, ptaas.AssetParams{Title: "Shop", AssetType: ptaas.AssetTypeWeb})
	fmt.Println(errors.Is(err, ptaas.ErrMaybeApplied))

	assets, err := srv.Inspect().Assets.List(nil).Collect(ctx)
	fmt.Println(len(assets), "asset after", len(srv.Requests()), "request:", err)
	// Output:
	// true
	// 1 asset after 1 request: <nil>
}

func ExampleWithTenant() {
	acme, globex := ptaastest.New(ptaastest.WithTenant("acme")), ptaastest.New(ptaastest.WithTenant("globex"))
	defer acme.Close()
	defer globex.Close()

	mixedUp := acme.Client(ptaas.WithToken(globex.APIToken()))
	_, err := mixedUp.Findings.List(nil).Collect(context.Background())
	fmt.Println(errors.Is(err, ptaas.ErrUnauthorized))
	// Output: true
}

func ExampleServer_RevokeToken() {
	srv := ptaastest.New()
	defer srv.Close()
	client := srv.Client()

	srv.RevokeToken(srv.APIToken())

	_, err := client.Findings.List(nil).Collect(context.Background())
	fmt.Println(errors.Is(err, ptaas.ErrUnauthorized))
	// Output: true
}

func ExampleServer_RemoveOrg() {
	srv := ptaastest.New()
	defer srv.Close()
	labs := srv.AddOrg("Acme Labs")

	srv.RemoveOrg(labs.OrgID())

	orgs, err := srv.Client().Orgs.List(nil).Collect(context.Background())
	fmt.Println(len(orgs), err)
	_, err = labs.Client().Findings.List(nil).Collect(context.Background())
	fmt.Println(errors.Is(err, ptaas.ErrForbidden))
	// Output:
	// 1 <nil>
	// true
}

func ExampleOrg_Brief() {
	srv := ptaastest.New()
	defer srv.Close()

	pentest, err := srv.Client().Pentests.Create(context.Background(), ptaas.PentestParams{
		AssetID:         srv.AddAsset(ptaas.Asset{}).ID,
		Title:           "Shop, Q1",
		Description:     "The checkout",
		TechnologyStack: []string{"go"},
		Instructions:    "Test only at night.", // The API never returns this.
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(srv.Brief(pentest.ID).Instructions)
	// Output: Test only at night.
}

func ExampleRequest_faulted() {
	srv := ptaastest.New()
	defer srv.Close()
	srv.Inject(ptaastest.Fault{Route: "GET /findings", Times: 1, CutBody: true})

	_, err := srv.Client().Findings.List(nil).Collect(context.Background())

	fmt.Println(err)
	for _, r := range srv.Requests() {
		fmt.Println(r.Path, r.Status, r.Faulted)
	}
	// Output:
	// <nil>
	// /findings 200 true
	// /findings 200 false
}
