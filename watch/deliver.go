package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ptaas/ptaas"
)

// A crash repeats the changes that were delivered since the last save. To keep those few, a
// pass saves after deliveriesPerSave changes, or after maxUnsaved if the function is slow.
const deliveriesPerSave, maxUnsaved = 100, time.Second

// delivery is a finding to hand over. It has only its id if it was deleted.
type delivery struct {
	id      string
	finding *ptaas.Finding
	hash    string
}

// offer hands over those of the findings that the function does not have as they are now. A
// new one whose predecessor is unknown waits for a later offer, because its root must never
// change.
func (p *orgPass) offer(ctx context.Context, findings []*ptaas.Finding) error {
	var ready []delivery
	for _, f := range oldestFirst(p.withWaiting(findings)) {
		root, sure := p.state.findRoot(f)
		if !sure && !p.outOfReach[f.PredecessorID] {
			p.waiting = append(p.waiting, f)
			continue
		}
		r, sum := p.state.records[f.ID], hash(f)
		r.Hidden = false
		if r.Hash == sum {
			r.Due = false
			p.state.put(f.ID, r)
			continue
		}
		r.Predecessor, r.Successor, r.Deleted, r.Due = f.PredecessorID, f.SuccessorID, false, true
		if root != f.ID {
			r.Root = root
		}
		p.state.put(f.ID, r)
		ready = append(ready, delivery{f.ID, f, sum})
	}
	for some := range slices.Chunk(ready, deliveriesPerSave) {
		if err := p.deliver(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

// withWaiting returns findings, and those that were waiting and have no newer version among them.
func (p *orgPass) withWaiting(findings []*ptaas.Finding) (all []*ptaas.Finding) {
	fresh := map[string]bool{}
	for _, f := range findings {
		if f.ID == "" {
			p.note(errors.New("a finding has no id, and cannot be delivered"))
			continue
		}
		all, fresh[f.ID], p.met[f.ID] = append(all, f), true, true
	}
	all = append(all, slices.DeleteFunc(p.waiting, func(f *ptaas.Finding) bool { return fresh[f.ID] })...)
	p.waiting = nil
	return all
}

// deliver saves that the findings are about to be handed over, calls the function for each,
// and saves which calls succeeded. It saves that even if ctx ends, so that a clean stop
// repeats nothing.
func (p *orgPass) deliver(ctx context.Context, deliveries []delivery) error {
	for _, d := range deliveries {
		r := p.state.records[d.id]
		r.Hash, r.Due, r.Led = "", true, r.Led || d.finding != nil && !p.state.isSuperseded(d.id)
		p.state.put(d.id, r)
	}
	if err := p.save(ctx); err != nil {
		return err
	}
	savedAt := time.Now()
	for _, d := range deliveries {
		p.call(ctx, d)
		if ctx.Err() != nil {
			break
		}
		if time.Since(savedAt) > maxUnsaved {
			if err := p.save(ctx); err != nil {
				return err
			}
			savedAt = time.Now()
		}
	}
	saveCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	return errors.Join(p.save(saveCtx), ctx.Err())
}

// call hands one change to the function. If that fails, the finding stays due.
func (p *orgPass) call(ctx context.Context, d delivery) {
	change := p.change(ctx, d)
	switch err := p.w.handling.do(ctx, func() error { return p.w.handle(ctx, change) }); {
	case err == nil:
		p.accept(d)
	case ctx.Err() == nil:
		p.note(fmt.Errorf("the finding %q: %w", d.id, err))
	}
}

func (p *orgPass) change(ctx context.Context, d delivery) Change {
	r := p.state.records[d.id]
	root, _ := p.state.rootOf(d.id)
	c := Change{Kind: Deleted, Org: p.org, ID: d.id, PreviousState: r.State, RootID: root, Superseded: p.state.isSuperseded(d.id)}
	if d.finding == nil {
		return c
	}
	c.Kind, c.Finding = Added, new(*d.finding) // A copy, so that the function cannot change the state that we record.
	if r.Accepted {
		c.Kind = Updated
	}
	c.Asset, c.Pentest = p.parentsOf(ctx, d.finding)
	return c
}

func (p *orgPass) accept(d delivery) {
	if d.finding == nil {
		p.state.markDeleted(d.id)
		p.state.undoCarryOver(p.state.records[d.id].Predecessor)
		return
	}
	r := p.state.records[d.id]
	r.Accepted, r.State, r.Hash, r.Due = true, d.finding.State, d.hash, false
	p.state.put(d.id, r)
	p.state.undoCarryOver(d.id)
}
