package watch

// This file has the rules for deleted and for hidden findings. pass_deletion.go applies them. A finding's
// parent is its pentest, engagement or target. The rule for a deletion is the same for all three kinds:
//
//  1. Only a complete list makes a finding missing.
//  2. A 404 for a finding that is not missing only asks for an audit.
//  3. A missing finding is deleted if its own GET gives the service's 404, and its parent is still listed.
//
// The service may send 404 for what the user cannot see, and access goes by parent. That is why the parent
// has to be listed. If a record has no parent, because an old release did not store it or the service sent
// none, it is enough that the user can still list the parents. A copy that was never read is never deleted.
//
// A finding is hidden if the user may have lost access to it. Its ticket stays as it is. The rule is:
//
//  1. A finding becomes hidden if the service gives 403 for its GET, or 403 or 404 for the whole list of its
//     kind. It also does if it is missing and its parent is not listed.
//  2. A 404 never deletes a hidden finding. It has to become missing first.
//  3. A complete list that lacks it makes it missing when isRecheckDue says so, which is about once in
//     each period. That does not happen while its parent stays unlisted.
//  4. It is no longer hidden as soon as it is read.

// isRecheckDue reports whether a hidden finding that a list lacks is to be asked for again. That is rare,
// because it takes a request for each.
func (s *records) isRecheckDue(r record, list completeList) bool {
	switch {
	case s.countBeforeMassDeletion[list.source] > 0:
		return true // It may be among those that vanished, and must keep counting until they are back or approved.
	case list.source == SourcePentest:
		return list.isPeriodicAudit
	default: // Every pass reads these lists, also while audits fail.
		return list.period.isOver(r.HiddenAt, list.readAt)
	}
}

// isMassDeletion reports whether too many of the known findings have vanished to be believed.
func isMassDeletion(vanished, known int) bool { return vanished > max(20, known/2) }
