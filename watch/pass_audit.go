package watch

import (
	"context"
	"errors"
	"time"
)

// An audit reads every pentest finding. That reveals deletions, old findings that have become visible, and edits that
// did not change updated_at.
//
// An audit has its own checkpoint, so it can span several passes. Whenever a finding is read during an audit, its
// record is stamped with the audit's number. When the audit ends, the records without that number are the findings that
// the service did not list.

// audit is the step that continues an unfinished audit, or starts a new audit if one is due.
func (p *pass) audit(ctx context.Context) error {
	p.beginAuditIfDue()
	if p.records.audit == nil {
		return nil
	}
	return p.continueAudit(ctx)
}

// auditAgain is the last step. Another audit can be due by now, for two reasons. A retry may have received a 404. Or
// the audit that has just ended may have begun a whole period ago, so the findings that it read first are out of date.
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
		p.isConfirmingDeletion = reason == auditForDoubt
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

// continueAudit reads as many findings as it can, and ends the audit if it reaches the end of the list.
func (p *pass) continueAudit(ctx context.Context) error {
	doubted := p.records.idsWhere(func(_ string, r record) bool { return r.WantsAudit })
	err := p.readForAudit(ctx)
	if err == nil {
		err = p.endAudit(ctx, doubted)
	}
	servesRequest := len(doubted) > 0 || p.auditsMade.onRequest
	if servesRequest { // Run pauses between requested audits, for a multiple of the time that they spent reading.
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

// failAudit records that the audit failed. If the audit began a whole period ago, failAudit discards it so that it
// starts over. Otherwise a page that always fails would keep the earlier pages from ever being audited again. An audit
// that merely ran out of time is kept.
func (p *pass) failAudit(ctx context.Context, cause error) {
	p.auditFailed = true
	isShortOfTime := ctx.Err() != nil || errors.Is(cause, errSlowRead)
	if !isShortOfTime && p.job.auditPeriod.isOver(p.records.audit.Began, p.now) {
		p.records.audit = nil
	}
}

// endAudit marks the findings that the audit did not list as missing, so that the retry step checks them. The doubted
// findings are those whose GET returned 404. If the audit did list such a finding, it will be fetched again.
func (p *pass) endAudit(ctx context.Context, doubted []string) error {
	s := p.records
	isPeriodic := p.isPeriodicAuditDue(s.audit.Began)
	list := completeList{source: SourcePentest, lacks: s.missedByAudit(), known: s.audit.Findings, isPeriodicAudit: isPeriodic}
	err := p.judgeLacking(ctx, list)
	switch {
	case errors.Is(err, ErrMassDeletion):
		p.problems.add(err)
		p.auditsMade.required = true // Another audit in this pass would only find the same mass deletion.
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
