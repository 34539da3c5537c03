package watch

import (
	"cmp"
	"slices"
	"time"

	"github.com/ptaas/ptaas"
)

// The records_*.go files work out each [Change] from what was read and what is stored. They do
// no I/O and read no clock. No other file changes a record.

// record is what is known of one finding. Its JSON is a stored format: see records_format.go.
type record struct {
	Source Source `json:"source,omitzero"`

	// Root is the RootID, unless that is the finding's own id. Predecessor is the finding that it
	// got the root from. Neither changes once Rootless is false.
	Root        string `json:"root,omitzero"`
	Predecessor string `json:"pred,omitzero"`
	// Rootless marks a copy whose predecessor has not been read. It cannot be delivered yet.
	Rootless bool `json:"rootless,omitzero"`

	// These are from the last time that the finding was read.
	Successor   string `json:"succ,omitzero"`
	CarriedOver bool   `json:"carried,omitzero"`
	Parent      string `json:"pentest,omitzero"` // its pentest, engagement or target
	Audit       int    `json:"audit,omitzero"`   // the number of the last audit during which it was read
	// Unread marks a copy that its original names, and that has never been read. Nothing shows that the user
	// could ever see it, so it is never deleted. See [records.expectSuccessorOf].
	Unread bool `json:"-"`

	// Accepted is true once the handler has accepted the finding, and State is from the last time.
	Accepted bool               `json:"ok,omitzero"`
	State    ptaas.FindingState `json:"state,omitzero"`
	// Hash is of the version that the handler has. It is empty if we cannot be sure. A record of
	// format 1 has OldHash in its place, until the finding is next read.
	Hash    string `json:"hash2,omitzero"`
	OldHash string `json:"hash,omitzero"`
	// These are true if that version lacked its asset or pentest because a list had failed.
	LacksAsset   bool `json:"no_asset,omitzero"`
	LacksPentest bool `json:"no_pentest,omitzero"`
	// MayHaveTicket is true if the finding was ever delivered as the last of its chain. Some
	// change then has to close the ticket in the end.
	MayHaveTicket bool `json:"led,omitzero"`

	// Pending is true if the finding has to be read again, because the handler may not have it.
	Pending bool `json:"due,omitzero"`
	// Named is true if an event has named the finding since it was last read.
	Named bool `json:"named,omitzero"`
	failure

	// Presence and Forbidden are stored as the flags of a storedRecord.
	Presence presence `json:"-"`
	// Forbidden is true if a 403 for this very finding hid it. Every list lacks such a finding, so the
	// guard against mass deletions does not count it.
	Forbidden bool `json:"-"`
	// HiddenAt is when an engagement or scanner finding was last found to be hidden, by the service's clock.
	HiddenAt time.Time `json:"hidden_at,omitzero"`
	doubt
}

// failure describes the last try at a finding, if that did not succeed.
type failure struct {
	// FailureNumber numbers the failures of an organization, so the lowest has waited longest.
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

// version is a finding as it was read.
type version struct {
	*ptaas.Finding
	source Source
	parent string
	hash   string

	// One of these is the original, unless the source is a pentest.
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

// records is what is known of one organization. It notes which parts have not been saved.
type records struct {
	progress
	byID        map[string]record
	links       links
	lastFailure int

	// waiting has the versions of the rootless copies that this pass has read.
	waiting map[string]version
	// unreachable has the predecessors that there is no use in waiting for.
	unreachable map[string]bool

	savedProgress map[string]string
	unsaved       map[string]bool // by id
}

// update changes the record of a finding, or makes one. It is only for the methods of records.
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

// idsWhere returns the findings that match and are not deleted, the longest untried first.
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

// absorb notes findings that were just read, and returns those that the handler needs. A copy
// whose predecessor is unknown has to wait, because its root must never change. A later call
// returns it, once that predecessor has been read.
func (s *records) absorb(versions []version) (needed []version) {
	var placed []version
	for _, v := range oldestFirst(versions) {
		s.noteRead(v)
		placed = append(placed, s.place(v)...)
	}
	return s.changedOf(placed)
}

// noteRead updates what a record keeps of the last read. A new finding starts without a root.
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

// aboutToDeliver notes that the handler may be about to act on a change. From then on we do not
// know which version it has, until it accepts one.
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

// accepted notes that the handler has accepted a version.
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

// interrupted puts a finding behind those that have waited longer, and counts no failure. The hash
// is that of the version that was tried, or empty if none was read.
func (s *records) interrupted(id, hash string) {
	s.lastFailure++
	s.update(id, func(r *record) {
		r.Pending = true
		r.Named = false
		r.FailureNumber = s.lastFailure
		r.FailedHash = cmp.Or(hash, r.FailedHash)
	})
}

// failed notes a failure at a finding, and returns how many there have been in a row.
func (s *records) failed(id, hash string, now time.Time) (attempts int) {
	s.interrupted(id, hash)
	s.update(id, func(r *record) {
		r.Attempts++
		r.FailedAt = now.UTC()
	})
	return s.byID[id].Attempts
}

// name has a finding read again because an event named it. It ignores one that is unknown or deleted,
// and one of the other two kinds, whose whole list each pass reads.
func (s *records) name(id string) {
	r, isKnown := s.byID[id]
	if isKnown && r.Presence != deleted && r.Source == SourcePentest {
		s.update(id, func(r *record) {
			r.Named = true
			r.ListedSince = false
		})
	}
}

// resend has a finding delivered again, even if it has not changed. One that is hidden is
// delivered when it is next seen.
func (s *records) resend(id string) {
	s.update(id, func(r *record) {
		r.Hash = ""
		r.OldHash = ""
		r.Pending = r.Presence != hidden
		r.failure = failure{}
	})
}

// resendAll has every finding delivered again.
func (s *records) resendAll() {
	for _, id := range s.idsWhere(func(string, record) bool { return true }) {
		s.resend(id)
	}
}

// resendWithParents has the findings delivered again that lacked a parent whose list has now been read.
func (s *records) resendWithParents(assets, pentests listState) {
	for _, id := range s.idsWhere(func(_ string, r record) bool { return r.LacksAsset || r.LacksPentest }) {
		r := s.byID[id]
		canHaveAsset := r.LacksAsset && assets.isComplete()
		canHavePentest := r.LacksPentest && pentests.isComplete()
		if canHaveAsset || canHavePentest {
			s.resend(id)
		}
		// It goes on waiting only for a list that has failed, and not for one that the token may not read.
		s.update(id, func(r *record) {
			r.LacksAsset = r.LacksAsset && assets.hasFailed()
			r.LacksPentest = r.LacksPentest && pentests.hasFailed()
		})
	}
}
