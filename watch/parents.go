package watch

import (
	"context"
	"errors"

	"github.com/ptaas/ptaas"
)

// parents are an organization's assets and pentests. A pass lists them when it first has a
// finding to hand over.
type parents struct {
	assets   map[string]*ptaas.Asset
	pentests map[string]*ptaas.Pentest
	// listedAt is how many findings the pass had met by then. One that it meets later may be
	// of a pentest that is newer than the list.
	listedAt int
	lists    int
}

// maxLists bounds how often a pass lists the parents, because some are missing for good.
const maxLists = 2

// parentsOf returns a finding's asset and pentest. Either is nil if it cannot be had.
func (p *orgPass) parentsOf(ctx context.Context, f *ptaas.Finding) (*ptaas.Asset, *ptaas.Pentest) {
	mayBeNew := p.parents.pentests[f.PentestID] == nil && len(p.met) > p.parents.listedAt
	if p.parents.lists == 0 || mayBeNew && p.parents.lists < maxLists {
		p.listParents(ctx)
	}
	pentest, assetID := p.parents.pentests[f.PentestID], f.AssetID
	if assetID == "" && pentest != nil {
		assetID = pentest.AssetID
	}
	return p.parents.assets[assetID], pentest
}

func (p *orgPass) listParents(ctx context.Context) {
	assets, assetsErr := byID(ctx, p.client.Assets.List(nil), func(a *ptaas.Asset) string { return a.ID })
	pentests, pentestsErr := byID(ctx, p.client.Pentests.List(nil), func(p *ptaas.Pentest) string { return p.ID })
	p.parents = parents{assets: assets, pentests: pentests, listedAt: len(p.met), lists: p.parents.lists + 1}
	if err := errors.Join(assetsErr, pentestsErr); err != nil {
		p.w.config.logger.WarnContext(ctx, "watch: changes may lack their asset or pentest", "org", p.org.ID, "error", err)
	}
}

// byID returns as much of a list as can be read.
func byID[T any](ctx context.Context, pager *ptaas.Pager[T], id func(*T) string) (map[string]*T, error) {
	var errs []error
	items := map[string]*T{}
	for item, err := range pager.All(ctx) {
		if item != nil && id(item) != "" {
			items[id(item)] = item
		}
		errs = append(errs, err)
	}
	return items, errors.Join(errs...)
}
