package ptaas

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/ptaas/ptaas/internal/errs"
)

// TicketsService links findings of any kind to tickets in your issue tracker.
type TicketsService struct{ client *Client }

// Ticket is a reference from a finding to a ticket in a tracker.
type Ticket struct {
	ID        string `json:"id"`
	FindingID string `json:"finding_id"`
	Title     string `json:"title"`
	// TicketingSystem is any text, such as "jira" or "github".
	TicketingSystem string `json:"ticketing_system"`
	// ExternalID and ExternalURL are the ticket's ID and URL in that system.
	ExternalID  string `json:"external_id"`
	ExternalURL string `json:"external_url"`
	// Extra contains the top-level JSON fields that this type has no field for, or is nil. LogValue omits it, but fmt
	// prints it.
	Extra map[string]json.RawMessage `json:"extra,omitempty"`
}

// LogValue omits Extra when the value is logged directly with slog. See [Secret] for the limits.
func (t Ticket) LogValue() slog.Value {
	type plain Ticket
	t.Extra = nil
	return slog.AnyValue(plain(t))
}

// TicketSearch selects ticket references. A reference must match every field that is set.
type TicketSearch struct {
	// FindingIDs selects the references that belong to any of these findings. A nil slice matches every finding, and an
	// empty slice matches none.
	FindingIDs      []string
	TicketingSystem string
	// ExternalID must match exactly.
	ExternalID string
}

type ticketSearchBody struct {
	Findings        []Ref  `json:"findings,omitzero"`
	TicketingSystem string `json:"ticketing_system,omitzero"`
	ReferenceType   string `json:"reference_type,omitzero"` // some deployments know TicketingSystem only by this name
	ExternalID      string `json:"external_id,omitzero"`
}

func (s TicketSearch) body() ticketSearchBody {
	body := ticketSearchBody{TicketingSystem: s.TicketingSystem, ReferenceType: s.TicketingSystem, ExternalID: s.ExternalID}
	if s.FindingIDs != nil {
		body.Findings = make([]Ref, len(s.FindingIDs))
	}
	for i, id := range s.FindingIDs {
		body.Findings[i].ID = id
	}
	return body
}

// TicketParams describe a ticket reference. [TicketsService.Create] requires every field.
type TicketParams struct {
	FindingID       string
	Title           string
	TicketingSystem string
	ExternalID      string
	ExternalURL     string
}

type ticketBody struct {
	FindingID       string `json:"finding_id,omitzero"`
	Title           string `json:"title,omitzero"`
	TicketingSystem string `json:"ticketing_system,omitzero"`
	ReferenceType   string `json:"reference_type,omitzero"` // some deployments require TicketingSystem under this name
	ExternalID      string `json:"external_id,omitzero"`
	ExternalURL     string `json:"external_url,omitzero"`
}

func (p TicketParams) updateBody() ticketBody {
	return ticketBody{FindingID: p.FindingID, Title: p.Title, ExternalID: p.ExternalID, ExternalURL: p.ExternalURL}
}

func (p TicketParams) createBody() ticketBody {
	body := p.updateBody()
	body.TicketingSystem = p.TicketingSystem
	body.ReferenceType = p.TicketingSystem
	return body
}

func (p TicketParams) validateCreate() error {
	return errors.Join(
		required("FindingID", p.FindingID),
		required("Title", p.Title),
		required("TicketingSystem", p.TicketingSystem),
		required("ExternalID", p.ExternalID),
		required("ExternalURL", p.ExternalURL),
	)
}

// Search returns all the matching references, without pagination. It changes nothing and is retried like any read, but
// the service counts it against the rate limit for writes. It does not return links that were created by the vendor's
// older Jira and GitHub integrations.
//
// Route: POST /external_ticket_references/search.
func (s *TicketsService) Search(ctx context.Context, search TicketSearch, opts ...CallOption) ([]*Ticket, error) {
	r := s.client.newRequest(opts, http.MethodPost, "/external_ticket_references/search").asRead()
	r = r.invalidIf(noBlanks("FindingIDs", search.FindingIDs)).withJSON(search.body())
	tickets, err := getAll[Ticket](ctx, r)
	for _, t := range tickets {
		t.adoptReferenceType()
	}
	return tickets, err
}

