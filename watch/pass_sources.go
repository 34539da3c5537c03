package watch

import (
	"context"
	"errors"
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
		if wasReadToItsEnd(err) {
			if endErr := p.endList(ctx, source, seen); endErr != nil {
				return endErr
			}
			return err
		}
		if len(seen) > 0 { // Part of the list was read, so the user has access, and err is an ordinary failure.
			return err
		}
		return p.judgeFailedList(ctx, source, err)
	}
}

// wasReadToItsEnd reports whether [pass.deliverList] read the whole list, given its error. It does so even
// when it yields.
func wasReadToItsEnd(err error) bool { return err == nil || errors.Is(err, errYielded) }

// judgeFailedList takes the error of a list that gave nothing. It returns nil if that means that the user
// has lost the list, or never had it.
func (p *pass) judgeFailedList(ctx context.Context, source Source, err error) error {
	hadFindings := p.records.has(func(r record) bool { return r.Source == source })
	if hadFindings && isOutOfReach(err) && !p.mayHaveOldToken {
		p.hideSource(source, err)
		return nil
	}
	// No source shows what body an account gets for a product that it lacks. With no ticket at stake, any
	// body will do, except a web page, which matches neither of these.
	isUnavailable := errors.Is(err, ptaas.ErrForbidden) || errors.Is(err, ptaas.ErrNotFound)
	if !hadFindings && isUnavailable {
		p.warnOnce(ctx, "watch: the "+source.String()+" findings cannot be listed, and there are taken to be none", err)
		return nil
	}
	return err
}

// endList judges the findings that a complete list lacks.
func (p *pass) endList(ctx context.Context, source Source, seen map[string]bool) error {
	p.listErrs[source] = nil
	lacks := p.records.idsWhere(func(id string, r record) bool { return r.Source == source && !seen[id] })
	list := completeList{source: source, lacks: lacks, known: p.known[source], readAt: p.now, period: p.job.auditPeriod}
	err := p.judgeLacking(ctx, list)
	if errors.Is(err, ErrMassDeletion) {
		p.problems.add(err)
		return nil
	}
	return err
}

// deliverCompleteList reads a list once more if it lacks a finding, because a list can skip those that
// move between two pages. It adds the ids of both reads to seen.
func (p *pass) deliverCompleteList(ctx context.Context, source Source, seen map[string]bool) error {
	err := p.deliverList(ctx, source, seen)
	if !wasReadToItsEnd(err) {
		return err
	}
	lacks := p.records.idsWhere(func(id string, r record) bool {
		return r.Source == source && r.Presence == present && !seen[id]
	})
	if len(lacks) == 0 {
		return err
	}
	return p.deliverList(ctx, source, seen)
}

// deliverList delivers each page of a list as it is read, and adds its ids to seen. Such a list cannot
// resume. So if the step has to yield, it stops delivering, but reads on to the end.
func (p *pass) deliverList(ctx context.Context, source Source, seen map[string]bool) error {
	p.pace(ctx)
	readCtx, timer := newReadTimer(ctx)
	defer timer.end()
	hasYielded := false
	for page, err := range sourcePages(readCtx, p.client, source) {
		timer.pause()
		if page == nil {
			return failStep("listing the "+source.String()+" findings", err)
		}
		p.problems.addRanked(err) // It is nil, or about unreadable fields.
		for _, v := range page.versions {
			seen[v.ID] = true
		}
		needed := p.absorb(page.versions, p.keepForRetry)
		if !hasYielded {
			err := p.deliverVersions(ctx, needed)
			hasYielded = errors.Is(err, errYielded)
			if err != nil && !hasYielded {
				return err
			}
		}
		if page.hasNext {
			p.pace(ctx)
		}
		timer.restart()
	}
	if hasYielded {
		return errYielded
	}
	return nil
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
