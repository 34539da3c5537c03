package ptaastest

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ptaas/ptaas"
)

// findingCoreJSON has the fields that both API versions return.
type findingCoreJSON struct {
	ID              string     `json:"id"`
	Tag             string     `json:"tag"`
	Title           string     `json:"title"`
	Description     string     `json:"description"`
	TypeCategory    string     `json:"type_category"`
	Labels          []nameJSON `json:"labels"`
	Impact          *int       `json:"impact"`
	Likelihood      *int       `json:"likelihood"`
	Severity        nullable   `json:"severity"`
	AffectedTargets []string   `json:"affected_targets"`
	ProofOfConcept  string     `json:"proof_of_concept"`
	SuggestedFix    string     `json:"suggested_fix"`
	PentestID       string     `json:"pentest_id"`
	AssetID         string     `json:"asset_id"`
	Log             []logJSON  `json:"log"`
	State           string     `json:"state"`
}

type findingJSON struct {
	findingCoreJSON
	SeverityJustification string           `json:"severity_justification,omitzero"`
	Prerequisites         string           `json:"prerequisites,omitzero"`
	HTTPRequest           string           `json:"http_request,omitzero"`
	CreatedAt             nullable         `json:"created_at"`
	UpdatedAt             nullable         `json:"updated_at"`
	Attachments           []attachmentJSON `json:"attachments"`
	CVSSs                 []cvssJSON       `json:"cvsss"`
	CWEs                  []cweJSON        `json:"cwes"`
	CVEs                  []cveJSON        `json:"cves,omitempty"`
	RefKey                string           `json:"ref_key"`
	PredecessorID         nullable         `json:"predecessor_id"`
	SuccessorID           nullable         `json:"successor_id"`
}

type logJSON struct {
	Action    string         `json:"action"`
	Value     jsontext.Value `json:"value,omitzero"`
	Timestamp nullable       `json:"timestamp"`
}

type cvssJSON struct {
	Score    float64 `json:"score"`
	Severity string  `json:"severity"`
	Vector   string  `json:"vector"`
	Version  string  `json:"version"`
}

type cweJSON struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
}

type cveJSON struct {
	ID          string         `json:"cve_id"`
	ThreatIntel jsontext.Value `json:"threat_intel,omitzero"`
}

func showCVE(c ptaas.CVE) cveJSON {
	return cveJSON{c.ID, append(jsontext.Value(nil), c.ThreatIntel...)}
}

func rating(n int) *int {
	if n == 0 {
		return nil
	}
	return &n
}

func showLogEntry(e ptaas.LogEntry) logJSON {
	shown := logJSON{Action: string(e.Action), Timestamp: timestamp(e.Timestamp)}
	if e.Value.State != "" {
		shown.Value = encode(e.Value.State)
	} else if e.Value.Number != 0 {
		shown.Value = encode(e.Value.Number)
	}
	return shown
}

var imageToken = regexp.MustCompile(`<[\w.-]*ImageAttachment ([\w-]+)>`)

// render formats the image tokens in one of f's text fields, either as tokens or as markdown.
func (c *call) render(f *finding, text string, asTokens bool) string {
	if !strings.Contains(text, "ImageAttachment ") {
		return text
	}
	return imageToken.ReplaceAllStringFunc(text, func(token string) string {
		id := imageToken.FindStringSubmatch(token)[1]
		at := slices.IndexFunc(f.Attachments, func(a ptaas.Attachment) bool { return a.ID == id })
		switch {
		case at < 0:
			return token
		case asTokens:
			return "<" + strings.ToUpper(c.s.cfg.vendor[:1]) + c.s.cfg.vendor[1:] + "ImageAttachment " + id + ">"
		default:
			link := c.base + "/v1/attachments/" + c.s.files[id].v1ID("att_") + "/preview"
			return "![" + f.Attachments[at].FileName + "](" + link + ")"
		}
	})
}

