package watch

import (
	"context"
	"errors"
	"slices"
	"time"
)

// An audit reads every finding. That reveals deletions, old findings that have become visible, and
// edits that left updated_at alone.
//
// It has a checkpoint of its own, and can take several passes. Every read during it stamps the
// finding's record with the audit's number, so those that lack the number in the end were not listed.

// audit is the step that goes on with an unfinished audit, or makes one that is due.
func (p *pass) audit(ctx context.Context) error {
	if p.records.audit == nil && !p.beginAuditIfDue() {
		return nil
	}
	return p.continueAudit(ctx)
}

// auditAgain is the last step. Another audit can be due by now, for one of two reasons. A retry may
// have got a 404. Or the audit that has just ended began a whole period ago, so that what it read
// first is out of date.
func (p *pass) auditAgain(ctx context.Context) error {
	for p.records.audit == nil && p.beginAuditIfDue() {
		if err := p.takeSteps(ctx, p.continueAudit, p.retry); err != nil {
			return err
		}
	}
	return nil
}

// beginAuditIfDue reports whether it began an audit. A pass begins at most one that is needed in any case,
// and one on request.
func (p *pass) beginAuditIfDue() bool {
	s := p.records
	isPeriodic := p.isPeriodicAuditDue(p.now)
	switch {
	case !p.beganAudit && (isPeriodic || s.countBeforeMassDeletion[SourcePentest] > 0 || p.areMany(p.pendingToRead())):
		p.beganAudit = true
	case !p.beganAuditOnRequest && p.isAuditWanted() && !time.Now().Before(p.job.auditAfter):
		p.beganAuditOnRequest = true
	default:
		return false
	}
	s.beginAudit(p.now, p.known[SourcePentest], isPeriodic)
	return true
}

// isAuditWanted reports whether a 404, or many events, ask for an audit that no pass makes otherwise.
func (p *pass) isAuditWanted() bool {
	s := p.records
	if s.audit != nil || s.countBeforeMassDeletion[SourcePentest] > 0 {
		return false
	}
	return s.count(func(r record) bool { return r.WantsAudit }) > 0 || p.areMany(p.namedToRead())
}

func (p *pass) isPeriodicAuditDue(at time.Time) bool {
	return at.Sub(p.records.lastAudit).Abs() >= p.w.config.fullPassEvery
}

func (p *pass) continueAudit(ctx context.Context) error {
	s := p.records
	doubted := s.idsWhere(func(_ string, r record) bool { return r.WantsAudit })
	err := p.readForAudit(ctx)
	if err == nil {
		err = p.endAudit(ctx, doubted)
	}
	if len(doubted) > 0 || p.beganAuditOnRequest {
		p.auditTime += time.Since(p.stepTime.began) - p.stepTime.delivering - p.stepTime.pacing
	}
	if errors.As(err, new(stepFailure)) {
		p.failAudit(ctx, err)
	}
	return err
}

// readForAudit reads the rest of the list. It then catches up, because a finding that is edited during
// the audit can move past it. It repeats that for as long as it finds some that were lacking, as during
// a bulk edit.
func (p *pass) readForAudit(ctx context.Context) error {
	s := p.records
	// Each finding gets one retry in an audit, so that the audit gets further each time it resumes.
	retriesNow := func(v version) bool { return s.byID[v.ID].FailureNumber <= s.audit.LastFailure && p.retryIfDue(v) }
	if err := p.readChanges(ctx, "reading every finding", &s.audit.Checkpoint, retriesNow); err != nil {
		return err
	}
	for lacking := s.missedByAudit(); ; {
		if err := p.catchUp(ctx); err != nil {
			return err
		}
		before := len(lacking)
		if lacking = s.missedByAudit(); len(lacking) == before {
			return nil
		}
	}
}

// failAudit drops an audit that has been stuck for a period, so that the pages before one that always
// fails are audited again. An audit that is only short of time goes on.
func (p *pass) failAudit(ctx context.Context, cause error) {
	p.auditFailed = true
	if p.now.Sub(p.records.audit.Began).Abs() >= p.w.config.fullPassEvery && ctx.Err() == nil && !errors.Is(cause, errSlowRead) {
		p.records.audit = nil
	}
}

// endAudit marks the findings that the audit lacks as missing, for the retry step to check. The doubted
// findings that it has listed are asked for again.
func (p *pass) endAudit(ctx context.Context, doubted []string) error {
	s := p.records
	lacks, err := p.withoutHiddenPentests(ctx, s.missedByAudit())
	if err != nil {
		return err
	}
	ended, isPeriodic := s.audit, p.isPeriodicAuditDue(s.audit.Began)
	err = s.markMissing(completeList{SourcePentest, lacks, ended.Findings, func(record) bool { return isPeriodic }}, p.w.config.massDeletions)
	switch s.audit = nil; {
	case err != nil:
		p.problems.add(err)
		p.beganAudit = true // Another in this pass would only find the same.
	case isPeriodic:
		s.lastAudit = ended.Began
	}
	s.checkAgainIfListed(doubted)
	clear(p.checked)
	clear(p.unreadable)
	return p.save(ctx)
}

// withoutHiddenPentests returns the findings that a 404 would delete, and hides the rest. So a lost
// permission costs no request for each finding, and is no mass deletion.
func (p *pass) withoutHiddenPentests(ctx context.Context, ids []string) ([]string, error) {
	s := p.records
	// The list also shows which pentests are drafts, which must be known before one is deleted or access is lost.
	if len(ids) > 0 || s.count(func(r record) bool { return r.Pentest != "" && !r.PentestBegun }) > 0 {
		p.pentests.list(ctx, p)
	}
	var err error
	ids = slices.DeleteFunc(ids, func(id string) bool {
		r := s.byID[id]
		verdict := judge(evidence{presence: missing, pentestBegun: r.hasBegunPentest(), pentests: p.pentests.says(r.Pentest)})
		switch {
		case verdict == verdictHide:
			p.hide(ctx, id, false)
		case verdict == verdictWait && r.Presence != hidden:
			err = failStep("telling deleted findings from hidden ones", p.pentests.whyIncomplete())
		}
		return verdict != verdictDelete
	})
	return ids, err
}
