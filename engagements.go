package ptaas

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
)

// EngagementsService reads code reviews and risk assessments.
type EngagementsService struct{ client *Client }

// Engagement is a code review or a risk assessment.
type Engagement struct {
	ID string `json:"id"`
	// Tag is the short name that people use, such as "#SCR5940".
	Tag            string          `json:"tag"`
	Title          string          `json:"title"`
	EngagementType EngagementType  `json:"engagement_type"`
	State          EngagementState `json:"state"`
	Methodology    string          `json:"methodology"`
	StartDate      Date            `json:"start_date,omitzero"`
	EndDate        Date            `json:"end_date,omitzero"`
	AssetIDs       []string        `json:"asset_public_ids"`
	// The next four fields are empty in a list, so use [EngagementsService.Get] to read them. ApplicationDetails and
	// Approach belong to a code review. Activities belongs to a risk assessment, and its format is not documented.
	Objectives         string          `json:"objectives"`
	ApplicationDetails string          `json:"application_details"`
	Approach           string          `json:"approach"`
	Activities         json.RawMessage `json:"activities,omitempty"`
	// WebURL links to the engagement in the web application.
	WebURL string `json:"web_url,omitempty"`
	// Extra contains the top-level JSON fields that this type has no field for, or is nil. LogValue omits it, but fmt
	// prints it.
	Extra map[string]json.RawMessage `json:"extra,omitempty"`
}

// LogValue omits Extra when the value is logged directly with slog. See [Secret] for the limits.
func (e Engagement) LogValue() slog.Value {
	type plain Engagement
	e.Extra = nil
	return slog.AnyValue(plain(e))
}

// EngagementType is the kind of work that an engagement is.
type EngagementType string

// The types of engagement.
const (
	EngagementTypeSecureCodeReview      EngagementType = "secure_code_review"
	EngagementTypeDigitalRiskAssessment EngagementType = "digital_risk_assessment"
)

// EngagementState is an engagement's stage in the workflow from draft to closed.
type EngagementState string

// The states of an engagement.
const (
	EngagementStateDraft       EngagementState = "draft"
	EngagementStateInReview    EngagementState = "in_review"
	EngagementStatePlanned     EngagementState = "planned"
	EngagementStateLive        EngagementState = "live"
	EngagementStateRemediation EngagementState = "remediation"
	EngagementStateClosed      EngagementState = "closed"
	EngagementStateCancelled   EngagementState = "cancelled"
)

// EngagementSort is a sort order for engagements.
type EngagementSort string

// The sort orders for engagements. Each is ascending.
const (
	EngagementSortCreatedAt EngagementSort = "created_at"
	EngagementSortUpdatedAt EngagementSort = "updated_at"
	EngagementSortStartDate EngagementSort = "start_date"
	EngagementSortEndDate   EngagementSort = "end_date"
	EngagementSortState     EngagementSort = "state"
)

// Desc returns the same sort in descending order.
func (s EngagementSort) Desc() EngagementSort { return descending(s) }

// EngagementListOptions are the options of [EngagementsService.List].
type EngagementListOptions struct {
	// PageSize is the number of items to request in each page. The default is 1000.
	PageSize int `url:"limit,omitempty"`
	// Cursor resumes an earlier listing. Set it to a [Page.NextCursor] or [Page.PrevCursor].
	Cursor string `url:"cursor,omitempty"`

	Sort EngagementSort `url:"sort,omitempty"`
}

// List returns a pager over the organization's engagements. The options may be nil.
//
// Route: GET /engagements.
func (s *EngagementsService) List(options *EngagementListOptions, opts ...CallOption) *Pager[Engagement] {
	return list[Engagement](s.client, options, opts, "/engagements")
}

// Get returns one engagement.
//
// Route: GET /engagements/{engagement_id}.
func (s *EngagementsService) Get(ctx context.Context, id string, opts ...CallOption) (*Engagement, error) {
	return get[Engagement](ctx, s.client.newRequest(opts, http.MethodGet, "/engagements/{engagement_id}", id))
}
