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

// listedOrg is an organization, and the time of the list that had it, by both clocks.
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

// listOrgs returns the organizations to watch, or nil if they cannot be listed. An error can also
// come beside them. It updates the status.
func (w *Watcher) listOrgs(ctx context.Context) (orgsByID, error) {
	var orgs orgsByID
	err := contain(func() (err error) { // It calls the function of WithOrgs.
		orgs, err = w.fetchOrgs(ctx)
		return err
	})
	if orgs != nil || ctx.Err() == nil {
		w.status.listed(orgs, err)
	}
	return orgs, err
}

func (w *Watcher) fetchOrgs(ctx context.Context) (orgsByID, error) {
	var response ptaas.Response
	all, err := w.client.Orgs.List(nil).Collect(ctx, ptaas.WithResponse(&response))
	if err != nil {
		if err = fmt.Errorf("watch: listing the organizations: %w", err); len(all) == 0 {
			return nil, err
		}
	}
	date, dateErr := http.ParseTime(response.Header.Get("Date"))
	if len(all) > 0 && dateErr != nil {
		return nil, errors.New("watch: the response has no Date header, so there is no telling when an audit is due")
	}
	orgs := orgsByID{}
	for _, org := range all {
		switch {
		case w.config.orgs != nil && !w.config.orgs(org):
		case org.ID == "":
			err = errors.Join(err, fmt.Errorf("watch: the organization %q has no id", org.Name))
		default:
			orgs[org.ID] = listedOrg{org, date, time.Now()}
		}
	}
	return orgs, err
}
