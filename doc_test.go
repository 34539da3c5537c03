package ptaas_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

func Example() {
	srv := ptaastest.New()
	defer srv.Close()
	srv.AddFinding(ptaas.Finding{Title: "SQL injection", Severity: ptaas.SeverityCritical})
	srv.AddFinding(ptaas.Finding{Title: "Verbose errors", Severity: ptaas.SeverityLow})
	client := srv.Client() // Or ptaas.NewClient(ptaas.FromEnv()).

	for finding, err := range client.Findings.List(nil).All(context.Background()) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s %q\n", finding.Severity, finding.Title)
	}
	// Output:
	// critical "SQL injection"
	// low "Verbose errors"
}

func ExampleNewClient() {
	_, err := ptaas.NewClient(
		ptaas.WithToken("the API token"),
		ptaas.WithEndpoints(ptaas.Endpoints{US: "https://api.us.example.com"}),
		ptaas.WithRegion(ptaas.RegionEU),
	)
	fmt.Println(err)
	// Output:
	// ptaas: WithToken: the token contains a space, a control character or a non-ASCII character
	// no address for region eu: set Endpoints.EU or PTAAS_BASE_URL_EU, or put WithBaseURL after WithRegion
}

func ExampleOrgsService_List() {
	srv := ptaastest.New()
	defer srv.Close()
	srv.AddOrg("Acme Labs").AddFinding(ptaas.Finding{})
	client, ctx := srv.Client(), context.Background()

	for org, err := range client.Orgs.List(nil).All(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		findings, err := client.ForOrg(org).Findings.List(nil).Collect(ctx)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(org.Name, org.Token, len(findings))
	}
	// Output:
	// Acme [redacted] 0
	// Acme Labs [redacted] 1
}

