package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ptaas/ptaas"
)

// This file gathers the evidence for the rule in deletion.go, and acts on the verdict. Every 403 or 404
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
		} else if p.records.byID[refused.id].Presence == gone {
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
	return evidence{r.Presence, errors.Is(refused.err, ptaas.ErrForbidden), r.hasBegunPentest(), p.pentests.says(r.Pentest)}
}

// applyVerdict marks a finding as gone or as hidden, or returns why it has to wait.
func (p *pass) applyVerdict(ctx context.Context, refused refusal) error {
	e := p.evidenceOf(refused)
	switch verdict := judge(e); {
	case verdict == verdictDelete:
		p.records.markGone(refused.id)
	case verdict == verdictHide:
		p.hide(ctx, refused.id, e.forbidden)
	case e.needsPentests():
		return fmt.Errorf("telling whether it is deleted or hidden: %w", p.pentests.whyIncomplete())
	case p.records.byID[refused.id].ListedSince && !p.isPeriodicAuditDue(p.now):
		return fmt.Errorf("the service lists the finding, and yet: %w", refused.err)
	default:
		p.records.askForAudit(refused.id)
		return errAwaitsAudit
	}
	return nil
}

func (p *pass) hide(ctx context.Context, id string, forbidden bool) {
	if r := p.records.byID[id]; r.Presence != hidden && !r.Forbidden {
		p.w.config.logger.WarnContext(ctx, "watch: a finding is no longer visible", "org", p.job.org.ID, "id", id)
	}
	p.records.hide(id, forbidden, p.now)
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
	if err := p.deliver(ctx, []delivery{{change: p.records.deletionOf(id), accepted: func() { p.records.markDeleted(id) }}}); err != nil {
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
		switch v, err := p.getRelative(ctx, id); {
		case !errors.Is(err, errOutOfReach):
			return v, err
		case p.records.byID[id].isLive():
			return nil, nil
		}
	}
}

// getRelative reads a finding that another depends on. After a failure, it does not ask again until
// an audit has ended.
func (p *pass) getRelative(ctx context.Context, id string) (*version, error) {
	if err := p.unreadable[id]; err != nil {
		return nil, err
	}
	v, err := p.get(ctx, id)
	switch _, hasRecord := p.records.byID[id]; {
	case !hasRecord && (isOutOfReach(err) || errors.Is(err, ptaas.ErrGone)): // No list can make it missing.
		err = errOutOfReach
	case isOutOfReach(err):
		refused := refusal{id, err, time.Now()}
		p.listPentestsFor(ctx, refused)
		err = cmp.Or(p.applyVerdict(ctx, refused), errOutOfReach)
	}
	p.unreadable[id] = err
	return v, err
}
