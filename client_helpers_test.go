package ptaas_test

import (
	"net/http"
	"time"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func idsOf(findings []*ptaas.Finding) (ids []string) {
	for _, f := range findings {
		ids = append(ids, f.ID)
	}
	return ids
}

// errOf drops a call's value.
func errOf[T any](_ T, err error) error { return err }

// Short names for what nearly every test uses.
var (
	serve             = wiretest.New
	bubble            = wiretest.Bubble
	reply             = wiretest.Reply
	cutShort          = wiretest.Cut
	dropConnection    = wiretest.Drop
	hang              = wiretest.Hang
	neverEndingBody   = wiretest.NeverEndingBody
	page              = wiretest.Page
	pageOf            = wiretest.PageOf
	attachmentCreated = wiretest.Attached
	assetParams       = wiretest.AssetParams
	assetResponse     = wiretest.AssetResponse
	pentestParams     = wiretest.PentestParams
	webhookParams     = wiretest.WebhookParams
	walkIDs           = wiretest.WalkIDs
	instant           = wiretest.Instant
	noRetries         = wiretest.NoRetries
)

type (
	script  = []http.HandlerFunc
	options = []ptaas.Option
)

// changed returns a copy of v after edit.
func changed[T any](v T, edit func(*T)) T {
	edit(&v)
	return v
}

// Each resource with every member of the spec, and the value that it must give.

const (
	webURL    = "https://api.test/links/x"
	linksJSON = `"links":{"ui":{"url":"` + webURL + `"}}`

	orgJSON = wiretest.OrgJSON

	assetJSON = wiretest.AssetJSON

	pentestJSON = wiretest.PentestJSON

	reportJSON = wiretest.ReportJSON

	findingJSON = wiretest.FindingJSON

	webhookJSON = wiretest.WebhookJSON
)

var (
	march8, march22 = ptaas.Date{Year: 2024, Month: time.March, Day: 8}, ptaas.Date{Year: 2024, Month: time.March, Day: 22}
	wantAttachments = []ptaas.Attachment{{ID: "at_1", FileName: "a.png", DownloadURL: "https://f.test/1?sig=x"}}

	wantOrg = &ptaas.Org{ID: "or_1", Name: "Acme", Token: "e9d6***8ad", WebURL: webURL}

	wantAsset = &ptaas.Asset{
		ID: "as_1", Title: "Shop", Description: "Sells", AssetType: ptaas.AssetTypeWeb, Logo: "https://f.test/l",
		TechnologyStack: []ptaas.Technology{{Title: "React"}}, Tags: []ptaas.Tag{{Name: "pci"}}, Attachments: wantAttachments, WebURL: webURL,
	}

	wantPentest = &ptaas.Pentest{
		ID: "pt_1", Title: "Q1", Objectives: "All of it", State: ptaas.PentestStateLive, Tag: "#PT1", AssetID: "as_1",
		TestingType: ptaas.TestingTypeAgile, PlatformTags: []string{"go"}, Methodology: "web", Targets: []string{"10.0.0.1"},
		StartDate: march8, EndDate: march22, WebURL: webURL,
	}

	wantReport = &ptaas.PentestReport{
		ID: "pt_1", Title: "Q1", State: ptaas.PentestStateClosed, Asset: ptaas.Ref{ID: "as_1"},
		Pentesters: []ptaas.Pentester{{Username: "one", FullName: "Number One"}, {Username: "two"}},
		Report: ptaas.ReportContent{
			ReportState: ptaas.ReportStateFinal, Title: "R", StartsAt: march8, EndsAt: march22, ExecutiveSummary: "a",
			ExecutiveAnalysis: "b", ScopeOfWork: "c", SummaryOfFindings: "d", SummaryOfRecommendations: "e",
		},
		Findings: ptaas.ReportFindings{
			Severity: map[ptaas.Severity][]ptaas.Ref{ptaas.SeverityHigh: {{ID: "vl_1"}}, ptaas.SeverityLow: {}},
			State:    map[ptaas.FindingState][]ptaas.Ref{ptaas.FindingStateWontFix: {{ID: "vl_1"}}},
		},
		AcceptedRisks: []ptaas.AcceptedRisk{{FindingID: "vl_1", AcceptedRiskReason: ptaas.RiskReasonMitigatedByWAF, State: ptaas.FindingStateWontFix}},
		WebURL:        webURL,
	}

	wantFinding = &ptaas.Finding{
		ID: "vl_1", Tag: "#PT1_1", Title: "XSS", Description: "In search", TypeCategory: "Injection",
		Labels: []ptaas.Label{{Name: "web"}}, Impact: 5, Likelihood: 4, Severity: ptaas.SeverityHigh, AffectedTargets: []string{"https://shop.test"},
		ProofOfConcept: "<script>", SeverityJustification: "Sessions", SuggestedFix: "Escape", Prerequisites: "None",
		HTTPRequest: "GET /", PentestID: "pt_1", AssetID: "as_1",
		Log: []ptaas.LogEntry{
			{Action: ptaas.LogActionCreated, Timestamp: instant("2024-03-01T10:00:00Z")},
			{Action: ptaas.LogActionImpactChanged, Value: ptaas.LogEntryValue{Number: 5}, Timestamp: instant("2024-03-01T11:00:00Z")},
			{Action: ptaas.LogActionStateChanged, Value: ptaas.LogEntryValue{State: ptaas.FindingStateNeedFix}, Timestamp: instant("2024-03-02T10:00:00.12Z")},
		},
		State: ptaas.FindingStateNeedFix, CreatedAt: instant("2024-03-01T10:00:00Z"), UpdatedAt: instant("2024-03-02T10:00:00.12Z"),
		Attachments: wantAttachments, CVSSs: []ptaas.CVSS{{Score: 5.3, Severity: "Medium", Vector: "CVSS:3.1/AV:N", Version: "3.1"}},
		CWEs: []ptaas.CWE{{ID: 79, Name: "XSS"}}, RefKey: "SEC-1", PredecessorID: "vl_0", SuccessorID: "vl_2", WebURL: webURL,
	}

	wantWebhook = &ptaas.Webhook{
		ID: "wb_1", Name: "in", URL: "https://hooks.test/in", Active: true, UnhealthySince: instant("2024-03-01T10:00:00Z"),
		User: "us_1", SubscribedEventTypes: []ptaas.EventAction{ptaas.EventFindingPublished},
	}
)

// The resources of the routes that a deployment may lack.
const (
	ticketJSON = wiretest.TicketJSON

	targetJSON = wiretest.TargetJSON
	scanJSON   = wiretest.ScanJSON

	dastFindingJSON = wiretest.DASTFindingJSON

	commentJSON = wiretest.CommentJSON

	engagementJSON = wiretest.EngagementJSON

	engagementFindingJSON = wiretest.EngagementFindingJSON
)

var (
	link       = ptaas.TicketParams{FindingID: "vl_1", Title: "SEC-1", TicketingSystem: "jira", ExternalID: "10214", ExternalURL: "https://jira.test/SEC-1"}
	wantTicket = &ptaas.Ticket{ID: "efr_1", FindingID: "vl_1", Title: "SEC-1", TicketingSystem: "jira", ExternalID: "10214", ExternalURL: "https://jira.test/SEC-1"}

	wantTarget = &ptaas.DASTTarget{ID: "dt_1", Name: "Shop", URL: "https://shop.test", Enabled: true}
	wantScan   = &ptaas.DASTScan{ID: "dsc_1", TargetID: "dt_1", Status: ptaas.DASTScanStatusQueued, StartedAt: instant("2024-03-01T10:00:00Z")}

	wantDASTFinding = &ptaas.DASTFinding{
		ID: "dfi_1", TargetID: "dt_1", ScanIDs: []string{"dsc_1"}, Title: "XSS", LastFoundAt: instant("2024-03-01T10:00:00Z"), Severity: "30", State: "need_fix",
		AffectedURL: "a", Description: "b", ProofOfConcept: "c", SuggestedFix: "d", HTTPExchanges: []ptaas.HTTPExchange{{Request: "e", Response: "f"}}, WebURL: webURL,
	}

	wantComment = &ptaas.Comment{
		ID: "cm_1", Type: "human_comment", Body: "a", RenderedBody: "<p>a</p>", Edited: true, CreatedAt: instant("2024-03-01T10:00:00Z"),
		UpdatedAt: instant("2024-03-02T10:00:00Z"), User: ptaas.CommentUser{Username: "b", Image: "c"}, AuthorName: "d", AuthorEmail: "e", SourceSystem: "f", ExternalID: "g",
	}

	wantEngagement = &ptaas.Engagement{
		ID: "scr_1", Tag: "#SCR1", Title: "Review", EngagementType: ptaas.EngagementTypeSecureCodeReview, State: ptaas.EngagementStateLive,
		Methodology: "code_review", StartDate: march8, EndDate: march22, AssetIDs: []string{"as_1"}, Objectives: "a", ApplicationDetails: "b",
		Approach: "c", Activities: []byte(`["d"]`), WebURL: webURL,
	}

	wantEngagementFinding = &ptaas.EngagementFinding{
		ID: "scrf_1", Tag: "#SCR1_1", EngagementID: "scr_1", FindingType: ptaas.EngagementFindingTypeSecureCodeReview, Title: "XSS", Description: "a",
		TypeCategory: "b", AffectedResource: "c", ProofOfConcept: "d", SuggestedFix: "e", Severity: ptaas.SeverityHigh, SeverityDescription: "f",
		Impact: 5, Likelihood: 4, State: ptaas.FindingStateNeedFix, CreatedAt: instant("2024-03-01T10:00:00Z"), CodeSnippets: "g", CVSSScore: "8.8",
		TargetAssetID: "as_1", Prerequisites: "h", Attachments: wantAttachments, WebURL: webURL,
	}
)
