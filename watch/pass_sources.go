package watch

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/ptaas/ptaas"
)

// readSource reads the whole list of a source that has no updated_at, and delivers what has changed.
// It reports whether it got to the end. The findings that are missing are checked in a later step.
func (p *pass) readSource(ctx context.Context, source Source) (complete bool, err error) {
	needed, seen, listErr := p.listSource(ctx, source)
	// A deployment that lacks the route may send a web page, but not if it has had such findings.
	lacksRoute := errors.Is(listErr, ptaas.ErrNotFound) && p.known[source] == 0
	switch {
	case len(seen) == 0 && (isOutOfReach(listErr) || lacksRoute): // The organization has none, and none is deleted.
		return true, nil
	case listErr != nil:
		if err := p.failStep(ctx, "listing the "+source.String()+" findings", listErr); err != nil {
			return false, err
		}
	default:
		p.listed[source] = true
		// A hidden one is asked for again only when the pentests' findings are audited.
		askForHidden := p.isOverAPeriodAgo(p.records.fullPass) && p.records.audit == nil
		missing := p.records.idsWhere(func(id string, r record) bool { return r.Source == source && !seen[id] && (!r.Hidden || askForHidden) })
		p.problems.add(p.markMissing(source, missing, p.known[source]))
	}
	return listErr == nil, p.deliverVersions(ctx, needed)
}

// listSource returns the findings of a list that the handler needs, and the ids of all that it read.
func (p *pass) listSource(ctx context.Context, source Source) (needed []version, seen map[string]bool, err error) {
	p.pace(ctx)
	readCtx, timer := newReadTimer(ctx)
	defer timer.end()
	latest := map[string]version{} // The cursors are offsets, so a finding can be on two pages.
	seen = map[string]bool{}
	for page, pageErr := range sourcePages(readCtx, p.client, source) {
		timer.pause()
		if page == nil {
			err = pageErr
			break
		}
		p.problems.addOfFinding(pageErr)
		for _, v := range page.versions {
			seen[v.ID] = true
			delete(latest, v.ID)
		}
		for _, v := range p.absorb(page.versions, p.keepForRetry) {
			latest[v.ID] = v
			needed = append(needed, v)
		}
		if page.hasNext {
			p.pace(ctx)
		}
		timer.restart()
	}
	return slices.DeleteFunc(needed, func(v version) bool { return latest[v.ID].Finding != v.Finding }), seen, err
}

type sourcePage struct {
	versions []version
	hasNext  bool
}

func sourcePages(ctx context.Context, client *ptaas.Client, source Source) iter.Seq2[*sourcePage, error] {
	if source == SourceEngagement {
		return pagesOf(ctx, client.EngagementFindings.List(nil), engagementVersion)
	}
	return pagesOf(ctx, client.DASTFindings.List(nil), dastVersion)
}

func pagesOf[T any](ctx context.Context, pager *ptaas.Pager[T], toVersion func(*T) version) iter.Seq2[*sourcePage, error] {
	return func(yield func(*sourcePage, error) bool) {
		for page, err := range pager.Pages(ctx) {
			var converted *sourcePage
			if page != nil {
				converted = &sourcePage{hasNext: page.NextCursor != ""}
				for _, item := range page.Items {
					converted.versions = append(converted.versions, toVersion(item))
				}
			}
			if !yield(converted, err) {
				return
			}
		}
	}
}

// getVersion reads one finding of a source. It sets the id, which may be the field that is unreadable.
func getVersion(ctx context.Context, client *ptaas.Client, source Source, id string) (*version, error) {
	switch source {
	case SourceEngagement:
		f, err := client.EngagementFindings.Get(ctx, id)
		if f == nil {
			return nil, err
		}
		f.ID = id
		return new(engagementVersion(f)), err
	case SourceDAST:
		f, err := client.DASTFindings.Get(ctx, id)
		if f == nil {
			return nil, err
		}
		f.ID = id
		return new(dastVersion(f)), err
	default:
		f, err := client.Findings.Get(ctx, id, &ptaas.FindingGetOptions{ImageFormat: ptaas.ImageFormatToken})
		if f == nil {
			return nil, err
		}
		f.ID = id
		return new(newVersion(f)), err
	}
}
