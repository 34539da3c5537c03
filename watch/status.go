package watch

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// Status is what a [Watcher] knows of its own health.
type Status struct {
	// Orgs are in the order of their ids. There are none before the first pass.
	Orgs []OrgStatus
	// Err is what stops every organization: a failure to list them, or a handler that has
	// ignored its timeout.
	Err error
}

// OrgStatus is the health of one organization, as of this watcher's last pass over it.
type OrgStatus struct {
	ID, Name string
	// SyncedAt is when this watcher last caught up with the service, or zero. A finding that keeps
	// failing does not hold it back.
	SyncedAt time.Time
	// Findings is how many findings the watcher knows, including those that are pending or hidden.
	Findings int
	// Pending is how many findings have a change that the handler has yet to accept.
	Pending int
	// Hidden is how many findings the user has lost access to. Their tickets are no longer updated.
	Hidden int
	// Err holds the errors of the last pass, or says that the organization is no longer listed.
	Err error
}

// Status is for health checks and metrics. It does no I/O, and never waits for a pass.
func (w *Watcher) Status() Status {
	s := &w.status
	s.mu.Lock()
	defer s.mu.Unlock()
	orgs := slices.SortedFunc(maps.Values(s.orgs), func(a, b OrgStatus) int { return cmp.Compare(a.ID, b.ID) })
	for i, org := range orgs {
		if s.unlisted[org.ID] {
			orgs[i].Err = fmt.Errorf("watch: the organization %q is no longer listed", org.ID)
		}
	}
	return Status{Orgs: orgs, Err: errors.Join(s.listErr, w.deliverer.stuck())}
}

// statusBoard is where lists and passes leave their results for [Watcher.Status].
type statusBoard struct {
	mu       sync.Mutex
	orgs     map[string]OrgStatus
	unlisted map[string]bool
	listErr  error
}

// listed notes a list of the organizations, which is nil if it failed.
func (s *statusBoard) listed(orgs orgsByID, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if orgs == nil {
		s.listErr = err
		return
	}
	s.listErr, s.unlisted = nil, map[string]bool{}
	for id := range s.orgs {
		s.unlisted[id] = orgs[id].Org == nil
	}
	for id, org := range orgs {
		status := s.orgs[id]
		status.ID, status.Name = id, org.Name
		s.orgs[id] = status
	}
}

func (s *statusBoard) caughtUp(p *pass) {
	s.update(p, func(status *OrgStatus) { status.SyncedAt = time.Now() })
}

func (s *statusBoard) passEnded(p *pass) {
	s.update(p, func(status *OrgStatus) { status.Err = p.err })
}

// update changes the status of a pass's organization, and takes its counts if it has loaded them.
func (s *statusBoard) update(p *pass, change func(*OrgStatus)) {
	var counts OrgStatus
	if p.records != nil {
		counts = countFindings(p)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	status := s.orgs[p.job.org.ID]
	if p.records != nil {
		status.Findings, status.Pending, status.Hidden = counts.Findings, counts.Pending, counts.Hidden
	}
	change(&status)
	s.orgs[p.job.org.ID] = status
}

func countFindings(p *pass) (counts OrgStatus) {
	for _, r := range p.records.byID {
		switch {
		case r.Presence == deleted || !p.w.config.watches(r.Source):
			continue
		case r.Presence == hidden:
			counts.Hidden++
		case r.Pending || r.LacksAsset || r.LacksPentest:
			counts.Pending++
		}
		counts.Findings++
	}
	return counts
}
