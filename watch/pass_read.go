package watch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ptaas/ptaas"
)

// catchUp is the step that delivers the findings that have changed since the checkpoint. It leaves retries to a later
// step, so that findings that keep failing cannot use up the time that new findings need.
func (p *pass) catchUp(ctx context.Context) error {
	return p.readChanges(ctx, "catching up", &p.records.checkpoint, p.keepForRetry)
}

// readChanges delivers the findings that have changed since a checkpoint, and advances the checkpoint.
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
		p.problems.addRanked(err) // Here err is nil, or reports fields that could not be decoded.
		if err := p.takeBatch(ctx, batch, checkpoint, retriesNow); err != nil {
			return err
		}
		batches++
		// We cannot tell whether another request will follow. Most reads have only one batch, so do not wait for the
		// pacer until after the second batch.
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
	// The checkpoint does not advance within a run of findings that have the same updated_at. If the step yielded
	// there, the next pass would read the same findings again, and might never get past them.
	if !moved {
		return nil
	}
	return p.yieldAfter(time.Since(p.stepTime.began))
}

// findPredecessors fetches the predecessors that copies are still waiting for after a read. A predecessor can be absent
// from the read if it was edited during it. It may also have an unknown predecessor of its own.
func (p *pass) findPredecessors(ctx context.Context) error {
	defer clear(p.records.waiting) // Copies that are still waiting are saved as pending.
	for _, id := range p.records.waitingIDs() {
		v, isWaiting := p.records.waiting[id]
		if !isWaiting { // It got its root when another copy's predecessor was read.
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

// findRootOf reads the predecessors of a waiting copy, until the copy can be delivered or a read fails.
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

// get fetches one finding, and returns either the finding or an error. If a field could not be decoded, get returns the
// finding and adds that error to the pass's problems.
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
