package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// audit is the step that reads every finding, when that is due or unfinished. It finds deletions,
// old findings that have become visible, and edits that left updated_at alone.
//
// An audit has a checkpoint of its own, and can take several passes. Every read during it stamps
// the finding's record with the audit's number, so those that lack it in the end are missing.
func (p *pass) audit(ctx context.Context) error {
	s := p.records
	s.expectSuccessors()
	switch {
	case s.audit != nil:
		p.resumedAudit = true
	case p.isOverAPeriodAgo(s.fullPass), s.countBeforeMassDeletion[SourcePentest] > 0, p.areMany(p.awaitingRequest()):
		s.beginAudit(p.now, p.known[SourcePentest])
	default:
		return nil
	}
	return p.continueAudit(ctx)
}

// auditAgain is the last step. An audit that began in an earlier pass has not read its first pages
// in this one, so another can be due as soon as it ends.
func (p *pass) auditAgain(ctx context.Context) error {
	if !p.resumedAudit || p.auditFailed || p.records.countBeforeMassDeletion[SourcePentest] > 0 {
		return nil
	}
	if err := p.audit(ctx); err != nil {
		return err
	}
	return p.retry(ctx)
}

func (p *pass) isOverAPeriodAgo(t time.Time) bool {
	return p.now.Sub(t).Abs() >= p.w.config.fullPassEvery
}

func (p *pass) continueAudit(ctx context.Context) error {
	s := p.records
	// Each finding gets one retry in an audit, so that the audit gets further each time it resumes.
	retriesNow := func(v version) bool { return s.byID[v.ID].Try <= s.audit.LastTry && p.retryIfDue(v) }
	readErr, err := p.readChanges(ctx, &s.audit.Checkpoint, retriesNow)
	switch {
	case err != nil:
		return err
	case readErr != nil:
		p.failAudit(ctx, readErr)
		return p.failStep(ctx, "reading every finding", readErr)
	}
	switch complete, err := p.catchUpAfterAudit(ctx); {
	case err != nil:
		return err
	case !complete:
		p.failAudit(ctx, p.catchUpErr)
		return nil
	}
	return p.endAudit(ctx)
}

// failAudit drops an audit that has been stuck for a period, so that the pages before one that always
// fails are audited again. An audit that is only short of time goes on.
func (p *pass) failAudit(ctx context.Context, cause error) {
	p.auditFailed = true
	if p.isOverAPeriodAgo(p.records.audit.Began) && ctx.Err() == nil && !errors.Is(cause, errSlowRead) {
		p.records.audit = nil
	}
}

// catchUpAfterAudit reads the findings that were edited during the audit, which it may have
// passed over. It repeats while many are missing and it still finds some, as during a bulk edit.
func (p *pass) catchUpAfterAudit(ctx context.Context) (complete bool, err error) {
	for missing := p.records.missedByAudit(); ; {
		if complete, err := p.catchUp(ctx); !complete || err != nil {
			return false, err
		}
		before := len(missing)
		if missing = p.records.missedByAudit(); len(missing) == before || !p.areMany(missing) {
			return true, nil
		}
	}
}

// endAudit marks the findings that the audit did not read as hidden, or as missing. The retry
// step then checks the missing ones.
func (p *pass) endAudit(ctx context.Context) error {
	s := p.records
	ended, missing := s.audit, s.missedByAudit()
	var listErr error
	// The list also shows which pentests have begun, which must be known before access is lost.
	if len(missing) > 0 || s.count(func(r record) bool { return r.Pentest != "" && !r.PentestBegun }) > 0 {
		if listErr = p.listPentests(ctx); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	s.audit = nil
	missing = slices.DeleteFunc(missing, func(id string) bool { return p.hideIfPentestIsHidden(ctx, id) })
	if err := p.markMissing(SourcePentest, missing, ended.Findings); err == nil {
		s.fullPass = ended.Began
	} else if listErr == nil { // Without the list, they may all be hidden.
		p.problems.add(err)
	}
	return p.save(ctx)
}

// markMissing has the findings checked that a complete read did not bring, unless they are too
// many. Known is how many findings the source had before the read.
func (p *pass) markMissing(source Source, ids []string, known int) error {
	s := p.records
	vanished := 0
	for _, id := range ids {
		if r := s.byID[id]; !r.Hidden && !r.Missing { // Those were counted when they first went missing.
			vanished++
		}
	}
	known = cmp.Or(s.countBeforeMassDeletion[source], known)
	if p.isMassDeletion(vanished, known) {
		s.countBeforeMassDeletion[source] = known
		return fmt.Errorf("%w: %d of %d %v findings; if they were deleted, use WithMassDeletions", ErrMassDeletion, vanished, known, source)
	}
	s.countBeforeMassDeletion[source] = 0
	for _, id := range ids {
		s.update(id, func(r *record) { r.Missing, r.Pending = true, true })
	}
	return nil
}

func (p *pass) isMassDeletion(vanished, known int) bool {
	return vanished > max(20, known/2) && !p.w.config.massDeletions
}
