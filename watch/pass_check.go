package watch

import (
	"context"
	"errors"
	"slices"
	"time"
)

// This file contains the steps that check findings, which means fetching them one by one.

const (
	// maxChecksWithoutAudit limits how many findings a pass fetches one by one as a fallback for a failed audit.
	maxChecksWithoutAudit = 100
	// Findings that return 403 or 404 are collected and then judged together, so that their parents are listed only
	// once. judgeAfter is how long the collecting lasts, counted from the first such response.
	judgeAfter = 5 * time.Second
)

// checkNamed is the step that fetches the findings that events have named, unless there are so many that an audit is
// cheaper. It also checks the missing findings now, so that a long audit in the next step cannot delay them.
func (p *pass) checkNamed(ctx context.Context) error {
	missingOnes := p.toCheck(func(_ string, r record) bool {
		return r.Presence == missing && r.Attempts < 2 // A finding that keeps failing is left to the retry step.
	})
	named := p.unlessAuditIsCheaper(p.namedToRead())
	return p.check(ctx, append(named, missingOnes...))
}

// retry is the step that fetches the pending findings, starting with those that have waited longest since their last
// attempt. Handling one finding can make another pending: for example, deleting a copy makes its original pending. So
// the step loops until no finding is left.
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
		choose = p.unlessAuditIsCheaper // Use the fallback only once, or there would be no limit on its requests.
	}
}

// needsCheck reports whether a finding is named by an event or pending, and may be fetched now.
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

// inPlaceOfAudit returns the findings to fetch one by one after the audit has failed. If there are many, it returns a
// limited number, and leaves out those that have already returned 404 and need an audit to confirm it.
func (p *pass) inPlaceOfAudit(ids []string) []string {
	if !isAuditCheaper(len(ids), p.known[SourcePentest]) {
		return ids
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return p.records.byID[id].WantsAudit })
	return ids[:min(len(ids), maxChecksWithoutAudit)]
}

// check fetches each finding, and delivers its change or its deletion. Findings that return 403 or 404 are collected,
// and passed to settle together.
func (p *pass) check(ctx context.Context, ids []string) error {
	var failedGets []failedGet
	for i, id := range ids {
		failed, err := p.checkOne(ctx, id)
		if errors.Is(err, errYielded) {
			if err := p.settle(ctx, failedGets); err != nil {
				return err
			}
			return errYielded
		}
		if err != nil {
			return err
		}
		if failed != nil {
			failedGets = append(failedGets, *failed)
		}

		isCollecting := len(failedGets) > 0 && time.Since(failedGets[0].at) < judgeAfter
		isLast := i == len(ids)-1
		if isCollecting && !isLast {
			continue // Do not yield here, or the next pass would have to repeat the collected requests.
		}
		if err := p.settle(ctx, failedGets); err != nil {
			return err
		}
		failedGets = nil
		if err := p.yieldAfter(time.Since(p.stepTime.began) - p.stepTime.listing); err != nil {
			return err
		}
	}
	return nil
}

// checkOne fetches one finding and delivers it. If the service returns 403 or 404, checkOne returns that response for
// the caller to judge.
func (p *pass) checkOne(ctx context.Context, id string) (*failedGet, error) {
	if !p.needsCheck(id, p.records.byID[id]) { // It was handled while another finding was being checked.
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
		return &failedGet{id: id, err: err, at: time.Now()}, nil
	}
	return nil, p.failRead(ctx, id, "", err)
}
