package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ptaas/ptaas"
)

// This file gathers the evidence for the rules in deletion.go, and acts on the verdict. Every 403 or 404
// for a finding that has a record comes through here, whatever it was asked for.

// refusal is a 403, or the service's 404, for a finding.
type refusal struct {
	id  string
	err error
	at  time.Time
}

var (
	// errAwaitsAudit is no failure. The finding is checked again when an audit has ended.
	errAwaitsAudit = errors.New("an audit has to show whether it was deleted")
	// errOutOfReach is for a predecessor or an original that there is no use in waiting for.
	errOutOfReach = errors.New("it is deleted or hidden")
)

// settle judges the findings that were refused, and delivers those that are deleted. All are judged
// first, because whether a deletion closes a ticket depends on the rest of its chain.
func (p *pass) settle(ctx context.Context, refusals []refusal) error {
	p.listPentestsFor(ctx, refusals...)
	var goneIDs []string
	for _, refused := range refusals {
		if err := p.applyVerdict(ctx, refused); err != nil {
			_ = p.failRead(ctx, refused.id, "", err) // The end of ctx is returned below.
			continue
		}
		if p.records.byID[refused.id].Presence == gone {
			goneIDs = append(goneIDs, refused.id)
		}
	}
	for _, id := range goneIDs {
		if err := p.deliverDeletion(ctx, id); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// listPentestsFor lists the pentests if a verdict depends on them. The service may send 404 for what
// the user cannot see, so the list has to be later than those responses.
func (p *pass) listPentestsFor(ctx context.Context, refusals ...refusal) {
	if slices.ContainsFunc(refusals, func(refused refusal) bool { return p.evidenceOf(refused).needsPentests() }) {
		p.pentests.list(ctx, p)
	}
}

func (p *pass) evidenceOf(refused refusal) evidence {
	r := p.records.byID[refused.id]
	return evidence{
		presence:     r.Presence,
		forbidden:    errors.Is(refused.err, ptaas.ErrForbidden),
		pentestBegun: r.hasBegunPentest(),
		pentests:     p.pentests.says(r.Pentest),
	}
}

// applyVerdict marks a finding as gone or as hidden, or returns why it has to wait.
func (p *pass) applyVerdict(ctx context.Context, refused refusal) error {
	e := p.evidenceOf(refused)
	switch judge(e) {
	case verdictDelete:
		p.records.markGone(refused.id)
		return nil
	case verdictHide:
		p.hide(ctx, refused.id, e.forbidden)
		return nil
	default:
		return p.waitForEvidence(refused, e)
	}
}

// waitForEvidence returns why a finding cannot be judged yet, and asks for an audit if that would help.
func (p *pass) waitForEvidence(refused refusal, e evidence) error {
	if e.needsPentests() {
		return fmt.Errorf("telling whether it is deleted or hidden: %w", p.pentests.whyIncomplete())
	}
	// An audit has answered this very doubt already, so another would be of no use until the period is over.
	if p.records.byID[refused.id].ListedSince && !p.isPeriodicAuditDue(p.now) {
		return fmt.Errorf("the service lists the finding, and yet: %w", refused.err)
	}
	p.records.askForAudit(refused.id)
	return errAwaitsAudit
}

// hide marks a finding as hidden, and warns of it the first time.
func (p *pass) hide(ctx context.Context, id string, forbidden bool) {
	r := p.records.byID[id]
	wasHidden := r.Presence == hidden || r.Forbidden
	if !wasHidden {
		p.w.config.logger.WarnContext(ctx, "watch: a finding is no longer visible", "org", p.job.org.ID, "id", id)
	}
	p.records.hide(id, forbidden, p.now)
}

// listPentestsForAudit lists the pentests if an audit lacks findings. It also does if some pentest may be a
// draft, because whether it has gone live must be known before it vanishes from the list.
func (p *pass) listPentestsForAudit(ctx context.Context, lacking []string) {
	mayHaveDrafts := p.records.has(func(r record) bool { return r.Pentest != "" && !r.PentestBegun })
	if len(lacking) > 0 || mayHaveDrafts {
		p.pentests.list(ctx, p)
	}
}

// hideThoseOfLostPentests takes the findings that an audit lacks. It hides those whose pentest is no longer
// listed, and returns the rest. So a lost permission costs no request for each finding, and is no mass deletion.
func (p *pass) hideThoseOfLostPentests(ctx context.Context, lacking []string) (rest []string, err error) {
	for _, id := range lacking {
		r := p.records.byID[id]
		ifItGave404 := evidence{presence: missing, pentestBegun: r.hasBegunPentest(), pentests: p.pentests.says(r.Pentest)}
		switch judge(ifItGave404) {
		case verdictDelete: // Its own GET has yet to confirm that.
			rest = append(rest, id)
		case verdictHide:
			p.hide(ctx, id, false)
		case verdictWait: // The list of pentests has failed. That does not matter for a finding that is hidden already.
			if r.Presence != hidden {
				err = failStep("telling deleted findings from hidden ones", p.pentests.whyIncomplete())
			}
		}
	}
	return rest, err
}

// hideSource hides the findings of a source whose list gives 403 or 404. Only the pass that hides them has an
// error, because a subscription can end.
func (p *pass) hideSource(source Source, cause error) {
	visible := p.records.idsWhere(func(_ string, r record) bool { return r.Source == source && r.Presence != hidden })
	for _, id := range visible {
		p.records.hide(id, false, p.now)
	}
	if len(visible) > 0 {
		p.problems.add(fmt.Errorf("%d findings are now hidden, and their tickets are no longer updated: %w", len(visible), cause))
	}
	p.listErrs[source] = cause
}

// deliverDeletion delivers the deletion of a finding that is gone. If that was a copy, it first
// reads the original, whose state decides whether the ticket closes.
func (p *pass) deliverDeletion(ctx context.Context, id string) error {
	original, err := p.readOriginal(ctx, id)
	if err != nil {
		return p.failRead(ctx, id, "", fmt.Errorf("reading its original: %w", err))
	}
	var needed []version
	if original != nil {
		needed = p.absorb([]version{*original}, p.retryIfDue)
		p.records.expectSuccessorOf(original.ID)
	}
	deletion := delivery{change: p.records.deletionOf(id), accepted: func() { p.records.markDeleted(id) }}
	if err := p.deliver(ctx, []delivery{deletion}); err != nil {
		return err
	}
	return p.deliverVersions(ctx, needed)
}

// readOriginal returns the nearest finding before a deleted copy that still exists. It returns nil
// if there is none, or if that is hidden, and then its last known state decides.
func (p *pass) readOriginal(ctx context.Context, copyID string) (*version, error) {
	for {
		id, ok := p.records.originalOf(copyID)
		if !ok {
			return nil, nil
		}
		v, err := p.getRelative(ctx, id)
		if !errors.Is(err, errOutOfReach) {
			return v, err
		}
		if p.records.byID[id].isLive() {
			return nil, nil
		}
		// That one has been deleted too, so the next round looks further back.
	}
}

// getRelative reads a finding that another depends on. The error is errOutOfReach if there is no use in
// waiting for it. After a failure, it does not ask again until an audit has ended.
func (p *pass) getRelative(ctx context.Context, id string) (*version, error) {
	if err := p.unreadable[id]; err != nil {
		return nil, err
	}
	v, err := p.get(ctx, id)
	if err != nil {
		err = p.judgeRelative(ctx, id, err)
		p.unreadable[id] = err
	}
	return v, err
}

// judgeRelative takes the error of a relative's GET. It returns errOutOfReach if the relative is deleted or
// hidden, and otherwise why it has to be waited for.
func (p *pass) judgeRelative(ctx context.Context, id string, getErr error) error {
	_, hasRecord := p.records.byID[id]
	if !hasRecord { // No list can make it missing, so the response is all that there is to go by.
		if isOutOfReach(getErr) || errors.Is(getErr, ptaas.ErrGone) {
			return errOutOfReach
		}
		return getErr
	}
	if !isOutOfReach(getErr) {
		return getErr
	}
	refused := refusal{id: id, err: getErr, at: time.Now()}
	p.listPentestsFor(ctx, refused)
	if err := p.applyVerdict(ctx, refused); err != nil {
		return err
	}
	return errOutOfReach
}
