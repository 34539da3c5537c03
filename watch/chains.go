package watch

import (
	"cmp"
	"slices"

	"github.com/ptaas/ptaas"
)

// This file follows carry-over links through the records, which outlive deleted findings.

// rootOf returns the root of a finding that has a record, or that a record names as its successor.
func (s *state) rootOf(id string) (root string, ok bool) {
	if _, ok := s.records[id]; !ok {
		if id, ok = s.namedAsSuccessorBy[id]; !ok {
			return "", false
		}
	}
	return cmp.Or(s.records[id].Root, id), true
}

// findRoot returns the root of a finding that was just read. If its predecessor is unknown,
// that is the best guess, and sure is false.
func (s *state) findRoot(f *ptaas.Finding) (root string, sure bool) {
	if root, ok := s.rootOf(f.ID); ok {
		return root, true
	}
	if f.PredecessorID == "" {
		return f.ID, true
	}
	root, sure = s.rootOf(f.PredecessorID)
	return cmp.Or(root, f.PredecessorID), sure
}

// isSuperseded reports whether a later finding stands for this one, under the same root.
func (s *state) isSuperseded(id string) bool {
	later := cmp.Or(s.records[id].Successor, s.namedAsPredecessorBy[id])
	root, _ := s.rootOf(id)
	laterRoot, _ := s.rootOf(later)
	return later != "" && root == laterRoot
}

// undoCarryOver has a finding handed over again, as the last of its chain, if it is open and
// the only sign of a carry-over is the record of a copy that was deleted.
func (s *state) undoCarryOver(id string) {
	copyID := s.namedAsPredecessorBy[id]
	r, copied := s.records[id], s.records[copyID]
	if !r.Accepted || !r.State.IsOpen() || r.Successor != "" || !copied.Deleted || s.isSuperseded(copyID) {
		return
	}
	delete(s.namedAsPredecessorBy, id)
	copied.Predecessor, r.Hash, r.Due = "", "", true
	s.put(copyID, copied)
	s.put(id, r)
}

// expectSuccessors makes a due record for each successor that was never seen, if its chain
// may have a ticket. The function ignores a superseded finding, so if the successor has been
// deleted already, only its Deleted can close that ticket.
func (s *state) expectSuccessors() {
	var unseen []string
	for id := range s.namedAsSuccessorBy {
		if _, ok := s.records[id]; !ok {
			unseen = append(unseen, id)
		}
	}
	if len(unseen) == 0 {
		return
	}
	hasTicket := map[string]bool{}
	for id, r := range s.records {
		if r.Led {
			root, _ := s.rootOf(id)
			hasTicket[root] = true
		}
	}
	for _, id := range unseen {
		if root, _ := s.rootOf(id); hasTicket[root] {
			s.put(id, record{Root: root, Predecessor: s.namedAsSuccessorBy[id], Due: true})
		}
	}
}

// oldestFirst orders findings so that each comes after its predecessor, even where a deleted
// finding stands between the two.
func oldestFirst(findings []*ptaas.Finding) []*ptaas.Finding {
	chains := ptaas.Chains(findings)
	slices.SortStableFunc(chains, func(a, b ptaas.Chain) int { return a.First().CreatedAt.Compare(b.First().CreatedAt) })
	return slices.Concat(chains...)
}
