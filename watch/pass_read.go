package watch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ptaas/ptaas"
)

// catchUp is the step that delivers what has changed since the checkpoint. It leaves retries to a later
// step, so that findings which keep failing cannot use up the time of the new ones.
func (p *pass) catchUp(ctx context.Context) error {
	err := p.readChanges(ctx, "catching up", &p.records.checkpoint, p.keepForRetry)
	p.mayHaveOldToken = suggestsStaleToken(err)
	return err
}

// readChanges delivers the findings that changed since a checkpoint, and moves that on.
func (p *pass) readChanges(ctx context.Context, doing string, checkpoint *ptaas.Checkpoint, retriesNow retryRule) error {
	p.pace(ctx)
	readCtx, timer := newReadTimer(ctx)
	defer timer.end()
	batches := 0
	options := &ptaas.FindingChangesOptions{ImageFormat: ptaas.ImageFormatToken}
	for batch, err := range p.client.Findings.Changes(readCtx, *checkpoint, options) {
		timer.pause()
		if errors.Is(err, ptaas.ErrCheckpointMismatch) { // The organization's token was replaced.
			*checkpoint = ptaas.Checkpoint{}
			return p.readChanges(ctx, doing, checkpoint, retriesNow)
		}
		if batch == nil {
			return failStep(doing, err)
		}
		p.problems.addRanked(err) // It is nil, or about unreadable fields.
		if err := p.takeBatch(ctx, batch, checkpoint, retriesNow); err != nil {
			return err
		}
		batches++
		// There is no telling whether another request follows. Most reads have one batch, so pacing
		// resumes only after the second.
		if batches > 1 {
			p.pace(ctx)
		}
		timer.restart()
	}
	return p.findPredecessors(ctx)
}

// takeBatch delivers a batch, and only then saves its checkpoint.
func (p *pass) takeBatch(
	ctx context.Context,
	batch *ptaas.FindingBatch,
	checkpoint *ptaas.Checkpoint,
	retriesNow retryRule,
) error {
	versions := make([]version, len(batch.Findings))
	for i, f := range batch.Findings {
		versions[i] = newVersion(f)
	}
	if err := p.offer(ctx, versions, retriesNow); err != nil {
		return err
	}
	moved := !batch.Checkpoint.Time().Equal(checkpoint.Time())
	*checkpoint = batch.Checkpoint
	if err := p.save(ctx); err != nil {
		return err
	}
	// Among many findings with one updated_at, the checkpoint does not move. If the step yielded there,
	// the next pass would read the same findings, and might never get past them.
	if !moved {
		return nil
	}
	return p.yieldAfter(time.Since(p.stepTime.began))
}

// findPredecessors asks for the predecessors that a read did not bring. One that was edited
// during the read can be missing from it, and may lead further back.
func (p *pass) findPredecessors(ctx context.Context) error {
	defer clear(p.records.waiting) // What is left is saved as pending.
	for _, id := range p.records.waitingIDs() {
		v, isWaiting := p.records.waiting[id]
		if !isWaiting { // The predecessor of another copy has given it a root.
			continue
		}
		if p.isRetry(v) && !p.retryIfDue(v) {
			continue
		}
		if err := p.findRootOf(ctx, v); err != nil {
			return err
		}
	}
	return nil
}

// findRootOf reads the predecessors of a waiting copy, until it can be delivered or one of them fails.
func (p *pass) findRootOf(ctx context.Context, v version) error {
	for p.records.isWaiting(v.ID) {
		needed, err := p.readPredecessor(ctx, v.ID)
		if err != nil {
			return p.failRead(ctx, v.ID, v.hash, fmt.Errorf("reading its predecessor: %w", err))
		}
		if err := p.deliverVersions(ctx, needed); err != nil {
			return err
		}
	}
	return nil
}

// readPredecessor reads the finding that a copy is waiting for, or gives up on it. It returns the
// versions that can be delivered after that.
func (p *pass) readPredecessor(ctx context.Context, copyID string) (needed []version, err error) {
	id, isLoop := p.records.awaitedBy(copyID)
	if isLoop { // A loop has no first finding to wait for.
		return p.records.giveUpOn(id), nil
	}
	predecessor, err := p.getRelative(ctx, id)
	if errors.Is(err, errOutOfReach) {
		return p.records.giveUpOn(id), nil
	}
	if err != nil {
		return nil, err
	}
	return p.absorb([]version{*predecessor}, p.retryIfDue), nil
}

// get returns a finding or an error, and notes any unreadable field.
func (p *pass) get(ctx context.Context, id string) (*version, error) {
	p.pace(ctx)
	ctx, timer := newReadTimer(ctx)
	defer timer.end()
	v, err := getVersion(ctx, p.client, p.records.byID[id].Source, id)
	if v == nil {
		return nil, err
	}
	p.problems.addRanked(err)
	p.records.dropDoubt(id)
	return v, nil
}
