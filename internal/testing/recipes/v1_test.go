package recipes

import (
	"context"
	"fmt"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
	v1 "github.com/ptaas/ptaas/v1"
)

// printV1Pentests gets its organization tokens from version 1, because those of version 2 do not work there.
func printV1Pentests(ctx context.Context, opts ...ptaas.Option) error {
	client, err := v1.NewClient(opts...) // For example, ptaas.FromEnv().
	if err != nil {
		return err
	}
	orgs, err := client.Orgs.List(nil).Collect(ctx)
	if err != nil {
		return err
	}
	for _, org := range orgs {
		for pentest, err := range client.ForOrg(org).Pentests.List(nil).All(ctx) {
			if err != nil {
				return err
			}
			fmt.Printf("%q: %q\n", org.Name, pentest.Title)
		}
	}
	return nil
}

func Example_printV1Pentests() {
	srv := ptaastest.New()
	defer srv.Close()
	srv.AddPentest(ptaas.Pentest{Title: "Shop"})
	fmt.Println(printV1Pentests(context.Background(), ptaas.WithHTTPClient(srv.HTTPClient()), ptaas.WithBaseURL("https://api.example.com"),
		ptaas.WithToken(srv.APIToken()), ptaas.WithOrgToken(srv.OrgToken())))
	// Output:
	// "Acme": "Shop"
	// <nil>
}
