package watch

import (
	"context"
	"errors"
	"time"
)

// An audit reads every finding. That reveals deletions, old findings that have become visible, and
// edits that left updated_at alone.
//
// It has a checkpoint of its own, and can take several passes. Every read during it stamps the
// finding's record with the audit's number, so those that lack the number in the end were not listed.

// audit is the step that goes on with an unfinished audit, or makes one that is due.
func (p *pass) audit(ctx context.Context) error {
	p.beginAuditIfDue()
	if p.records.audit == nil {
		return nil
	}
	return p.continueAudit(ctx)
}

// auditAgain is the last step. Another audit can be due by now, for one of two reasons. A retry may
// have got a 404. Or the audit that has just ended began a whole period ago, so that what it read
// first is out of date.
func (p *pass) auditAgain(ctx context.Context) error {
	for {
		began := p.beginAuditIfDue()
		if !began {
			return nil
		}
		if err := p.takeSteps(ctx, p.continueAudit, p.retry); err != nil {
			return err
		}
	}
}

// beginAuditIfDue reports whether it began an audit.
func (p *pass) beginAuditIfDue() bool {
	reason := auditDue(p.auditFacts())
	switch reason {
	case noAudit, auditPutOff:
		return false
	case auditForPeriod, auditForMassDeletion, auditForManyRetries:
		p.auditsMade.required = true
	case auditForDoubt, auditForManyEvents:
		p.auditsMade.onRequest = true
	}
	p.records.beginAudit(p.now, p.known[SourcePentest], p.isPeriodicAuditDue(p.now))
	return true
}

func (p *pass) auditFacts() auditFacts {
	s := p.records
	return auditFacts{
		isUnderWay:        s.audit != nil,
		periodIsOver:      p.isPeriodicAuditDue(p.now),
		massDeletionWaits: s.countBeforeMassDeletion[SourcePentest] > 0,
		hasDoubt:          s.has(func(r record) bool { return r.WantsAudit }),
		known:             p.known[SourcePentest],
		pending:           len(p.pendingToRead()),
		named:             len(p.namedToRead()),
		made:              p.auditsMade,
		isPaused:          time.Now().Before(p.job.auditAfter),
	}
}

func (p *pass) isPeriodicAuditDue(at time.Time) bool {
	return p.job.auditPeriod.isOver(p.records.lastAudit, at)
}

// continueAudit reads as much of the audit as it can, and ends it if that was all.
func (p *pass) continueAudit(ctx context.Context) error {
	doubted := p.records.idsWhere(func(_ string, r record) bool { return r.WantsAudit })
	err := p.readForAudit(ctx)
	if err == nil {
		err = p.endAudit(ctx, doubted)
	}
	servesRequest := len(doubted) > 0 || p.auditsMade.onRequest
	if servesRequest { // Run pauses between such audits, for a multiple of the time that they read for.
		p.auditTime += time.Since(p.stepTime.began) - p.stepTime.delivering - p.stepTime.pacing
	}
	if errors.As(err, new(stepFailure)) {
		p.failAudit(ctx, err)
	}
	return err
}

// readForAudit reads the rest of the list.
func (p *pass) readForAudit(ctx context.Context) error {
	s := p.records
	// Each finding gets one retry in an audit, so that the audit gets further each time it resumes.
	retryOnce := func(v version) bool {
		hasFailedInThisAudit := s.byID[v.ID].FailureNumber > s.audit.LastFailure
		return !hasFailedInThisAudit && p.retryIfDue(v)
	}
	return p.readChanges(ctx, "reading every finding", &s.audit.Checkpoint, retryOnce)
}

// failAudit drops an audit that has been stuck for a period, so that the pages before one that always
// fails are audited again. An audit that is only short of time goes on.
func (p *pass) failAudit(ctx context.Context, cause error) {
	p.auditFailed = true
	isShortOfTime := ctx.Err() != nil || errors.Is(cause, errSlowRead)
	if !isShortOfTime && p.job.auditPeriod.isOver(p.records.audit.Began, p.now) {
		p.records.audit = nil
	}
}

// endAudit marks the findings that the audit lacks as missing, for the retry step to check. The doubted
// findings that it has listed are asked for again.
func (p *pass) endAudit(ctx context.Context, doubted []string) error {
	s := p.records
	isPeriodic := p.isPeriodicAuditDue(s.audit.Began)
	list := completeList{source: SourcePentest, lacks: s.missedByAudit(), known: s.audit.Findings, isPeriodicAudit: isPeriodic}
	err := p.judgeLacking(ctx, list)
	switch {
	case errors.Is(err, ErrMassDeletion):
		p.problems.add(err)
		p.auditsMade.required = true // Another in this pass would only find the same mass deletion.
	case err != nil:
		return err
	case isPeriodic:
		s.lastAudit = s.audit.Began
	}

	s.audit = nil
	s.checkAgainIfListed(doubted)
	clear(p.checked)
	clear(p.unreadable)
	return p.save(ctx)
}
