package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ptaas/ptaas"
)

// This file gathers the evidence for the rules in deletion.go, and applies them. Every 403 or 404
// for a finding that has a record comes through here, whatever it was asked for.

// refusal is the service's 403 or 404 for a finding.
type refusal struct {
	id  string
	err error
	at  time.Time
}

func (r refusal) isForbidden() bool { return errors.Is(r.err, ptaas.ErrForbidden) }

var (
	// errAwaitsAudit is no failure. The finding is checked again when an audit has ended.
	errAwaitsAudit = errors.New("an audit has to show whether it was deleted")
	// errOutOfReach is for a predecessor or an original that there is no use in waiting for.
	errOutOfReach = errors.New("it is deleted or hidden")
)

// settle judges the findings that were refused, and delivers those that are deleted. All are judged
// first, because whether a deletion closes a ticket depends on the rest of its chain.
func (p *pass) settle(ctx context.Context, refusals []refusal) error {
	// Reading a later finding may have shown that an unread copy is no longer expected.
	refusals = slices.DeleteFunc(refusals, func(refused refusal) bool { return !p.records.knows(refused.id) })
	p.listParentsFor(ctx, refusals...)
	var goneIDs []string
	for _, refused := range refusals {
		if err := p.judge(refused); err != nil {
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

// listParentsFor reads the lists of parents that [pass.judge] needs. The service may send 404 for what
// the user cannot see, so a list has to be later than those responses.
func (p *pass) listParentsFor(ctx context.Context, refusals ...refusal) {
	isListed := map[Source]bool{}
	for _, refused := range refusals {
		r := p.records.byID[refused.id]
		if r.isLacking() && !r.Unread && !refused.isForbidden() && !isListed[r.Source] {
			p.parents[r.Source].list(ctx, p)
			isListed[r.Source] = true
		}
	}
}

// judge marks a finding as gone or as hidden, or returns why it has to wait.
func (p *pass) judge(refused refusal) error {
	r := p.records.byID[refused.id]
	switch {
	case refused.isForbidden() && p.mayHaveOldToken:
		return refused.err
	case refused.isForbidden(), r.Presence == hidden:
		p.hide(refused.id, refused.isForbidden())
	case r.Presence == present:
		return p.awaitAudit(refused)
	case p.parentListing(r) == listHasIt:
		p.records.markGone(refused.id)
	case p.parentListing(r) == listLacksIt:
		p.hide(refused.id, false)
	default:
		return fmt.Errorf("telling whether it is deleted or hidden: %w", p.parents[r.Source].whyIncomplete())
	}
	return nil
}

// parentListing returns whether a finding's parent is still listed, for the third rule in deletion.go.
func (p *pass) parentListing(r record) listing {
	parents := p.parents[r.Source]
	switch {
	case r.Unread:
		return listLacksIt
	case r.Parent == "" && parents.isComplete():
		return listHasIt
	}
	return parents.says(r.Parent)
}

// awaitAudit takes a 404 for a finding that no list has lacked, and asks for an audit if that would help.
func (p *pass) awaitAudit(refused refusal) error {
	// An audit has answered this very doubt already, so another would be of no use until the period is over.
	if p.records.byID[refused.id].ListedSince && !p.isPeriodicAuditDue(p.now) {
		return fmt.Errorf("the service lists the finding, and yet: %w", refused.err)
	}
	p.records.askForAudit(refused.id)
	return errAwaitsAudit
}

// hide marks a finding as hidden, and notes it for the pass's warning if that is news.
func (p *pass) hide(id string, forbidden bool) {
	if !p.records.byID[id].isHidden() {
		p.newlyHidden = append(p.newlyHidden, id)
	}
	p.records.hide(id, forbidden, p.now)
}

// judgeLacking takes a complete list. It hides the findings that the list lacks and whose parent is not
// listed, and marks the rest as missing. So a lost permission costs no request for each finding, and is no
// mass deletion. The error matches [ErrMassDeletion], or else is a stepFailure.
func (p *pass) judgeLacking(ctx context.Context, list completeList) error {
	toJudge := slices.DeleteFunc(list.lacks, func(id string) bool { return !p.records.wouldGoMissing(id, list) })
	parents := p.parents[list.source]
	if slices.ContainsFunc(toJudge, func(id string) bool { return !p.records.byID[id].Unread }) {
		parents.list(ctx, p)
	}
	list.lacks = nil
	for _, id := range toJudge {
		r := p.records.byID[id]
		switch p.parentListing(r) {
		case listHasIt: // Its own GET has yet to confirm a deletion.
			list.lacks = append(list.lacks, id)
		case listLacksIt:
			p.hide(id, false)
		case listFailed: // That does not matter for a finding that is hidden already.
			if r.Presence != hidden {
				return failStep("telling deleted findings from hidden ones", parents.whyIncomplete())
			}
		}
	}
	return p.records.markMissing(list, &p.w.config)
}

// hideSource hides the findings of a source whose list gives 403 or 404. Only the pass that hides them has an
// error, because a subscription can end.
func (p *pass) hideSource(source Source, cause error) {
	visible := p.records.idsWhere(func(_ string, r record) bool { return r.Source == source && r.Presence != hidden })
	for _, id := range visible {
		p.hide(id, false)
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
	if !p.records.knows(id) { // No list can make it missing, so the response is all that there is to go by.
		if isOutOfReach(getErr) || serviceSays(getErr, ptaas.ErrGone) {
			return errOutOfReach
		}
		return getErr
	}
	if !isOutOfReach(getErr) {
		return getErr
	}
	refused := refusal{id: id, err: getErr, at: time.Now()}
	p.listParentsFor(ctx, refused)
	if err := p.judge(refused); err != nil {
		return err
	}
	return errOutOfReach
}
