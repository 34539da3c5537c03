package ptaas

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"time"
)

// FindingsService reads findings, and changes their states.
type FindingsService struct{ client *Client }

// Finding is a vulnerability that was reported in a pentest.
type Finding struct {
	ID string `json:"id"`
	// Tag is the short name that people use, such as "#PT3334_37".
	Tag         string `json:"tag"`
	Title       string `json:"title"`
	Description string `json:"description"`
	// TypeCategory is the kind of vulnerability, such as "Cross-Site Scripting (XSS)".
	TypeCategory string  `json:"type_category"`
	Labels       []Label `json:"labels"`
	// Impact and Likelihood run from 1 to 5, and are 0 until they are rated.
	Impact     int `json:"impact"`
	Likelihood int `json:"likelihood"`
	// Severity is empty until the finding is rated. The service decides it, so it can differ from what [SeverityOf]
	// returns.
	Severity              Severity `json:"severity" case:"lower"`
	AffectedTargets       []string `json:"affected_targets"`
	ProofOfConcept        string   `json:"proof_of_concept"`
	SeverityJustification string   `json:"severity_justification"`
	SuggestedFix          string   `json:"suggested_fix"`
	Prerequisites         string   `json:"prerequisites"`
	HTTPRequest           string   `json:"http_request"`
	PentestID             string   `json:"pentest_id"`
	AssetID               string   `json:"asset_id"`
	// Log is the finding's history. [FindingsAsOf], StateAt, ReportedAt, ResolvedAt and TimeToFix compute their results
	// from it, and make no requests. They allow for a log that is missing, out of order or older than CreatedAt.
	//
	// Engagement findings and scanner findings have no log, so their history is unknown and StateAt returns their
	// current state. To report on such findings, record the changes that package watch delivers.
	Log         []LogEntry   `json:"log"`
	State       FindingState `json:"state"`
	CreatedAt   time.Time    `json:"created_at,omitzero"`
	UpdatedAt   time.Time    `json:"updated_at,omitzero"`
	Attachments []Attachment `json:"attachments"`
	CVSSs       []CVSS       `json:"cvsss"`
	CWEs        []CWE        `json:"cwes"`
	CVEs        []CVE        `json:"cves,omitzero"`
	// RefKey is an identifier that a user has assigned, such as a ticket number.
	RefKey string `json:"ref_key"`
	// When a finding is carried over to a later pentest, the service creates a copy of it there. The copy's
	// PredecessorID names the earlier finding, and the earlier finding's SuccessorID names the copy.
	PredecessorID string `json:"predecessor_id"`
	SuccessorID   string `json:"successor_id"`
	// WebURL links to the finding in the web application.
	WebURL string `json:"web_url,omitempty"`
	// Extra contains the top-level JSON fields that this type has no field for, or is nil. LogValue omits it, but fmt
	// prints it.
	Extra map[string]json.RawMessage `json:"extra,omitempty"`
}

// LogValue redacts signed URLs and HTTPRequest, which can contain cookies, and omits Extra. It applies only when the
// finding is logged directly with slog. Package fmt prints HTTPRequest and Extra, and so does slog's text handler for a
// []Finding. See [Secret] for the other limits.
func (f Finding) LogValue() slog.Value {
	type plain Finding
	hideAll(&f.HTTPRequest)
	f.Attachments = hideURLs(f.Attachments)
	f.Extra = nil
	return slog.AnyValue(plain(f))
}

// Label is a label that a user has put on a finding.
type Label struct {
	Name string `json:"name"`
}

// CVSS is a rating in the Common Vulnerability Scoring System.
type CVSS struct {
	Score float64 `json:"score"`
	// Severity is CVSS's own word, such as "Medium". It is not a [Severity].
	Severity string `json:"severity"`
	Vector   string `json:"vector"`
	Version  string `json:"version"`
}

// CWE is an entry of the Common Weakness Enumeration.
type CWE struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
}

// CVE is an entry of Common Vulnerabilities and Exposures.
type CVE struct {
	// ID is the CVE identifier, such as "CVE-2021-44228".
	ID string `json:"cve_id"`
	// ThreatIntel is the service's data on the threat, as raw JSON.
	ThreatIntel json.RawMessage `json:"threat_intel,omitempty"`
}

