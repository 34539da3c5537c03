package watch

import (
	"cmp"
	"context"
	"errors"

	"github.com/ptaas/ptaas"
)

// catalog is an organization's assets or its pentests. A pass lists them when it first needs one.
type catalog[T any] struct {
	name  string
	pager *ptaas.Pager[T]
	idOf  func(*T) string
	// onListed, if set, is called with the items of each list.
	onListed func(map[string]*T)

	items     map[string]*T
	isListed  bool
	forbidden bool  // the token may not read the list, which is no error
	err       error // why the list is not complete
	// mayBeStale is true if findings have been read since the list, so one may have a newer parent.
	mayBeStale bool
	absent     map[string]bool // ids that were looked for in a fresh list, and were not there
}

func newCatalog[T any](name string, pager *ptaas.Pager[T], idOf func(*T) string) catalog[T] {
	return catalog[T]{name: name, pager: pager, idOf: idOf, absent: map[string]bool{}}
}

// list reads as much of the list as can be had, and notes an error among the pass's problems.
func (c *catalog[T]) list(ctx context.Context, p *pass) {
	p.pace(ctx)
	readCtx, timer := newReadTimer(ctx)
	defer timer.end()
	failedBefore := c.err != nil
	c.items, c.isListed, c.mayBeStale, c.forbidden, c.err = map[string]*T{}, true, false, false, nil
	for item, err := range c.pager.All(readCtx) {
		switch {
		case item != nil:
			c.items[c.idOf(item)] = item
		case isOutOfReach(err) && len(c.items) == 0:
			c.forbidden = true
		default:
			c.err = err
		}
		if err != nil && c.err == nil {
			p.w.config.logger.WarnContext(ctx, "watch: changes may lack their asset or pentest", "org", p.org.ID, "error", err)
		}
	}
	delete(c.items, "")
	if c.onListed != nil {
		c.onListed(c.items)
	}
	if c.err != nil && !failedBefore {
		_ = p.failStep(ctx, "listing the "+c.name, c.err) // The caller sees for itself that ctx has ended.
	}
}

// find returns the item with an id, or nil. It reports whether that is nil because the list failed.
func (c *catalog[T]) find(ctx context.Context, p *pass, id string) (item *T, failed bool) {
	if id == "" {
		return nil, false
	}
	if !c.isListed || c.mayBeStale && c.lacks(id) && !c.absent[id] {
		c.list(ctx, p)
	}
	if c.items[id] == nil {
		c.absent[id] = true
	}
	return c.items[id], c.items[id] == nil && c.err != nil
}

// lacks reports whether the whole list was read, and did not have the id.
func (c *catalog[T]) lacks(id string) bool { return c.isComplete() && c.items[id] == nil }

func (c *catalog[T]) isComplete() bool { return c.isListed && c.err == nil && !c.forbidden }

// listPentests lists the pentests afresh.
func (p *pass) listPentests(ctx context.Context) error {
	p.pentests.list(ctx, p)
	return errors.Join(p.pentests.err, ctx.Err())
}

// addParents gives a change its asset and pentest, and reports which it lacks because a list failed.
func (p *pass) addParents(ctx context.Context, c *Change) (lacksAsset, lacksPentest bool) {
	c.Pentest, lacksPentest = p.pentests.find(ctx, p, c.Finding.PentestID)
	assetID := c.Finding.AssetID
	if c.Pentest != nil {
		assetID = cmp.Or(assetID, c.Pentest.AssetID)
		p.records.notePentest(c.ID, c.Pentest)
	}
	c.Asset, lacksAsset = p.assets.find(ctx, p, assetID)
	return lacksAsset, lacksPentest
}

// resendWithParents is the step that has findings delivered again once the list that failed for
// them can be read.
func (p *pass) resendWithParents(ctx context.Context) error {
	s := p.records
	if !p.assets.isListed && s.count(func(r record) bool { return r.LacksAsset }) > 0 {
		p.assets.list(ctx, p)
	}
	if !p.pentests.isListed && s.count(func(r record) bool { return r.LacksPentest }) > 0 {
		p.pentests.list(ctx, p)
	}
	for _, id := range s.idsWhere(func(_ string, r record) bool { return r.LacksAsset || r.LacksPentest }) {
		if r := s.byID[id]; r.LacksAsset && p.assets.isComplete() || r.LacksPentest && p.pentests.isComplete() {
			s.resend(id)
		}
		s.update(id, func(r *record) {
			r.LacksAsset = r.LacksAsset && p.assets.err != nil
			r.LacksPentest = r.LacksPentest && p.pentests.err != nil
		})
	}
	return ctx.Err()
}
