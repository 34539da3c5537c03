package watch

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/ptaas/ptaas"
)

// Notify tells the watcher about an event, and returns nil at once. It fits webhook.NewHandler.
//
// [Watcher.Run] then makes a pass over the organization that owns the event's pentest, engagement or target,
// ahead of the other organizations. If the watcher does not know the owner, as for a new pentest or a comment,
// every organization gets a pass. Events that come close together share a pass.
//
// If the event names a finding that the watcher knows, the pass checks that finding. So it sees a deletion, or an
// edit that left updated_at alone. An event is only a hint, and does no harm if it is lost, repeated, late or forged.
func (w *Watcher) Notify(_ context.Context, e *ptaas.Event) error {
	var subject ptaas.EventSubject
	if e != nil {
		subject = e.Subject
	}
	if subject.ID != "" {
		w.hints.add(subject.ID)
	}
	hasOwner := w.wakeOwnerOf(subject)
	if !hasOwner {
		w.wake.ring()
	}
	return nil
}

// wakeOwnerOf wakes the organization that an event's subject belongs to, and reports whether one is known.
func (w *Watcher) wakeOwnerOf(subject ptaas.EventSubject) (found bool) {
	links := subject.Associations
	parentID := cmp.Or(links.PentestID, links.EngagementID, links.TargetID, subject.ID) // The subject may be a pentest.
	for key := range w.loops.Range {
		loop := key.(*orgLoop)
		parentIDs := loop.parentIDs.Load()
		if parentIDs != nil && (*parentIDs)[parentID] {
			loop.event.ring()
			found = true
		}
	}
	return found
}

// maxHints bounds the events that are remembered. An audit finds what the older ones were about.
const maxHints = 100_000

// hints are the ids of the findings that events have named. Each organization goes through them all in its
// next pass, and picks out its own.
type hints struct {
	mu      sync.Mutex
	ids     []string
	dropped int            // how many there were before ids
	taken   map[string]int // by organization, counting those that were dropped
}

func (h *hints) add(id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ids = append(h.ids, id)
	if len(h.ids) > maxHints {
		h.ids = h.ids[1:]
		h.dropped++
	}
}

// newFor returns the ids that an organization has not taken. Call taken once they are saved.
func (h *hints) newFor(orgID string) (ids []string, taken func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	end := h.dropped + len(h.ids)
	return slices.Clone(h.ids[max(0, h.taken[orgID]-h.dropped):]), func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.taken[orgID] = end
	}
}
