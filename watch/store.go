package watch

import (
	"context"
	"maps"
	"sync"
)

// Store keeps what a [Watcher] knows, as text under keys, for each organization. That is ids,
// states, hashes and checkpoints: no token, and no text of a finding. A Watcher makes one call
// at a time. Two Watchers can share a Store only if it is also a [Locker].
//
// [Watcher.Sync] also uses the orgID "_order", for the ids, names and order of the organizations.
type Store interface {
	// Load returns all of an organization's entries, or none if nothing was ever saved. If it
	// cannot, it must return an error: a store that looks empty has every finding delivered again.
	Load(ctx context.Context, orgID string) (map[string]string, error)
	// Save sets the given entries, all or none of them, and leaves the others alone. An empty
	// value deletes its key.
	Save(ctx context.Context, orgID string, entries map[string]string) error
}

// Locker is implemented by a [Store] that several watchers can share. A watcher holds an
// organization's lock for each pass, and gives its context to the store and to the handler. A type that
// wraps such a store must pass Lock on, or the watchers will deliver each change once each.
type Locker interface {
	// Lock waits until no other watcher holds the organization, or returns the error of ctx if
	// that ends first. lockCtx ends if the lock is lost. The lock is kept until unlock is
	// called, also if ctx ends, because a watcher saves once more when it is stopped.
	Lock(ctx context.Context, orgID string) (lockCtx context.Context, unlock func(), err error)
}

// NewMemoryStore returns a store that lasts as long as the process. It is also a [Locker].
func NewMemoryStore() Store { return &memoryStore{orgs: map[string]map[string]string{}} }

type memoryStore struct {
	orgLocks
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
