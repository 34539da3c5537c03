package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ptaas/ptaas"
)

// orgPass is one pass over one organization.
//
// The invariant is that the store never claims more than the function has been told. A record
// is saved as due, with no hash, before its change is handed over. Its hash is saved only after
// the call has succeeded, and the checkpoint only once every finding before it has a record.
// So wherever the process dies, each finding that is in doubt is read again.
//
// A pass has two steps. It reads what changed since the checkpoint, or everything in a full
// pass. Then it asks one by one for the findings that it should have met and did not, which
// is how deletions are found.
type orgPass struct {
	w      *Watcher
	org    *ptaas.Org
	client *ptaas.Client
	now    time.Time // by the service's clock

	savedHints bool
	state      *state
	met        map[string]bool  // the findings that this pass has read
	waiting    []*ptaas.Finding // new ones whose predecessor may yet be read
	outOfReach map[string]bool  // predecessors that it is no use waiting for
	parents    parents
	problems   []error // that did not stop the pass
	unlisted   int     // problems beyond maxProblems
}

// maxProblems bounds the errors that one organization reports, as when a tracker is down.
const maxProblems = 100

func (p *orgPass) run(ctx context.Context, hints map[string]bool) error {
	err := p.sync(ctx, hints)
	if p.unlisted > 0 {
		p.problems = append(p.problems, fmt.Errorf("and %d more errors", p.unlisted))
	}
	p.state, p.met, p.waiting, p.parents = nil, nil, nil, parents{} // Other organizations need the memory.
	if err = errors.Join(append(p.problems, err)...); err != nil {
		return fmt.Errorf("watch: the organization %q: %w", p.org.ID, err)
	}
	return nil
}

func (p *orgPass) note(problem error) {
	switch {
	case problem == nil:
	case len(p.problems) < maxProblems:
		p.problems = append(p.problems, problem)
	default:
		p.unlisted++
	}
}

func (p *orgPass) sync(ctx context.Context, hints map[string]bool) error {
	if err := p.load(ctx); err != nil {
		return err
	}
	for id := range hints {
		p.state.markDue(id)
	}
	if err := p.save(ctx); err != nil {
		return err
	}
	p.savedHints = true

	known, due := p.state.count()
	manyDue := due > 5+known/1000 // Each takes a request, and a full read takes one for 1000 findings.
	full := manyDue || p.state.refusedOf > 0 || p.now.Sub(p.state.fullPass).Abs() >= p.w.config.fullPassEvery
	err := p.read(ctx, full)
	if errors.Is(err, ptaas.ErrCheckpointMismatch) && !full { // The organization's token was replaced.
		full, err = true, p.read(ctx, true)
	}
	if err != nil {
		return err
	}
	if full {
		if err := p.endFullPass(known); err != nil {
			return errors.Join(err, p.save(ctx))
		}
	}
	return p.checkDue(ctx)
}

// read hands over the findings that changed since the checkpoint, or among all of them.
func (p *orgPass) read(ctx context.Context, full bool) error {
	p.met, p.outOfReach = map[string]bool{}, map[string]bool{}
	checkpoint := p.state.checkpoint
	if full {
		checkpoint = ptaas.Checkpoint{}
	}
	for batch, err := range p.client.Findings.Changes(ctx, checkpoint, &ptaas.FindingChangesOptions{ImageFormat: ptaas.ImageFormatToken}) {
		if batch == nil {
			return err
		}
		p.note(err)
		if err := p.offer(ctx, batch.Findings); err != nil {
			return err
		}
		if checkpoint = batch.Checkpoint; len(p.waiting) == 0 {
			p.state.setCheckpoint(checkpoint) // The next save has it.
		}
	}
	if err := p.findPredecessors(ctx); err != nil {
		return err
	}
	p.state.setCheckpoint(checkpoint)
	return nil
}

// findPredecessors asks for the predecessors that the read did not bring. One that was edited
// during the read can be missing from it, and may lead further back.
func (p *orgPass) findPredecessors(ctx context.Context) error {
	for len(p.waiting) > 0 {
		id := p.waiting[0].PredecessorID
		found, err := p.findPredecessor(ctx, id)
		if err != nil {
			return err
		}
		p.outOfReach[id] = found == nil
		if err := p.offer(ctx, found); err != nil {
			return err
		}
	}
	return nil
}

