package v1_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
	v1 "github.com/ptaas/ptaas/v1"
)

func ExampleOrgsService_List() {
	srv := ptaastest.New()
	defer srv.Close()
	srv.AddOrg("Acme Labs").AddAsset(ptaas.Asset{})
	client, ctx := srv.V1Client(), context.Background() // Or v1.NewClient(ptaas.FromEnv()).

	for org, err := range client.Orgs.List(nil).All(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		assets, err := client.ForOrg(org).Assets.List(nil).Collect(ctx)
		fmt.Println(org.Name, len(assets), err)
	}
	// Output:
	// Acme 0 <nil>
	// Acme Labs 1 <nil>
}

func ExampleAssetsService_List() {
	srv := ptaastest.New()
	defer srv.Close()
	seeded := srv.AddAsset(ptaas.Asset{Title: "Shop"})

	for asset, err := range srv.V1Client().Assets.List(nil).All(context.Background()) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(asset.Title, "has its version 2 id:", asset.ID == seeded.ID)
	}
	// Output: Shop has its version 2 id: false
}

func ExamplePentestsService_List() {
	srv := ptaastest.New()
	defer srv.Close()
	srv.AddPentest(ptaas.Pentest{Title: "Q1", StartDate: ptaas.Date{Year: 2026, Month: 2, Day: 8}})

	page, err := srv.V1Client().Pentests.List(nil).Page(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(page.Items[0].Title, page.Items[0].StartDate)
	// Output: Q1 2026-02-08
}

func ExampleFindingsService_List() {
	srv := ptaastest.New()
	defer srv.Close()
	srv.AddFinding(ptaas.Finding{Title: "XSS", Impact: 5, Likelihood: 4})

	findings, err := srv.V1Client().Findings.List(&v1.FindingListOptions{PageSize: 100}).Collect(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(findings[0].Title, findings[0].Severity)
	// Output: XSS high
}

func ExampleEventsService_List() {
	srv := ptaastest.New()
	defer srv.Close()
	srv.SetFindingState(srv.AddFinding(ptaas.Finding{State: ptaas.FindingStateNew}).ID, ptaas.FindingStateTriaging)

	for event, err := range srv.V1Client().Events.List(nil).All(context.Background()) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(event.Action, event.Subject.Type)
	}
	// Output: finding_created vulnerability
}

func ExampleTokensService_Refresh() {
	srv := ptaastest.New()
	defer srv.Close()
	secret := srv.APIToken() // Yours is in a secret store.
	client := srv.V1Client(ptaas.WithTokenSource(func(context.Context) (string, error) { return secret, nil }))
	ctx := context.Background()

	tokens, err := client.Tokens.List(nil).Collect(ctx)
	if err != nil {
		log.Fatal(err)
	}
	token, err := client.Tokens.Refresh(ctx, tokens[0].ID)
	if token == nil {
		log.Fatal(err)
	}
	secret = string(token.Secret) // Store it first: it is shown only once.

	_, err = client.Orgs.List(nil).Page(ctx)
	fmt.Println(token.Secret, err)
	// Output: [redacted] <nil>
}
