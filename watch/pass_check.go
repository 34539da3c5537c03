package watch

import (
	"context"
	"errors"
	"slices"
	"time"
)

// This file has the steps that ask for findings one by one.

const (
	// maxChecksWithoutAudit bounds the requests that a pass makes in place of an audit that fails.
	maxChecksWithoutAudit = 100
	// The findings that gave 403 or 404 are judged together, with one list of their parents, once the
	// first of them has waited this long.
	judgeAfter = 5 * time.Second
)

// checkNamed is the step that reads the findings that events have named, unless they are many. It also
// checks those that are missing, so that the audit which follows cannot use up their time.
func (p *pass) checkNamed(ctx context.Context) error {
	missingOnes := p.toCheck(func(_ string, r record) bool {
		return r.Presence == missing && r.Attempts < 2 // One that keeps failing is a retry.
	})
	named := p.unlessAuditIsCheaper(p.namedToRead())
	return p.check(ctx, append(named, missingOnes...))
}

// retry is the step that reads the findings which are pending, the longest untried first. One of
// them can make another pending, as a deleted copy does its original, so it goes on until none is left.
func (p *pass) retry(ctx context.Context) error {
	choose := p.unlessAuditIsCheaper
	if p.auditFailed {
		choose = p.inPlaceOfAudit
	}
	for {
		p.records.expectSuccessors()
		ids := slices.Concat(
			p.toCheck(func(id string, r record) bool { return p.isAlreadyRead(id) || r.Presence != present }),
			choose(p.namedToRead()),
			choose(p.pendingToRead()),
		)
		if len(ids) == 0 {
			return nil
		}
		slices.SortFunc(ids, p.records.compareFailures)
		if err := p.check(ctx, ids); err != nil {
			return err
		}
		choose = p.unlessAuditIsCheaper // Only one round may make up for the audit, or its requests would have no bound.
	}
}

// needsCheck reports whether a finding is named or pending, and may be asked for now.
func (p *pass) needsCheck(id string, r record) bool {
	isNamed := r.Named && r.Presence != gone
	isDueForRetry := r.Pending && p.mayRetry(r)
	if !isNamed && !isDueForRetry {
		return false
	}
	return !p.checked[id] && p.w.config.watches(r.Source)
}

func (p *pass) toCheck(match func(id string, r record) bool) []string {
	return p.records.idsWhere(func(id string, r record) bool { return p.needsCheck(id, r) && match(id, r) })
}

// namedToRead and pendingToRead return the findings that need a request each, unless an audit reads them.
func (p *pass) namedToRead() []string {
	return p.toCheck(func(id string, r record) bool { return r.Named && p.auditWouldRead(id, r) })
}

func (p *pass) pendingToRead() []string {
	return p.toCheck(func(id string, r record) bool { return !r.Named && p.auditWouldRead(id, r) })
}

func (p *pass) auditWouldRead(id string, r record) bool {
	return r.Source == SourcePentest && r.Presence == present && !p.isAlreadyRead(id)
}

func (p *pass) isAlreadyRead(id string) bool {
	_, ok := p.alreadyRead[id]
	return ok
}

// unlessAuditIsCheaper returns the findings to fetch one by one. That is all of them, or none if an audit would
// read them in fewer requests.
func (p *pass) unlessAuditIsCheaper(ids []string) []string {
	if isAuditCheaper(len(ids), p.known[SourcePentest]) {
		return nil
	}
	return ids
}

// inPlaceOfAudit returns the findings to fetch one by one after the audit has failed. If they are many, it returns
// a limited number, and leaves out those that already gave 404 and need an audit to confirm that.
func (p *pass) inPlaceOfAudit(ids []string) []string {
	if !isAuditCheaper(len(ids), p.known[SourcePentest]) {
		return ids
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return p.records.byID[id].WantsAudit })
	return ids[:min(len(ids), maxChecksWithoutAudit)]
}

// check reads each finding, and delivers what became of it. Those that give 403 or 404 are collected, and
// settled together.
func (p *pass) check(ctx context.Context, ids []string) error {
	var refusals []refusal
	for i, id := range ids {
		refused, err := p.checkOne(ctx, id)
		if errors.Is(err, errYielded) {
			if err := p.settle(ctx, refusals); err != nil {
				return err
			}
			return errYielded
		}
		if err != nil {
			return err
		}
		if refused != nil {
			refusals = append(refusals, *refused)
		}

		isCollecting := len(refusals) > 0 && time.Since(refusals[0].at) < judgeAfter
		isLast := i == len(ids)-1
		if isCollecting && !isLast {
			continue // It does not yield either, or the requests of these refusals would be repeated.
		}
		if err := p.settle(ctx, refusals); err != nil {
			return err
		}
		refusals = nil
		if err := p.yieldAfter(time.Since(p.stepTime.began) - p.stepTime.listing); err != nil {
			return err
		}
	}
	return nil
}

// checkOne reads one finding and delivers it, or returns the service's refusal.
func (p *pass) checkOne(ctx context.Context, id string) (*refusal, error) {
	if !p.needsCheck(id, p.records.byID[id]) { // The check of another finding has settled it.
		return nil, nil
	}
	p.checked[id] = true
	if v, ok := p.alreadyRead[id]; ok {
		return nil, p.deliverVersions(ctx, []version{v})
	}
	v, err := p.get(ctx, id)
	if v != nil {
		if err := p.offer(ctx, []version{*v}, p.retryIfDue); err != nil {
			return nil, err
		}
		return nil, p.findPredecessors(ctx)
	}
	if isOutOfReach(err) {
		return &refusal{id: id, err: err, at: time.Now()}, nil
	}
	return nil, p.failRead(ctx, id, "", err)
}
