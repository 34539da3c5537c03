package watch

import (
	"context"
	"errors"
	"iter"

	"github.com/ptaas/ptaas"
)

// readSource returns the step for a source whose findings have no updated_at. The step reads the whole list and
// delivers what has changed. Known findings that are absent from the list are checked in a later step.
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

// wasReadToItsEnd reports whether [pass.deliverList] read the whole list, given the error that it returned. deliverList
// reads the whole list even when it yields.
func wasReadToItsEnd(err error) bool { return err == nil || errors.Is(err, errYielded) }

// judgeFailedList handles the error of a list that failed before it returned any finding. It returns nil if the error
// means that the user has lost access to the list, or never had access.
func (p *pass) judgeFailedList(ctx context.Context, source Source, err error) error {
	hadFindings := p.records.has(func(r record) bool { return r.Source == source })
	if hadFindings && isOutOfReach(err) {
		return p.hideSource(ctx, source, err)
	}
	// We do not know what response body an account gets for a product that it does not have. No ticket is at stake
	// here, so accept a 403 or 404 with any body. The exception is a web page, which matches neither of these errors.
	isUnavailable := errors.Is(err, ptaas.ErrForbidden) || errors.Is(err, ptaas.ErrNotFound)
	if !hadFindings && isUnavailable {
		message := "watch: the " + source.String() + " findings cannot be listed, so the watcher assumes that there are none"
		p.warnOnce(ctx, message, err)
		return nil
	}
	return err
}

// endList judges the known findings that are absent from a complete list.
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

// deliverCompleteList reads and delivers a list. If a known finding is absent, it reads the list a second time, because
// pagination can skip a finding that moves between two pages. It adds the ids from both reads to seen.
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

// deliverList delivers each page of a list as it is read, and adds the page's ids to seen. A later pass cannot resume
// such a list. So if the step has to yield, deliverList stops delivering but still reads to the end.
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
		p.problems.addRanked(err) // Here err is nil, or reports fields that could not be decoded.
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

// getVersion fetches one finding of a source. It sets the id itself, in case the id in the response could not be
// decoded.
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
