package v1

import (
	"slices"

	"github.com/ptaas/ptaas"
)

// FindingsService lists findings.
type FindingsService struct{ org orgScope }

// Finding is a vulnerability that was reported in a pentest. See [ptaas.Finding] for
// the fields.
type Finding struct {
	ID              string             `json:"id"`
	Tag             string             `json:"tag"`
	Title           string             `json:"title"`
	Description     string             `json:"description"`
	TypeCategory    string             `json:"type_category"`
	Labels          []ptaas.Label      `json:"labels"`
	Impact          int                `json:"impact"`
	Likelihood      int                `json:"likelihood"`
	Severity        ptaas.Severity     `json:"severity" case:"lower"`
	AffectedTargets []string           `json:"affected_targets"`
	ProofOfConcept  string             `json:"proof_of_concept"`
	SuggestedFix    string             `json:"suggested_fix"`
	PentestID       string             `json:"pentest_id"`
	AssetID         string             `json:"asset_id"`
	Log             []ptaas.LogEntry   `json:"log"`
	State           ptaas.FindingState `json:"state"`
	WebURL          string             `json:"web_url,omitempty"`
}

// FindingListOptions are the options of [FindingsService.List]. PageSize and Cursor are
// as in [ListOptions].
type FindingListOptions struct {
	PageSize  int    `url:"limit,omitempty"`
	Cursor    string `url:"cursor,omitempty"`
	PentestID string `url:"pentest,omitempty"`
	AssetID   string `url:"asset,omitempty"`
}

// List returns a pager over the organization's findings. The options may be nil.
//
// Route: GET /findings.
func (s *FindingsService) List(options *FindingListOptions, opts ...ptaas.CallOption) *ptaas.Pager[Finding] {
	if options != nil {
		opts = append(slices.Clip(opts),
			s.org.isListed("PentestID", options.PentestID, "/pentests"),
			s.org.isListed("AssetID", options.AssetID, "/assets"),
		)
	}
	return listInOrg[Finding](s.org, "/findings", options, opts)
}
