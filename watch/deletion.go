package watch

import "cmp"

// This file has the rules for deleted and for hidden findings. It does no I/O. The rule for a deletion is:
//
//  1. Only a complete list makes a finding missing.
//  2. A 404 for a finding that is not missing only asks for an audit.
//  3. A missing finding is deleted if its own GET gives the service's 404, and it is not hidden.
//
// A gateway that has lost its route can give 404 to any request. It cannot give a complete list that
// lacks a finding which the user can see, so it cannot close the ticket of one.
//
// A finding is hidden if the user has lost access to it. Its ticket stays as it is. The rule is:
//
//  1. A finding becomes hidden if its GET gives 403, or if the whole list of its kind gives 403 or 404. It
//     also does if it is missing and its pentest is no longer listed, unless that was a draft.
//  2. A 404 never deletes a hidden finding. It has to become missing first.
//  3. A complete list that lacks it makes it missing when isRecheckDue says so, which is about once in
//     each period. That does not happen while its pentest stays unlisted.
//  4. It is no longer hidden as soon as it is read.

// evidence is what is known of a finding whose own GET gave 403, or the service's 404.
type evidence struct {
	presence  presence
	forbidden bool // the GET gave 403
	// pentestBegun is true if it has a pentest, unless a list has shown that as a draft. Only a draft can
	// be deleted, so if any other pentest is no longer listed, the user has lost access to it.
	pentestBegun bool
	pentests     listing
}

// hasBegunPentest reports whether the finding has a pentest that is not known to be a draft. Unlike
// PentestBegun, it is also true if no list has shown the pentest yet.
func (r record) hasBegunPentest() bool { return r.Pentest != "" && !r.PentestDraft }

// listing is what a fresh list says of a finding's pentest.
type listing int

const (
	listFailed listing = iota
	listHasIt
	listLacksIt
)

// verdict is what to do about a finding that gave 403 or 404.
type verdict int

const (
	verdictWait verdict = iota
	verdictHide
	verdictDelete
)

// needsPentests reports whether the verdict depends on the list of pentests.
func (e evidence) needsPentests() bool {
	return judge(e.with(listHasIt)) != judge(e.with(listLacksIt))
}

func (e evidence) with(pentests listing) evidence {
	e.pentests = pentests
	return e
}

// judge applies the rules at the top of this file.
func judge(e evidence) verdict {
	switch {
	case e.forbidden, e.presence == hidden:
		return verdictHide
	case e.presence == present:
		return verdictWait
	case !e.pentestBegun, e.pentests == listHasIt:
		return verdictDelete
	case e.pentests == listLacksIt:
		return verdictHide
	default:
		return verdictWait
	}
}

// isRecheckDue reports whether a hidden finding that a list lacks is to be asked for again. That is rare
// on purpose, because each time a gateway's 404 could pass for its deletion.
func (s *records) isRecheckDue(r record, list completeList, c *config) bool {
	switch {
	case s.countBeforeMassDeletion[list.source] > 0:
		return true // It may be among those that vanished, and must keep counting until they are back or approved.
	case list.source == SourcePentest:
		return list.isPeriodicAudit
	default:
		// Every pass reads these lists, also while audits fail. An earlier release saved no HiddenAt.
		return c.isPeriodOver(cmp.Or(r.HiddenAt, s.lastAudit), list.readAt)
	}
}

// isMassDeletion reports whether too many of the known findings have vanished to be believed.
func isMassDeletion(vanished, known int) bool { return vanished > max(20, known/2) }
