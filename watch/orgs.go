package watch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/ptaas/ptaas"
)

// listedOrg is an organization, together with the time when it was listed. date is that time by the service's clock,
// and listedAt is that time by the local clock.
type listedOrg struct {
	*ptaas.Org
	date, listedAt time.Time
}

// serviceTime returns the time now by the service's clock.
func (o listedOrg) serviceTime() time.Time {
	return o.date.Add(time.Since(o.listedAt).Truncate(time.Second))
}

type orgsByID map[string]listedOrg

// ids returns the ids in a random order, so that none is always last.
func (orgs orgsByID) ids() []string { return shuffled(slices.Collect(maps.Keys(orgs))) }

// listOrgs returns the organizations to watch, or nil if they cannot be listed. It can return both organizations and an
// error. It also updates the status.
func (w *Watcher) listOrgs(ctx context.Context) (orgs orgsByID, err error) {
	var excluded []string
	err = contain(func() (err error) { // The WithOrgs callback may panic.
		all, err := w.fetchOrgs(ctx)
		if all != nil {
			w.lastOrgs.Store(&all)
			orgs, excluded = w.filterOrgs(all)
		}
		return err
	})
	switch {
	case orgs != nil:
		w.status.listed(orgs, excluded)
	case ctx.Err() == nil:
		w.status.listFailed(err)
	}
	if len(orgs) == 0 && err == nil {
		w.config.log().WarnContext(ctx, "watch: there is no organization to watch, because WithOrgs excludes them all")
	}
	return orgs, err
}

var errNotWatched = fmt.Errorf("%w: %w among the watched findings and organizations", ptaas.ErrInvalid, ptaas.ErrNotFound)

// knownOrg returns an organization from the latest list, or nil if it is not in that list. It makes no request. It
// returns errNotWatched if WithOrgs excludes the organization.
func (w *Watcher) knownOrg(id string) (*ptaas.Org, error) {
	orgs := w.lastOrgs.Load()
	if orgs == nil {
		return nil, nil
	}
	org, isListed := (*orgs)[id]
	if !isListed {
		return nil, nil
	}
	err := contain(func() error {
		if !w.config.includes(org.Org) {
			return errNotWatched
		}
		return nil
	})
	return org.Org, err
}

// freshOrg returns an organization from a new list, or errNotWatched.
func (w *Watcher) freshOrg(ctx context.Context, id string) (*ptaas.Org, error) {
	orgs, err := w.listOrgs(ctx)
	if orgs == nil {
		return nil, retryable{err}
	}
	org, isWatched := orgs[id]
	if !isWatched {
		return nil, errNotWatched
	}
	return org.Org, nil
}

// filterOrgs returns the organizations that WithOrgs includes, and the ids of those that it excludes. It also calls the
// WithOrgs callback for organizations that are no longer listed, because those are reported as a problem unless they
// are excluded.
func (w *Watcher) filterOrgs(all orgsByID) (included orgsByID, excluded []string) {
	included = orgsByID{}
	for id, org := range all {
		if w.config.includes(org.Org) {
			included[id] = org
		} else {
			excluded = append(excluded, id)
		}
	}
	for _, org := range w.status.knownOrgs() {
		if _, isListed := all[org.ID]; !isListed && !w.config.includes(org) {
			excluded = append(excluded, org.ID)
		}
	}
	return included, excluded
}

func (w *Watcher) fetchOrgs(ctx context.Context) (orgsByID, error) {
	var response ptaas.Response
	all, err := w.client.Orgs.List(nil).Collect(ctx, ptaas.WithResponse(&response))
	if err != nil {
		err = fmt.Errorf("watch: listing the organizations: %w", err)
		if len(all) == 0 {
			return nil, err
		}
	}
	if len(all) == 0 {
		return orgsByID{}, errors.New("watch: the API token has access to no organization, so no tickets are updated")
	}
	date, dateErr := http.ParseTime(response.Header.Get("Date"))
	if dateErr != nil {
		return nil, errors.New("watch: the list of organizations has no valid Date header, which is needed to schedule audits")
	}
	orgs := orgsByID{}
	for _, org := range all {
		if org.ID != "" {
			orgs[org.ID] = listedOrg{Org: org, date: date, listedAt: time.Now()}
		} else {
			err = errors.Join(err, fmt.Errorf("watch: the organization named %q has no id", org.Name))
		}
	}
	return orgs, err
}
