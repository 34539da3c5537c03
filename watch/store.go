package watch

import (
	"context"
	"maps"
	"sync"
)

// Store saves the state of a [Watcher] as string keys and values, separately for each organization. The state consists
// of ids, finding states, hashes and checkpoints. It never contains a token or the text of a finding.
//
// A Watcher makes only one call of Load or Save at a time. Two Watchers can share a Store only if the Store also
// implements [Locker].
//
// [Watcher.Sync] also uses the special orgID "_order", under which it saves the ids and names of the organizations, and
// the order in which to visit them.
type Store interface {
	// Load returns all of an organization's entries, or no entries if nothing was ever saved. If it cannot read them,
	// it must return an error, because an empty result makes the watcher deliver every finding again.
	Load(ctx context.Context, orgID string) (map[string]string, error)
	// Save sets the given entries atomically, and leaves all other entries unchanged. An empty value deletes its key.
	Save(ctx context.Context, orgID string, entries map[string]string) error
}

// Locker is implemented by a [Store] that several watchers can share. A watcher holds an organization's lock during
// each pass, and uses the lock's context for its calls to the store and the handler.
//
// If you wrap such a store in your own type, that type must forward Lock. Otherwise every watcher delivers every
// change.
type Locker interface {
	// Lock waits until no other watcher holds the organization's lock, and takes it. If ctx ends first, Lock returns
	// the error of ctx. The returned lockCtx ends if the lock is lost.
	//
	// The lock must be kept until unlock is called, even if ctx ends, because a watcher saves its progress one last
	// time after it is stopped.
	Lock(ctx context.Context, orgID string) (lockCtx context.Context, unlock func(), err error)
}

// NewMemoryStore returns a store that keeps its entries in memory, so they are lost when the process exits. The store
// also implements [Locker].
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
