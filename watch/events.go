package watch

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/ptaas/ptaas"
)

// Notify tells the watcher about a webhook event, and returns nil immediately. You can pass it directly to
// webhook.NewHandler.
//
// [Watcher.Run] then makes a pass over the organization that owns the event's pentest, engagement or target, ahead of
// the other organizations. If the watcher does not know the owner, for example because the event is about a new pentest
// or a comment, every organization gets a pass. Events that arrive close together share one pass.
//
// If the event names a finding that the watcher knows, the pass reads that finding again. That reveals a deletion, or
// an edit that did not change updated_at. The watcher treats an event only as a hint to look at the service, so a lost,
// repeated, late or forged event does no harm.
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

// wakeOwnerOf wakes the organization that an event's subject belongs to, and reports whether it found the owner.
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

// maxHints limits how many events are remembered. If older events are dropped, an audit still finds their changes.
const maxHints = 100_000

// hints contains the ids of the findings that events have named. The list is shared: each organization reads the new
// ids in its next pass, and picks out its own findings.
type hints struct {
	mu      sync.Mutex
	ids     []string
	dropped int            // how many ids have been dropped from the front of the list
	taken   map[string]int // how many ids each organization has read, including dropped ids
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

// newFor returns the ids that an organization has not read yet. Call taken after saving them, so that they are not
// returned again.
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
