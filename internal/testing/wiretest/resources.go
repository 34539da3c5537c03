package wiretest

import (
	"github.com/ptaas/ptaas"
)

// The JSON of each resource, with every field that its description lists.
const (
	OrgJSON = `{"id":"or_1","name":"Acme","token":"e9d6***8ad"}`

	AssetJSON = `{"id":"as_1","title":"Shop","description":"Sells","asset_type":"web","logo":"https://f.test/l",
		"technology_stack":[{"title":"React"}],"tags":[{"name":"pci"}],
		"attachments":[{"id":"at_1","file_name":"a.png","download_url":"https://f.test/1?sig=x"}]}`

	PentestJSON = `{"id":"pt_1","title":"Q1","objectives":"All of it","state":"live","tag":"#PT1","asset_id":"as_1",
		"testing_type":"agile","platform_tags":["go"],"methodology":"web","targets":["10.0.0.1"],
		"start_date":"Mar 8 2024","end_date":"2024-03-22"}`

	ReportJSON = `{"id":"pt_1","title":"Q1","state":"closed","asset":{"id":"as_1"},
		"pentesters":[{"username":"one","full_name":"Number One"},{"username":"two","full_name":null}],
		"report":{"report_state":"final","title":"R","starts_at":"2024-03-08","ends_at":"2024-03-22","executive_summary":"a",
			"executive_analysis":"b","scope_of_work":"c","summary_of_findings":"d","summary_of_recommendations":"e"},
		"findings":{"severity":{"high":[{"id":"vl_1"}],"low":[]},"state":{"wont_fix":[{"id":"vl_1"}]}},
		"accepted_risks":[{"finding_id":"vl_1","accepted_risk_reason":"mitigated_by_waf","state":"wont_fix"}]}`

	FindingJSON = `{"id":"vl_1","tag":"#PT1_1","title":"XSS","description":"In search","type_category":"Injection",
		"labels":[{"name":"web"}],"impact":5,"likelihood":4,"severity":"high","affected_targets":["https://shop.test"],
		"proof_of_concept":"<script>","severity_justification":"Sessions","suggested_fix":"Escape","prerequisites":"None",
		"http_request":"GET /","pentest_id":"pt_1","asset_id":"as_1",
		"log":[{"action":"created","timestamp":"2024-03-01T10:00:00Z"},
			{"action":"impact_changed","value":5,"timestamp":"2024-03-01T11:00:00Z"},
			{"action":"state_changed","value":"need_fix","timestamp":"2024-03-02T10:00:00.120Z"}],
		"state":"need_fix","created_at":"2024-03-01T10:00:00.000Z","updated_at":"2024-03-02T10:00:00.120Z",
		"attachments":[{"id":"at_1","file_name":"a.png","download_url":"https://f.test/1?sig=x"}],
		"cvsss":[{"score":5.3,"severity":"Medium","vector":"CVSS:3.1/AV:N","version":"3.1"}],
		"cwes":[{"id":79,"name":"XSS"}],"ref_key":"SEC-1","predecessor_id":"vl_0","successor_id":"vl_2"}`

	WebhookJSON = `{"id":"wb_1","name":"in","url":"https://hooks.test/in","active":true,"unhealthy_since":"2024-03-01T10:00:00Z",
		"user":"us_1","subscribed_event_types":["FINDING_PUBLISHED"]}`

	TicketJSON = `{"id":"efr_1","title":"SEC-1","ticketing_system":"jira","external_url":"https://jira.test/SEC-1","external_id":"10214","finding_id":"vl_1"}`

	TargetJSON = `{"id":"dt_1","name":"Shop","url":"https://shop.test","enabled":true}`

	ScanJSON = `{"id":"dsc_1","target_id":"dt_1","status":"queued","started_at":"2024-03-01T10:00:00Z","completed_at":null}`

	DASTFindingJSON = `{"id":"dfi_1","target_id":"dt_1","scan_ids":["dsc_1"],"title":"XSS","last_found_at":"2024-03-01T10:00:00Z","severity":30,
		"state":"need_fix","affected_url":"a","description":"b","proof_of_concept":"c","suggested_fix":"d","http_exchanges":[{"request":"e","response":"f"}]}`

	CommentJSON = `{"token":"cm_1","type":"human_comment","body":"a","rendered_body":"<p>a</p>","edited":true,"created_at":"2024-03-01T10:00:00Z",
		"updated_at":"2024-03-02T10:00:00Z","deleted_at":null,"user":{"username":"b","image":"c"},"author_name":"d","author_email":"e",
		"source_system":"f","external_comment_id":"g"}`

	EngagementJSON = `{"id":"scr_1","tag":"#SCR1","title":"Review","engagement_type":"secure_code_review","state":"live","methodology":"code_review",
		"start_date":"Mar 8 2024","end_date":"Mar 22 2024","asset_public_ids":["as_1"],"objectives":"a","application_details":"b","approach":"c","activities":["d"]}`

	EngagementFindingJSON = `{"id":"scrf_1","tag":"#SCR1_1","engagement_id":"scr_1","finding_type":"secure_code_review_finding","title":"XSS","description":"a",
		"type_category":"b","affected_resource":"c","proof_of_concept":"d","suggested_fix":"e","severity":"high","severity_description":"f","impact":5,
		"likelihood":4,"state":"need_fix","created_at":"2024-03-01T10:00:00Z","code_snippets":"g","cvss_score":"8.8","target_asset_id":"as_1","prerequisites":"h",
		"attachments":[{"id":"at_1","file_name":"a.png","download_url":"https://f.test/1?sig=x"}]}`
)

