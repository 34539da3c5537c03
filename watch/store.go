package watch

import (
	"context"
	"maps"
	"sync"
)

// Store keeps what a [Watcher] knows, as text under keys, for each organization. That is ids,
// states, hashes and checkpoints: no token, and no text of a finding. A Watcher makes one call
// at a time, and two Watchers must not share a Store.
type Store interface {
	// Load returns all of an organization's entries, or none if nothing was ever saved. If it
	// cannot, it must return an error: a store that looks empty announces every finding again.
	Load(ctx context.Context, orgID string) (map[string]string, error)
	// Save sets the given entries, all or none of them, and leaves the others alone. An empty
	// value deletes its key.
	Save(ctx context.Context, orgID string, entries map[string]string) error
}

// NewMemoryStore returns a store that lasts as long as the process.
func NewMemoryStore() Store { return &memoryStore{orgs: map[string]map[string]string{}} }

type memoryStore struct {
	mu   sync.Mutex
	orgs map[string]map[string]string
}

func (s *memoryStore) Load(_ context.Context, orgID string) (map[string]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.orgs[orgID]), nil
}

func (s *memoryStore) Save(_ context.Context, orgID string, entries map[string]string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.orgs[orgID] == nil {
		s.orgs[orgID] = map[string]string{}
	}
	for key, value := range entries {
		if value == "" {
			delete(s.orgs[orgID], key)
		} else {
			s.orgs[orgID][key] = value
		}
	}
	return nil
}
