package ptaastest

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ptaas/ptaas"
)

// Emit sends an event to the active webhooks that subscribe to its Action, or to all
// active ones if the fake does not know the action. It changes no object.
//
// It fills in the ID, the Timestamp, the subject's Type, and the Associations of a pentest
// or finding that exists. It ignores Raw.
func (o *Org) Emit(e ptaas.Event) {
	o.s.test.Helper()
	o.s.do("Emit", func() error {
		switch {
		case e.Action == "":
			return errors.New("the event has no Action")
		case !isJSONOrEmpty(e.Details):
			return errors.New("the event's Details are not JSON")
		}
		o.emit(e)
		return nil
	})
}

func (o *Org) emit(e ptaas.Event) {
	if f, err := find(o, "finding", o.s.findings, e.Subject.ID); err == nil && e.Action == "FINDING_PUBLISHED" {
		o.s.addEvent("finding_created", "vulnerability", f.record)
	}
	action, body := string(e.Action), o.eventBody(e)
	for _, w := range o.webhookRows.rows() {
		if w.active && (slices.Contains(w.subscribed, action) || !slices.Contains(actions, action)) {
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
	PentestID    string `json:"pentest_id,omitzero"`
	AssetID      string `json:"asset_id,omitzero"`
	EngagementID string `json:"engagement_id,omitzero"`
	FindingID    string `json:"finding_id,omitzero"`
}

// subjectPrefixes maps each type of subject, which also starts its actions, to its id prefix.
var subjectPrefixes = map[string]string{
	"PENTEST": "pt_", "FINDING": "vl_", "ENGAGEMENT_FINDING": "scrf_", "TEST_EVENT": "test_",
	"ENGAGEMENT": "scr_", "FINDING_COMMENT": "cm_", "DAST_FINDING": "dfi_",
}

// subjectTypeOf returns the longest type of subject that starts an action, or "".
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
	if subject.ID = e.Subject.ID; subject.ID == "" {
		subject.ID = o.s.ids.next(subjectPrefixes[subject.Type])
	}

	var known associationsJSON
	if f, err := find(o, "finding", o.s.findings, subject.ID); err == nil {
		known = associationsJSON{PentestID: f.PentestID, AssetID: f.AssetID}
	} else if p, err := find(o, "pentest", o.s.pentests, subject.ID); err == nil {
		known.AssetID = p.AssetID
	} else if f, err := find(o, "finding", o.s.engagementFindings, subject.ID); err == nil {
		known.EngagementID = f.EngagementID
	} else if subject.Type == "ENGAGEMENT_FINDING" {
		known.EngagementID = "scr_" + opaque(subject.ID)
	}
	subject.Associations = cmp.Or(associationsJSON(e.Subject.Associations), known)

	if len(e.Details) > 0 {
		shown.Details = jsontext.Value(e.Details)
	} else if e.Action != "TEST_EVENT" {
		shown.Details = jsontext.Value("null")
	}
	return encode(shown)
}