// The link that an envelope has next to a resource, and the service's own body for a 404.
const (
	WebURL       = "https://api.test/links/x"
	LinksJSON    = `"links":{"ui":{"url":"` + WebURL + `"}}`
	NotFoundJSON = `{"error":{"message":"not found"}}`
)

// The value that each resource of the specification must decode to.
var (
	WantAttachments = []ptaas.Attachment{{ID: "at_1", FileName: "a.png", DownloadURL: "https://f.test/1?sig=x"}}

	WantOrg = &ptaas.Org{ID: "or_1", Name: "Acme", Token: "e9d6***8ad", WebURL: WebURL}

	WantAsset = &ptaas.Asset{
		ID: "as_1", Title: "Shop", Description: "Sells", AssetType: ptaas.AssetTypeWeb, Logo: "https://f.test/l",
		TechnologyStack: []ptaas.Technology{{Title: "React"}}, Tags: []ptaas.Tag{{Name: "pci"}}, Attachments: WantAttachments, WebURL: WebURL,
	}

	WantPentest = &ptaas.Pentest{
		ID: "pt_1", Title: "Q1", Objectives: "All of it", State: ptaas.PentestStateLive, Tag: "#PT1", AssetID: "as_1",
		TestingType: ptaas.TestingTypeAgile, PlatformTags: []string{"go"}, Methodology: "web", Targets: []string{"10.0.0.1"},
		StartDate: March(8), EndDate: March(22), WebURL: WebURL,
	}

	WantReport = &ptaas.PentestReport{
		ID: "pt_1", Title: "Q1", State: ptaas.PentestStateClosed, Asset: ptaas.Ref{ID: "as_1"},
		Pentesters: []ptaas.Pentester{{Username: "one", FullName: "Number One"}, {Username: "two"}},
		Report: ptaas.ReportContent{
			ReportState: ptaas.ReportStateFinal, Title: "R", StartsAt: March(8), EndsAt: March(22), ExecutiveSummary: "a",
			ExecutiveAnalysis: "b", ScopeOfWork: "c", SummaryOfFindings: "d", SummaryOfRecommendations: "e",
		},
		Findings: ptaas.ReportFindings{
			Severity: map[ptaas.Severity][]ptaas.Ref{ptaas.SeverityHigh: {{ID: "vl_1"}}, ptaas.SeverityLow: {}},
			State:    map[ptaas.FindingState][]ptaas.Ref{ptaas.FindingStateWontFix: {{ID: "vl_1"}}},
		},
		AcceptedRisks: []ptaas.AcceptedRisk{{FindingID: "vl_1", AcceptedRiskReason: ptaas.RiskReasonMitigatedByWAF, State: ptaas.FindingStateWontFix}},
		WebURL:        WebURL,
	}

	WantFinding = &ptaas.Finding{
		ID: "vl_1", Tag: "#PT1_1", Title: "XSS", Description: "In search", TypeCategory: "Injection",
		Labels: []ptaas.Label{{Name: "web"}}, Impact: 5, Likelihood: 4, Severity: ptaas.SeverityHigh, AffectedTargets: []string{"https://shop.test"},
		ProofOfConcept: "<script>", SeverityJustification: "Sessions", SuggestedFix: "Escape", Prerequisites: "None",
		HTTPRequest: "GET /", PentestID: "pt_1", AssetID: "as_1",
		Log: []ptaas.LogEntry{
			{Action: ptaas.LogActionCreated, Timestamp: Instant("2024-03-01T10:00:00Z")},
			{Action: ptaas.LogActionImpactChanged, Value: ptaas.LogEntryValue{Number: 5}, Timestamp: Instant("2024-03-01T11:00:00Z")},
			{Action: ptaas.LogActionStateChanged, Value: ptaas.LogEntryValue{State: ptaas.FindingStateNeedFix}, Timestamp: Instant("2024-03-02T10:00:00.12Z")},
		},
		State: ptaas.FindingStateNeedFix, CreatedAt: Instant("2024-03-01T10:00:00Z"), UpdatedAt: Instant("2024-03-02T10:00:00.12Z"),
		Attachments: WantAttachments, CVSSs: []ptaas.CVSS{{Score: 5.3, Severity: "Medium", Vector: "CVSS:3.1/AV:N", Version: "3.1"}},
		CWEs: []ptaas.CWE{{ID: 79, Name: "XSS"}}, RefKey: "SEC-1", PredecessorID: "vl_0", SuccessorID: "vl_2", WebURL: WebURL,
	}

	WantWebhook = &ptaas.Webhook{
		ID: "wb_1", Name: "in", URL: "https://hooks.test/in", Active: true, UnhealthySince: Instant("2024-03-01T10:00:00Z"),
		User: "us_1", SubscribedEventTypes: []ptaas.EventAction{ptaas.EventFindingPublished},
	}
)