func (c *call) findingCore(f *finding, asTokens bool) findingCoreJSON {
	return findingCoreJSON{
		ID:              f.ID,
		Tag:             f.Tag,
		Title:           f.Title,
		Description:     c.render(f, f.Description, asTokens),
		TypeCategory:    f.TypeCategory,
		Labels:          mapped(f.Labels, func(l ptaas.Label) nameJSON { return nameJSON{l.Name} }),
		Impact:          rating(f.Impact),
		Likelihood:      rating(f.Likelihood),
		Severity:        nullable(f.Severity),
		AffectedTargets: f.AffectedTargets,
		ProofOfConcept:  c.render(f, f.ProofOfConcept, asTokens),
		SuggestedFix:    c.render(f, f.SuggestedFix, asTokens),
		PentestID:       f.PentestID,
		AssetID:         f.AssetID,
		Log:             mapped(f.Log, showLogEntry),
		State:           string(f.State),
	}
}

func (c *call) showFinding(f *finding, asTokens bool) itemJSON {
	return item(withExtra(findingJSON{
		findingCoreJSON:       c.findingCore(f, asTokens),
		SeverityJustification: c.render(f, f.SeverityJustification, asTokens),
		Prerequisites:         c.render(f, f.Prerequisites, asTokens),
		HTTPRequest:           c.render(f, f.HTTPRequest, asTokens),
		CreatedAt:             timestamp(f.CreatedAt),
		UpdatedAt:             timestamp(f.UpdatedAt),
		Attachments:           mapped(f.Attachments, c.showAttachment),
		CVSSs:                 mapped(f.CVSSs, func(x ptaas.CVSS) cvssJSON { return cvssJSON(x) }),
		CWEs:                  mapped(f.CWEs, func(x ptaas.CWE) cweJSON { return cweJSON(x) }),
		CVEs:                  mapped(f.CVEs, showCVE),
		RefKey:                f.RefKey,
		PredecessorID:         nullable(f.PredecessorID),
		SuccessorID:           nullable(f.SuccessorID),
	}, f.Extra), webURL(c.base, f.WebURL, f.ID))
}

func readImageFormat(query url.Values) (asTokens bool, rejection *reply) {
	format := query.Get("image_attachments_render_format")
	if format != "" && format != "markdown" && format != "token" {
		rejection = problem(http.StatusBadRequest, "image_attachments_render_format must be markdown or token")
	}
	return format == "token", rejection
}

var findingOrders = map[string]func(*finding) position{
	"severity":   func(f *finding) position { return position{Number: int64(f.Severity.Rank())} },
	"impact":     func(f *finding) position { return position{Number: int64(f.Impact)} },
	"state":      func(f *finding) position { return position{Text: string(f.State)} },
	"created_at": func(f *finding) position { return position{Number: f.CreatedAt.UnixMicro()} },
	"updated_at": func(f *finding) position { return position{Number: f.UpdatedAt.UnixMicro()} },
}

func listFindings(c *call) *reply {
	l := newListing[*finding](c, 10)
	asTokens, rejection := readImageFormat(l.query)
	if rejection != nil {
		return rejection
	}
	l.equal("pentest", func(f *finding) string { return f.PentestID })
	l.equal("asset", func(f *finding) string { return f.AssetID })
	l.equal("state", func(f *finding) string { return string(f.State) })
	l.equal("severity", func(f *finding) string { return string(f.Severity) })
	l.containsAll("labels_contains_all", func(f *finding, label string) bool {
		return slices.Contains(f.Labels, ptaas.Label{Name: label})
	})
	l.between("created_at", time.RFC3339, func(f *finding) time.Time { return f.CreatedAt })
	l.between("updated_at", time.RFC3339, func(f *finding) time.Time { return f.UpdatedAt })
	l.sortBy(findingOrders)
	return l.page(tableOf[*finding](c.org), func(f *finding) itemJSON { return c.showFinding(f, asTokens) })
}

// getFinding does not wrap the finding in a "data" object, unlike the routes for a single asset or pentest.
func getFinding(c *call, f *finding) *reply {
	asTokens, rejection := readImageFormat(c.query)
	if rejection != nil {
		return rejection
	}
	return newReply(http.StatusOK, c.showFinding(f, asTokens))
}
