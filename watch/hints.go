package watch

import (
	"slices"
	"sync"
)

// maxHints bounds the events that are remembered. An audit finds what the older ones were about.
const maxHints = 100_000

// hints are the ids of the findings that events have named. An event names no organization, so
// each organization goes through them all, at its own pace.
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
