package listmodel

import (
	"context"

	"github.com/ptaas/ptaas"
)

// Tracker is a caller of Changes that stops at any error, after saving the batch that came with the error.
type Tracker struct {
	Options    ptaas.FindingChangesOptions
	Checkpoint ptaas.Checkpoint
	Stored     map[string]string // titles by id
	Delivered  int
}

// NewTracker returns a tracker at the zero checkpoint.
func NewTracker(pageSize int) *Tracker {
	return &Tracker{Options: ptaas.FindingChangesOptions{PageSize: pageSize}, Stored: map[string]string{}}
}

// Store keeps the title of each finding.
func (tr *Tracker) Store(findings []*ptaas.Finding) {
	for _, f := range findings {
		tr.Stored[f.ID] = f.Title
		tr.Delivered++
	}
}

// Run makes one run of Changes.
func (tr *Tracker) Run(ctx context.Context, client *ptaas.Client) error {
	for batch, err := range client.Findings.Changes(ctx, tr.Checkpoint, &tr.Options) {
		if batch != nil {
			tr.Store(batch.Findings)
			tr.Checkpoint = batch.Checkpoint
		}
		if err != nil {
			return err
		}
	}
	return nil
}
