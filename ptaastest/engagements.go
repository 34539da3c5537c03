package ptaastest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ptaas/ptaas"
)

type engagement struct {
	owned
	ptaas.Engagement
	findings int // how many findings have been added to it, used to number their tags
}

func (*engagement) noun() string { return "engagement" }

func (e *engagement) isAssessment() bool { return e.EngagementType == "digital_risk_assessment" }

// kind returns the letters that start the ids and tags of the engagement and its findings.
func (e *engagement) kind() string {
	if e.isAssessment() {
		return "dra"
	}
	return "scr"
}

// AddEngagement seeds an engagement, and returns it. By default it is a live code review.
func (o *Org) AddEngagement(e ptaas.Engagement) (added *ptaas.Engagement) {
	o.s.test.Helper()
	o.s.do("AddEngagement", func() error {
		stored, err := o.addEngagement(e)
		if err == nil {
			added = new(copyEngagement(stored.Engagement))
			added.WebURL = webURL(memoryBase, added.WebURL, added.ID)
		}
		return err
	})
	return added
}

func (o *Org) addEngagement(given ptaas.Engagement) (*engagement, error) {
	for _, id := range given.AssetIDs {
		if _, err := find[*asset](o, id); err != nil {
			return nil, err
		}
	}
	if !isJSONOrEmpty(given.Activities) {
		return nil, errors.New("the Activities field is not valid JSON")
	}
	e := &engagement{owned: o.own(), Engagement: copyEngagement(given)}
	if err := checkDates(e.StartDate, e.EndDate); err != nil {
		return nil, err
	}
	if err := checkExtra[ptaas.Engagement](e.Extra); err != nil {
		return nil, err
	}
	if err := o.s.ids.claim(&e.ID, e.kind()+"_"); err != nil {
		return nil, err
	}
	number := o.s.ids.count("engagement")
	e.EngagementType = cmp.Or(e.EngagementType, ptaas.EngagementTypeSecureCodeReview)
	e.Title = cmp.Or(e.Title, fmt.Sprint("Engagement ", number))
	e.Tag = cmp.Or(e.Tag, fmt.Sprint("#", strings.ToUpper(e.kind()), 1000+number))
	e.State = cmp.Or(e.State, ptaas.EngagementStateLive)
	insert(e.ID, e)
	return e, nil
}

func copyEngagement(e ptaas.Engagement) ptaas.Engagement {
	e.AssetIDs = cloned(e.AssetIDs)
	e.Activities = append([]byte(nil), e.Activities...)
	e.Extra = cloneExtra(e.Extra)
	return e
}

type engagementJSON struct {
	ID             string   `json:"id"`
	Tag            string   `json:"tag"`
	Title          string   `json:"title"`
	EngagementType string   `json:"engagement_type"`
	State          string   `json:"state"`
	Methodology    string   `json:"methodology"`
	StartDate      nullable `json:"start_date"`
	EndDate        nullable `json:"end_date"`
	AssetIDs       []string `json:"asset_public_ids"`

	// These fields appear only in the response for a single engagement, not in a list.
	Objectives         *string        `json:"objectives,omitzero"`
	ApplicationDetails *string        `json:"application_details,omitzero"`
	Approach           *string        `json:"approach,omitzero"`
	Activities         jsontext.Value `json:"activities,omitzero"`
}

func (e *engagement) summary() engagementJSON {
	return engagementJSON{
		ID: e.ID, Tag: e.Tag, Title: e.Title, EngagementType: string(e.EngagementType), State: string(e.State),
		Methodology: e.Methodology, StartDate: showDay(e.StartDate), EndDate: showDay(e.EndDate), AssetIDs: e.AssetIDs,
	}
}

func listEngagements(c *call) *reply {
	// Nothing modifies an engagement, so created_at and updated_at both sort in creation order.
	asMade := func(e *engagement) position { return position{Number: int64(e.serial)} }
	l := newListing[*engagement](c, 10)
	l.offsets = true
	l.sortBy(map[string]func(*engagement) position{
		"created_at": asMade,
		"updated_at": asMade,
		"start_date": func(e *engagement) position { return dayPosition(e.StartDate) },
		"end_date":   func(e *engagement) position { return dayPosition(e.EndDate) },
		"state":      func(e *engagement) position { return position{Text: string(e.State)} },
	})
	return l.page(tableOf[*engagement](c.org), func(e *engagement) itemJSON {
		return item(withExtra(e.summary(), e.Extra), webURL(c.base, e.WebURL, e.ID))
	})
}

func getEngagement(c *call, e *engagement) *reply {
	shown := e.summary()
	shown.Objectives = &e.Objectives
	if e.isAssessment() {
		shown.Activities = jsontext.Value(e.Activities)
	} else {
		shown.ApplicationDetails = &e.ApplicationDetails
		shown.Approach = &e.Approach
	}
	return single(http.StatusOK, item(withExtra(shown, e.Extra), webURL(c.base, e.WebURL, e.ID)))
}
