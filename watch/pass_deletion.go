package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ptaas/ptaas"
)

// This file gathers the evidence for the rules in deletion.go, and applies them. To judge a finding is to decide by
// those rules whether it is deleted or hidden. Every 403 or 404 for a finding that has a record is handled here, no
// matter why the finding was requested.

// failedGet is a 403 or 404 that the service returned for one finding.
type failedGet struct {
	id  string
	err error
	at  time.Time
}

func (r failedGet) isForbidden() bool { return errors.Is(r.err, ptaas.ErrForbidden) }

var (
	// errAwaitsAudit is not a failure. It means that the finding will be checked again after an audit has ended.
	errAwaitsAudit = errors.New("waiting for an audit to show whether the finding was deleted")
	// errOutOfReach means that a predecessor or an original cannot be read, and that waiting for it will not help.
	errOutOfReach = errors.New("the finding is deleted or hidden")
)

// settle judges the findings that returned 403 or 404, and delivers the confirmed deletions. It judges all of them
// before it delivers any, because whether a deletion closes a ticket depends on the rest of the finding's chain.
func (p *pass) settle(ctx context.Context, failedGets []failedGet) error {
	// Reading a later finding may have shown that an unread copy is no longer expected.
	failedGets = slices.DeleteFunc(failedGets, func(failed failedGet) bool { return !p.records.knows(failed.id) })
	p.gatherEvidence(ctx, failedGets...)
	var goneIDs []string
	for _, failed := range failedGets {
		if err := p.judge(failed); err != nil {
			_ = p.failRead(ctx, failed.id, "", err) // It only returns ctx.Err(), which is returned below.
			continue
		}
		if p.records.byID[failed.id].Presence == gone {
			goneIDs = append(goneIDs, failed.id)
		}
	}
	for _, id := range goneIDs {
		if err := p.deliverDeletion(ctx, id); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// gatherEvidence reads what [pass.judge] needs: the organization's token after a 403, and the lists of parents after a
// 404. The service may return 404 for a finding that the user is not allowed to see. A list proves that the user still
// had access only if it was read after that 404, so an earlier list cannot be reused.
func (p *pass) gatherEvidence(ctx context.Context, failedGets ...failedGet) {
	if slices.ContainsFunc(failedGets, failedGet.isForbidden) {
		p.confirmToken(ctx)
	}
	isListed := map[Source]bool{}
	for _, failed := range failedGets {
		r := p.records.byID[failed.id]
		if r.isLacking() && !r.Unread && !failed.isForbidden() && !isListed[r.Source] {
			p.parents[r.Source].list(ctx, p)
			isListed[r.Source] = true
		}
	}
}

// confirmToken sets p.tokenErr unless the pass still has the organization's current token. A token that has been
// replaced gets 403 or 404 for everything, and that must not be mistaken for lost access to the findings. The check
// lists all the organizations, so a pass makes it only once.
func (p *pass) confirmToken(ctx context.Context) {
	if p.isTokenChecked {
		return
	}
	p.isTokenChecked = true
	p.pace(ctx)
	org, err := p.w.client.Orgs.Find(ctx, p.job.org.ID)
	if org == nil {
		p.tokenErr = fmt.Errorf("checking whether the organization's token was replaced: %w", err)
	} else if org.Token != p.job.org.Token {
		p.tokenErr = errors.New("the organization's token was replaced, and the next pass will use the new one")
	}
}

// judge marks a finding as gone or hidden. If it cannot decide yet, it returns an error that says why.
func (p *pass) judge(failed failedGet) error {
	r := p.records.byID[failed.id]
	switch {
	case failed.isForbidden() && p.tokenErr != nil:
		return fmt.Errorf("%w; %w", failed.err, p.tokenErr)
	case failed.isForbidden(), r.Presence == hidden:
		p.hide(failed.id, failed.isForbidden())
	case r.Presence == present:
		return p.awaitAudit(failed)
	case p.parentListing(r) == listHasIt:
		p.records.markGone(failed.id)
	case p.parentListing(r) == listLacksIt:
		p.hide(failed.id, false)
	default:
		return fmt.Errorf("checking whether the finding is deleted or only hidden: %w", p.parents[r.Source].whyIncomplete())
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

// awaitAudit handles a 404 for a finding that has not been missing from any list. It requests an audit if an audit
// would help.
func (p *pass) awaitAudit(failed failedGet) error {
	// An audit has already listed this finding since an earlier 404, so do not request another until the period is
	// over.
	if p.records.byID[failed.id].ListedSince && !p.isPeriodicAuditDue(p.now) {
		return fmt.Errorf("the service lists the finding, but fetching it failed: %w", failed.err)
	}
	p.records.askForAudit(failed.id)
	return errAwaitsAudit
}

// hide marks a finding as hidden. If it was not hidden before, it is included in the warning that the pass logs.
func (p *pass) hide(id string, forbidden bool) {
	if !p.records.byID[id].isHidden() {
		p.newlyHidden = append(p.newlyHidden, id)
	}
	p.records.hide(id, forbidden, p.now)
}

// judgeLacking handles the findings that are absent from a complete list. It hides those whose parent is not listed
// either, and marks the rest as missing. That way, a lost permission does not cost a request for each finding, and does
// not look like a mass deletion. The error either matches [ErrMassDeletion] or is a stepFailure.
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
		case listHasIt: // A GET of the finding still has to confirm the deletion.
			list.lacks = append(list.lacks, id)
		case listLacksIt:
			p.hide(id, false)
		case listFailed: // That does not matter for a finding that is hidden already.
			if r.Presence != hidden {
				return failStep("checking whether missing findings are deleted or only hidden", parents.whyIncomplete())
			}
		}
	}
	return p.records.markMissing(list, &p.w.config)
}

// hideSource hides all the findings of a source whose list returns 403 or 404. Only the pass that hides them reports an
// error, because the cause may be permanent and harmless, such as a subscription that has ended. If the
// organization's token may have been replaced, hideSource hides nothing and returns an error.
func (p *pass) hideSource(ctx context.Context, source Source, cause error) error {
	visible := p.records.idsWhere(func(_ string, r record) bool { return r.Source == source && r.Presence != hidden })
	if len(visible) > 0 {
		p.confirmToken(ctx)
	}
	if p.tokenErr != nil {
		return fmt.Errorf("%w; %w", cause, p.tokenErr)
	}
	for _, id := range visible {
		p.hide(id, false)
	}
	if len(visible) > 0 {
		p.problems.add(fmt.Errorf("%d findings are now hidden, and their tickets are no longer updated: %w", len(visible), cause))
	}
	p.listErrs[source] = cause
	return nil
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

// readOriginal returns the nearest finding that precedes a deleted copy in its chain and still exists. It returns nil
// if there is no such finding. It also returns nil if that finding is hidden, and the finding's last known state then
// decides whether the ticket closes.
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
			if !slices.Contains(p.newlyHidden, id) { // The ticket now depends on a hidden finding, so warn about it.
				p.newlyHidden = append(p.newlyHidden, id)
			}
			return nil, nil
		}
		// This original has been deleted too, so the next iteration looks further back in the chain.
	}
}

// getRelative fetches a relative: a predecessor or an original that another finding depends on. It returns
// errOutOfReach if waiting for the relative will not help. After a failure, it returns the same error without another
// request, until an audit has ended.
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

// judgeRelative interprets the error from a relative's GET. It returns errOutOfReach if the relative is deleted or
// hidden. Otherwise it returns the reason why the caller has to wait for the relative.
func (p *pass) judgeRelative(ctx context.Context, id string, getErr error) error {
	if !p.records.knows(id) { // Without a record it can never be marked missing, so rely on the response alone.
		if isOutOfReach(getErr) || serviceSays(getErr, ptaas.ErrGone) {
			return errOutOfReach
		}
		return getErr
	}
	if !isOutOfReach(getErr) {
		return getErr
	}
	failed := failedGet{id: id, err: getErr, at: time.Now()}
	p.gatherEvidence(ctx, failed)
	if err := p.judge(failed); err != nil {
		return err
	}
	return errOutOfReach
}
