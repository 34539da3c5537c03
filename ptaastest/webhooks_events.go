package ptaastest

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ptaas/ptaas"
)

// Emit sends an event to the active webhooks that subscribe to its Action. If the fake does not know the action, it
// sends the event to every active webhook. Emit does not change the object that the event is about.
//
// If you leave them empty, Emit fills in the ID, the Timestamp and the subject's Type. It also fills in the
// Associations if the subject is an existing pentest or an existing finding of any kind. It ignores Raw.
func (o *Org) Emit(e ptaas.Event) {
	o.s.test.Helper()
	o.s.do("Emit", func() error {
		switch {
		case e.Action == "":
			return errors.New("the event has no Action")
		case !isJSONOrEmpty(e.Details):
			return errors.New("the event's Details are not valid JSON")
		}
		o.emit(e)
		return nil
	})
}

func (o *Org) emit(e ptaas.Event) {
	if f, err := find[*finding](o, e.Subject.ID); err == nil && e.Action == "FINDING_PUBLISHED" {
		o.s.addEvent("finding_created", "vulnerability", f.record)
	}
	action := string(e.Action)
	body := o.eventBody(e)
	for _, w := range tableOf[*webhook](o).rows() {
		isWanted := slices.Contains(w.subscribed, action) || !slices.Contains(actions, action)
		if w.active && isWanted {
			d := &delivery{hook: w, term: w.term, body: body}
			o.s.outbox = append(o.s.outbox, d.attempt)
		}
	}
}

type eventJSON struct {
	ID      string `json:"id"`
	Action  string `json:"action"`
	Subject struct {
		ID           string           `json:"id"`
		Type         string           `json:"type"`
		Associations associationsJSON `json:"associations,omitzero"`
	} `json:"subject"`
	Details   jsontext.Value `json:"details,omitzero"`
	Timestamp nullable       `json:"timestamp"`
}

type associationsJSON struct {
	PentestID    string   `json:"pentest_id,omitzero"`
	AssetID      string   `json:"asset_id,omitzero"`
	EngagementID string   `json:"engagement_id,omitzero"`
	FindingID    string   `json:"finding_id,omitzero"`
	TargetID     string   `json:"target_id,omitzero"`
	ScanIDs      []string `json:"scan_ids,omitzero"`
}

// subjectPrefixes maps each subject type to the prefix of its ids. The name of an action starts with its subject type.
var subjectPrefixes = map[string]string{
	"PENTEST": "pt_", "FINDING": "vl_", "ENGAGEMENT_FINDING": "scrf_", "TEST_EVENT": "test_",
	"ENGAGEMENT": "scr_", "FINDING_COMMENT": "cm_", "DAST_FINDING": "dfi_",
}

// subjectTypeOf returns the longest subject type that is a prefix of action, or "" if there is none.
func subjectTypeOf(action string) (longest string) {
	for kind := range subjectPrefixes {
		if strings.HasPrefix(action, kind) && len(kind) > len(longest) {
			longest = kind
		}
	}
	return longest
}

func (o *Org) eventBody(e ptaas.Event) []byte {
	shown := eventJSON{
		ID:        cmp.Or(e.ID, o.s.ids.next("eve_")),
		Action:    string(e.Action),
		Timestamp: timestamp(cmp.Or(e.Timestamp, o.s.clock.instant())),
	}
	subject := &shown.Subject
	subject.Type = cmp.Or(string(e.Subject.Type), subjectTypeOf(shown.Action))
	subject.ID = e.Subject.ID
	if subject.ID == "" {
		subject.ID = o.s.ids.next(subjectPrefixes[subject.Type])
	}

	given := e.Subject.Associations
	subject.Associations = associationsJSON{
		PentestID:    given.PentestID,
		AssetID:      given.AssetID,
		EngagementID: given.EngagementID,
		FindingID:    given.FindingID,
		TargetID:     given.TargetID,
	}
	if given == (ptaas.EventAssociations{}) {
		subject.Associations = o.associationsOf(subject.ID, subject.Type)
	}

	if len(e.Details) > 0 {
		shown.Details = jsontext.Value(e.Details)
	} else if e.Action != "TEST_EVENT" {
		shown.Details = jsontext.Value("null")
	}
	return encode(shown)
}

func (o *Org) associationsOf(id, subjectType string) associationsJSON {
	if f, err := find[*finding](o, id); err == nil {
		return associationsJSON{PentestID: f.PentestID, AssetID: f.AssetID}
	}
	if p, err := find[*pentest](o, id); err == nil {
		return associationsJSON{AssetID: p.AssetID}
	}
	if f, err := find[*dastFinding](o, id); err == nil {
		return associationsJSON{TargetID: f.TargetID, ScanIDs: f.ScanIDs}
	}
	if f, err := find[*engagementFinding](o, id); err == nil {
		return associationsJSON{EngagementID: f.EngagementID}
	}
	if subjectType == "ENGAGEMENT_FINDING" {
		return associationsJSON{EngagementID: "scr_" + opaque(id)}
	}
	return associationsJSON{}
}
