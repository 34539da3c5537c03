package watch

// This file describes the rules for deleted and hidden findings, and pass_deletion.go applies them. A finding's parent
// is its pentest, engagement or target. The rules for a deletion are the same for all three kinds of finding:
//
//  1. A finding becomes missing only when it is absent from a complete list.
//  2. A 404 for a finding that is not missing only requests an audit.
//  3. A missing finding is deleted if the service itself returns 404 for its GET, and its parent is still listed.
//
// The parent has to be listed because the service may return 404 for a finding that the user is not allowed to see, and
// access is granted per parent. A record may have no parent, because an old release did not store it or the service did
// not send it. In that case it is enough that the user can still list the parents. A copy that was never read is never
// treated as deleted.
//
// A finding is hidden if the user may have lost access to it. Its ticket stays as it is. The rules are:
//
//  1. A finding becomes hidden if the service returns 403 for its GET, or 403 or 404 for the whole list of its kind, and
//     the organization's token is still current. It also becomes hidden if it is missing and its parent is not listed.
//  2. A 404 never deletes a hidden finding. The finding has to become missing first.
//  3. A hidden finding that is absent from a complete list becomes missing when isRecheckDue returns true, which is
//     about once per audit period. That does not happen while its parent is not listed.
//  4. A finding stops being hidden as soon as it is read.

// isRecheckDue reports whether to fetch a hidden finding again when it is absent from a list. Rechecks are rare,
// because they cost one request per finding.
func (s *records) isRecheckDue(r record, list completeList) bool {
	switch {
	case s.countBeforeMassDeletion[list.source] > 0:
		return true // It may be part of the mass deletion, so it must be counted until that is resolved.
	case list.source == SourcePentest:
		return list.isPeriodicAudit
	default: // Every pass reads these lists, even while audits fail.
		return list.period.isOver(r.HiddenAt, list.readAt)
	}
}

// isMassDeletion reports whether so many of the known findings have vanished that a real deletion is unlikely.
func isMassDeletion(vanished, known int) bool { return vanished > max(20, known/2) }
