package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ptaas/ptaas"
)

// This file has the steps that ask for findings one by one, which is how deletions are confirmed.

const (
	// maxChecksWithoutAudit bounds the requests that a pass makes in place of an audit that fails.
	maxChecksWithoutAudit = 100
	// The findings that gave 404 are confirmed together, with one list of the pentests, once the
	// first of them has waited this long.
	confirmAfter = 5 * time.Second
)

// awaitingRequest returns the findings that need a request each, unless an audit reads them.
func (p *pass) awaitingRequest() []string {
	return p.records.idsWhere(func(id string, r record) bool {
		_, isInHand := p.inHand[id]
		return r.Source == SourcePentest && p.isToBeChecked(id, r) && !r.Missing && !isInHand
	})
}

func (p *pass) isToBeChecked(id string, r record) bool {
	return !p.checked[id] && (r.Named && !r.Gone || r.Pending && p.mayRetry(r))
}

// areMany reports whether an audit is cheaper than a request for each of the findings. It takes one
// request for 1000 of them.
func (p *pass) areMany(ids []string) bool {
	return len(ids) > 5+p.known[SourcePentest]/1000
}

// checkNamed is the step that reads the findings that events have named, unless they are many. It also
// checks those that an earlier audit found missing and had no time for, so that the next audit cannot
// use up that time again.
func (p *pass) checkNamed(ctx context.Context) error {
	ids := p.records.idsWhere(func(_ string, r record) bool { return r.Named })
	if p.areMany(ids) {
		ids = nil
	}
	ids = append(ids, p.records.idsWhere(func(_ string, r record) bool {
		return r.Source == SourcePentest && r.Missing && !r.Gone && r.Attempts < 2 // One that keeps failing is a retry.
	})...)
	return p.check(ctx, ids, p.records.countBeforeMassDeletion[SourcePentest] == 0)
}

// retry is the step that reads the findings which are pending, the longest untried first. One of
// them can make another pending, as a deleted copy does its original, so it goes on until none is left.
func (p *pass) retry(ctx context.Context) error {
	mayDelete := true
	for first := true; ; first = false {
		p.records.expectSuccessors()
		ids, couldBeMassDeletion := p.nextRetries(first && p.auditFailed)
		mayDelete = mayDelete && !couldBeMassDeletion
		if len(ids) == 0 {
			return nil
		}
		if err := p.check(ctx, ids, mayDelete); err != nil {
			return err
		}
	}
}

// nextRetries returns the findings to check now. If many need a request, they are left to the next
// audit. Only in place of an audit that failed are some of them checked. It also reports whether
// they could amount to a mass deletion.
func (p *pass) nextRetries(inPlaceOfAudit bool) (ids []string, couldBeMassDeletion bool) {
	s, awaiting := p.records, p.awaitingRequest()
	couldBeMassDeletion = s.countBeforeMassDeletion[SourcePentest] > 0 || p.isMassDeletion(len(awaiting), p.known[SourcePentest])
	switch {
	case !p.areMany(awaiting):
	case inPlaceOfAudit:
		awaiting = awaiting[:min(len(awaiting), maxChecksWithoutAudit)]
	default:
		awaiting = nil
	}
	ids = s.idsWhere(func(id string, r record) bool {
		_, isInHand := p.inHand[id]
		return p.isToBeChecked(id, r) && (isInHand || r.Missing && p.canConfirm(r.Source))
	})
	return slices.SortedFunc(slices.Values(append(ids, awaiting...)), s.compareTries), couldBeMassDeletion
}

// canConfirm reports whether a 404 for a finding of a source can be believed in this pass.
func (p *pass) canConfirm(source Source) bool {
	return source == SourcePentest || p.listed[source] && p.records.countBeforeMassDeletion[source] == 0
}

