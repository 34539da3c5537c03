package ptaas

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/ptaas/ptaas/internal/decode"
)

// Event is what a webhook receives. It identifies its subject and contains little else, so fetch the subject to get its
// current state. Events can arrive twice, and out of order.
type Event struct {
	ID      string       `json:"id"`
	Action  EventAction  `json:"action"`
	Subject EventSubject `json:"subject"`
	// Details is nil for most actions. See [Event.StateChange] and [Event.Comment].
	Details   json.RawMessage `json:"details,omitempty"`
	Timestamp time.Time       `json:"timestamp,omitzero"`
	// Raw is the whole body of the delivery. Use it to read JSON fields that this type has no field for.
	Raw json.RawMessage `json:"raw,omitempty"`
}

// StateChange returns the previous and the new state from Details. It returns false unless Details contains both, as it
// does for an [EventFindingStateUpdated] event.
func (e *Event) StateChange() (from, to FindingState, ok bool) {
	var details struct {
		Previous FindingState `json:"previous_state"`
		Current  FindingState `json:"current_state"`
	}
	_, err := decode.Value(e.Details, &details)
	if err != nil || details.Previous == "" || details.Current == "" {
		return "", "", false
	}
	return details.Previous, details.Current, true
}

// Comment returns the comment that an event is about, with the fields that Details contains. For a deletion, those are
// only ID, DeletedAt and ExternalID. The ID of the comment's finding is in Subject.Associations.
//
// It returns false if the event is not about a comment. It also returns false if the event has no details, in which
// case you can fetch the comment with [CommentsService.Get].
func (e *Event) Comment() (*Comment, bool) {
	if !e.isAboutComment() {
		return nil, false
	}
	comment := new(Comment)
	if _, err := decode.Resource(slices.Concat([]byte(`{"resource":`), e.Details, []byte("}")), comment); err != nil {
		return nil, false
	}
	comment.ID = cmp.Or(comment.ID, e.Subject.ID)
	return comment, true
}

func (e *Event) isAboutComment() bool { return strings.HasPrefix(string(e.Action), "FINDING_COMMENT_") }

// LogValue omits Details and Raw from a comment event, because they contain the comment's text and its author's email
// address. It applies only when the event is logged directly with slog, and not to fmt. See [Secret] for the other
// limits.
func (e Event) LogValue() slog.Value {
	type plain Event
	if e.isAboutComment() {
		e.Details = nil
		e.Raw = nil
	}
	return slog.AnyValue(plain(e))
}

// EventAction is what happened.
type EventAction string

// The actions. The service adds new actions over time, so expect other values too.
const (
	EventPentestCreated                EventAction = "PENTEST_CREATED"
	EventPentestStateUpdated           EventAction = "PENTEST_STATE_UPDATED"
	EventFindingDeleted                EventAction = "FINDING_DELETED"
	EventFindingPublished              EventAction = "FINDING_PUBLISHED" // submitted for triage
	EventFindingStateUpdated           EventAction = "FINDING_STATE_UPDATED"
	EventFindingUpdated                EventAction = "FINDING_UPDATED" // its content, not its state
	EventEngagementFindingStateUpdated EventAction = "ENGAGEMENT_FINDING_STATE_UPDATED"
	EventTest                          EventAction = "TEST_EVENT" // sent when a webhook is created

	EventFindingCommentCreated      EventAction = "FINDING_COMMENT_CREATED"
	EventFindingCommentUpdated      EventAction = "FINDING_COMMENT_UPDATED"
	EventFindingCommentDeleted      EventAction = "FINDING_COMMENT_DELETED"
	EventDASTFindingDetected        EventAction = "DAST_FINDING_DETECTED" // by the scanner
	EventDASTFindingFixed           EventAction = "DAST_FINDING_FIXED"
	EventEngagementCreated          EventAction = "ENGAGEMENT_CREATED"
	EventEngagementStateUpdated     EventAction = "ENGAGEMENT_STATE_UPDATED"
	EventEngagementFindingPublished EventAction = "ENGAGEMENT_FINDING_PUBLISHED"
	EventEngagementFindingUpdated   EventAction = "ENGAGEMENT_FINDING_UPDATED"
)

// EventSubject is the object that an event is about.
type EventSubject struct {
	ID           string            `json:"id"`
	Type         SubjectType       `json:"type"`
	Associations EventAssociations `json:"associations,omitzero"`
}

// SubjectType is the kind of object that an event is about.
type SubjectType string

// The types of subject.
const (
	SubjectTypePentest           SubjectType = "PENTEST"
	SubjectTypeFinding           SubjectType = "FINDING"
	SubjectTypeEngagementFinding SubjectType = "ENGAGEMENT_FINDING"
	SubjectTypeTest              SubjectType = "TEST_EVENT"

	// The remaining values are not documented. They are inferred from the action names, so prefer to check Action.

	SubjectTypeFindingComment SubjectType = "FINDING_COMMENT"
	SubjectTypeDASTFinding    SubjectType = "DAST_FINDING"
	SubjectTypeEngagement     SubjectType = "ENGAGEMENT"
)

// EventAssociations are the objects that a subject belongs to: a pentest's asset, a
// finding's pentest and asset, an engagement finding's engagement, a comment's finding, or a
// scanner finding's target.
type EventAssociations struct {
	PentestID    string `json:"pentest_id,omitempty"`
	AssetID      string `json:"asset_id,omitempty"`
	EngagementID string `json:"engagement_id,omitempty"`
	FindingID    string `json:"finding_id,omitempty"`
	TargetID     string `json:"target_id,omitempty"`
}
