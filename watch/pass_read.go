package watch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ptaas/ptaas"
)

// readWhatIsNew is the first step of a pass.
func (p *pass) readWhatIsNew(ctx context.Context) error {
	caughtUp, err := p.catchUp(ctx)
	for _, source := range []Source{SourceEngagement, SourceDAST} {
		if err == nil && p.w.config.watches(source) {
			var complete bool
			complete, err = p.readSource(ctx, source)
			caughtUp = caughtUp && complete
		}
	}
	if p.caughtUp = caughtUp && err == nil; p.caughtUp {
		p.w.status.caughtUp(p)
	}
	return err
}

// catchUp delivers what has changed since the checkpoint. It leaves retries to a later step, so
// that findings which keep failing cannot use up the time of the new ones.
func (p *pass) catchUp(ctx context.Context) (complete bool, err error) {
	if p.catchUpErr, err = p.readChanges(ctx, &p.records.checkpoint, p.keepForRetry); p.catchUpErr != nil {
		return false, p.failStep(ctx, "catching up", p.catchUpErr)
	}
	return err == nil, err
}

// readChanges delivers the findings that changed since a checkpoint, and moves that on. It returns
// the error of a read that failed, or one that stops the pass.
func (p *pass) readChanges(ctx context.Context, checkpoint *ptaas.Checkpoint, retriesNow retryRule) (readErr, err error) {
	p.pace(ctx)
	readCtx, timer := newReadTimer(ctx)
	defer timer.end()
	batches := 0
	for batch, err := range p.client.Findings.Changes(readCtx, *checkpoint, &ptaas.FindingChangesOptions{ImageFormat: ptaas.ImageFormatToken}) {
		timer.pause()
		switch {
		case errors.Is(err, ptaas.ErrCheckpointMismatch): // The organization's token was replaced.
			*checkpoint = ptaas.Checkpoint{}
			return p.readChanges(ctx, checkpoint, retriesNow)
		case batch == nil:
			return err, nil
		}
		p.problems.addOfFinding(err)
		if err := p.takeBatch(ctx, batch, checkpoint, retriesNow); err != nil {
			return nil, err
		}
		if batches++; batches > 1 { // The first request was paced above, and a single batch needs no other.
			p.pace(ctx)
		}
		timer.restart()
	}
	return nil, p.findPredecessors(ctx)
}

// takeBatch delivers a batch, and only then saves its checkpoint.
func (p *pass) takeBatch(ctx context.Context, batch *ptaas.FindingBatch, checkpoint *ptaas.Checkpoint, retriesNow retryRule) error {
	versions := make([]version, len(batch.Findings))
	for i, f := range batch.Findings {
		versions[i] = newVersion(f)
	}
	if err := p.offer(ctx, versions, retriesNow); err != nil {
		return err
	}
	moved := !batch.Checkpoint.Time().Equal(checkpoint.Time())
	*checkpoint = batch.Checkpoint
	if err := p.save(ctx); err != nil || !moved { // A read that gave way here would have to start again.
		return err
	}
	return p.giveWay(ctx)
}

// failStep notes why a step could not finish, and returns an error only if ctx has ended.
func (p *pass) failStep(ctx context.Context, doing string, err error) error {
	if ctx.Err() == nil {
		p.problems.add(fmt.Errorf("%s: %w", doing, err))
	}
	return ctx.Err()
}

// findPredecessors asks for the predecessors that a read did not bring. One that was edited
// during the read can be missing from it, and may lead further back.
func (p *pass) findPredecessors(ctx context.Context) error {
	defer clear(p.records.held) // What is left is saved as pending.
	for _, id := range p.records.heldIDs() {
		v, isHeld := p.records.held[id]
		if !isHeld || p.isRetry(v) && !p.mayRetry(p.records.byID[id]) {
			continue
		}
		if err := p.findRootOf(ctx, v); err != nil {
			return err
		}
	}
	return nil
}

// findRootOf reads the predecessors of a held copy, until it can be delivered or one of them fails.
func (p *pass) findRootOf(ctx context.Context, v version) error {
	for p.records.isHeld(v.ID) {
		id, isLoop := p.records.awaitedBy(v.ID)
		var (
			predecessor *version
			err         error
		)
		if !isLoop {
			predecessor, err = p.getRelative(ctx, id)
		}
		switch {
		case predecessor != nil:
			err = p.offer(ctx, []version{*predecessor}, p.retryIfDue)
		case isLoop || isOutOfReach(err) || errors.Is(err, ptaas.ErrGone):
			err = p.deliverVersions(ctx, p.records.giveUpOn(id))
		default:
			return p.failRead(ctx, v.ID, v.hash, fmt.Errorf("reading its predecessor: %w", err))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// getRelative reads a finding that another depends on. After a failure, it does not ask again in
// this pass.
func (p *pass) getRelative(ctx context.Context, id string) (*version, error) {
	if err := p.unreadable[id]; err != nil {
		return nil, err
	}
	v, err := p.get(ctx, id)
	p.unreadable[id] = err
	return v, err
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
	p.problems.addOfFinding(err)
	return v, nil
}

// readTimer stops a read that has taken three quarters of the time left before the deadline. A
// request that always hangs then leaves some time for the rest of the pass.
type readTimer struct {
	deadline time.Time // zero if there is none
	cancel   context.CancelCauseFunc
	timer    *time.Timer
}

// minReadTime is the least that a readTimer allows. With less, it would stop healthy requests.
const minReadTime = 5 * time.Second

var errSlowRead = fmt.Errorf("the read took most of the time before the deadline: %w", context.DeadlineExceeded)

func newReadTimer(ctx context.Context) (context.Context, *readTimer) {
	t := &readTimer{}
	t.deadline, _ = ctx.Deadline()
	ctx, t.cancel = context.WithCancelCause(ctx)
	t.restart()
	return ctx, t
}

// restart begins to time the next request of the read.
func (t *readTimer) restart() {
	if !t.deadline.IsZero() {
		t.timer = time.AfterFunc(max(time.Until(t.deadline)/4*3, minReadTime), func() { t.cancel(errSlowRead) })
	}
}

func (t *readTimer) pause() {
	if t.timer != nil {
		t.timer.Stop()
	}
}

func (t *readTimer) end() {
	t.pause()
	t.cancel(nil)
}