// The same for the routes that a deployment may lack.
var (
	TicketParams = ptaas.TicketParams{FindingID: "vl_1", Title: "SEC-1", TicketingSystem: "jira", ExternalID: "10214", ExternalURL: "https://jira.test/SEC-1"}
	WantTicket   = &ptaas.Ticket{ID: "efr_1", FindingID: "vl_1", Title: "SEC-1", TicketingSystem: "jira", ExternalID: "10214", ExternalURL: "https://jira.test/SEC-1"}

	WantTarget = &ptaas.DASTTarget{ID: "dt_1", Name: "Shop", URL: "https://shop.test", Enabled: true}
	WantScan   = &ptaas.DASTScan{ID: "dsc_1", TargetID: "dt_1", Status: ptaas.DASTScanStatusQueued, StartedAt: Instant("2024-03-01T10:00:00Z")}

	WantDASTFinding = &ptaas.DASTFinding{
		ID: "dfi_1", TargetID: "dt_1", ScanIDs: []string{"dsc_1"}, Title: "XSS", LastFoundAt: Instant("2024-03-01T10:00:00Z"), Severity: "30", State: "need_fix",
		AffectedURL: "a", Description: "b", ProofOfConcept: "c", SuggestedFix: "d", HTTPExchanges: []ptaas.HTTPExchange{{Request: "e", Response: "f"}}, WebURL: WebURL,
	}

	WantComment = &ptaas.Comment{
		ID: "cm_1", Type: "human_comment", Body: "a", RenderedBody: "<p>a</p>", Edited: true, CreatedAt: Instant("2024-03-01T10:00:00Z"),
		UpdatedAt: Instant("2024-03-02T10:00:00Z"), User: ptaas.CommentUser{Username: "b", Image: "c"}, AuthorName: "d", AuthorEmail: "e", SourceSystem: "f", ExternalID: "g",
	}

	WantEngagement = &ptaas.Engagement{
		ID: "scr_1", Tag: "#SCR1", Title: "Review", EngagementType: ptaas.EngagementTypeSecureCodeReview, State: ptaas.EngagementStateLive,
		Methodology: "code_review", StartDate: March(8), EndDate: March(22), AssetIDs: []string{"as_1"}, Objectives: "a", ApplicationDetails: "b",
		Approach: "c", Activities: []byte(`["d"]`), WebURL: WebURL,
	}

	WantEngagementFinding = &ptaas.EngagementFinding{
		ID: "scrf_1", Tag: "#SCR1_1", EngagementID: "scr_1", FindingType: ptaas.EngagementFindingTypeSecureCodeReview, Title: "XSS", Description: "a",
		TypeCategory: "b", AffectedResource: "c", ProofOfConcept: "d", SuggestedFix: "e", Severity: ptaas.SeverityHigh, SeverityDescription: "f",
		Impact: 5, Likelihood: 4, State: ptaas.FindingStateNeedFix, CreatedAt: Instant("2024-03-01T10:00:00Z"), CodeSnippets: "g", CVSSScore: "8.8",
		TargetAssetID: "as_1", Prerequisites: "h", Attachments: WantAttachments, WebURL: WebURL,
	}
)
