package watch

import (
	"cmp"
	"slices"
	"time"

	"github.com/ptaas/ptaas"
)

// The records*.go files work out each [Change] by comparing what was read with what is stored. They do no I/O and never
// read the clock. No other file changes a record.

// record is what the watcher knows about one finding. Its JSON is a stored format: see records_format.go.
type record struct {
	Source Source `json:"source,omitzero"`

	// Root is the RootID, or empty if the finding is its own root. Predecessor is the finding that it inherited the
	// root from. Neither field changes once Rootless is false.
	Root        string `json:"root,omitzero"`
	Predecessor string `json:"pred,omitzero"`
	// Rootless marks a copy whose predecessor has not been read. It cannot be delivered yet.
	Rootless bool `json:"rootless,omitzero"`

	// These are from the last time that the finding was read.
	Successor   string `json:"succ,omitzero"`
	CarriedOver bool   `json:"carried,omitzero"`
	Parent      string `json:"pentest,omitzero"` // the finding's pentest, engagement or target
	Audit       int    `json:"audit,omitzero"`   // the number of the last audit during which it was read
	// Unread marks a copy that has never been read, and is known only because its original names it. Nothing shows that
	// the user could ever see the copy, so it is never treated as deleted. See [records.expectSuccessorOf].
	Unread bool `json:"-"`

	// Accepted is true once the handler has accepted the finding. State is the state in the last accepted version.
	Accepted bool               `json:"ok,omitzero"`
	State    ptaas.FindingState `json:"state,omitzero"`
	// Hash identifies the version that the handler has. It is empty if we cannot be sure which version that is. A
	// record from store format 1 has OldHash instead, until the finding is next read.
	Hash    string `json:"hash2,omitzero"`
	OldHash string `json:"hash,omitzero"`
	// These are true if that version was delivered without its asset or pentest because a list had failed.
	LacksAsset   bool `json:"no_asset,omitzero"`
	LacksPentest bool `json:"no_pentest,omitzero"`
	// MayHaveTicket is true if the finding was ever delivered while it was not superseded. The handler may then have
	// opened a ticket, which some later change has to close.
	MayHaveTicket bool `json:"led,omitzero"`

	// Pending is true if the finding has to be read again, because the handler may not have its latest version.
	Pending bool `json:"due,omitzero"`
	// Named is true if an event has named the finding since it was last read.
	Named bool `json:"named,omitzero"`
	failure

	// Presence and Forbidden are stored as the flags of a storedRecord.
	Presence presence `json:"-"`
	// Forbidden is true if the finding was hidden because its own GET returned 403. Such a finding is absent from every
	// list, so the check for mass deletions does not count it.
	Forbidden bool `json:"-"`
	// HiddenAt is when an engagement or scanner finding was last found to be hidden, by the service's clock.
	HiddenAt time.Time `json:"hidden_at,omitzero"`
	doubt
}

// failure describes the last attempt to read or deliver a finding, if that attempt did not succeed.
type failure struct {
	// FailureNumber comes from a counter of all failures in the organization, so the finding with the lowest number has
	// waited longest for its retry.
	FailureNumber int       `json:"try,omitzero"`
	Attempts      int       `json:"attempts,omitzero"` // failures in a row
	FailedAt      time.Time `json:"failed_at,omitzero"`
	FailedHash    string    `json:"failed_hash,omitzero"` // of the version that was tried
}

// retryAt returns when [Watcher.Run] tries the finding again: in the next pass, and then after 2,
// 4, 8 and at most 12 intervals.
func (f failure) retryAt(interval time.Duration) time.Time {
	if f.Attempts < 2 {
		return time.Time{}
	}
	doublings := min(f.Attempts-1, 4)
	intervals := min(1<<doublings, 12)
	return f.FailedAt.Add(time.Duration(intervals) * interval)
}

// version is the content of a finding at the time when it was read.
type version struct {
	*ptaas.Finding
	source Source
	parent string
	hash   string

	// For an engagement or scanner finding, one of these is the value that Finding was converted from.
	engagement *ptaas.EngagementFinding
	dast       *ptaas.DASTFinding
}

