package ptaastest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"time"

	"github.com/ptaas/ptaas"
)

type engagementFinding struct {
	owned
	ptaas.EngagementFinding
	updatedAt time.Time // used for sorting, but never included in a response
}

func (*engagementFinding) noun() string { return "engagement finding" }

// AddEngagementFinding seeds an engagement finding, and returns it. Its state, creation time and rating have the same
// defaults as in [Org.AddFinding]. If EngagementID is empty, the finding is added to the organization's first
// engagement, which is created if there is none.
func (o *Org) AddEngagementFinding(f ptaas.EngagementFinding) (added *ptaas.EngagementFinding) {
	o.s.test.Helper()
	o.s.do("AddEngagementFinding", func() error {
		stored, err := o.addEngagementFinding(f)
		if err == nil {
			added = new(copyEngagementFinding(stored.EngagementFinding))
			added.WebURL = webURL(memoryBase, added.WebURL, added.ID)
		}
		return err
	})
	return added
}

func (o *Org) addEngagementFinding(given ptaas.EngagementFinding) (*engagementFinding, error) {
	if err := checkEngagementFinding(given); err != nil {
		return nil, err
	}
	e, err := findOrFirst(o, given.EngagementID, func() (*engagement, error) { return o.addEngagement(ptaas.Engagement{}) })
	if err != nil {
		return nil, err
	}
	f := &engagementFinding{owned: o.own(), EngagementFinding: copyEngagementFinding(given)}
	if err := o.s.ids.claim(&f.ID, e.kind()+"f_"); err != nil {
		return nil, err
	}
	if err := o.adoptFiles(nil, f.Attachments); err != nil {
		return nil, err
	}
	e.findings++
	f.EngagementID = e.ID
	f.FindingType = cmp.Or(f.FindingType, ptaas.EngagementFindingType(e.EngagementType+"_finding"))
	f.Tag = cmp.Or(f.Tag, fmt.Sprintf("%s_%d", e.Tag, e.findings))
	f.Title = cmp.Or(f.Title, "Finding "+f.Tag)
	f.State = cmp.Or(f.State, ptaas.FindingStateNeedFix)
	f.Impact, f.Likelihood, f.Severity = completeRating(f.Impact, f.Likelihood, f.Severity)
	if f.CreatedAt.IsZero() {
		f.CreatedAt = o.s.clock.stamp()
	}
	f.updatedAt = f.CreatedAt
	insert(f.ID, f)
	return f, nil
}

func checkEngagementFinding(f ptaas.EngagementFinding) error {
	if err := checkRating(f.Impact, f.Likelihood); err != nil {
		return err
	}
	return checkExtra[ptaas.EngagementFinding](f.Extra)
}

func copyEngagementFinding(f ptaas.EngagementFinding) ptaas.EngagementFinding {
	f.Attachments = cloned(f.Attachments)
	f.Extra = cloneExtra(f.Extra)
	f.CreatedAt = f.CreatedAt.UTC()
	return f
}

// SetEngagementFindingState moves an engagement finding to any state, and sends ENGAGEMENT_FINDING_STATE_UPDATED. If
// the finding was a draft (in the state new), it sends ENGAGEMENT_FINDING_PUBLISHED first. If the finding is already in
// the given state, nothing happens.
func (o *Org) SetEngagementFindingState(id string, state ptaas.FindingState) {
	o.s.test.Helper()
	o.s.do("SetEngagementFindingState", func() error {
		f, err := find[*engagementFinding](o, id)
		switch {
		case err != nil:
			return err
		case state == "":
			return errors.New("the state is empty")
		}
		f.setState(state)
		return nil
	})
}

// UpdateEngagementFinding is like [Org.UpdateFinding], but for an engagement finding. It sends
// ENGAGEMENT_FINDING_UPDATED if anything other than the state changed. If the state changed, it sends the same events
// as [Org.SetEngagementFindingState]. The finding's ID and EngagementID cannot change.
func (o *Org) UpdateEngagementFinding(id string, edit func(*ptaas.EngagementFinding)) {
	o.s.test.Helper()
	update[*engagementFinding](o, "UpdateEngagementFinding", id, edit, copyEngagementFinding)
}

func (f *engagementFinding) current() ptaas.EngagementFinding { return f.EngagementFinding }

