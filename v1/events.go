package v1

import (
	"time"

	"github.com/ptaas/ptaas"
)

// EventsService lists what has happened in all of the user's organizations.
type EventsService struct{ core *ptaas.Client }

// Event is an entry in the list of events. It is not what a webhook receives.
type Event struct {
	ID        string       `json:"id"`
	Action    EventAction  `json:"action"`
	Subject   EventSubject `json:"subject"`
	Timestamp time.Time    `json:"timestamp,omitzero"`
}

// EventAction is what happened.
type EventAction string

// The actions that are documented. There are others.
const (
	EventCommentCreated EventAction = "comment_created"
	EventPentestDeleted EventAction = "pentest_deleted"
	EventFindingCreated EventAction = "finding_created"
)

// EventSubject is the object that an event is about.
type EventSubject struct {
	ID   string      `json:"id"`
	Type SubjectType `json:"type"`
}

// SubjectType is the kind of object that an event is about.
type SubjectType string

// The types of subject that are documented. There are others.
const (
	SubjectTypeComment       SubjectType = "comment"
	SubjectTypeProgram       SubjectType = "program"       // a pentest
	SubjectTypeVulnerability SubjectType = "vulnerability" // a finding
)

// List returns a pager over the events. It sends no organization token. The options may
// be nil.
//
// Route: GET /events.
func (s *EventsService) List(options *ListOptions, opts ...ptaas.CallOption) *ptaas.Pager[Event] {
	return list[Event](s.core, "/events", options, opts)
}