// check reads each finding, and delivers what became of it. Unless mayDelete is true, only those
// that a complete read has shown to be missing can be deleted.
func (p *pass) check(ctx context.Context, ids []string, mayDelete bool) error {
	var (
		notFound []string
		since    time.Time
	)
	for i, id := range ids {
		gave404, err := p.checkOne(ctx, id)
		switch {
		case err != nil:
			return err
		case !gave404:
		case !mayDelete && !p.records.byID[id].Missing:
			p.records.interrupted(id, "")
		case len(notFound) == 0:
			notFound, since = []string{id}, time.Now()
		default:
			notFound = append(notFound, id)
		}
		if len(notFound) > 0 && (time.Since(since) >= confirmAfter || i == len(ids)-1) {
			if err := p.confirmDeletions(ctx, notFound); err != nil {
				return err
			}
			notFound = nil
		}
		if err := p.giveWay(ctx); err != nil && len(notFound) == 0 {
			return err
		}
	}
	return nil
}

// checkOne reads one finding and delivers it, or reports that the service does not have it.
func (p *pass) checkOne(ctx context.Context, id string) (notFound bool, err error) {
	r, known := p.records.byID[id]
	if !known || r.Deleted || !p.isToBeChecked(id, r) { // Another finding's turn has settled it.
		return false, nil
	}
	p.checked[id] = true
	if v, ok := p.inHand[id]; ok {
		return false, p.deliverVersions(ctx, []version{v})
	}
	if r.Missing && r.Pentest != "" && !p.isWorthARequest(ctx, id) {
		return false, ctx.Err()
	}
	switch v, err := p.get(ctx, id); {
	case v != nil:
		if err := p.offer(ctx, []version{*v}, p.retryIfDue); err != nil {
			return false, err
		}
		return false, p.findPredecessors(ctx)
	case isNotFound(err) && !errors.Is(p.catchUpErr, ptaas.ErrNotFound): // If the list gives 404 too, it proves nothing.
		return true, nil
	case errors.Is(err, ptaas.ErrForbidden):
		p.hide(ctx, id)
		return false, nil
	default:
		return false, p.failRead(ctx, id, "", err)
	}
}

// isWorthARequest is false for a missing finding whose pentest is hidden, or may be.
func (p *pass) isWorthARequest(ctx context.Context, id string) bool {
	if !p.pentests.isListed {
		_ = p.listPentests(ctx) // It has noted the error.
	}
	return p.pentests.err == nil && !p.hideIfPentestIsHidden(ctx, id)
}

// confirmDeletions delivers the deletion of findings that gave 404, except those that are only
// hidden. The service may send 404 for what the user cannot see, so the pentests are listed after
// those responses.
func (p *pass) confirmDeletions(ctx context.Context, ids []string) error {
	s := p.records
	var listErr error
	if slices.ContainsFunc(ids, func(id string) bool { return s.byID[id].Pentest != "" }) {
		listErr = p.listPentests(ctx)
	}
	var gone []string
	for _, id := range ids {
		switch {
		case listErr != nil && s.byID[id].Pentest != "":
			s.interrupted(id, "")
		case !p.hideIfPentestIsHidden(ctx, id) && s.markGone(id):
			gone = append(gone, id)
		}
	}
	for _, id := range gone {
		if err := p.deliverDeletion(ctx, id); err != nil {
			return err
		}
	}
	return ctx.Err()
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
	if err := p.deliver(ctx, []parcel{{change: p.records.deletionOf(id), accepted: func() { p.records.markDeleted(id) }}}); err != nil {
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
		case errors.Is(err, ptaas.ErrForbidden):
			return nil, nil
		case !isNotFound(err) && !errors.Is(err, ptaas.ErrGone):
			return v, err
		case !isNotFound(err) || p.hideIfPentestIsHidden(ctx, id):
			return nil, nil
		}
		p.records.markGone(id)
	}
}

// hideIfPentestIsHidden hides a finding whose pentest cannot have been deleted, and is no longer
// listed. It reports whether it did.
func (p *pass) hideIfPentestIsHidden(ctx context.Context, id string) bool {
	r := p.records.byID[id]
	// Losing the list as well does not turn a hidden finding into a deleted one.
	isHidden := r.PentestBegun && (p.pentests.lacks(r.Pentest) || r.Hidden && p.pentests.forbidden)
	if isHidden {
		p.hide(ctx, id)
	}
	return isHidden
}

func (p *pass) hide(ctx context.Context, id string) {
	if !p.records.byID[id].Hidden {
		p.w.config.logger.WarnContext(ctx, "watch: a finding is no longer visible", "org", p.org.ID, "id", id)
	}
	p.records.hide(id)
}
