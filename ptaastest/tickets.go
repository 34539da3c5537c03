package ptaastest

import (
	"cmp"
	"net/http"
	"slices"
)

// ticket is a reference from a finding to a ticket in a tracker.
type ticket struct {
	owned
	ticketJSON
}

func (*ticket) noun() string { return "reference" }

type ticketJSON struct {
	ID              string `json:"id"`
	Title           string `json:"title"`
	TicketingSystem string `json:"ticketing_system"`
	ReferenceType   string `json:"reference_type,omitzero"` // returned only by a search
	ExternalURL     string `json:"external_url"`
	ExternalID      string `json:"external_id"`
	FindingID       string `json:"finding_id"`
}

func searchTickets(c *call) *reply {
	var body struct {
		Findings        *[]idJSON `json:"findings"`
		TicketingSystem *string   `json:"ticketing_system"`
		ReferenceType   *string   `json:"reference_type"`
		ExternalID      *string   `json:"external_id"`
	}
	if rejection := c.readJSON(&body); rejection != nil {
		return rejection
	}
	var found []itemJSON
	for _, t := range tableOf[*ticket](c.org).rows() {
		hasFinding := body.Findings == nil || slices.Contains(*body.Findings, idJSON{t.FindingID})
		hasSystem := matches(body.TicketingSystem, t.TicketingSystem) && matches(body.ReferenceType, t.TicketingSystem)
		if hasFinding && hasSystem && matches(body.ExternalID, t.ExternalID) {
			shown := t.ticketJSON
			shown.ReferenceType = t.TicketingSystem
			found = append(found, item(shown, ""))
		}
	}
	return newReply(http.StatusOK, map[string][]itemJSON{"data": found})
}

// readTicket copies the fields that are present in the request body to t, and validates the result.
func (c *call) readTicket(t *ticketJSON) *reply {
	if rejection := c.readJSON(t); rejection != nil {
		return rejection
	}
	t.TicketingSystem = cmp.Or(t.TicketingSystem, t.ReferenceType)
	t.ReferenceType = ""
	var v validation
	v.required("title", t.Title)
	v.required("ticketing_system", t.TicketingSystem)
	v.required("external_url", t.ExternalURL)
	v.required("external_id", t.ExternalID)
	isFinding := has[*finding](c.org, t.FindingID) ||
		has[*engagementFinding](c.org, t.FindingID) ||
		has[*dastFinding](c.org, t.FindingID)
	v.check(isFinding, "finding_id must name a finding of the organization")
	return v.rejection()
}

func createTicket(c *call) *reply {
	c.takesPlainJSON = true
	var given ticketJSON
	if rejection := c.readTicket(&given); rejection != nil {
		return rejection
	}
	given.ID = c.s.ids.next("efr_")
	t := &ticket{c.org.own(), given}
	insert(t.ID, t)
	return newReply(http.StatusCreated, item(given, ""))
}

func updateTicket(c *call, t *ticket) *reply {
	changed := t.ticketJSON
	if rejection := c.readTicket(&changed); rejection != nil {
		return rejection
	}
	// An update cannot change these two fields.
	changed.ID = t.ID
	changed.TicketingSystem = t.TicketingSystem
	t.ticketJSON = changed
	return newReply(http.StatusOK, item(changed, ""))
}

func deleteTicket(_ *call, t *ticket) *reply {
	remove(t.ID, t)
	return newReply(http.StatusNoContent, nil)
}

// matches reports whether value matches a search field. A field that was omitted matches everything.
func matches(wanted *string, value string) bool { return wanted == nil || *wanted == value }
