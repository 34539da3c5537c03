package ptaas_test

import (
	"mime"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	v1 "github.com/ptaas/ptaas/v1"
)

// endpoint is one route's literal request and answer, and the value that they give.
type endpoint struct {
	name    string
	call    func() (any, error)
	request string
	body    string // with BOUNDARY for that of a form
	noOrg   bool
	answer  http.HandlerFunc
	want    any
}

func endpoints(t *testing.T, c *ptaas.Client, old *v1.Client) []endpoint {
	t.Helper()
	ctx := t.Context()
	one := func(status int, resource string) http.HandlerFunc {
		return wiretest.Reply(status, `{"data":{"resource":`+resource+`,`+wiretest.LinksJSON+`}}`)
	}
	bare := func(status int, resource string) http.HandlerFunc {
		return wiretest.Reply(status, `{"resource":`+resource+`,`+wiretest.LinksJSON+`}`)
	}
	many := func(resource string) http.HandlerFunc {
		return wiretest.Reply(200, `{"data":[{"resource":`+resource+`,`+wiretest.LinksJSON+`}],"pagination":{"next_page":null,"prev_page":null}}`)
	}
	form := func(name, contentType, content string) string {
		return "--BOUNDARY\r\nContent-Disposition: form-data; name=\"attachment\"; filename=\"" + name + "\"\r\n" +
			"Content-Type: " + contentType + "\r\n\r\n" + content + "\r\n--BOUNDARY--\r\n"
	}
	day := func(d int) ptaas.Date { return ptaas.Date{Year: 2024, Month: time.March, Day: d} }
	paris := time.FixedZone("", 3600)
	fullBrief := ptaas.PentestParams{
		AssetID: "as_1", Title: "Q1", Description: "All of it", TechnologyStack: []string{"go", "React 18"},
		Instructions: "Be gentle", AdditionalRequests: "Call first", TestCredentials: "u:p", TestCredentialsOption: ptaas.TestCredentialsProvided,
		Targets: []string{"10.0.0.1", "https://shop.test"}, TestingType: ptaas.TestingTypeAgile,
		Scoping: &ptaas.Scoping{
			API:         &ptaas.APIScoping{NumOfEndpoints: new(1), NumOfRoles: new(2)},
			CloudConfig: &ptaas.CloudConfigScoping{NumOfServices: new(3), NumOfAccounts: new(4)},
			Mobile:      &ptaas.MobileScoping{NumOfViews: new(5), NumOfRoles: new(6), NumOfOperatingSystems: new(7)},
			Network:     &ptaas.NetworkScoping{NumOfIPs: new(8)},
			Web:         &ptaas.WebScoping{NumOfPages: new(9), NumOfRoles: new(0)},
		},
	}
	return []endpoint{{
		name:    "Orgs.List",
		call:    func() (any, error) { return c.Orgs.List(&ptaas.OrgListOptions{PageSize: 5, Cursor: "c1"}).Collect(ctx) },
		request: "GET /orgs?cursor=c1&limit=5", noOrg: true,
		answer: many(wiretest.OrgJSON), want: []*ptaas.Org{wiretest.WantOrg},
	}, {
		name: "Assets.List",
		call: func() (any, error) {
			return c.Assets.List(&ptaas.AssetListOptions{AssetType: ptaas.AssetTypeIoT, Tags: []string{"a b", "c&d"}, Sort: ptaas.AssetSortAssetType.Desc()}).Collect(ctx)
		},
		request: "GET /assets?asset_type=iot&limit=1000&sort=-asset_type&tags_contains_all%5B%5D=a+b&tags_contains_all%5B%5D=c%26d",
		answer:  many(wiretest.AssetJSON), want: []*ptaas.Asset{wiretest.WantAsset},
	}, {
		name:    "Assets.Get",
		call:    func() (any, error) { return c.Assets.Get(ctx, "as_1") },
		request: "GET /assets/as_1",
		answer:  one(200, wiretest.AssetJSON), want: wiretest.WantAsset,
	}, {
		name: "Assets.Create",
		call: func() (any, error) {
			return c.Assets.Create(ctx, ptaas.AssetParams{Title: "Shop", AssetType: ptaas.AssetTypeWeb, Description: new("<b> & é"), Tags: []string{"pci"}})
		},
		request: "POST /assets", body: `{"title":"Shop","description":"<b> & é","asset_type":"web","tags":[{"name":"pci"}]}`,
		answer: one(201, wiretest.AssetJSON), want: wiretest.WantAsset,
	}, {
		name:    "Assets.Update",
		call:    func() (any, error) { return c.Assets.Update(ctx, "as_1", wiretest.AssetParams) },
		request: "PUT /assets/as_1", body: `{"title":"Shop","description":"Sells","asset_type":"web"}`,
		answer: one(200, wiretest.AssetJSON), want: wiretest.WantAsset,
	}, {
		name:    "Assets.Delete",
		call:    func() (any, error) { return nil, c.Assets.Delete(ctx, "as_1") },
		request: "DELETE /assets/as_1", answer: wiretest.Reply(204, ""),
	}, {
		name: "Assets.UploadAttachment",
		call: func() (any, error) {
			return c.Assets.UploadAttachment(ctx, "as_1", "scope.pdf", strings.NewReader("%PDF-1.7"))
		},
		request: "POST /assets/as_1/attachments", body: form("scope.pdf", "application/pdf", "%PDF-1.7"),
		answer: wiretest.Reply(201, "", "Location", "https://api.test/assets/as_1/attachments/at_9"), want: "at_9",
	}, {
		name:    "Assets.DeleteAttachment",
		call:    func() (any, error) { return nil, c.Assets.DeleteAttachment(ctx, "as_1", "at_9") },
		request: "DELETE /assets/as_1/attachments/at_9", answer: wiretest.Reply(204, ""),
	}, {
		name:    "Assets.UploadLogo",
		call:    func() (any, error) { return nil, c.Assets.UploadLogo(ctx, "as_1", "logo", strings.NewReader("GIF89a")) },
		request: "POST /assets/as_1/logo", body: form("logo", "image/gif", "GIF89a"), answer: wiretest.Reply(201, ""),
	}, {
		name: "Pentests.List",
		call: func() (any, error) {
			return c.Pentests.List(&ptaas.PentestListOptions{
				AssetID: "as_1", State: ptaas.PentestStateLive, TestingType: ptaas.TestingTypeAgile, PlatformTags: []string{"go"},
				StartDateGTE: day(1), StartDateLTE: day(2), EndDateGTE: day(3), EndDateLTE: day(4), Sort: ptaas.PentestSortEndDate.Desc(),
			}).Collect(ctx)
		},
		request: "GET /pentests?asset=as_1&end_date_gte=2024-03-03&end_date_lte=2024-03-04&limit=1000&platform_tags_contains_all%5B%5D=go" +
			"&sort=-end_date&start_date_gte=2024-03-01&start_date_lte=2024-03-02&state=live&testing_type=agile",
		answer: many(wiretest.PentestJSON), want: []*ptaas.Pentest{wiretest.WantPentest},
	}, {
		name:    "Pentests.Get",
		call:    func() (any, error) { return c.Pentests.Get(ctx, "pt_1") },
		request: "GET /pentests/pt_1",
		answer:  one(200, wiretest.PentestJSON), want: wiretest.WantPentest,
	}, {
		name:    "Pentests.Report",
		call:    func() (any, error) { return c.Pentests.Report(ctx, "pt_1") },
		request: "GET /pentests/pt_1/report",
		answer:  one(200, wiretest.ReportJSON), want: wiretest.WantReport,
	}, {
		name:    "Pentests.Create",
		call:    func() (any, error) { return c.Pentests.Create(ctx, fullBrief) },
		request: "POST /pentests",
		body: `{"asset_id":"as_1","title":"Q1","description":"All of it","technology_stack":"go,React 18","instructions":"Be gentle",` +
			`"additional_requests":"Call first","test_credentials":"u:p","test_credentials_option":"provided","targets":"10.0.0.1,https://shop.test",` +
			`"testing_type":"agile","scoping":{"api":{"num_of_endpoints":1,"num_of_roles":2},"cloud_config":{"num_of_services":3,"num_of_accounts":4},` +
			`"mobile":{"num_of_views":5,"num_of_roles":6,"num_of_operating_systems":7},"network":{"num_of_ips":8},"web":{"num_of_pages":9,"num_of_roles":0}}}`,
		answer: one(201, wiretest.PentestJSON), want: wiretest.WantPentest,
	}, {
		name: "Pentests.Update",
		call: func() (any, error) {
			return c.Pentests.Update(ctx, "pt_1", wiretest.Changed(wiretest.PentestParams, func(p *ptaas.PentestParams) { p.ClearOmitted = true }), ptaas.WithBodyField("image", "i"))
		},
		request: "PUT /pentests/pt_1", body: `{"asset_id":"as_1","description":"All of it","image":"i","technology_stack":"go","title":"Q1"}`,
		answer: one(200, wiretest.PentestJSON), want: wiretest.WantPentest,
	}, {
		name:    "Pentests.Duplicate",
		call:    func() (any, error) { return c.Pentests.Duplicate(ctx, "pt_0") },
		request: "POST /pentests/pt_0/duplicate",
		answer:  one(201, wiretest.PentestJSON), want: wiretest.WantPentest,
	}, {
		name:    "Pentests.Delete",
		call:    func() (any, error) { return nil, c.Pentests.Delete(ctx, "pt_1") },
		request: "DELETE /pentests/pt_1", answer: wiretest.Reply(204, ""),
	}, {
		name: "Findings.List",
		call: func() (any, error) {
			return c.Findings.List(&ptaas.FindingListOptions{
				PentestID: "pt_1", AssetID: "as_1", State: ptaas.FindingStateNeedFix, Severity: ptaas.SeverityHigh, Labels: []string{"x", "é+"},
				CreatedAtGTE: time.Date(2024, 3, 1, 1, 0, 0, 0, paris), CreatedAtLTE: wiretest.Instant("2024-03-02T00:00:00.5Z"),
				UpdatedAtGTE: wiretest.Instant("2024-03-03T00:00:00.123Z"), UpdatedAtLTE: wiretest.Instant("2024-03-04T00:00:00.123999Z"),
				Sort: ptaas.FindingSortUpdatedAt.Desc(), ImageFormat: ptaas.ImageFormatToken,
			}).Collect(ctx)
		},
		request: "GET /findings?asset=as_1&created_at_gte=2024-03-01T00%3A00%3A00Z&created_at_lte=2024-03-02T00%3A00%3A00.5Z" +
			"&image_attachments_render_format=token&labels_contains_all%5B%5D=x&labels_contains_all%5B%5D=%C3%A9%2B&limit=1000&pentest=pt_1" +
			"&severity=high&sort=-updated_at&state=need_fix&updated_at_gte=2024-03-03T00%3A00%3A00.123Z&updated_at_lte=2024-03-04T00%3A00%3A00.123999Z",
		answer: many(wiretest.FindingJSON), want: []*ptaas.Finding{wiretest.WantFinding},
	}, {
		name: "Findings.Get",
		call: func() (any, error) {
			return c.Findings.Get(ctx, "vl_1", &ptaas.FindingGetOptions{ImageFormat: ptaas.ImageFormatMarkdown})
		},
		request: "GET /findings/vl_1?image_attachments_render_format=markdown",
		answer:  wiretest.Reply(200, `{"resource":`+wiretest.FindingJSON+`,`+wiretest.LinksJSON+`}`), want: wiretest.WantFinding,
	}, {
		name:    "Webhooks.List",
		call:    func() (any, error) { return c.Webhooks.List(&ptaas.WebhookListOptions{PageSize: 2}).Collect(ctx) },
		request: "GET /webhooks?limit=2",
		answer:  wiretest.Reply(200, `{"pagination":{"next_page":null,"prev_page":null},"data":[{"resource":`+wiretest.WebhookJSON+`}]}`), want: []*ptaas.Webhook{wiretest.WantWebhook},
	}, {
		name:    "Webhooks.Get",
		call:    func() (any, error) { return c.Webhooks.Get(ctx, "wb_1") },
		request: "GET /webhooks/wb_1",
		answer:  wiretest.Reply(200, `{"resource":`+wiretest.WebhookJSON+`}`), want: wiretest.WantWebhook,
	}, {
		name:    "Webhooks.Create",
		call:    func() (any, error) { return c.Webhooks.Create(ctx, wiretest.WebhookParams) },
		request: "POST /webhooks", body: `{"name":"in","url":"https://hooks.test/in","active":true,"subscribed_event_types":["FINDING_PUBLISHED"]}`,
		answer: wiretest.Reply(201, `{"resource":`+wiretest.WebhookJSON+`}`), want: wiretest.WantWebhook,
	}, {
		name: "Webhooks.Update",
		call: func() (any, error) {
			return c.Webhooks.Update(ctx, "wb_1", ptaas.WebhookUpdateParams{RemoveSecret: true, Active: new(true)})
		},
		request: "PATCH /webhooks/wb_1", body: `{"secret":"","active":true}`,
		answer: wiretest.Reply(200, `{"resource":`+wiretest.WebhookJSON+`}`), want: wiretest.WantWebhook,
	}, {
		name:    "Webhooks.Delete",
		call:    func() (any, error) { return nil, c.Webhooks.Delete(ctx, "wb_1") },
		request: "DELETE /webhooks/wb_1", answer: wiretest.Reply(204, ""),
	}, {
		name:    "Findings.SetState",
		call:    func() (any, error) { return nil, c.Findings.SetState(ctx, "vl_1", ptaas.FindingStateCheckFix) },
		request: "PATCH /findings/vl_1", body: `{"state":"check_fix"}`, answer: wiretest.Reply(204, ""),
	}, {
		name:    "Findings.PossibleStates",
		call:    func() (any, error) { return c.Findings.PossibleStates(ctx, "vl_1") },
		request: "GET /findings/vl_1/possible_states",
		answer:  wiretest.Reply(200, `{"resource":{"current_state":"need_fix","possible_states":["check_fix","wont_fix"]}}`),
		want:    &ptaas.PossibleStates{Current: "need_fix", Possible: []ptaas.FindingState{"check_fix", "wont_fix"}},
	}, {
		name: "Tickets.Search",
		call: func() (any, error) {
			return c.Tickets.Search(ctx, ptaas.TicketSearch{FindingIDs: []string{"vl_1"}, TicketingSystem: "jira", ExternalID: "10214"})
		},
		request: "POST /external_ticket_references/search", body: `{"findings":[{"id":"vl_1"}],"ticketing_system":"jira","reference_type":"jira","external_id":"10214"}`,
		answer: wiretest.Reply(200, `{"data":[{"resource":`+strings.Replace(wiretest.TicketJSON, "ticketing_system", "reference_type", 1)+`}]}`), want: []*ptaas.Ticket{wiretest.WantTicket},
	}, {
		name:    "Tickets.Create",
		call:    func() (any, error) { return c.Tickets.Create(ctx, wiretest.TicketParams) },
		request: "POST /external_ticket_references",
		body:    `{"finding_id":"vl_1","title":"SEC-1","ticketing_system":"jira","reference_type":"jira","external_id":"10214","external_url":"https://jira.test/SEC-1"}`,
		answer:  wiretest.Reply(201, `{"resource":`+wiretest.TicketJSON+`}`), want: wiretest.WantTicket,
	}, {
		name: "Tickets.Update",
		call: func() (any, error) {
			return c.Tickets.Update(ctx, "efr_1", ptaas.TicketParams{Title: "SEC-1"})
		},
		request: "PATCH /external_ticket_references/efr_1", body: `{"title":"SEC-1"}`,
		answer: wiretest.Reply(200, `{"resource":`+wiretest.TicketJSON+`}`), want: wiretest.WantTicket,
	}, {
		name:    "Tickets.Delete",
		call:    func() (any, error) { return nil, c.Tickets.Delete(ctx, "efr_1") },
		request: "DELETE /external_ticket_references/efr_1", answer: wiretest.Reply(204, ""),
	}, {
		name: "Engagements.List",
		call: func() (any, error) {
			return c.Engagements.List(&ptaas.EngagementListOptions{Sort: ptaas.EngagementSortEndDate.Desc()}).Collect(ctx)
		},
		request: "GET /engagements?limit=1000&sort=-end_date",
		answer:  many(wiretest.EngagementJSON), want: []*ptaas.Engagement{wiretest.WantEngagement},
	}, {
		name:    "Engagements.Get",
		call:    func() (any, error) { return c.Engagements.Get(ctx, "scr_1") },
		request: "GET /engagements/scr_1",
		answer:  one(200, wiretest.EngagementJSON), want: wiretest.WantEngagement,
	}, {
		name: "EngagementFindings.List",
		call: func() (any, error) {
			return c.EngagementFindings.List(&ptaas.EngagementFindingListOptions{Sort: ptaas.EngagementFindingSortLikelihood}).Collect(ctx)
		},
		request: "GET /engagement_findings?limit=1000&sort=likelihood",
		answer:  many(wiretest.EngagementFindingJSON), want: []*ptaas.EngagementFinding{wiretest.WantEngagementFinding},
	}, {
		name:    "EngagementFindings.Get",
		call:    func() (any, error) { return c.EngagementFindings.Get(ctx, "scrf_1") },
		request: "GET /engagement_findings/scrf_1",
		answer:  one(200, wiretest.EngagementFindingJSON), want: wiretest.WantEngagementFinding,
	}, {
		name: "EngagementFindings.SetState",
		call: func() (any, error) {
			return nil, c.EngagementFindings.SetState(ctx, "scrf_1", ptaas.FindingStateWontFix)
		},
		request: "PATCH /engagement_findings/scrf_1", body: `{"state":"wont_fix"}`, answer: wiretest.Reply(200, ""),
	}, {
		name:    "DASTTargets.List",
		call:    func() (any, error) { return c.DASTTargets.List(nil).Collect(ctx) },
		request: "GET /dast/targets?limit=1000",
		answer:  many(wiretest.TargetJSON), want: []*ptaas.DASTTarget{wiretest.WantTarget},
	}, {
		name:    "DASTTargets.Get",
		call:    func() (any, error) { return c.DASTTargets.Get(ctx, "dt_1") },
		request: "GET /dast/targets/dt_1",
		answer:  bare(200, wiretest.TargetJSON), want: wiretest.WantTarget,
	}, {
		name: "DASTScans.List",
		call: func() (any, error) {
			return c.DASTScans.List(&ptaas.DASTScanListOptions{TargetID: "dt_1"}).Collect(ctx)
		},
		request: "GET /dast/scans?limit=1000&target=dt_1",
		answer:  many(wiretest.ScanJSON), want: []*ptaas.DASTScan{wiretest.WantScan},
	}, {
		name:    "DASTScans.Get",
		call:    func() (any, error) { return c.DASTScans.Get(ctx, "dsc_1") },
		request: "GET /dast/scans/dsc_1",
		answer:  bare(200, wiretest.ScanJSON), want: wiretest.WantScan,
	}, {
		name:    "DASTScans.Start",
		call:    func() (any, error) { return c.DASTScans.Start(ctx, "dt_1") },
		request: "POST /dast/targets/dt_1/scans",
		answer:  bare(200, wiretest.ScanJSON), want: wiretest.WantScan,
	}, {
		name: "DASTScans.Schedule",
		call: func() (any, error) {
			return c.DASTScans.Schedule(ctx, "dt_1", ptaas.DASTScheduleParams{At: time.Date(2024, 3, 1, 11, 0, 0, 0, paris), Recurrence: "weekly"})
		},
		request: "POST /dast/targets/dt_1/scheduled_scans", body: `{"date_time":"2024-03-01T10:00:00Z","recurrence":"WEEKLY"}`,
		answer: bare(200, `{"id":"dsc_2","target_id":"dt_1","date_time":"2024-03-01T10:00:00.000Z","recurrence":"WEEKLY"}`),
		want:   &ptaas.DASTSchedule{ID: "dsc_2", TargetID: "dt_1", At: wiretest.Instant("2024-03-01T10:00:00Z"), Recurrence: ptaas.DASTRecurrenceWeekly},
	}, {
		name: "DASTFindings.List",
		call: func() (any, error) {
			return c.DASTFindings.List(&ptaas.DASTFindingListOptions{TargetID: "dt_1", ScanID: "dsc_1"}).Collect(ctx)
		},
		request: "GET /dast/findings?limit=1000&scan=dsc_1&target=dt_1",
		answer:  many(wiretest.DASTFindingJSON), want: []*ptaas.DASTFinding{wiretest.WantDASTFinding},
	}, {
		name:    "DASTFindings.Get",
		call:    func() (any, error) { return c.DASTFindings.Get(ctx, "dfi_1") },
		request: "GET /dast/findings/dfi_1",
		answer:  bare(200, wiretest.DASTFindingJSON), want: wiretest.WantDASTFinding,
	}, {
		name:    "DASTFindings.SetState",
		call:    func() (any, error) { return nil, c.DASTFindings.SetState(ctx, "dfi_1", ptaas.FindingStateWontFix) },
		request: "PATCH /dast/findings/dfi_1", body: `{"state":"wont_fix"}`,
		answer: bare(200, wiretest.DASTFindingJSON),
	}, {
		name:    "DASTFindings.Retest",
		call:    func() (any, error) { return nil, c.DASTFindings.Retest(ctx, "dfi_1") },
		request: "POST /dast/findings/dfi_1/retest",
		answer:  wiretest.Reply(200, ""),
	}, {
		name:    "Comments.List",
		call:    func() (any, error) { return c.Comments.List(ctx, "vl_1") },
		request: "GET /findings/vl_1/comments",
		answer:  wiretest.Reply(200, `{"data":[{"resource":`+wiretest.CommentJSON+`}]}`), want: []*ptaas.Comment{wiretest.WantComment},
	}, {
		name:    "Comments.Get",
		call:    func() (any, error) { return c.Comments.Get(ctx, "vl_1", "cm_1") },
		request: "GET /findings/vl_1/comments/cm_1",
		answer:  bare(200, wiretest.CommentJSON), want: wiretest.WantComment,
	}, {
		name: "Comments.Create",
		call: func() (any, error) {
			return c.Comments.Create(ctx, "vl_1", ptaas.CommentParams{Body: " <b>\r\n", AuthorName: "d", AuthorEmail: "e", SourceSystem: "f", ExternalID: "g"})
		},
		request: "POST /findings/vl_1/comments", body: `{"body":" <b>\r\n","author_name":"d","author_email":"e","source_system":"f","external_comment_id":"g"}`,
		answer: bare(201, wiretest.CommentJSON), want: wiretest.WantComment,
	}, {
		name:    "Comments.Update",
		call:    func() (any, error) { return c.Comments.Update(ctx, "vl_1", "cm_1", ptaas.CommentParams{Body: "a"}) },
		request: "PATCH /findings/vl_1/comments/cm_1", body: `{"body":"a"}`,
		answer: bare(200, wiretest.CommentJSON), want: wiretest.WantComment,
	}, {
		name:    "Comments.Delete",
		call:    func() (any, error) { return nil, c.Comments.Delete(ctx, "vl_1", "cm_1") },
		request: "DELETE /findings/vl_1/comments/cm_1",
		answer:  wiretest.Reply(204, ""),
	}, {
		name:    "v1.Orgs.List",
		call:    func() (any, error) { return old.Orgs.List(nil).Collect(ctx) },
		request: "GET /orgs?limit=1000", noOrg: true,
		answer: many(wiretest.OrgJSON), want: []*v1.Org{(*v1.Org)(wiretest.WantOrg)},
	}, {
		name:    "v1.Assets.List",
		call:    func() (any, error) { return old.Assets.List(&v1.ListOptions{PageSize: 3, Cursor: "c1"}).Collect(ctx) },
		request: "GET /assets?cursor=c1&limit=3",
		answer:  many(`{"id":"as_1","title":"Shop","description":"Sells","asset_type":"web","logo":"https://f.test/l","attachments":[{"token":"att_1","download_url":"https://f.test/1"}]}`),
		want: []*v1.Asset{{
			ID: "as_1", Title: "Shop", Description: "Sells", AssetType: "web", Logo: "https://f.test/l",
			Attachments: []v1.Attachment{{Token: "att_1", DownloadURL: "https://f.test/1"}}, WebURL: wiretest.WebURL,
		}},
	}, {
		name:    "v1.Pentests.List",
		call:    func() (any, error) { return old.Pentests.List(&v1.PentestListOptions{AssetID: "as_1"}).Collect(ctx) },
		request: "GET /pentests?asset=as_1&limit=1000",
		answer:  many(wiretest.PentestJSON),
		want: []*v1.Pentest{{
			ID: "pt_1", Title: "Q1", Objectives: "All of it", State: "live", Tag: "#PT1", AssetID: "as_1", PlatformTags: []string{"go"},
			Methodology: "web", Targets: []string{"10.0.0.1"}, StartDate: day(8), EndDate: day(22), WebURL: wiretest.WebURL,
		}},
	}, {
		name: "v1.Findings.List",
		call: func() (any, error) {
			return old.Findings.List(&v1.FindingListOptions{PentestID: "pt_1", AssetID: "as_1"}).Collect(ctx)
		},
		request: "GET /findings?asset=as_1&limit=1000&pentest=pt_1",
		answer:  many(wiretest.FindingJSON),
		want: []*v1.Finding{{
			ID: "vl_1", Tag: "#PT1_1", Title: "XSS", Description: "In search", TypeCategory: "Injection", Labels: wiretest.WantFinding.Labels,
			Impact: 5, Likelihood: 4, Severity: "high", AffectedTargets: []string{"https://shop.test"}, ProofOfConcept: "<script>",
			SuggestedFix: "Escape", PentestID: "pt_1", AssetID: "as_1", Log: wiretest.WantFinding.Log, State: "need_fix", WebURL: wiretest.WebURL,
		}},
	}, {
		name:    "v1.Events.List",
		call:    func() (any, error) { return old.Events.List(nil).Collect(ctx) },
		request: "GET /events?limit=1000", noOrg: true,
		answer: wiretest.Reply(200, wiretest.PageOf("", `{"id":"71","action":"finding_created","subject":{"id":70,"type":"vulnerability"},"timestamp":"2024-03-01T10:00:00.587Z"}`)),
		want: []*v1.Event{{
			ID: "71", Action: v1.EventFindingCreated, Subject: v1.EventSubject{ID: "70", Type: v1.SubjectTypeVulnerability},
			Timestamp: wiretest.Instant("2024-03-01T10:00:00.587Z"),
		}},
	}, {
		name:    "v1.Tokens.List",
		call:    func() (any, error) { return old.Tokens.List(nil).Collect(ctx) },
		request: "GET /tokens?limit=1000", noOrg: true,
		answer: wiretest.Reply(200, wiretest.PageOf("", `{"id":"api_1","last_characters":"9qy7","name":"CI","expire_at":null}`)),
		want:   []*v1.Token{{ID: "api_1", Name: "CI", LastCharacters: "9qy7"}},
	}, {
		name:    "v1.Tokens.Refresh",
		call:    func() (any, error) { return old.Tokens.Refresh(ctx, "api_1") },
		request: "POST /tokens/api_1/refresh", noOrg: true,
		answer: wiretest.Reply(201, `{"id":"api_1","secret":"new-one","name":"CI","expire_at":null}`),
		want:   &v1.Token{ID: "api_1", Name: "CI", Secret: "new-one"},
	}}
}

