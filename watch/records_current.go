package watch

import (
	"cmp"
	"slices"

	"github.com/ptaas/ptaas"
)

// This file decides which finding in a chain is current. The current finding represents the vulnerability now, and so
// controls its ticket.
//
// Suppose that a was carried over to b. Then a is superseded, and b is current. If a is carried_over but names no copy,
// a is still superseded, and the chain has no current finding. But a is then the last finding that we know of, so
// SetState starts from a when it looks for the copy.

// isSuperseded reports whether a later finding has taken over this finding's ticket.
func (s *records) isSuperseded(id string) bool {
	r := s.byID[id]
	if !r.CarriedOver {
		return s.hasLiveCopy(id) // It becomes current again if its copy is deleted.
	}
	// A finding that is carried_over stays superseded even if its copy is deleted or unknown. The exception is
	// a copy that got another root, and so has a ticket of its own.
	hasCopyHere := len(s.copiesOf(id, cmp.Or(r.Root, id))) > 0
	hasCopyElsewhere := s.hasRoot(r.Successor) && !hasCopyHere
	return !hasCopyElsewhere
}

// hasLiveCopy reports whether any later finding of the chain is known to exist.
func (s *records) hasLiveCopy(id string) bool {
	root := cmp.Or(s.byID[id].Root, id)
	queue := s.copiesOf(id, root)
	seen := map[string]bool{id: true}
	for len(queue) > 0 {
		next := queue[0]
		queue = queue[1:]
		if seen[next] {
			continue
		}
		if r, ok := s.byID[next]; ok && r.isLive() && !r.Unread {
			return true
		}
		seen[next] = true
		queue = append(queue, s.copiesOf(next, root)...)
	}
	return false
}

// chainOf returns the findings that have a record and the given root.
func (s *records) chainOf(root string) []string {
	return slices.DeleteFunc(append([]string{root}, s.links.members[root]...), func(id string) bool {
		return !s.hasRoot(id) || cmp.Or(s.byID[id].Root, id) != root
	})
}

// currentOf returns the findings of a chain that exist and are not superseded. There is usually one.
func (s *records) currentOf(root string) (current []string) {
	for _, id := range s.chainOf(root) {
		if s.byID[id].isLive() && !s.isSuperseded(id) {
			current = append(current, id)
		}
	}
	return current
}

// lastKnownOf returns the findings of a chain that exist and have not been replaced by a copy that we know of. It
// prefers findings that have been read to a copy that is known only by its id.
func (s *records) lastKnownOf(root string) []string {
	var read, unread []string
	for _, id := range s.chainOf(root) {
		isReplaced := s.isSuperseded(id) && len(s.copiesOf(id, root)) > 0
		if !s.byID[id].isLive() || isReplaced {
			continue
		}
		if s.byID[id].Unread {
			unread = append(unread, id)
		} else {
			read = append(read, id)
		}
	}
	if len(read) > 0 {
		return read
	}
	return unread
}

// writeTargetFor returns the finding to write a state to, given the id of any finding in its chain.
func (s *records) writeTargetFor(id string) (target string, ok bool) {
	last := s.lastKnownOf(cmp.Or(s.byID[id].Root, id))
	switch {
	case len(last) == 0:
		return "", false
	case slices.Contains(last, id): // The chain has forked.
		return id, true
	}
	return slices.Min(last), true
}

// originalOf returns the nearest live finding that precedes a deleted copy, if the chain may now end with that finding.
// The state of that finding then decides whether the ticket stays open.
func (s *records) originalOf(id string) (original string, ok bool) {
	if s.hasLiveCopy(id) {
		return "", false
	}
	for _, ancestor := range s.ancestorsOf(id) {
		if s.hasRoot(ancestor) && s.byID[ancestor].isLive() {
			return ancestor, true
		}
	}
	return "", false
}

// abandonedTickets takes the ids of findings that have become hidden. It returns the roots of the tickets that may be
// open and that have no visible finding left to update them.
func (s *records) abandonedTickets(hiddenIDs []string) (roots []string) {
	isVisible := func(id string) bool { return !s.byID[id].isHidden() }
	for _, id := range hiddenIDs {
		root := cmp.Or(s.byID[id].Root, id)
		last := s.lastKnownOf(root)
		if slices.Contains(last, id) && !slices.ContainsFunc(last, isVisible) && s.byID[id].mayHaveOpenTicket() {
			roots = append(roots, root)
		}
	}
	slices.Sort(roots)
	return slices.Compact(roots)
}

// mayHaveOpenTicket reports whether a chain's ticket may be open, judging by the last state that the handler accepted.
// Call it on the latest finding in the chain.
func (r record) mayHaveOpenTicket() bool {
	if !r.Accepted {
		return r.MayHaveTicket || r.Root != "" // A copy inherits the ticket of its original.
	}
	lastAccepted := ptaas.Finding{State: r.State, PredecessorID: r.Predecessor}
	return lastAccepted.IsOutstanding() || r.State == ptaas.FindingStateCarriedOver
}
