package watch

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ptaas/ptaas"
)

// This file follows carry-over links through the records, which are kept even after a finding in a chain is deleted.
//
// Each finding inherits its root from one other finding, which its record stores as Predecessor. So the findings with
// the same root form a tree, even if the service's links form a loop. A finding that was never read can be part of that
// tree: if a names b as its successor, and c names b as its predecessor, then c has the same root as a, although b has
// no record.

// links contains reverse indexes of the ids in the records. An entry can be out of date, so readers check it against
// the record.
type links struct {
	copies  map[string][]string // by Predecessor
	members map[string][]string // by Root
	namedBy map[string]string   // by Successor
}

func (l *links) add(id string, old, r record) {
	if r.Predecessor != "" && r.Predecessor != old.Predecessor {
		l.copies[r.Predecessor] = append(l.copies[r.Predecessor], id)
	}
	if r.Root != old.Root {
		l.members[r.Root] = append(l.members[r.Root], id)
	}
	if r.Successor != "" && !r.Rootless {
		l.namedBy[r.Successor] = id
	}
}

// hasRoot reports whether a finding has a record whose root is settled.
func (s *records) hasRoot(id string) bool {
	r, ok := s.byID[id]
	return ok && !r.Rootless
}

// rootOf returns the root of a finding. If the finding has no root yet, rootOf returns the root of the finding that
// names it as its successor, if there is such a finding.
func (s *records) rootOf(id string) (root string, ok bool) {
	if !s.hasRoot(id) {
		id, ok = s.links.namedBy[id]
		if !ok {
			return "", false
		}
	}
	return cmp.Or(s.byID[id].Root, id), true
}

// place assigns a root to a version, and to the copies that were waiting for that version. It returns the versions that
// now have a root, oldest first. If the version's predecessor is unknown, place adds the version to s.waiting instead.
func (s *records) place(v version) (placed []version) {
	queue := []version{v}
	for len(queue) > 0 {
		next := queue[0]
		queue = queue[1:]
		hasRoot := s.settleRoot(next.ID)
		if !hasRoot {
			s.waiting[next.ID] = next
			continue
		}
		placed = append(placed, next)
		queue = append(queue, s.release(next.ID)...)
		queue = append(queue, s.release(next.SuccessorID)...) // That successor may never be read.
	}
	return placed
}

// settleRoot gives a rootless finding its root, and reports false if that cannot be known yet.
func (s *records) settleRoot(id string) bool {
	if s.hasRoot(id) {
		return true
	}
	// The root comes from the finding that names this finding as its successor, or else from this finding's
	// predecessor. If there is neither, the finding is its own root.
	from := cmp.Or(s.links.namedBy[id], s.byID[id].Predecessor, id)
	root, isKnown := s.rootOf(from)
	if !isKnown {
		if from != id && !s.unreachable[from] {
			return false // That finding may still be read.
		}
		root = from
	}
	if root == id { // A record leaves both fields empty for the first finding in a chain.
		root = ""
		from = ""
	} else if s.isAncestor(id, from) { // The links form a loop.
		from = root
	}
	s.update(id, func(r *record) {
		r.Root = root
		r.Predecessor = from
		r.Rootless = false
	})
	return true
}

// isAncestor reports whether a finding comes before another in its chain.
func (s *records) isAncestor(id, of string) bool {
	hasCopies := len(s.links.copies[id]) > 0 // Most findings have no copies, so skip walking the chain.
	return hasCopies && slices.Contains(s.ancestorsOf(of), id)
}

// release removes the copies of a finding from s.waiting, and returns them.
func (s *records) release(predecessor string) (released []version) {
	for _, id := range s.links.copies[predecessor] {
		if v, ok := s.waiting[id]; ok {
			delete(s.waiting, id)
			released = append(released, v)
		}
	}
	return released
}

// awaitedBy returns the predecessor that a copy is waiting for, skipping predecessors that are waiting themselves. If
// the links form a loop, it returns a finding in the loop, which is itself waiting.
func (s *records) awaitedBy(id string) (predecessor string, isLoop bool) {
	seen := map[string]bool{}
	for s.isWaiting(id) {
		if seen[id] {
			return id, true
		}
		seen[id] = true
		id = s.byID[id].Predecessor
	}
	return id, false
}

// giveUpOn stops waiting for a predecessor that cannot be read, and makes it the root of its copies. Like
// [records.absorb], it returns the versions that the handler needs.
func (s *records) giveUpOn(predecessor string) (needed []version) {
	s.unreachable[predecessor] = true
	var placed []version
	for _, v := range s.release(predecessor) {
		placed = append(placed, s.place(v)...)
	}
	return s.changedOf(placed)
}

// ancestorsOf returns the findings before this one in its chain, nearest first.
func (s *records) ancestorsOf(id string) (ancestors []string) {
	seen := map[string]bool{id: true}
	for {
		if s.hasRoot(id) {
			id = s.byID[id].Predecessor
		} else {
			id = s.links.namedBy[id]
		}
		if id == "" || seen[id] {
			return ancestors
		}
		seen[id] = true
		ancestors = append(ancestors, id)
	}
}

