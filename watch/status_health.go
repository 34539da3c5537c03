package watch

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// CheckHealth returns nil if the watcher is healthy. It does no I/O. Otherwise it returns an error that names each of
// the following problems that has lasted longer than grace, and wraps their causes:
//
//   - The organizations cannot be listed, or there is no organization to watch.
//   - An organization is no longer listed. This is reported until [WithOrgs] excludes the organization, or the process
//     restarts.
//   - The passes over an organization fail, for example because of a failed audit, the store, or [ErrMassDeletion].
//   - A list of engagement or scanner findings can no longer be read, so its findings are hidden.
//   - A finding keeps failing. Use errors.As to get its [*FindingError].
//   - Every call of the handler fails, for example because your tracker hangs.
//   - Neither Run nor Sync is running.
//   - A call of the handler or of the error handler is still running after the timeout of [WithHandlerTimeout].
//
// The duration of a failure is measured from its first occurrence to its latest, with no success in between. So a
// single failure never makes the watcher unhealthy. Neither does a long first import, or waiting for an organization
// that another replica has locked.
//
// CheckHealth knows only what this Watcher has seen, so in a cron job, check the error of Sync instead. Use CheckHealth
// for alerts, and not to trigger restarts or as a load balancer's health check. Removing a replica fixes none of these
// problems, and loses webhook events.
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

// streak is a series of consecutive failures. The zero value means that there are no failures.
type streak struct {
	first, latest time.Time
	cause         error
}

// after returns the streak after one more attempt. A nil err means success, which resets the streak.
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

func (s streak) check(grace time.Duration, problem string) error {
	lasted := s.latest.Sub(s.first)
	if lasted > max(grace, 0) {
		return fmt.Errorf("watch: for %v, %s: %w", lasted.Round(time.Second), problem, s.cause)
	}
	return nil
}

// checkSince returns an error if a problem that is still ongoing began more than grace ago. A zero since means that
// there is no problem.
func checkSince(since time.Time, grace time.Duration, problem string) error {
	if since.IsZero() || time.Since(since) <= grace {
		return nil
	}
	return fmt.Errorf("watch: for %v, %s", time.Since(since).Round(time.Second), problem)
}

// orgHealth tracks the ongoing problems of one organization.
type orgHealth struct {
	unlistedSince time.Time
	passes        streak
	lostLists     [len(massDeletionKeys)]streak
	findings      map[string]streak // by id
}

func (o *orgState) checkHealth(grace time.Duration) error {
	name := fmt.Sprintf("organization %q", o.ID)
	if !o.unlistedSince.IsZero() {
		return checkSince(o.unlistedSince, grace, name+" has not been listed")
	}
	var found problems
	found.add(o.passes.check(grace, "the passes over "+name+" have failed"))
	for source, lost := range o.lostLists {
		found.add(lost.check(grace, fmt.Sprintf("%s has lost access to its %v findings", name, Source(source))))
	}
	for _, id := range slices.Sorted(maps.Keys(o.findings)) {
		found.addRanked(o.findings[id].check(grace, "a finding of "+name+" has kept failing"))
	}
	return found.err()
}

// notePass updates the streaks after a pass. A pass that was stopped early, or that left an audit unfinished, does not
// count as a success.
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