func engagementVersion(f *ptaas.EngagementFinding) version {
	sum := engagementHash(f)
	return version{Finding: f.AsFinding(), source: SourceEngagement, parent: f.EngagementID, hash: sum, engagement: f}
}

func dastVersion(f *ptaas.DASTFinding) version {
	return version{Finding: f.AsFinding(), source: SourceDAST, parent: f.TargetID, hash: dastHash(f), dast: f}
}

func newVersion(f *ptaas.Finding) version {
	return version{Finding: f, parent: f.PentestID, hash: hash(f)}
}

// records is what the watcher knows about one organization. It tracks which parts have not been saved yet.
type records struct {
	progress
	byID        map[string]record
	links       links
	lastFailure int

	// waiting contains the copies that this pass has read but cannot deliver yet, because their root is unknown.
	waiting map[string]version
	// unreachable contains the predecessors that cannot be read, and that copies should no longer wait for.
	unreachable map[string]bool

	savedProgress map[string]string
	unsaved       map[string]bool // by id
}

// update changes the record of a finding, and creates the record if necessary. Only methods of records may call it.
func (s *records) update(id string, change func(*record)) {
	old := s.byID[id]
	r := old
	change(&r)
	if r != old {
		s.byID[id] = r
		s.unsaved[id] = true
		s.links.add(id, old, r)
	}
}

// idsWhere returns the ids of the findings that match and are not deleted. Those that have waited longest since their
// last attempt come first.
func (s *records) idsWhere(match func(id string, r record) bool) (ids []string) {
	for id, r := range s.byID {
		if r.Presence != deleted && match(id, r) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, s.compareFailures)
	return ids
}

func (s *records) compareFailures(a, b string) int {
	return cmp.Or(s.byID[a].FailureNumber-s.byID[b].FailureNumber, cmp.Compare(a, b))
}

func (s *records) knows(id string) bool {
	_, ok := s.byID[id]
	return ok
}

// has reports whether any record matches.
func (s *records) has(match func(record) bool) bool {
	for _, r := range s.byID {
		if match(r) {
			return true
		}
	}
	return false
}

// absorb records findings that were just read, and returns those that the handler needs. A copy whose predecessor is
// unknown has to wait, because its root must never change after it has been delivered. A later call returns the copy,
// once its predecessor has been read.
func (s *records) absorb(versions []version) (needed []version) {
	var placed []version
	for _, v := range oldestFirst(versions) {
		s.noteRead(v)
		placed = append(placed, s.place(v)...)
	}
	return s.changedOf(placed)
}

// noteRead updates a record with the fields of a version that was just read. A new finding starts without a root.
func (s *records) noteRead(v version) {
	before, isKnown := s.byID[v.ID]
	delete(s.waiting, v.ID)
	s.update(v.ID, func(r *record) {
		r.Source = v.source
		r.Successor = v.SuccessorID
		r.CarriedOver = v.State == ptaas.FindingStateCarriedOver
		r.Parent = cmp.Or(v.parent, r.Parent)
		r.Unread = false
		r.Presence = present
		r.Forbidden = false
		r.Named = false
		r.HiddenAt = time.Time{}
		r.doubt = doubt{ListedSince: r.ListedSince || r.WantsAudit}
		if s.audit != nil {
			r.Audit = s.audit.Number
		}
		if !isKnown || r.Rootless {
			r.Rootless = true
			r.Pending = true
			r.Predecessor = v.PredecessorID
		}
	})
	s.forgetUnlessExpected(before.Successor)
	s.forgetUnlessExpected(v.PredecessorID)
}

// changedOf returns the versions that the handler does not have, and marks them as pending.
func (s *records) changedOf(versions []version) (changed []version) {
	for _, v := range versions {
		s.update(v.ID, func(r *record) {
			if r.OldHash != "" && r.OldHash == format1Hash(v.Finding) {
				r.Hash = v.hash
			}
			r.OldHash = ""
			r.Pending = r.Hash != v.hash
			if r.Pending {
				changed = append(changed, v)
			} else {
				r.failure = failure{}
			}
		})
	}
	return changed
}