func ExampleOrgsService_Find() {
	srv := ptaastest.New()
	defer srv.Close()
	srv.AddOrg("Acme Labs").AddFinding(ptaas.Finding{Title: "XSS"})
	client, ctx := srv.Client(), context.Background()

	org, err := client.Orgs.Find(ctx, "acme labs")
	if err != nil {
		log.Fatal(err)
	}
	findings, err := client.ForOrg(org).Findings.List(nil).Collect(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(org.Name, len(findings))
	// Output: Acme Labs 1
}

func ExampleErrGateway() {
	srv := ptaastest.New()
	defer srv.Close()
	srv.Inject(ptaastest.Fault{Times: 1, Status: 404, Body: "<html>No such route</html>"})

	for range 2 {
		_, err := srv.Client().Assets.Get(context.Background(), "as_deleted")
		if errors.Is(err, ptaas.ErrNotFound) && !errors.Is(err, ptaas.ErrGateway) {
			fmt.Println("the service has no such asset")
		} else if err != nil {
			fmt.Println("there is no telling, so keep your copy")
		}
	}
	// Output:
	// there is no telling, so keep your copy
	// the service has no such asset
}

func ExampleFindingsService_List() {
	srv := ptaastest.New()
	defer srv.Close()
	srv.AddFinding(ptaas.Finding{Title: "Open redirect", Impact: 2, Likelihood: 3})
	srv.AddFinding(ptaas.Finding{Title: "Stored XSS", Impact: 5, Likelihood: 4})
	srv.AddFinding(ptaas.Finding{Title: "Weak TLS", State: ptaas.FindingStateValidFix})

	pager := srv.Client().Findings.List(&ptaas.FindingListOptions{
		State: ptaas.FindingStateNeedFix,
		Sort:  ptaas.FindingSortSeverity.Desc(),
	})
	for finding, err := range pager.All(context.Background()) {
		if errors.As(err, new(*ptaas.DecodeError)) {
			log.Print(err) // One field is missing. The finding is still of use.
		} else if err != nil {
			log.Fatal(err)
		}
		fmt.Println(finding.Severity, finding.Title)
	}
	// Output:
	// high Stored XSS
	// medium Open redirect
}

func ExampleFindingsService_Changes() {
	srv := ptaastest.New()
	defer srv.Close()
	xss := srv.AddFinding(ptaas.Finding{Title: "XSS"})
	srv.AddFinding(ptaas.Finding{Title: "CSRF"})
	client := srv.Client()

	var checkpoint ptaas.Checkpoint // Keep it between runs, with MarshalText.
	sync := func() {
		srv.Advance(time.Hour)
		for batch, err := range client.Findings.Changes(context.Background(), checkpoint, nil) {
			if err != nil {
				log.Fatal(err)
			}
			for _, finding := range batch.Findings {
				fmt.Println(finding.Title, finding.State)
			}
			checkpoint = batch.Checkpoint
		}
	}
	sync()
	srv.SetFindingState(xss.ID, ptaas.FindingStateValidFix)
	sync()
	// Output:
	// XSS need_fix
	// CSRF need_fix
	// XSS valid_fix
}

// A report for a past day counts each vulnerability once, as it stood on that day.
func ExampleFindingsAsOf() {
	srv := ptaastest.New()
	defer srv.Close()
	const day = 24 * time.Hour
	xss := srv.AddFinding(ptaas.Finding{Title: "XSS", Impact: 5, Likelihood: 5})
	csrf := srv.AddFinding(ptaas.Finding{Title: "CSRF", Impact: 3, Likelihood: 3})
	srv.Advance(50 * day)
	csrf = srv.CarryOver(csrf.ID, srv.AddPentest(ptaas.Pentest{}).ID)
	srv.Advance(10 * day)
	srv.SetFindingState(csrf.ID, ptaas.FindingStateValidFix)
	endOfQuarter := srv.Now().Add(30 * day)

	srv.Advance(40 * day) // What happens now is not in the report.
	srv.UpdateFinding(xss.ID, func(f *ptaas.Finding) { f.Impact, f.Likelihood = 2, 2 })
	srv.SetFindingState(csrf.ID, ptaas.FindingStateNeedFix)
	srv.AddFinding(ptaas.Finding{Title: "SQL injection"})

	findings, err := srv.Client().Findings.List(nil).Collect(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	past, unknown := ptaas.FindingsAsOf(findings, endOfQuarter)
	fmt.Println(len(unknown), "findings have no known history")
	for _, chain := range ptaas.Chains(past) {
		if took, fixed := chain.TimeToFix(); fixed {
			fmt.Printf("%s was fixed in %d days\n", chain.Last().Title, took.Round(day)/day)
		} else if chain.Last().IsOutstanding() {
			fmt.Printf("%s was open, and %s\n", chain.Last().Title, chain.Last().Severity)
		}
	}
	// Output:
	// 0 findings have no known history
	// XSS was open, and critical
	// CSRF was fixed in 60 days
}

// A filtered list has the copy of a finding that was carried over, but not the original.
func ExampleFindingsService_Chain() {
	srv := ptaastest.New()
	defer srv.Close()
	const day = 24 * time.Hour
	original := srv.AddFinding(ptaas.Finding{Title: "XSS"})
	srv.Advance(400 * day)
	srv.CarryOver(original.ID, srv.AddPentest(ptaas.Pentest{}).ID)
	srv.Advance(day)
	client, ctx := srv.Client(), context.Background()

	for finding, err := range client.Findings.List(&ptaas.FindingListOptions{State: ptaas.FindingStateNeedFix}).All(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		chain, err := client.Findings.Chain(ctx, finding)
		if err != nil {
			log.Fatal(err)
		}
		if reported, ok := chain.ReportedAt(); ok {
			fmt.Printf("%s has been open for %d days\n", finding.Title, srv.Now().Sub(reported).Round(day)/day)
		}
	}
	// Output: XSS has been open for 401 days
}

func ExampleFinding_ReportedAt() {
	srv := ptaastest.New()
	defer srv.Close()
	original := srv.AddFinding(ptaas.Finding{})
	copied := srv.CarryOver(original.ID, srv.AddPentest(ptaas.Pentest{}).ID)

	for _, finding := range []*ptaas.Finding{original, copied} {
		if reported, ok := finding.ReportedAt(); ok {
			fmt.Println("reported on", reported.Format(time.DateOnly))
		} else {
			fmt.Println("only its chain knows")
		}
	}
	// Output:
	// reported on 2026-01-01
	// only its chain knows
}

func ExampleErrInvalid() {
	srv := ptaastest.New()
	defer srv.Close()

	_, err := srv.Client().Assets.Create(context.Background(), ptaas.AssetParams{AssetType: ptaas.AssetTypeWeb})
	if errors.Is(err, ptaas.ErrInvalid) {
		fmt.Println("do not retry:", err)
	}
	// Output: do not retry: ptaas: POST /assets: Title is required
}

func ExampleWebhooksService_Ensure() {
	srv := ptaastest.New()
	defer srv.Close()
	srv.Receive("https://hooks.example.com/in", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))

	for range 2 { // The second start finds the webhook, and updates it.
		hook, err := srv.Client().Webhooks.Ensure(context.Background(), ptaas.WebhookCreateParams{
			Name:                 "tracker",
			URL:                  "https://hooks.example.com/in",
			Secret:               "a long random secret",
			SubscribedEventTypes: []ptaas.EventAction{ptaas.EventFindingPublished},
		})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(hook.Name, hook.Active)
	}
	// Output:
	// tracker true
	// tracker true
}

func ExamplePager_Page() {
	srv := ptaastest.New()
	defer srv.Close()
	for range 3 {
		srv.AddFinding(ptaas.Finding{})
	}

	options := &ptaas.FindingListOptions{PageSize: 2}
	for {
		page, err := srv.Client().Findings.List(options).Page(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(len(page.Items))
		if options.Cursor = page.NextCursor; options.Cursor == "" {
			break
		}
	}
	// Output:
	// 2
	// 1
}

func ExampleNewPager() {
	srv := ptaastest.New()
	defer srv.Close()
	srv.AddFinding(ptaas.Finding{Title: "XSS"})

	type finding struct {
		ptaas.Finding
		KEVListed bool `json:"kev_listed"` // A field that your deployment adds, as a typed field.
	}
	all, err := ptaas.NewPager[finding](srv.Client(), "/findings", nil).Collect(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(all[0].Title, all[0].KEVListed)
	// Output: XSS false
}

func ExampleAssetsService_UploadAttachment() {
	srv := ptaastest.New()
	defer srv.Close()
	client, ctx := srv.Client(), context.Background()

	asset, err := client.Assets.Create(ctx, ptaas.AssetParams{Title: "Shop", AssetType: ptaas.AssetTypeWeb, Tags: []string{"pci"}})
	if err != nil {
		log.Fatal(err)
	}
	id, err := client.Assets.UploadAttachment(ctx, asset.ID, "scope.txt", strings.NewReader("shop.example.com"))
	if err != nil {
		log.Fatal(err)
	}
	if err := client.Assets.DownloadAttachment(ctx, asset, id, os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output: shop.example.com
}

func ExampleMaybeAppliedError() {
	srv := ptaastest.New()
	defer srv.Close()
	srv.Inject(ptaastest.Fault{Route: "POST /assets", Times: 1, DropResponse: true})
	client, ctx := srv.Client(), context.Background()

	_, err := client.Assets.Create(ctx, ptaas.AssetParams{Title: "Shop", AssetType: ptaas.AssetTypeWeb})
	if errors.Is(err, ptaas.ErrMaybeApplied) {
		assets, err := client.Assets.List(nil).Collect(ctx) // Look before you create again.
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(len(assets), assets[0].Title)
	}
	// Output: 1 Shop
}

func ExamplePentestsService_Create() {
	srv := ptaastest.New()
	defer srv.Close()
	asset := srv.AddAsset(ptaas.Asset{AssetType: ptaas.AssetTypeAPI})

	pentest, err := srv.Client().Pentests.Create(context.Background(), ptaas.PentestParams{
		AssetID:         asset.ID,
		Title:           "Payments, Q1",
		Description:     "Focus on refunds.",
		TechnologyStack: []string{"go", "postgres"},
		Scoping:         &ptaas.Scoping{API: &ptaas.APIScoping{NumOfEndpoints: new(40)}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(pentest.State.UIName(), pentest.PlatformTags, pentest.Objectives)
	// Output: Draft [go postgres] Focus on refunds.
}

func ExamplePentestParams_clearOmitted() {
	srv := ptaastest.New()
	defer srv.Close()
	ctx := context.Background()
	pentest := srv.AddPentest(ptaas.Pentest{Targets: []string{"shop.example.com"}})
	brief := ptaas.PentestParams{AssetID: pentest.AssetID, Title: "Q2", Description: "All of it", TechnologyStack: []string{"go"}}

	if _, err := srv.Client().Pentests.Update(ctx, pentest.ID, brief); err != nil {
		fmt.Println("refused, because it would clear the targets and more")
	}

	brief.ClearOmitted = true // This is the whole brief.
	pentest, err := srv.Client().Pentests.Update(ctx, pentest.ID, brief)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(pentest.Title, pentest.Targets)
	// Output:
	// refused, because it would clear the targets and more
	// Q2 []
}

func ExampleAsset_Params() {
	srv := ptaastest.New()
	defer srv.Close()
	asset := srv.AddAsset(ptaas.Asset{Title: "Shop", Description: "Sells shoes", Tags: []ptaas.Tag{{Name: "pci"}}})

	params := asset.Params()
	params.Tags = append(params.Tags, "eu")
	asset, err := srv.Client().Assets.Update(context.Background(), asset.ID, params)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(asset.Title, asset.Description, asset.Tags)
	// Output: Shop Sells shoes [{pci} {eu}]
}

func ExampleWebhookUpdateParams_removeSecret() {
	srv := ptaastest.New()
	defer srv.Close()
	ctx := context.Background()
	const address = "https://hooks.example.com/in"
	srv.Receive(address, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		fmt.Printf("a delivery with the secret %q\n", r.Header.Get("X-Secret"))
	}))
	events := []ptaas.EventAction{ptaas.EventFindingDeleted}
	hook, err := srv.Client().Webhooks.Create(ctx, ptaas.WebhookCreateParams{Name: "in", URL: address, Secret: "s3cret", SubscribedEventTypes: events})
	if err != nil {
		log.Fatal(err)
	}

	if _, err := srv.Client().Webhooks.Update(ctx, hook.ID, ptaas.WebhookUpdateParams{RemoveSecret: true}); err != nil {
		log.Fatal(err)
	}
	srv.DeleteFinding(srv.AddFinding(ptaas.Finding{}).ID)
	// Output:
	// a delivery with the secret "s3cret"
	// a delivery with the secret ""
}

func ExamplePentestsService_Report() {
	srv := ptaastest.New()
	defer srv.Close()
	finding := srv.AddFinding(ptaas.Finding{ID: "vl_1", Severity: ptaas.SeverityHigh})

	report, err := srv.Client().Pentests.Report(context.Background(), finding.PentestID)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Findings.Severity[ptaas.SeverityHigh])
	// Output: [{vl_1}]
}

func ExampleWebhooksService_Create() {
	srv := ptaastest.New()
	defer srv.Close()
	srv.Receive("https://hooks.example.com/in", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))

	hook, err := srv.Client().Webhooks.Create(context.Background(), ptaas.WebhookCreateParams{
		Name:                 "tracker",
		URL:                  "https://hooks.example.com/in",
		Secret:               "a long random secret",
		SubscribedEventTypes: []ptaas.EventAction{ptaas.EventFindingPublished},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(hook.Name, hook.Active)
	// Output: tracker true
}

func ExampleCommentsService() {
	srv := ptaastest.New()
	defer srv.Close()
	finding := srv.AddFinding(ptaas.Finding{})
	srv.AddComment(finding.ID, ptaas.Comment{Body: "Is this fixed?"})
	client, ctx := srv.Client(), context.Background()

	if _, err := client.Comments.Create(ctx, finding.ID, ptaas.CommentParams{Body: "Yes, since Monday."}); err != nil {
		log.Fatal(err)
	}
	comments, err := client.Comments.List(ctx, finding.ID)
	if err != nil {
		log.Fatal(err)
	}
	for _, comment := range comments {
		fmt.Println(comment.Body)
	}
	// Output:
	// Is this fixed?
	// Yes, since Monday.
}

func ExampleTicketsService() {
	srv := ptaastest.New()
	defer srv.Close()
	finding := srv.AddFinding(ptaas.Finding{})
	client, ctx := srv.Client(), context.Background()

	if _, err := client.Tickets.Create(ctx, ptaas.TicketParams{
		FindingID: finding.ID, Title: "Fix the XSS", TicketingSystem: "jira", ExternalID: "SEC-1", ExternalURL: "https://jira.example.com/SEC-1",
	}); err != nil {
		log.Fatal(err)
	}
	links, err := client.Tickets.Search(ctx, ptaas.TicketSearch{FindingIDs: []string{finding.ID}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(links[0].TicketingSystem, links[0].ExternalID)
	// Output: jira SEC-1
}

func ExampleDASTScansService_Start() {
	srv := ptaastest.New()
	defer srv.Close()
	target := srv.AddDASTTarget(ptaas.DASTTarget{URL: "https://shop.example.com"})
	client := srv.Client()
	ctx, cancel := context.WithTimeout(context.Background(), 6*time.Hour) // A scan can stay paused.
	defer cancel()

	scan, err := client.DASTScans.Start(ctx, target.ID)
	if err != nil {
		log.Fatal(err)
	}
	srv.FinishDASTScan(scan.ID, ptaas.DASTFinding{Title: "Missing HSTS header", Severity: "10"}) // The scanner does this.
	if scan, err = client.DASTScans.Wait(ctx, scan.ID); err != nil {
		log.Fatal(err)
	}
	findings, err := client.DASTFindings.List(&ptaas.DASTFindingListOptions{ScanID: scan.ID}).Collect(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(scan.Status, findings[0].AsFinding().Severity, findings[0].Title)
	// Output: completed low Missing HSTS header
}

func ExampleFindingsService_DownloadAttachment() {
	srv := ptaastest.New()
	defer srv.Close()
	srv.AddAttachment(srv.AddFinding(ptaas.Finding{ID: "vl_1"}).ID, "request.txt", []byte("GET /admin"))
	client, ctx := srv.Client(), context.Background()

	finding, err := client.Findings.Get(ctx, "vl_1", nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, attachment := range finding.Attachments {
		fmt.Printf("%q: ", attachment.FileName)
		if err := client.Findings.DownloadAttachment(ctx, finding, attachment.ID, os.Stdout); err != nil {
			log.Fatal(err)
		}
	}
	// Output: "request.txt": GET /admin
}

func ExampleClient_Do() {
	srv := ptaastest.New()
	defer srv.Close()
	srv.Handle("GET /credits", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"resource":{"balance":12}}`) // The route and its response are made up.
	}))

	var credits struct {
		Resource struct {
			Balance int `json:"balance"`
		} `json:"resource"`
	}
	if err := srv.Client().Do(context.Background(), http.MethodGet, "/credits", nil, &credits); err != nil {
		log.Fatal(err)
	}
	fmt.Println(credits.Resource.Balance)
	// Output: 12
}
