package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/ptaas/ptaas"
)

// readSource returns the step that reads the whole list of a source that has no updated_at, and delivers
// what has changed. The findings that the list lacks are checked in a later step.
func (p *pass) readSource(source Source) step {
	return func(ctx context.Context) error {
		if !p.w.config.watches(source) {
			return nil
		}
		seen := map[string]bool{}
		err := p.deliverCompleteList(ctx, source, seen)
		hasSome := p.records.count(func(r record) bool { return r.Source == source }) > 0
		switch {
		case err == nil || errors.Is(err, errYielded):
			p.endList(source, seen)
		case len(seen) > 0: // Part of the list was read, so the user has access, and err is an ordinary failure.
		case hasSome && isOutOfReach(err):
			p.loseList(source, err)
			return nil
		case !hasSome && (errors.Is(err, ptaas.ErrNotFound) || errors.Is(err, ptaas.ErrForbidden)): // A deployment may lack the route.
			if p.w.status.isFirstWarning(p.job.org.ID, source) {
				p.w.config.logger.WarnContext(ctx, "watch: a kind of finding cannot be listed, and is taken to have none", "org", p.job.org.ID, "error", err)
			}
			return nil
		}
		return err
	}
}

// endList marks the findings that a complete list lacks as missing.
func (p *pass) endList(source Source, seen map[string]bool) {
	s := p.records
	lacks := s.idsWhere(func(id string, r record) bool { return r.Source == source && !seen[id] })
	p.problems.add(s.markMissing(completeList{source, lacks, p.known[source], p.isHiddenDue}, p.w.config.massDeletions))
	p.listErrs[source] = nil
}

// isHiddenDue reports whether it is time to ask for a hidden finding again. That must not depend on
// the audits, which may be failing.
func (p *pass) isHiddenDue(r record) bool {
	since := cmp.Or(r.HiddenAt, p.records.lastAudit)
	return p.now.Sub(since).Abs() >= p.w.config.fullPassEvery
}

// loseList hides the findings of a source whose list gives 403 or 404. Only the pass that hides them has an
// error, because a subscription can end.
func (p *pass) loseList(source Source, cause error) {
	visible := p.records.idsWhere(func(_ string, r record) bool { return r.Source == source && r.Presence != hidden })
	for _, id := range visible {
		p.records.hide(id, false, p.now)
	}
	if len(visible) > 0 {
		p.problems.add(fmt.Errorf("%d findings are now hidden, and their tickets are no longer updated: %w", len(visible), cause))
	}
	p.listErrs[source] = cause
}

// deliverCompleteList reads a list once more if it lacks a finding, because a list can skip those that
// move between two pages. It adds the ids of both reads to seen.
func (p *pass) deliverCompleteList(ctx context.Context, source Source, seen map[string]bool) error {
	err := p.deliverList(ctx, source, seen)
	lacks := p.records.idsWhere(func(id string, r record) bool { return r.Source == source && r.Presence == present && !seen[id] })
	if len(lacks) == 0 || err != nil && !errors.Is(err, errYielded) {
		return err
	}
	return p.deliverList(ctx, source, seen)
}

// deliverList delivers each page of a list as it is read, and adds its ids to seen. Such a list cannot
// resume. So if the step has to yield, it stops delivering, but reads on to the end.
func (p *pass) deliverList(ctx context.Context, source Source, seen map[string]bool) (err error) {
	p.pace(ctx)
	readCtx, timer := newReadTimer(ctx)
	defer timer.end()
	for page, pageErr := range sourcePages(readCtx, p.client, source) {
		timer.pause()
		if page == nil {
			return failStep("listing the "+source.String()+" findings", pageErr)
		}
		p.problems.addRanked(pageErr)
		for _, v := range page.versions {
			seen[v.ID] = true
		}
		if needed := p.absorb(page.versions, p.keepForRetry); err == nil {
			err = p.deliverVersions(ctx, needed)
		}
		if err != nil && !errors.Is(err, errYielded) {
			return err
		}
		if page.hasNext {
			p.pace(ctx)
		}
		timer.restart()
	}
	return err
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