// copiesOf returns the findings that come right after this one, under the given root. That
// includes a successor that was never read.
func (s *records) copiesOf(id, root string) (copies []string) {
	for _, copyID := range s.links.copies[id] {
		r := s.byID[copyID]
		hasNoOtherRoot := r.Rootless || r.Root == root
		if r.Predecessor == id && hasNoOtherRoot {
			copies = append(copies, copyID)
		}
	}
	successor := s.byID[id].Successor
	if successor != "" && successor != root && !s.hasRoot(successor) {
		copies = append(copies, successor)
	}
	return copies
}

// markGone records that a finding's deletion is confirmed. If that makes another finding the current finding of the
// chain, the other finding is marked to be delivered again. A copy that never got a root was never delivered, so its
// record is simply removed.
func (s *records) markGone(id string) {
	hasRoot := s.settleRoot(id)
	if !hasRoot {
		s.forget(id)
		return
	}
	root := cmp.Or(s.byID[id].Root, id)
	before := s.currentOf(root)
	s.update(id, func(r *record) {
		r.Presence = gone
		r.Pending = true
		r.Named = false
	})
	for _, current := range s.currentOf(root) {
		if !slices.Contains(before, current) {
			s.resend(current)
		}
	}
}

// markDeleted records that the handler has accepted a deletion. If the finding was part of a chain, its links are kept.
// Otherwise its record is removed.
func (s *records) markDeleted(id string) {
	if r := s.byID[id]; r.Root == "" && len(s.copiesOf(id, id)) == 0 {
		s.forget(id)
		return
	}
	s.update(id, func(r *record) {
		*r = record{
			Root:          r.Root,
			Predecessor:   r.Predecessor,
			Successor:     r.Successor,
			CarriedOver:   r.CarriedOver,
			MayHaveTicket: r.MayHaveTicket,
			Presence:      deleted,
		}
	})
}

func (s *records) forget(id string) {
	if successor := s.byID[id].Successor; s.links.namedBy[successor] == id {
		delete(s.links.namedBy, successor)
	}
	delete(s.byID, id)
	s.unsaved[id] = true
}

func (s *records) expectSuccessors() {
	for _, id := range s.links.namedBy {
		s.expectSuccessorOf(id)
	}
}

// expectSuccessorOf creates a pending record for a successor that was never read, if its chain may have a ticket. That
// successor now controls the ticket, so deleting another finding in the chain does not close it. The successor is
// fetched individually, and counts as hidden if it cannot be read.
func (s *records) expectSuccessorOf(id string) {
	original := s.byID[id]
	root := cmp.Or(original.Root, id)
	if s.knows(original.Successor) || original.Successor == root || !s.endsWith(id, original.Successor) {
		return
	}
	mayHaveTicket := slices.ContainsFunc(s.chainOf(root), func(id string) bool { return s.byID[id].MayHaveTicket })
	if !mayHaveTicket {
		return
	}
	s.update(original.Successor, func(r *record) {
		*r = record{Root: root, Predecessor: id, Unread: true, Pending: true}
	})
}

// endsWith reports whether a finding is carried over to a copy, and nothing is known to follow that copy.
func (s *records) endsWith(originalID, copyID string) bool {
	original := s.byID[originalID]
	return copyID != "" && original.CarriedOver && original.Successor == copyID && len(s.links.copies[copyID]) == 0
}

// forgetUnlessExpected removes the record of an unread copy if its chain no longer ends with that copy. An unread copy
// is never treated as deleted, so its record would keep the chain's ticket open forever.
func (s *records) forgetUnlessExpected(id string) {
	if r := s.byID[id]; r.Unread && !s.endsWith(r.Predecessor, id) {
		s.forget(id)
	}
}

// oldestFirst orders versions so that each comes after its predecessor, even where a deleted
// finding stands between the two.
func oldestFirst(versions []version) []version {
	findings := make([]*ptaas.Finding, len(versions))
	byFinding := make(map[*ptaas.Finding]version, len(versions))
	for i, v := range versions {
		findings[i] = v.Finding
		byFinding[v.Finding] = v
	}
	chains := ptaas.Chains(findings)
	slices.SortStableFunc(chains, func(a, b ptaas.Chain) int { return a.First().CreatedAt.Compare(b.First().CreatedAt) })
	ordered := make([]version, 0, len(versions))
	for _, f := range slices.Concat(chains...) {
		ordered = append(ordered, byFinding[f])
	}
	return ordered
}

func (s *records) isWaiting(id string) bool {
	_, ok := s.waiting[id]
	return ok
}

// waitingIDs returns the ids of the waiting copies. Those that have waited longest since their last attempt come first.
func (s *records) waitingIDs() []string {
	return slices.SortedFunc(maps.Keys(s.waiting), s.compareFailures)
}
