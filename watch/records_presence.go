package watch

import (
	"fmt"
	"time"
)

// presence is whether a finding exists, as far as we know. These are all its moves:
//
//	any              to present   it was read
//	present          to missing   a complete list lacked it
//	hidden           to missing   a complete list lacked it, and it was due to be checked again
//	missing          to gone      its deletion was confirmed
//	gone             to deleted   the handler accepted that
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

// isHidden is also true while a forbidden finding is being asked for again.
func (r record) isHidden() bool {
	isAskedForAgain := r.Presence == missing && r.Forbidden
	return r.Presence == hidden || isAskedForAgain
}

// isLacking reports whether a complete list has lacked the finding, and its deletion is not yet delivered.
func (r record) isLacking() bool { return r.Presence == missing || r.Presence == gone }

// Beside its presence, a record has flags that ask for work. These are all their moves:
//
//	Pending      is set       when it is new, changed, missing or gone; before each call of the handler;
//	                          after a failure; when it is to be sent again; for a copy that is expected
//	             is cleared   when the handler accepts it, it is read and is unchanged, or it is hidden
//	Named        is set       by an event; when an audit has listed it after its 404
//	             is cleared   when it is read, fails, gives 404 or is hidden
//	WantsAudit   is set       when it is present and gives 404
//	             is cleared   when it is read, goes missing or is hidden, or a periodic audit begins
//	ListedSince  is set       when a list has it while WantsAudit is set
//	             is cleared   when its GET works, an event names it, it goes missing or is hidden, or a
//	                          periodic audit begins

// doubt follows a present finding whose GET gave 404.
type doubt struct {
	// WantsAudit is true until a list has the finding, or lacks it.
	WantsAudit bool `json:"wants_audit,omitzero"`
	// ListedSince is true if a list had it. Another 404 is then an error, and asks for no audit. That
	// lasts until its GET works, an event names it, or the periodic audit is due.
	ListedSince bool `json:"listed_since_404,omitzero"`
}

// askForAudit notes a 404 for a finding that is present.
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

// checkAgainIfListed has those findings asked for once more that a list has had since their 404.
func (s *records) checkAgainIfListed(ids []string) {
	for _, id := range ids {
		if s.byID[id].ListedSince {
			s.update(id, func(r *record) { r.Named = true })
		}
	}
}

// hide notes that the user has lost access to a finding. Nothing waits for it any more.
func (s *records) hide(id string, forbidden bool, now time.Time) {
	s.update(id, func(r *record) {
		r.Presence = hidden
		r.Forbidden = forbidden
		// Only the other kinds need the time. For a pentest's finding, it would change the record in every audit.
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
	lacks  []string
	known  int // how many findings of the source were visible before it was read

	isPeriodicAudit bool      // for the findings of pentests
	readAt          time.Time // for the other kinds, by the service's clock
	period          period    // for the other kinds
}

// markMissing has the findings checked that a list lacks. If they are too many, it marks none, and
// returns an error that matches [ErrMassDeletion].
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
		return fmt.Errorf("%w: %d of %d %v findings; if they were deleted, use WithMassDeletions",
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

// wouldGoMissing reports whether a finding that a list lacks is to be judged now.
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
