package ptaas

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"time"
)

// EngagementFindingsService reads the findings of engagements and changes their states. [FindingsService] does not list
// these findings.
type EngagementFindingsService struct{ client *Client }

// EngagementFinding is a vulnerability that was reported in an engagement. See [Finding] for the fields that the two
// types share.
type EngagementFinding struct {
	ID                  string                `json:"id"`
	Tag                 string                `json:"tag"`
	EngagementID        string                `json:"engagement_id"`
	FindingType         EngagementFindingType `json:"finding_type"`
	Title               string                `json:"title"`
	Description         string                `json:"description"`
	TypeCategory        string                `json:"type_category"`
	AffectedResource    string                `json:"affected_resource"`
	ProofOfConcept      string                `json:"proof_of_concept"`
	SuggestedFix        string                `json:"suggested_fix"`
	Severity            Severity              `json:"severity" case:"lower"`
	SeverityDescription string                `json:"severity_description"`
	Impact              int                   `json:"impact"`
	Likelihood          int                   `json:"likelihood"`
	State               FindingState          `json:"state"`
	CreatedAt           time.Time             `json:"created_at,omitzero"`
	Attachments         []Attachment          `json:"attachments"`
	// CodeSnippets, CVSSScore and TargetAssetID are for findings from a code review. CVSSScore is text, such as "8.8
	// (AV:N/AC:L/PR:N/UI:R/S:C/C:H/I:H/A:H)".
	CodeSnippets  string `json:"code_snippets"`
	CVSSScore     string `json:"cvss_score"`
	TargetAssetID string `json:"target_asset_id"`
	// Prerequisites is for findings from a risk assessment.
	Prerequisites string `json:"prerequisites"`
	// WebURL links to the finding in the web application.
	WebURL string `json:"web_url,omitempty"`
	// Extra contains the top-level JSON fields that this type has no field for, or is nil. LogValue omits it, but fmt
	// prints it.
	Extra map[string]json.RawMessage `json:"extra,omitempty"`
}

// LogValue redacts signed URLs and omits Extra when the finding is logged directly with slog. See [Secret] for the
// limits.
func (f EngagementFinding) LogValue() slog.Value {
	type plain EngagementFinding
	f.Attachments = hideURLs(f.Attachments)
	f.Extra = nil
	return slog.AnyValue(plain(f))
}

// AsFinding returns the fields that f shares with a [Finding], so that the same code can handle findings from pentests,
// engagements and the scanner. TargetAssetID becomes AssetID, and SeverityDescription becomes SeverityJustification.
//
// The result has no log, so [FindingsAsOf], [Finding.TimeToFix] and the like cannot reconstruct its history. To report
// on its history, record the changes that package watch delivers.
func (f *EngagementFinding) AsFinding() *Finding {
	return &Finding{
		ID:                    f.ID,
		Tag:                   f.Tag,
		Title:                 f.Title,
		Description:           f.Description,
		TypeCategory:          f.TypeCategory,
		Impact:                f.Impact,
		Likelihood:            f.Likelihood,
		Severity:              f.Severity,
		SeverityJustification: f.SeverityDescription,
		AffectedTargets:       listOf(f.AffectedResource),
		ProofOfConcept:        f.ProofOfConcept,
		SuggestedFix:          f.SuggestedFix,
		Prerequisites:         f.Prerequisites,
		AssetID:               f.TargetAssetID,
		State:                 f.State,
		CreatedAt:             f.CreatedAt,
		Attachments:           slices.Clone(f.Attachments),
		WebURL:                f.WebURL,
	}
}

// EngagementFindingType is the kind of engagement that a finding is from.
type EngagementFindingType string

// The types of engagement finding.
const (
	EngagementFindingTypeSecureCodeReview      EngagementFindingType = "secure_code_review_finding"
	EngagementFindingTypeDigitalRiskAssessment EngagementFindingType = "digital_risk_assessment_finding"
)

// EngagementFindingSort is a sort order for engagement findings.
type EngagementFindingSort string

// The sort orders for engagement findings. Each is ascending.
const (
	EngagementFindingSortCreatedAt  EngagementFindingSort = "created_at"
	EngagementFindingSortUpdatedAt  EngagementFindingSort = "updated_at"
	EngagementFindingSortImpact     EngagementFindingSort = "impact"
	EngagementFindingSortLikelihood EngagementFindingSort = "likelihood"
	EngagementFindingSortSeverity   EngagementFindingSort = "severity"
	EngagementFindingSortState      EngagementFindingSort = "state"
)

// Desc returns the same sort in descending order.
func (s EngagementFindingSort) Desc() EngagementFindingSort { return descending(s) }

// EngagementFindingListOptions are the options of [EngagementFindingsService.List].
type EngagementFindingListOptions struct {
	// PageSize is the number of items to request in each page. The default is 1000.
	PageSize int `url:"limit,omitempty"`
	// Cursor resumes an earlier listing. Set it to a [Page.NextCursor] or [Page.PrevCursor].
	Cursor string `url:"cursor,omitempty"`

	Sort EngagementFindingSort `url:"sort,omitempty"`
}

// List returns a pager over the findings of all the organization's engagements. The options
// may be nil.
//
// Route: GET /engagement_findings.
func (s *EngagementFindingsService) List(options *EngagementFindingListOptions, opts ...CallOption) *Pager[EngagementFinding] {
	return list[EngagementFinding](s.client, options, opts, "/engagement_findings")
}

// Get returns one finding.
//
// Route: GET /engagement_findings/{engagement_finding_id}.
func (s *EngagementFindingsService) Get(ctx context.Context, id string, opts ...CallOption) (*EngagementFinding, error) {
	r := s.client.newRequest(opts, http.MethodGet, "/engagement_findings/{engagement_finding_id}", id)
	return get[EngagementFinding](ctx, r)
}

// SetState moves a finding to another state.
//
// Route: PATCH /engagement_findings/{engagement_finding_id}.
func (s *EngagementFindingsService) SetState(ctx context.Context, id string, state FindingState, opts ...CallOption) error {
	r := s.client.newRequest(opts, http.MethodPatch, "/engagement_findings/{engagement_finding_id}", id)
	return r.setState(ctx, state)
}

// DownloadAttachment streams one of finding's attachments to w. It works the same way as
// [FindingsService.DownloadAttachment].
//
// Route: GET of the attachment's download_url.
func (s *EngagementFindingsService) DownloadAttachment(
	ctx context.Context,
	finding *EngagementFinding,
	attachmentID string,
	w io.Writer,
	opts ...CallOption,
) error {
	return download(ctx, s.client, "/engagement_findings/{engagement_finding_id}", finding, attachmentID, w, opts)
}

func (f *EngagementFinding) resourceID() string        { return f.ID }
func (f *EngagementFinding) attachments() []Attachment { return f.Attachments }