// FindingSort is a sort order for findings.
type FindingSort string

// The sort orders for findings. Each is ascending.
const (
	FindingSortSeverity  FindingSort = "severity"
	FindingSortImpact    FindingSort = "impact"
	FindingSortState     FindingSort = "state"
	FindingSortCreatedAt FindingSort = "created_at"
	FindingSortUpdatedAt FindingSort = "updated_at"
)

// Desc returns the same sort in descending order.
func (s FindingSort) Desc() FindingSort { return descending(s) }

// FindingListOptions are the options of [FindingsService.List]. A finding must match every filter that is set. If the
// list is empty because of an unknown asset, pentest or enum value, reading it returns an error.
type FindingListOptions struct {
	// PageSize is the number of items to request in each page. The default is 1000.
	PageSize int `url:"limit,omitempty"`
	// Cursor resumes an earlier listing. Set it to a [Page.NextCursor] or [Page.PrevCursor].
	Cursor string `url:"cursor,omitempty"`

	PentestID string       `url:"pentest,omitempty"`
	AssetID   string       `url:"asset,omitempty"`
	State     FindingState `url:"state,omitempty"`
	Severity  Severity     `url:"severity,omitempty"`
	// Labels selects the findings that have all of these.
	Labels []string `url:"labels_contains_all,brackets,omitempty"`

	// These bounds are inclusive: GTE is the earliest time, and LTE the latest.
	CreatedAtGTE time.Time `url:"created_at_gte,omitempty" layout:"2006-01-02T15:04:05.999999999Z07:00"`
	CreatedAtLTE time.Time `url:"created_at_lte,omitempty" layout:"2006-01-02T15:04:05.999999999Z07:00"`
	UpdatedAtGTE time.Time `url:"updated_at_gte,omitempty" layout:"2006-01-02T15:04:05.999999999Z07:00"`
	UpdatedAtLTE time.Time `url:"updated_at_lte,omitempty" layout:"2006-01-02T15:04:05.999999999Z07:00"`

	// Leave Sort empty unless you need a particular order, because a sorted list of several pages is read twice. See
	// [Pager.All].
	Sort        FindingSort `url:"sort,omitempty"`
	ImageFormat ImageFormat `url:"image_attachments_render_format,omitempty"`
}

// normalized returns a copy with the enums in the API's spelling and the times in UTC. A proxy can turn the "+" of a
// zone offset into a space.
func (o *FindingListOptions) normalized() FindingListOptions {
	n := valueOf(o)
	n.State = lowerCase(n.State.normalized())
	n.Severity = lowerCase(n.Severity)
	for _, t := range []*time.Time{&n.CreatedAtGTE, &n.CreatedAtLTE, &n.UpdatedAtGTE, &n.UpdatedAtLTE} {
		*t = t.UTC()
	}
	return n
}

// FindingGetOptions are the options of [FindingsService.Get].
type FindingGetOptions struct {
	ImageFormat ImageFormat `url:"image_attachments_render_format,omitempty"`
}

// List returns a pager over the organization's findings. The options may be nil.
//
// The service's filter may not support the severities critical and informational. If the service returns nothing for
// one of these values, or rejects or ignores the value, the pager falls back to filtering the findings itself. It reads
// all of them in pages of the default size, and returns the matches as one page. A list that starts at a Cursor has no
// such fallback, and only drops the findings that have other severities.
//
// Route: GET /findings.
func (s *FindingsService) List(options *FindingListOptions, opts ...CallOption) *Pager[Finding] {
	o := options.normalized()
	pager := s.list(o, opts)
	if o.Severity != SeverityCritical && o.Severity != SeverityInformational {
		return pager.checking(
			isKnown("State", o.State, findingStates),
			isKnown("Severity", o.Severity, severities),
			s.client.exists("PentestID", o.PentestID, "/pentests/{pentest_id}"),
			s.client.exists("AssetID", o.AssetID, "/assets/{asset_id}"),
		)
	}
	pager.local = &localFilter[Finding]{filtered: s.list(o, opts), matches: mayHaveSeverity(o.Severity)}
	if o.Cursor == "" {
		o.Severity = ""
		o.PageSize = 0
		pager.local.unfiltered = s.List(&o, opts...) // It checks the other filters if it is empty too.
	}
	return pager
}

