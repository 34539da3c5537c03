package v1_test

import (
	"context"
	"testing"

	"github.com/ptaas/ptaas/internal/testing/wiretest"
	v1 "github.com/ptaas/ptaas/v1"
)

func endpoints(ctx context.Context, c *v1.Client) []wiretest.Endpoint {
	return []wiretest.Endpoint{{
		Name:    "v1.Orgs.List",
		Call:    func() (any, error) { return c.Orgs.List(nil).Collect(ctx) },
		Request: "GET /orgs?limit=1000", NoOrg: true,
		Response: wiretest.ListOf(wiretest.OrgJSON), Want: []*v1.Org{(*v1.Org)(wiretest.WantOrg)},
	}, {
		Name:     "v1.Assets.List",
		Call:     func() (any, error) { return c.Assets.List(&v1.ListOptions{PageSize: 3, Cursor: "c1"}).Collect(ctx) },
		Request:  "GET /assets?cursor=c1&limit=3",
		Response: wiretest.ListOf(`{"id":"as_1","title":"Shop","description":"Sells","asset_type":"web","logo":"https://f.test/l","attachments":[{"token":"att_1","download_url":"https://f.test/1"}]}`),
		Want: []*v1.Asset{{
			ID: "as_1", Title: "Shop", Description: "Sells", AssetType: "web", Logo: "https://f.test/l",
			Attachments: []v1.Attachment{{Token: "att_1", DownloadURL: "https://f.test/1"}}, WebURL: wiretest.WebURL,
		}},
	}, {
		Name:     "v1.Pentests.List",
		Call:     func() (any, error) { return c.Pentests.List(&v1.PentestListOptions{AssetID: "as_1"}).Collect(ctx) },
		Request:  "GET /pentests?asset=as_1&limit=1000",
		Response: wiretest.ListOf(wiretest.PentestJSON),
		Want: []*v1.Pentest{{
			ID: "pt_1", Title: "Q1", Objectives: "All of it", State: "live", Tag: "#PT1", AssetID: "as_1", PlatformTags: []string{"go"},
			Methodology: "web", Targets: []string{"10.0.0.1"}, StartDate: wiretest.March(8), EndDate: wiretest.March(22), WebURL: wiretest.WebURL,
		}},
	}, {
		Name: "v1.Findings.List",
		Call: func() (any, error) {
			return c.Findings.List(&v1.FindingListOptions{PentestID: "pt_1", AssetID: "as_1"}).Collect(ctx)
		},
		Request:  "GET /findings?asset=as_1&limit=1000&pentest=pt_1",
		Response: wiretest.ListOf(wiretest.FindingJSON),
		Want: []*v1.Finding{{
			ID: "vl_1", Tag: "#PT1_1", Title: "XSS", Description: "In search", TypeCategory: "Injection", Labels: wiretest.WantFinding.Labels,
			Impact: 5, Likelihood: 4, Severity: "high", AffectedTargets: []string{"https://shop.test"}, ProofOfConcept: "<script>",
			SuggestedFix: "Escape", PentestID: "pt_1", AssetID: "as_1", Log: wiretest.WantFinding.Log, State: "need_fix", WebURL: wiretest.WebURL,
		}},
	}, {
		Name:    "v1.Events.List",
		Call:    func() (any, error) { return c.Events.List(nil).Collect(ctx) },
		Request: "GET /events?limit=1000", NoOrg: true,
		Response: wiretest.Reply(200, wiretest.PageOf("", `{"id":"71","action":"finding_created","subject":{"id":70,"type":"vulnerability"},"timestamp":"2024-03-01T10:00:00.587Z"}`)),
		Want: []*v1.Event{{
			ID: "71", Action: v1.EventFindingCreated, Subject: v1.EventSubject{ID: "70", Type: v1.SubjectTypeVulnerability},
			Timestamp: wiretest.Instant("2024-03-01T10:00:00.587Z"),
		}},
	}, {
		Name:    "v1.Tokens.List",
		Call:    func() (any, error) { return c.Tokens.List(nil).Collect(ctx) },
		Request: "GET /tokens?limit=1000", NoOrg: true,
		Response: wiretest.Reply(200, wiretest.PageOf("", `{"id":"api_1","last_characters":"9qy7","name":"CI","expire_at":null}`)),
		Want:     []*v1.Token{{ID: "api_1", Name: "CI", LastCharacters: "9qy7"}},
	}, {
		Name:    "v1.Tokens.Refresh",
		Call:    func() (any, error) { return c.Tokens.Refresh(ctx, "api_1") },
		Request: "POST /tokens/api_1/refresh", NoOrg: true,
		Response: wiretest.Reply(201, `{"id":"api_1","secret":"new-one","name":"CI","expire_at":null}`),
		Want:     &v1.Token{ID: "api_1", Name: "CI", Secret: "new-one"},
	}}
}

func TestEndpoints(t *testing.T) {
	t.Parallel()
	wiretest.CheckEndpoints(t, v1.NewClient, endpoints)
}

func TestTheDocsListEveryEndpoint(t *testing.T) {
	t.Parallel()
	wiretest.CheckDocumented(t, "../docs/endpoints.md", `v1\.`, endpoints(t.Context(), nil))
}
