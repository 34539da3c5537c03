package watch

import (
	"fmt"
	"time"
)

// presence says whether a finding exists, as far as we know. These are all its transitions:
//
//	any              to present   the finding was read
//	present          to missing   it was absent from a complete list
//	hidden           to missing   it was absent from a complete list, and a recheck was due
//	missing          to gone      its deletion was confirmed
//	gone             to deleted   the handler accepted the deletion
//	any but deleted  to hidden    the user may have lost access to it
//
// A deleted finding keeps its record only if its chain needs the links.
type presence uint8

const (
	present presence = iota
	missing
	gone
	deleted
	hidden
)

// isLive reports whether the finding may still exist.
func (r record) isLive() bool { return r.Presence != gone && r.Presence != deleted }

// isHidden reports whether the finding is hidden. A finding that returned 403 still counts as hidden while it is being
// rechecked.
func (r record) isHidden() bool {
	isAskedForAgain := r.Presence == missing && r.Forbidden
	return r.Presence == hidden || isAskedForAgain
}

// isLacking reports whether the finding was absent from a complete list, and the handler has not yet accepted its
// deletion.
func (r record) isLacking() bool { return r.Presence == missing || r.Presence == gone }

// In addition to its presence, a record has flags that request work. These are all their transitions:
//
//	Pending      is set       when the finding is new, changed, missing or gone; before each call of the handler;
//	                          after a failure; when it is marked to be resent; for a copy that is expected
//	             is cleared   when the handler accepts it, it is read and is unchanged, or it is hidden
//	Named        is set       by an event; when an audit has listed the finding after its 404
//	             is cleared   when it is read, fails, returns 404 or is hidden
//	WantsAudit   is set       when the finding is present and returns 404
//	             is cleared   when it is read, goes missing or is hidden, or a periodic audit begins
//	ListedSince  is set       when a list contains the finding while WantsAudit is set
//	             is cleared   when its GET succeeds, an event names it, it goes missing or is hidden, or a
//	                          periodic audit begins

// doubt tracks a present finding whose GET returned 404. A 404 alone does not prove that the finding was deleted.
type doubt struct {
	// WantsAudit is true until a list shows whether the finding exists.
	WantsAudit bool `json:"wants_audit,omitzero"`
	// ListedSince is true if a list contained the finding after the 404. Another 404 is then reported as an error, and
	// does not request an audit. That lasts until the GET succeeds, an event names the finding, or the periodic audit
	// is due.
	ListedSince bool `json:"listed_since_404,omitzero"`
}

// askForAudit records a 404 for a finding that is present.
func (s *records) askForAudit(id string) {
	s.update(id, func(r *record) {
		r.WantsAudit = true
		r.Named = false
	})
}

// dropDoubt lets the next 404 for a finding ask for an audit again.
func (s *records) dropDoubt(id string) {
	if s.knows(id) {
		s.update(id, func(r *record) { r.doubt = doubt{} })
	}
}

// checkAgainIfListed marks each finding to be fetched again if a list has contained it since its 404.
func (s *records) checkAgainIfListed(ids []string) {
	for _, id := range ids {
		if s.byID[id].ListedSince {
			s.update(id, func(r *record) { r.Named = true })
		}
	}
}

// hide records that the user may have lost access to a finding, and clears all pending work for the finding.
func (s *records) hide(id string, forbidden bool, now time.Time) {
	s.update(id, func(r *record) {
		r.Presence = hidden
		r.Forbidden = forbidden
		// Only engagement and scanner findings need the time. Setting it for a pentest finding would rewrite the record
		// in every audit.
		if r.Source != SourcePentest {
			r.HiddenAt = now.UTC()
		}
		r.Pending = false
		r.Named = false
		r.doubt = doubt{}
		r.failure = failure{}
	})
}

// completeList is the outcome of reading every finding of one source.
type completeList struct {
	source Source
	lacks  []string // the known findings that are absent from the list
	known  int      // how many findings of the source were visible before the list was read

	isPeriodicAudit bool      // for the findings of pentests
	readAt          time.Time // for the other kinds, by the service's clock
	period          period    // for the other kinds
}

// markMissing marks the findings that are absent from a list as missing, so that they are checked. If there are too
// many, it marks none of them, and returns an error that matches [ErrMassDeletion].
func (s *records) markMissing(list completeList, c *config) error {
	vanished := 0
	for _, id := range list.lacks {
		r := s.byID[id]
		if r.Forbidden {
			continue
		}
		vanished++
		if r.Presence == hidden {
			list.known++ // It counts as vanished, so it has to count as known too.
		}
	}
	known := s.countBeforeMassDeletion[list.source]
	if known == 0 {
		known = max(list.known, vanished)
	}
	if isMassDeletion(vanished, known) && !c.massDeletions {
		s.countBeforeMassDeletion[list.source] = known
		return fmt.Errorf("%w: %d of %d %v findings are missing; if they were really deleted, use WithMassDeletions",
			ErrMassDeletion, vanished, known, list.source)
	}
	s.countBeforeMassDeletion[list.source] = 0
	for _, id := range list.lacks {
		s.update(id, func(r *record) {
			r.Presence = missing
			r.Pending = true
			r.doubt = doubt{}
			r.failure = failure{}
		})
	}
	return nil
}

// wouldGoMissing reports whether a finding that is absent from a list should be judged now.
func (s *records) wouldGoMissing(id string, list completeList) bool {
	r := s.byID[id]
	if r.Presence == hidden {
		return s.isRecheckDue(r, list)
	}
	return !r.isLacking()
}

// beginAudit starts an audit, with a number that no record has.
func (s *records) beginAudit(now time.Time, findings int, isPeriodic bool) {
	s.audit = &audit{Number: 1, Began: now, Findings: findings, LastFailure: s.lastFailure}
	for id, r := range s.byID {
		s.audit.Number = max(s.audit.Number, r.Audit+1)
		if isPeriodic {
			s.dropDoubt(id)
		}
	}
}

// missedByAudit returns the findings that have not been read since the audit began.
func (s *records) missedByAudit() []string {
	return s.idsWhere(func(_ string, r record) bool { return r.Source == SourcePentest && r.Audit != s.audit.Number })
}