func TestEveryEndpoint(t *testing.T) {
	t.Parallel()
	all := endpoints(t, nil, nil)
	for i, e := range all {
		wiretest.Bubble(t, e.name, func(t *testing.T) {
			srv := wiretest.New(t, e.answer)
			old, err := v1.NewClient(srv.Options()...)
			require.NoError(t, err)

			value, err := endpoints(t, srv.Client(), old)[i].call()

			require.NoError(t, err)
			assert.Equal(t, e.want, value)
			require.Equal(t, []string{e.request}, srv.Lines())
			got := srv.Requests()[0]

			isV1, mediaType := strings.HasPrefix(e.name, "v1."), "application/vnd.service.v2+json"
			if isV1 {
				mediaType = "application/vnd.service.v1+json"
			}
			want := http.Header{"Authorization": {"Bearer the-api-token"}, "Accept": {mediaType}}
			if !e.noOrg {
				want.Set("X-Org-Token", "the-org-token")
			}
			if !strings.HasPrefix(e.request, "GET") {
				want.Set("Content-Type", mediaType)
			}
			if e.name == "Tickets.Create" {
				want.Set("Content-Type", "application/json")
			}
			if _, params, _ := mime.ParseMediaType(got.Header.Get("Content-Type")); strings.Contains(e.body, "BOUNDARY") {
				want.Set("Content-Type", "multipart/form-data; boundary="+params["boundary"])
				got.Body = strings.ReplaceAll(got.Body, params["boundary"], "BOUNDARY")
			}
			if strings.HasPrefix(e.request, "P") && !isV1 && e.name != "Tickets.Search" {
				assert.Len(t, got.Header.Get("Idempotency-Key"), 36)
				got.Header.Del("Idempotency-Key")
			}
			if strings.HasPrefix(e.name, "DAST") {
				assert.Len(t, got.Header.Get("X-Request-Id"), 36)
				got.Header.Del("X-Request-Id")
			}
			for _, name := range []string{"User-Agent", "Accept-Encoding", "Content-Length"} {
				got.Header.Del(name)
			}
			assert.Equal(t, want, got.Header)
			assert.Equal(t, e.body, got.Body)
		})
	}
}

func TestTheDocsListEveryEndpoint(t *testing.T) {
	t.Parallel()
	doc, err := os.ReadFile("docs/endpoints.md")
	require.NoError(t, err)
	table := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(string(doc), "ID")
	all := endpoints(t, nil, nil)
	assert.Len(t, regexp.MustCompile("(?m)^\\| `[A-Z]+ /").FindAllString(table, -1), len(all))
	for _, e := range all {
		route, _, _ := strings.Cut(regexp.MustCompile(`/[a-z]+_\w*\d\w*`).ReplaceAllString(e.request, "/ID"), "?")
		assert.Contains(t, table, "| `"+route+"` | `"+e.name+"` |")
	}
}