// findPredecessor returns the finding with that id, or none if there is no use in waiting for it.
func (p *orgPass) findPredecessor(ctx context.Context, id string) ([]*ptaas.Finding, error) {
	if p.met[id] { // It is waiting too, so the links form a loop.
		return nil, nil
	}
	switch f, err := p.get(ctx, id); {
	case f != nil:
		return []*ptaas.Finding{f}, nil
	case errors.Is(err, ptaas.ErrNotFound), errors.Is(err, ptaas.ErrForbidden):
		return nil, nil
	default:
		return nil, err
	}
}

// endFullPass marks the findings that a full read did not meet as due, unless they are too many.
func (p *orgPass) endFullPass(known int) error {
	var vanished, hidden []string
	for id, r := range p.state.records {
		switch {
		case r.Deleted || p.met[id]:
		case r.Hidden: // It was counted when it first went missing.
			hidden = append(hidden, id)
		default:
			vanished = append(vanished, id)
		}
	}
	known = cmp.Or(p.state.refusedOf, known)
	if len(vanished) > max(20, known/2) && !p.w.config.massDeletions {
		p.state.setRefusedOf(known)
		return fmt.Errorf("%w: %d of %d; if they were deleted, use WithMassDeletions", ErrMassDeletion, len(vanished), known)
	}
	for _, id := range slices.Concat(vanished, hidden) {
		p.state.markDue(id)
	}
	p.state.setRefusedOf(0)
	p.state.setFullPass(p.now)
	return nil
}

// checkDue asks for each due finding that the read did not meet.
func (p *orgPass) checkDue(ctx context.Context) error {
	for {
		p.state.expectSuccessors()
		var due []string
		for id, r := range p.state.records {
			if r.Due && !p.met[id] {
				due = append(due, id)
			}
		}
		if err := p.save(ctx); err != nil || len(due) == 0 {
			return err
		}
		slices.Sort(due)
		for _, id := range due {
			if err := p.check(ctx, id); err != nil {
				return err
			}
		}
	}
}

// check asks for one finding, and hands over what became of it.
func (p *orgPass) check(ctx context.Context, id string) error {
	p.met[id] = true
	switch f, err := p.get(ctx, id); {
	case f != nil:
		return p.offer(ctx, []*ptaas.Finding{f})
	case errors.Is(err, ptaas.ErrNotFound):
		return p.deliver(ctx, []delivery{{id: id}})
	case errors.Is(err, ptaas.ErrForbidden):
		p.w.config.logger.WarnContext(ctx, "watch: a finding is no longer visible", "org", p.org.ID, "id", id)
		r := p.state.records[id]
		r.Hidden, r.Due = true, false // The next full pass asks again.
		p.state.put(id, r)
	default:
		p.note(err) // It stays due.
	}
	return ctx.Err()
}

// get returns a finding or an error, and notes any unreadable field.
func (p *orgPass) get(ctx context.Context, id string) (*ptaas.Finding, error) {
	f, err := p.client.Findings.Get(ctx, id, &ptaas.FindingGetOptions{ImageFormat: ptaas.ImageFormatToken})
	if f == nil {
		return nil, err
	}
	p.note(err)
	f.ID = id // It may be the field that is unreadable.
	return f, nil
}

func (p *orgPass) load(ctx context.Context) error {
	var entries map[string]string
	err := p.w.storing.do(ctx, func() (err error) {
		entries, err = p.w.store.Load(ctx, p.org.ID)
		return err
	})
	if err != nil {
		return fmt.Errorf("loading from the store: %w", err)
	}
	p.state, err = parseState(entries)
	return err
}

func (p *orgPass) save(ctx context.Context) error {
	entries := p.state.takeUnsaved()
	if entries == nil {
		return nil
	}
	if err := p.w.storing.do(ctx, func() error { return p.w.store.Save(ctx, p.org.ID, entries) }); err != nil {
		return fmt.Errorf("saving to the store: %w", err)
	}
	return nil
}