// changeOf returns the change that delivers a version, without its organization and parents.
func (s *records) changeOf(v version) Change {
	r := s.byID[v.ID]
	c := Change{
		Kind:              Added,
		Source:            r.Source,
		ID:                v.ID,
		Finding:           new(*v.Finding), // A copy, so that the handler cannot change the state that we record.
		EngagementFinding: v.engagement,
		DASTFinding:       v.dast,
		PreviousState:     r.State,
		RootID:            cmp.Or(r.Root, v.ID),
		Superseded:        s.isSuperseded(v.ID),
	}
	if r.Accepted {
		c.Kind = Updated
	}
	return c
}

// deletionOf returns the change that delivers the deletion of a finding that is gone.
func (s *records) deletionOf(id string) Change {
	r := s.byID[id]
	root := cmp.Or(r.Root, id)
	chainGoesOn := len(s.currentOf(root)) > 0
	return Change{
		Kind:          Deleted,
		Source:        r.Source,
		ID:            id,
		PreviousState: r.State,
		RootID:        root,
		Superseded:    s.isSuperseded(id) || chainGoesOn,
	}
}

// aboutToDeliver records that the handler may be about to act on a change. From then on we do not know which version
// the handler has, until it accepts a change.
func (s *records) aboutToDeliver(c Change) {
	s.update(c.ID, func(r *record) {
		r.Hash = ""
		r.OldHash = ""
		r.Pending = true
		if c.Kind != Deleted && !c.Superseded {
			r.MayHaveTicket = true
		}
	})
}

// accepted records that the handler has accepted a version.
func (s *records) accepted(v version, lacksAsset, lacksPentest bool) {
	s.update(v.ID, func(r *record) {
		r.Accepted = true
		r.State = v.State
		r.Hash = v.hash
		r.Pending = false
		r.failure = failure{}
		r.LacksAsset = lacksAsset
		r.LacksPentest = lacksPentest
	})
}

// interrupted moves a finding to the back of the retry queue, without counting a failed attempt. The hash identifies
// the version that was tried, and is empty if no version was read.
func (s *records) interrupted(id, hash string) {
	s.lastFailure++
	s.update(id, func(r *record) {
		r.Pending = true
		r.Named = false
		r.FailureNumber = s.lastFailure
		r.FailedHash = cmp.Or(hash, r.FailedHash)
	})
}

// failed records a failed attempt for a finding, and returns its number of consecutive failures.
func (s *records) failed(id, hash string, now time.Time) (attempts int) {
	s.interrupted(id, hash)
	s.update(id, func(r *record) {
		r.Attempts++
		r.FailedAt = now.UTC()
	})
	return s.byID[id].Attempts
}

// name marks a finding to be read again because an event named it. It ignores unknown and deleted findings. It also
// ignores engagement and scanner findings, because every pass reads all of those anyway.
func (s *records) name(id string) {
	r, isKnown := s.byID[id]
	if isKnown && r.Presence != deleted && r.Source == SourcePentest {
		s.update(id, func(r *record) {
			r.Named = true
			r.ListedSince = false
		})
	}
}

// resend marks a finding to be delivered again, even if it has not changed. A hidden finding is delivered when it
// becomes visible again.
func (s *records) resend(id string) {
	s.update(id, func(r *record) {
		r.Hash = ""
		r.OldHash = ""
		r.Pending = r.Presence != hidden
		r.failure = failure{}
	})
}

// resendAll marks every finding to be delivered again.
func (s *records) resendAll() {
	for _, id := range s.idsWhere(func(string, record) bool { return true }) {
		s.resend(id)
	}
}

// resendWithParents marks a finding to be delivered again if it was delivered without its asset or pentest, and that
// list has now been read.
func (s *records) resendWithParents(assets, pentests listState) {
	for _, id := range s.idsWhere(func(_ string, r record) bool { return r.LacksAsset || r.LacksPentest }) {
		r := s.byID[id]
		canHaveAsset := r.LacksAsset && assets.isComplete()
		canHavePentest := r.LacksPentest && pentests.isComplete()
		if canHaveAsset || canHavePentest {
			s.resend(id)
		}
		// Keep waiting for a list that failed, but not for a list that the token is not allowed to read.
		s.update(id, func(r *record) {
			r.LacksAsset = r.LacksAsset && assets.hasFailed()
			r.LacksPentest = r.LacksPentest && pentests.hasFailed()
		})
	}
}
