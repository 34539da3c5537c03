package webhook

import (
	"crypto/sha256"
	"sync"
)

// remembered is how many handled events a ledger keeps.
const remembered = 10_000

type progress int

const (
	unseen progress = iota
	inProgress
	handled
)

// ledger tracks events by a hash of their id, so that its size has a fixed bound.
type ledger struct {
	mu     sync.Mutex
	events map[[sha256.Size]byte]progress
	order  [][sha256.Size]byte // the handled events, oldest first
}

// begin returns an event's progress so far. If the event was unseen, it is now in progress and the caller must call
// end.
func (l *ledger) begin(id string) progress {
	key := sha256.Sum256([]byte(id))
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.events == nil {
		l.events = map[[sha256.Size]byte]progress{}
	}
	known := l.events[key]
	if known == unseen {
		l.events[key] = inProgress
	}
	return known
}

func (l *ledger) end(id string, ok bool) {
	key := sha256.Sum256([]byte(id))
	l.mu.Lock()
	defer l.mu.Unlock()
	if !ok {
		delete(l.events, key)
		return
	}
	l.events[key] = handled
	l.order = append(l.order, key)
	if len(l.order) > remembered {
		delete(l.events, l.order[0])
		l.order = l.order[1:]
	}
}
