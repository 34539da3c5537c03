package watch

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ptaas/ptaas"
)

// catalog caches an organization's assets, pentests, engagements or targets for one pass. The pass lists them when it
// first needs an item.
type catalog[T any] struct {
	name  string
	pager *ptaas.Pager[T]
	idOf  func(*T) string

	items map[string]*T
	listState
	// mayBeStale is true if findings have been read since the list was. Such a finding may refer to an item that is
	// newer than the list.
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

// listing is the result of looking up an id in a list.
type listing int

const (
	listFailed listing = iota
	listHasIt
	listLacksIt
)

// listState is the outcome of the last attempt to read a list.
type listState struct {
	isListed bool
	denied   error // the service's 403 or 404 for the list, which by itself is not an error of the pass
	err      error
}

func (l listState) isComplete() bool { return l.isListed && l.err == nil && l.denied == nil }
func (l listState) hasFailed() bool  { return l.err != nil }

func newCatalog[T any](name string, pager *ptaas.Pager[T], idOf func(*T) string) *catalog[T] {
	return &catalog[T]{name: name, pager: pager, idOf: idOf, absent: map[string]bool{}}
}

// list reads as much of the list as it can. If the read fails, it adds the error to the pass's problems.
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
			c.denied = err
		default:
			c.err = err
		}
		if err != nil && c.err == nil { // Access was denied, or a field could not be decoded.
			p.warnOnce(ctx, "watch: some or all of the "+c.name+" cannot be read", err)
		}
	}
	delete(c.items, "")
	if c.hasFailed() && !failedBefore && ctx.Err() == nil {
		p.problems.add(c.whyIncomplete())
	}
}

func (c *catalog[T]) whyIncomplete() error {
	return fmt.Errorf("listing the %s: %w", c.name, cmp.Or(c.err, c.denied))
}

// find returns the item with the given id, or nil. If the item is nil, failed reports whether that is because the list
// could not be read.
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

// says looks up an id in the most recent list.
func (c *catalog[T]) says(id string) listing {
	switch {
	case c.items[id] != nil:
		return listHasIt
	case c.isComplete():
		return listLacksIt
	}
	return listFailed
}

// addParents sets the asset and the pentest of a change. It reports which of them it could not set because a list
// failed.
func (p *pass) addParents(ctx context.Context, c *Change) (lacksAsset, lacksPentest bool) {
	c.Pentest, lacksPentest = p.pentests.find(ctx, p, c.Finding.PentestID)
	assetID := c.Finding.AssetID
	if c.Pentest != nil {
		assetID = cmp.Or(assetID, c.Pentest.AssetID)
	}
	c.Asset, lacksAsset = p.assets.find(ctx, p, assetID)
	return lacksAsset, lacksPentest
}

// resendWithParents is the step for findings that were delivered without their asset or pentest because a list failed.
// Once that list can be read, the step marks them to be delivered again.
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
