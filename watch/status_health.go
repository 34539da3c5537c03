package watch

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// CheckHealth returns nil if the watcher is doing its job. It does no I/O. Otherwise its error names
// each of these troubles that has lasted for longer than grace, and wraps the cause:
//
//   - The organizations cannot be listed, or there is none to watch.
//   - An organization is no longer listed. That lasts until [WithOrgs] excludes it, or the process restarts.
//   - The passes over an organization fail, as for an audit, the store, or [ErrMassDeletion].
//   - A list of engagement or scanner findings can no longer be read, so its findings are hidden.
//   - A finding keeps failing. errors.As finds its [*FindingError].
//   - Every call of the handler fails, as when your tracker hangs.
//   - Neither Run nor Sync is running.
//   - A call of the handler or of the error handler has run past [WithHandlerTimeout].
//
// A failure lasts from its first time to its latest, with no success between, so a single one is never
// unhealthy. Nor is a long first import, or waiting for an organization that another replica holds.
//
// It knows only what this watcher has seen, so from cron, use the error of Sync. Use it for alerts, and
// not for restarts or load balancers: taking replicas away cures none of these, and loses webhooks.
func (w *Watcher) CheckHealth(grace time.Duration) error {
	s := &w.status
	s.mu.Lock()
	defer s.mu.Unlock()
	errs := []error{
		s.listing.check(grace, "the organizations cannot be listed"),
		checkSince(s.noOrgsSince, grace, "there has been no organization to watch"),
		checkSince(s.idleSince, grace, "neither Run nor Sync has been running"),
		checkSince(s.errorHandlerDeadline, grace, "the error handler has been stuck"),
		w.deliverer.stuck(grace),
		w.deliverer.keepsFailing(grace),
	}
	for _, id := range slices.Sorted(maps.Keys(s.orgs)) {
		errs = append(errs, s.orgs[id].checkHealth(grace))
	}
	return joinWorstFirst(errs)
}

// streak is a run of failures with no success between. The zero value has none.
type streak struct {
	first, latest time.Time
	cause         error
}

// after returns the streak after one more try, which has failed unless err is nil.
func (s streak) after(err error) streak {
	now := time.Now()
	switch {
	case err == nil:
		return streak{}
	case s.cause == nil:
		return streak{first: now, latest: now, cause: err}
	default:
		return streak{first: s.first, latest: now, cause: err}
	}
}

func (s streak) check(grace time.Duration, trouble string) error {
	lasted := s.latest.Sub(s.first)
	if lasted > max(grace, 0) {
		return fmt.Errorf("watch: for %v, %s: %w", lasted.Round(time.Second), trouble, s.cause)
	}
	return nil
}

// checkSince is for a trouble that lasts until now. A zero time means that there is none.
func checkSince(since time.Time, grace time.Duration, trouble string) error {
	if since.IsZero() || time.Since(since) <= grace {
		return nil
	}
	return fmt.Errorf("watch: for %v, %s", time.Since(since).Round(time.Second), trouble)
}

// orgHealth holds the troubles of one organization.
type orgHealth struct {
	unlistedSince time.Time
	passes        streak
	lostLists     [len(refusedKeys)]streak
	findings      map[string]streak // by id
}

func (o *orgState) checkHealth(grace time.Duration) error {
	name := fmt.Sprintf("the organization %q", o.ID)
	if !o.unlistedSince.IsZero() {
		return checkSince(o.unlistedSince, grace, name+" has not been listed")
	}
	var troubles problems
	troubles.add(o.passes.check(grace, "the passes over "+name+" have failed"))
	for source, lost := range o.lostLists {
		troubles.add(lost.check(grace, fmt.Sprintf("%s has lost its list of %v findings", name, Source(source))))
	}
	for _, id := range slices.Sorted(maps.Keys(o.findings)) {
		troubles.addRanked(o.findings[id].check(grace, "a finding of "+name+" has failed"))
	}
	return troubles.err()
}

// notePass learns from a pass. It is no success if it was stopped before its end, or has left an audit unfinished.
func (h *orgHealth) notePass(p *pass, wasStopped bool, stopErr error) {
	failure := errors.Join(p.problems.ofSteps...)
	if !wasStopped {
		failure = errors.Join(failure, stopErr)
	}
	hasFinished := stopErr == nil && p.records.audit == nil
	if failure != nil || hasFinished {
		h.passes = h.passes.after(failure)
	}
	for source, err := range p.listErrs {
		h.lostLists[source] = h.lostLists[source].after(err)
	}
	for _, err := range p.problems.ranked {
		if failed, ok := errors.AsType[*FindingError](err); ok {
			h.findings[failed.FindingID] = h.findings[failed.FindingID].after(failed)
		}
	}
	if p.records != nil { // Another replica may have delivered them.
		maps.DeleteFunc(h.findings, func(id string, _ streak) bool { return !p.records.byID[id].Pending })
	}
}
