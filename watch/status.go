package watch

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ptaas/ptaas"
)

// Status is a snapshot of the progress of a [Watcher].
type Status struct {
	// Orgs is sorted by id. It is empty until the watcher has listed the organizations.
	Orgs []OrgStatus
	// Err is set if the organizations could not be listed, or if the handler is still running after its timeout.
	Err error
}

// OrgStatus is the state of one organization, as of this watcher's last pass over it.
type OrgStatus struct {
	ID, Name string
	// SyncedAt is when this watcher last finished reading the organization's new and changed findings, or zero if it
	// never has. A single finding that keeps failing does not hold SyncedAt back.
	SyncedAt time.Time
	// Findings is how many findings the watcher knows, including those that are pending or hidden.
	Findings int
	// Pending is how many findings have a change that the handler has not accepted yet.
	Pending int
	// Hidden is how many findings cannot be read, although there is no proof that they were deleted. Their tickets are
	// no longer updated. When findings become hidden, the watcher logs a warning with the RootIDs of the tickets that
	// may still be open.
	Hidden int
	// Err contains the errors of the last pass, or reports that the organization is no longer listed.
	Err error
}

// Status returns the watcher's progress, for metrics and dashboards. It does no I/O, and never waits for a pass. For
// alerts, use [Watcher.CheckHealth].
func (w *Watcher) Status() Status {
	s := &w.status
	s.mu.Lock()
	defer s.mu.Unlock()
	status := Status{Err: errors.Join(s.listing.cause, w.deliverer.stuck(0))}
	for _, id := range slices.Sorted(maps.Keys(s.orgs)) {
		org := s.orgs[id].OrgStatus
		if !s.orgs[id].unlistedSince.IsZero() {
			org.Err = fmt.Errorf("watch: organization %q is no longer listed", id)
		}
		status.Orgs = append(status.Orgs, org)
	}
	return status
}

// statusBoard collects the results of passes and of listing the organizations, for Status and CheckHealth to read.
type statusBoard struct {
	mu          sync.Mutex
	orgs        map[string]*orgState
	listing     streak
	noOrgsSince time.Time
	running     int // calls of Run and Sync
	idleSince   time.Time
	// errorHandlerDeadline is when the running call of the error handler counts as stuck, or zero.
	errorHandlerDeadline time.Time
}

type orgState struct {
	OrgStatus
	orgHealth
	org *ptaas.Org // as it was last listed
}

// start records that a call of Run or Sync has begun. Call stop when it ends.
func (s *statusBoard) start() (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running++
	s.idleSince = time.Time{}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.running--
		if s.running == 0 {
			s.idleSince = time.Now()
		}
	}
}

func (s *statusBoard) setErrorHandlerDeadline(deadline time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.errorHandlerDeadline = deadline
}

// knownOrgs returns every organization that has a status.
func (s *statusBoard) knownOrgs() (orgs []*ptaas.Org) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, state := range s.orgs {
		orgs = append(orgs, state.org)
	}
	return orgs
}

func (s *statusBoard) listFailed(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listing = s.listing.after(err)
}

// listed records a new list of the organizations, and forgets those that WithOrgs now excludes.
func (s *statusBoard) listed(orgs orgsByID, excluded []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listing = streak{}
	s.noOrgsSince = cmp.Or(s.noOrgsSince, time.Now())
	if len(orgs) > 0 {
		s.noOrgsSince = time.Time{}
	}
	for _, id := range excluded {
		delete(s.orgs, id)
	}
	for _, state := range s.orgs { // The next loop clears this for those that are listed.
		state.unlistedSince = cmp.Or(state.unlistedSince, time.Now())
	}
	for id, org := range orgs {
		state := s.orgs[id]
		if state == nil {
			state = &orgState{orgHealth: orgHealth{findings: map[string]streak{}}}
		}
		state.ID = id
		state.Name = org.Name
		state.org = org.Org
		state.unlistedSince = time.Time{}
		s.orgs[id] = state
	}
}

func (s *statusBoard) caughtUp(p *pass) {
	s.update(p, func(state *orgState) { state.SyncedAt = time.Now() })
}

// passEnded records the outcome of a pass. stopErr is the error that stopped the pass, if any, and wasStopped is true
// if the caller's context had ended.
func (s *statusBoard) passEnded(p *pass, wasStopped bool, stopErr error) {
	s.update(p, func(state *orgState) {
		state.Err = p.err
		state.notePass(p, wasStopped, stopErr)
	})
}

// update changes the state of a pass's organization. If the pass has loaded its records, update also refreshes the
// counts of findings.
func (s *statusBoard) update(p *pass, change func(*orgState)) {
	var counts OrgStatus
	if p.records != nil {
		counts = countFindings(p)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.orgs[p.job.org.ID]
	if state == nil { // WithOrgs has excluded it during the pass.
		return
	}
	if p.records != nil {
		state.Findings = counts.Findings
		state.Pending = counts.Pending
		state.Hidden = counts.Hidden
	}
	change(state)
}

func countFindings(p *pass) (counts OrgStatus) {
	for _, r := range p.records.byID {
		switch {
		case r.Presence == deleted || !p.w.config.watches(r.Source):
			continue
		case r.isHidden():
			counts.Hidden++
		case r.Pending || r.LacksAsset || r.LacksPentest:
			counts.Pending++
		}
		counts.Findings++
	}
	return counts
}
