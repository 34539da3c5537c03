package watch

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ptaas/ptaas"
)

// catalog is an organization's assets, pentests, engagements or targets. A pass lists them when it first needs one.
type catalog[T any] struct {
	name  string
	pager *ptaas.Pager[T]
	idOf  func(*T) string

	items map[string]*T
	listState
	// mayBeStale is true if findings have been read since the list, so one may have a newer parent.
	mayBeStale bool
	absent     map[string]bool // ids that were looked for in a fresh list, and were not there
}

// parentList is the catalog of the parents of one kind of finding.
type parentList interface {
	list(context.Context, *pass)
	says(id string) listing
	isComplete() bool
	whyIncomplete() error
}

// listing is what a list says of an id.
type listing int

const (
	listFailed listing = iota
	listHasIt
	listLacksIt
)

// listState is how the last read of a list went.
type listState struct {
	isListed bool
	refusal  error // the token may not read the list, which by itself is no error of the pass
	err      error
}

func (l listState) isComplete() bool { return l.isListed && l.err == nil && l.refusal == nil }
func (l listState) hasFailed() bool  { return l.err != nil }

func newCatalog[T any](name string, pager *ptaas.Pager[T], idOf func(*T) string) *catalog[T] {
	return &catalog[T]{name: name, pager: pager, idOf: idOf, absent: map[string]bool{}}
}

// list reads as much of the list as can be had, and notes an error among the pass's problems.
func (c *catalog[T]) list(ctx context.Context, p *pass) {
	began := time.Now()
	defer func() { p.stepTime.listing += time.Since(began) }()
	p.pace(ctx)
	readCtx, timer := newReadTimer(ctx)
	defer timer.end()
	failedBefore := c.hasFailed()
	c.items = map[string]*T{}
	c.listState = listState{isListed: true}
	c.mayBeStale = false
	for item, err := range c.pager.All(readCtx) {
		switch {
		case item != nil:
			c.items[c.idOf(item)] = item
		case isOutOfReach(err) && len(c.items) == 0:
			c.refusal = err
		default:
			c.err = err
		}
		if err != nil && c.err == nil { // It is a refusal, or an unreadable field.
			p.warnOnce(ctx, "watch: the "+c.name+" cannot all be read", err)
		}
	}
	delete(c.items, "")
	if c.hasFailed() && !failedBefore && ctx.Err() == nil {
		p.problems.add(c.whyIncomplete())
	}
}

func (c *catalog[T]) whyIncomplete() error {
	return fmt.Errorf("listing the %s: %w", c.name, cmp.Or(c.err, c.refusal))
}

// find returns the item with an id, or nil. It reports whether that is nil because the list failed.
func (c *catalog[T]) find(ctx context.Context, p *pass, id string) (item *T, failed bool) {
	if id == "" {
		return nil, false
	}
	mayBeNew := c.mayBeStale && c.says(id) == listLacksIt && !c.absent[id]
	if !c.isListed || mayBeNew {
		c.list(ctx, p)
	}
	item = c.items[id]
	if item != nil {
		return item, false
	}
	c.absent[id] = true
	return nil, c.hasFailed()
}

// says returns what the last list says of an id.
func (c *catalog[T]) says(id string) listing {
	switch {
	case c.items[id] != nil:
		return listHasIt
	case c.isComplete():
		return listLacksIt
	}
	return listFailed
}

// addParents gives a change its asset and pentest, and reports which it lacks because a list failed.
func (p *pass) addParents(ctx context.Context, c *Change) (lacksAsset, lacksPentest bool) {
	c.Pentest, lacksPentest = p.pentests.find(ctx, p, c.Finding.PentestID)
	assetID := c.Finding.AssetID
	if c.Pentest != nil {
		assetID = cmp.Or(assetID, c.Pentest.AssetID)
	}
	c.Asset, lacksAsset = p.assets.find(ctx, p, assetID)
	return lacksAsset, lacksPentest
}

// resendWithParents is the step that has findings delivered again once the list that failed for
// them can be read.
func (p *pass) resendWithParents(ctx context.Context) error {
	s := p.records
	if !p.assets.isListed && s.has(func(r record) bool { return r.LacksAsset }) {
		p.assets.list(ctx, p)
	}
	if !p.pentests.isListed && s.has(func(r record) bool { return r.LacksPentest }) {
		p.pentests.list(ctx, p)
	}
	s.resendWithParents(p.assets.listState, p.pentests.listState)
	return nil
}
