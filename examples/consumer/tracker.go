// Package consumer is an example of code that a user of the SDK might write: a tracker of open findings. Its tests show
// how to use ptaastest, with no mocks and no other test library.
package consumer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ptaas/ptaas"
)

// Tracker keeps a ticket for each open finding.
type Tracker struct {
	client *ptaas.Client

	mu      sync.Mutex
	tickets map[string]*ptaas.Finding
}

// NewTracker returns an empty tracker.
func NewTracker(client *ptaas.Client) *Tracker {
	return &Tracker{client: client, tickets: map[string]*ptaas.Finding{}}
}

// Len returns the number of tickets.
func (t *Tracker) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.tickets)
}

// Import replaces all tickets. If it fails, they stay as they were.
func (t *Tracker) Import(ctx context.Context) error {
	tickets := map[string]*ptaas.Finding{}
	for f, err := range t.client.Findings.List(nil).All(ctx) {
		if err != nil {
			return err
		}
		if f.State.IsOpen() {
			tickets[f.ID] = f
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tickets = tickets
	return nil
}

// HandleEvent keeps a ticket up to date. You can pass it to webhook.NewHandler.
func (t *Tracker) HandleEvent(ctx context.Context, e *ptaas.Event) error {
	if e.Subject.Type != ptaas.SubjectTypeFinding {
		return nil
	}
	f, err := t.client.Findings.Get(ctx, e.Subject.ID, nil)
	switch {
	case f == nil && !errors.Is(err, ptaas.ErrNotFound), errors.Is(err, ptaas.ErrGateway):
		return err
	case f == nil && e.Action != ptaas.EventFindingDeleted:
		return nil // A 404 alone does not close the ticket, because the user may only have lost access to the finding.
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.tickets, e.Subject.ID)
	if f != nil && f.State.IsOpen() {
		t.tickets[f.ID] = f
	}
	return nil
}

// Evidence returns the first attachment of a ticket's finding.
func (t *Tracker) Evidence(ctx context.Context, findingID string) ([]byte, error) {
	t.mu.Lock()
	f := t.tickets[findingID]
	t.mu.Unlock()
	if f == nil || len(f.Attachments) == 0 {
		return nil, fmt.Errorf("no evidence for %q", findingID)
	}
	var file bytes.Buffer
	if err := t.client.Findings.DownloadAttachment(ctx, f, f.Attachments[0].ID, &file); err != nil {
		return nil, err
	}
	return file.Bytes(), nil
}