func (f *engagementFinding) replace(edited ptaas.EngagementFinding) error {
	switch {
	case edited.ID != f.ID || edited.EngagementID != f.EngagementID:
		return errors.New("a finding's ID and EngagementID cannot change")
	case edited.State == "":
		return errors.New("the state is empty")
	}
	if err := checkEngagementFinding(edited); err != nil {
		return err
	}
	if err := f.org.adoptFiles(f.Attachments, edited.Attachments); err != nil {
		return err
	}
	isRerated := edited.Impact != f.Impact || edited.Likelihood != f.Likelihood
	if isRerated && edited.Severity == f.Severity {
		edited.Severity = ptaas.SeverityOf(edited.Impact, edited.Likelihood)
	}
	content := edited
	content.State = f.State
	if !reflect.DeepEqual(content, f.EngagementFinding) {
		change(f, func() {
			f.EngagementFinding = content
			f.updatedAt = f.org.s.clock.stamp()
		})
		f.org.emit(ptaas.Event{Action: ptaas.EventEngagementFindingUpdated, Subject: ptaas.EventSubject{ID: f.ID}})
	}
	f.setState(edited.State)
	return nil
}

func (f *engagementFinding) setState(state ptaas.FindingState) {
	before := f.State
	subject := ptaas.EventSubject{ID: f.ID}
	if state == before {
		return
	}
	change(f, func() {
		f.State = state
		f.updatedAt = f.org.s.clock.stamp()
	})
	if before == "new" {
		f.org.emit(ptaas.Event{Action: ptaas.EventEngagementFindingPublished, Subject: subject})
	}
	f.org.emit(ptaas.Event{Action: ptaas.EventEngagementFindingStateUpdated, Subject: subject})
}

type engagementFindingJSON struct {
	ID                  string           `json:"id"`
	Tag                 string           `json:"tag"`
	EngagementID        string           `json:"engagement_id"`
	FindingType         string           `json:"finding_type"`
	Title               string           `json:"title"`
	Description         string           `json:"description"`
	TypeCategory        string           `json:"type_category"`
	AffectedResource    string           `json:"affected_resource"`
	ProofOfConcept      string           `json:"proof_of_concept"`
	SuggestedFix        string           `json:"suggested_fix"`
	Severity            nullable         `json:"severity"`
	SeverityDescription string           `json:"severity_description"`
	Impact              *int             `json:"impact"`
	Likelihood          *int             `json:"likelihood"`
	State               string           `json:"state"`
	CreatedAt           nullable         `json:"created_at"`
	Attachments         []attachmentJSON `json:"attachments"`

	// A code review finding has the first three of these fields, and a risk assessment finding has the last.
	CodeSnippets  *string   `json:"code_snippets,omitzero"`
	CVSSScore     *nullable `json:"cvss_score,omitzero"`
	TargetAssetID *nullable `json:"target_asset_id,omitzero"`
	Prerequisites *string   `json:"prerequisites,omitzero"`
}

func (c *call) showEngagementFinding(f *engagementFinding) itemJSON {
	shown := engagementFindingJSON{
		ID: f.ID, Tag: f.Tag, EngagementID: f.EngagementID, FindingType: string(f.FindingType), Title: f.Title,
		Description: f.Description, TypeCategory: f.TypeCategory, AffectedResource: f.AffectedResource,
		ProofOfConcept: f.ProofOfConcept, SuggestedFix: f.SuggestedFix, Severity: nullable(f.Severity),
		SeverityDescription: f.SeverityDescription, Impact: rating(f.Impact), Likelihood: rating(f.Likelihood),
		State: string(f.State), CreatedAt: timestamp(f.CreatedAt), Attachments: mapped(f.Attachments, c.showAttachment),
	}
	if f.FindingType == "digital_risk_assessment_finding" {
		shown.Prerequisites = &f.Prerequisites
	} else {
		shown.CodeSnippets = &f.CodeSnippets
		shown.CVSSScore = new(nullable(f.CVSSScore))
		shown.TargetAssetID = new(nullable(f.TargetAssetID))
	}
	return item(withExtra(shown, f.Extra), webURL(c.base, f.WebURL, f.ID))
}

func listEngagementFindings(c *call) *reply {
	l := newListing[*engagementFinding](c, 10)
	l.offsets = true
	l.sortBy(map[string]func(*engagementFinding) position{
		"created_at": func(f *engagementFinding) position { return position{Number: f.CreatedAt.UnixMicro()} },
		"updated_at": func(f *engagementFinding) position { return position{Number: f.updatedAt.UnixMicro()} },
		"impact":     func(f *engagementFinding) position { return position{Number: int64(f.Impact)} },
		"likelihood": func(f *engagementFinding) position { return position{Number: int64(f.Likelihood)} },
		"severity":   func(f *engagementFinding) position { return position{Number: int64(f.Severity.Rank())} },
		"state":      func(f *engagementFinding) position { return position{Text: string(f.State)} },
	})
	return l.page(tableOf[*engagementFinding](c.org), c.showEngagementFinding)
}

func getEngagementFinding(c *call, f *engagementFinding) *reply {
	return single(http.StatusOK, c.showEngagementFinding(f))
}

func moveEngagementFinding(c *call, f *engagementFinding) *reply {
	state, rejection := c.readMove(f.State)
	if rejection != nil {
		return rejection
	}
	f.setState(state)
	return getEngagementFinding(c, f)
}
