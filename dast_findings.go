package ptaas

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"time"
)

// DASTFindingsService reads the scanner's findings and changes their states. [FindingsService] does not list these
// findings.
type DASTFindingsService struct{ client *Client }

// DASTFinding is a vulnerability that the scanner has found. It has no log, asset or creation time.
type DASTFinding struct {
	ID       string `json:"id"`
	TargetID string `json:"target_id"`
	// ScanIDs are the scans that found it, and LastFoundAt is when a scan last found it.
	ScanIDs     []string  `json:"scan_ids"`
	LastFoundAt time.Time `json:"last_found_at,omitzero"`
	Title       string    `json:"title"`
	// Severity can be a number such as "30", or a word in lower case. Use
	// [DASTFinding.AsFinding] to get a [Severity].
	Severity       string         `json:"severity" case:"lower"`
	State          FindingState   `json:"state"`
	AffectedURL    string         `json:"affected_url"`
	Description    string         `json:"description"`
	ProofOfConcept string         `json:"proof_of_concept"`
	SuggestedFix   string         `json:"suggested_fix"`
	HTTPExchanges  []HTTPExchange `json:"http_exchanges"`
	// WebURL links to the finding in the web application.
	WebURL string `json:"web_url,omitempty"`
	// Extra contains the top-level JSON fields that this type has no field for, or is nil. LogValue omits it, but fmt
	// prints it.
	Extra map[string]json.RawMessage `json:"extra,omitempty"`
}

// LogValue omits HTTPExchanges and Extra when the finding is logged directly with slog. See [Secret] for the limits.
func (f DASTFinding) LogValue() slog.Value {
	type plain DASTFinding
	f.HTTPExchanges = nil
	f.Extra = nil
	return slog.AnyValue(plain(f))
}

var dastSeverities = map[float64]Severity{0: SeverityInformational, 10: SeverityLow, 20: SeverityMedium, 30: SeverityHigh}

func dastSeverity(sent string) Severity {
	word := lowerCase(Severity(sent))
	number, err := strconv.ParseFloat(string(word), 64)
	if err != nil {
		return word
	}
	if number >= 40 {
		return SeverityCritical
	}
	return cmp.Or(dastSeverities[number], word)
}

// AsFinding returns the fields that f shares with a [Finding], so that the same code can handle findings from pentests,
// engagements and the scanner. The severities 0, 10, 20 and 30 become informational, low, medium and high, and 40 or
// more becomes critical. Any other number is kept.
//
// The result has no log and no dates, so [FindingsAsOf], [Finding.TimeToFix] and the like cannot reconstruct its
// history. To report on its history, record the changes that package watch delivers.
func (f *DASTFinding) AsFinding() *Finding {
	return &Finding{
		ID: f.ID, Title: f.Title, Description: f.Description, Severity: dastSeverity(f.Severity), State: f.State,
		AffectedTargets: listOf(f.AffectedURL), ProofOfConcept: f.ProofOfConcept, SuggestedFix: f.SuggestedFix, WebURL: f.WebURL,
	}
}

// HTTPExchange is a request that the scanner sent, and the response. Both can contain cookies and tokens, so they are
// redacted when you print the exchange with fmt or log it directly with slog. See [Secret] for the limits.
type HTTPExchange struct {
	Request  string `json:"request"`
	Response string `json:"response"`
}

// Format prints the exchange redacted, whatever the verb.
func (e HTTPExchange) Format(f fmt.State, verb rune) {
	type HTTPExchange struct{ Request, Response Secret }
	fmt.Fprintf(f, fmt.FormatString(f, verb), HTTPExchange{Secret(e.Request), Secret(e.Response)})
}

// LogValue logs the exchange redacted.
func (e HTTPExchange) LogValue() slog.Value { return Secret(e.Request + e.Response).LogValue() }

// DASTFindingListOptions are the options of [DASTFindingsService.List].
type DASTFindingListOptions struct {
	// PageSize is the number of items to request in each page. The default is 1000.
	PageSize int `url:"limit,omitempty"`
	// Cursor resumes an earlier listing. Set it to a [Page.NextCursor] or [Page.PrevCursor].
	Cursor string `url:"cursor,omitempty"`

	TargetID string `url:"target,omitempty"`
	ScanID   string `url:"scan,omitempty"`
}

// List returns a pager over the scanner's findings in the organization. The options may be nil.
//
// Route: GET /dast/findings.
func (s *DASTFindingsService) List(options *DASTFindingListOptions, opts ...CallOption) *Pager[DASTFinding] {
	o := valueOf(options)
	return list[DASTFinding](s.client, o, opts, "/dast/findings").checking(
		s.client.exists("TargetID", o.TargetID, "/dast/targets/{target_id}"),
		s.client.exists("ScanID", o.ScanID, "/dast/scans/{scan_id}"),
	)
}

// Get returns one finding.
//
// Route: GET /dast/findings/{finding_id}.
func (s *DASTFindingsService) Get(ctx context.Context, id string, opts ...CallOption) (*DASTFinding, error) {
	return get[DASTFinding](ctx, s.client.newRequest(opts, http.MethodGet, "/dast/findings/{finding_id}", id))
}

// SetState moves a finding to invalid, need_fix or wont_fix. To have a fix checked, use
// [DASTFindingsService.Retest].
//
// Route: PATCH /dast/findings/{finding_id}.
func (s *DASTFindingsService) SetState(ctx context.Context, id string, state FindingState, opts ...CallOption) error {
	return s.client.newRequest(opts, http.MethodPatch, "/dast/findings/{finding_id}", id).setState(ctx, state)
}

// Retest asks the scanner to check a finding again. The finding's state becomes check_fix. After the retest, it either
// becomes valid_fix or returns to its previous state.
//
// Route: POST /dast/findings/{finding_id}/retest.
func (s *DASTFindingsService) Retest(ctx context.Context, id string, opts ...CallOption) error {
	return s.client.newRequest(opts, http.MethodPost, "/dast/findings/{finding_id}/retest", id).run(ctx)
}