// Create links a finding to a ticket. The client's own retries never create a duplicate. It is not known whether the
// service rejects a link that already exists, so search for the link before you repeat a call that failed.
//
// Route: POST /external_ticket_references.
func (s *TicketsService) Create(ctx context.Context, params TicketParams, opts ...CallOption) (*Ticket, error) {
	r := s.client.newRequest(opts, http.MethodPost, "/external_ticket_references")
	r.contentType = "application/json" // It is the only type that this route lists.
	return writeTicket(ctx, r.invalidIf(params.validateCreate()).withJSON(params.createBody()))
}

// Update changes the fields that are set in params, and returns the reference. The TicketingSystem cannot be changed.
// If you set it, Update first searches for the reference, and fails with [ErrInvalid] if the reference has a different
// system.
//
// Route: PATCH /external_ticket_references/{ticket_id}.
func (s *TicketsService) Update(ctx context.Context, id string, params TicketParams, opts ...CallOption) (*Ticket, error) {
	r := s.client.newRequest(opts, http.MethodPatch, "/external_ticket_references/{ticket_id}", id)
	r = r.withJSON(params.updateBody())
	if params.TicketingSystem != "" && r.validate() == nil {
		search := r.readFirst(http.MethodPost, "/external_ticket_references/search")
		if err := checkTicketingSystem(ctx, search, id, params); err != nil {
			return nil, r.wrap(err)
		}
	}
	return writeTicket(ctx, r)
}

// checkTicketingSystem returns an error unless a reference has the TicketingSystem of params.
func checkTicketingSystem(ctx context.Context, search request, id string, params TicketParams) error {
	ticket, err := findTicket(ctx, search, id, params)
	if err != nil {
		return fmt.Errorf("checking the TicketingSystem: %w", err)
	}
	if lowerCase(ticket.TicketingSystem) != lowerCase(params.TicketingSystem) {
		const format = "the TicketingSystem cannot be changed from %q to %q: create another reference"
		return errs.Invalid(fmt.Errorf(format, ticket.TicketingSystem, params.TicketingSystem))
	}
	return nil
}

// findTicket returns the reference with an id. The API has no route to get one reference, and cannot search by ID. So
// it searches by each field of params that the update may be leaving unchanged, and for everything only as a last
// resort.
func findTicket(ctx context.Context, r request, id string, params TicketParams) (*Ticket, error) {
	var searches []TicketSearch
	if !isBlank(params.ExternalID) {
		searches = append(searches, TicketSearch{ExternalID: params.ExternalID})
	}
	if !isBlank(params.FindingID) {
		searches = append(searches, TicketSearch{FindingIDs: []string{params.FindingID}})
	}
	for _, search := range append(searches, TicketSearch{}) {
		tickets, err := getItems[Ticket](ctx, r.withJSON(search.body()))
		if err != nil {
			return nil, err
		}
		for _, ticket := range tickets {
			if ticket.Value.ID == id {
				ticket.Value.adoptReferenceType()
				return ticket.Value, nil
			}
		}
	}
	return nil, fmt.Errorf("the ticket reference was %w in a search", ErrNotFound)
}

// Delete removes a reference, and leaves the ticket in the tracker alone.
//
// Route: DELETE /external_ticket_references/{ticket_id}.
func (s *TicketsService) Delete(ctx context.Context, id string, opts ...CallOption) error {
	return s.client.newRequest(opts, http.MethodDelete, "/external_ticket_references/{ticket_id}", id).run(ctx)
}

func writeTicket(ctx context.Context, r request) (*Ticket, error) {
	t, err := write[Ticket](ctx, r, objectRoute{}) // The API has no route to get one reference.
	if t != nil {
		t.adoptReferenceType()
	}
	return t, err
}

// adoptReferenceType fills an empty TicketingSystem from "reference_type", the field's other JSON name. That field
// stays in Extra only if the two values differ.
func (t *Ticket) adoptReferenceType() {
	var system string
	if json.Unmarshal(t.Extra["reference_type"], &system) != nil {
		return
	}
	t.TicketingSystem = cmp.Or(t.TicketingSystem, system)
	if system == t.TicketingSystem || system == "" {
		delete(t.Extra, "reference_type")
	}
	if len(t.Extra) == 0 {
		t.Extra = nil
	}
}

func (t *Ticket) resourceID() string { return t.ID }