func (s *FindingsService) list(o FindingListOptions, opts []CallOption) *Pager[Finding] {
	pager := list[Finding](s.client, o, opts, "/findings").invalidIf(noBlanks("Labels", o.Labels))
	pager.byTime = true
	return pager
}

// mayHaveSeverity matches the findings that have the given severity, and those whose severity is unreadable.
func mayHaveSeverity(severity Severity) func(findingItem) bool {
	return func(item findingItem) bool {
		return item.Value.Severity == severity || item.IsUnreadable("severity")
	}
}

// Get returns one finding. The options may be nil.
//
// Route: GET /findings/{finding_id}.
func (s *FindingsService) Get(ctx context.Context, id string, options *FindingGetOptions, opts ...CallOption) (*Finding, error) {
	return get[Finding](ctx, s.client.newRequest(opts, http.MethodGet, "/findings/{finding_id}", id).withQuery(options))
}

// SetState moves a finding to another state, such as [FindingStateCheckFix] to ask for a
// retest. [FindingsService.PossibleStates] lists the states that are allowed.
//
// Route: PATCH /findings/{finding_id}.
func (s *FindingsService) SetState(ctx context.Context, id string, state FindingState, opts ...CallOption) error {
	return s.client.newRequest(opts, http.MethodPatch, "/findings/{finding_id}", id).setState(ctx, state)
}

// PossibleStates contains a finding's current state and the states that it can be moved to.
type PossibleStates struct {
	Current  FindingState   `json:"current_state"`
	Possible []FindingState `json:"possible_states"`
}

// PossibleStates returns the states that [FindingsService.SetState] can move a finding to.
//
// Route: GET /findings/{finding_id}/possible_states.
func (s *FindingsService) PossibleStates(ctx context.Context, id string, opts ...CallOption) (*PossibleStates, error) {
	return get[PossibleStates](ctx, s.client.newRequest(opts, http.MethodGet, "/findings/{finding_id}/possible_states", id))
}

// DownloadAttachment streams one of finding's attachments to w. The download request carries no token.
//
// An interrupted download is resumed. No byte is written twice, and two versions of a file are never mixed, so after an
// error, w contains a prefix of the file. If the response is a web page but the file's name says otherwise, as
// "proof.png" does, the call fails and writes nothing.
//
// If the download URL has expired, or only the finding's ID is set, the call fetches the finding to get a fresh URL. It
// does not update the finding that you passed, so the next call fetches it again. To download several files with a
// single fetch, call [FindingsService.Get] first, and pass its result to each call within ten minutes.
//
// Route: GET of the attachment's download_url.
func (s *FindingsService) DownloadAttachment(
	ctx context.Context,
	finding *Finding,
	attachmentID string,
	w io.Writer,
	opts ...CallOption,
) error {
	return download(ctx, s.client, "/findings/{finding_id}", finding, attachmentID, w, opts)
}

func (f *Finding) resourceID() string        { return f.ID }
func (f *Finding) attachments() []Attachment { return f.Attachments }

// ImageFormat is how images appear in a finding's text.
type ImageFormat string

// The image formats.
const (
	// ImageFormatMarkdown, the default, shows images as links that are meant for the web application. Your program may
	// not be able to fetch them.
	ImageFormatMarkdown ImageFormat = "markdown"
	// ImageFormatToken shows each image as a token that names an attachment, which you can download. See
	// [Finding.ReplaceImageTokens].
	ImageFormatToken ImageFormat = "token"
)

// imageToken matches <ServiceImageAttachment at_…> with any vendor's name in place of "Service".
var imageToken = regexp.MustCompile(`<[\w.-]*ImageAttachment\s+([\w-]+)\s*/?>`)

// ReplaceImageTokens returns text with each image token replaced by the result of calling replace with the token's
// attachment. Pass one of f's text fields, from a finding that was read with [ImageFormatToken]. A token that does not
// name one of f's attachments is left unchanged.
func (f *Finding) ReplaceImageTokens(text string, replace func(Attachment) string) string {
	return imageToken.ReplaceAllStringFunc(text, func(token string) string {
		if attachment, ok := findAttachment(f.Attachments, imageToken.FindStringSubmatch(token)[1]); ok {
			return replace(attachment)
		}
		return token
	})
}
