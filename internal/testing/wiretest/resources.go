package wiretest

// Each resource with every field that its description has.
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
