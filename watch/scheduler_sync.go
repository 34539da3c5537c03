package watch

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/ptaas/ptaas"
)

// Sync makes one pass over every organization, and then returns. If an organization, a page or a request fails, Sync
// continues with the rest, and returns all the errors joined. Every call retries the findings that failed before.
//
// If ctx ends first, Sync saves its progress. The next call continues from there, starting with the organizations that
// this call did not reach. If another watcher holds an organization's lock, Sync waits for it.
//
// Sync returns an error if the API token cannot see any organization. If the token has lost access to only some
// organizations, the first Sync that notices returns an error that names them, unless [WithOrgs] excludes them.
func (w *Watcher) Sync(ctx context.Context) error {
	defer w.status.start()()
	orgs, listErr := w.listOrgs(ctx)
	if orgs == nil {
		return withCause(ctx, listErr)
	}
	stored := w.loadShared(ctx)
	updates := map[string]string{}
	if listErr == nil { // Otherwise an organization may be absent only because its id was unreadable.
		listErr = contain(func() error { return w.findLostOrgs(stored, updates) }) // The WithOrgs callback may panic.
	}

	order := w.sortedAsSaved(ctx, orgs.ids(), stored[orderKey])
	outcomes, stopErr := w.passOverEach(ctx, orgs, order)
	next, isComplete := nextOrder(order, outcomes)
	if !isComplete && len(order) > newPassesAtOnce {
		updates[orderKey] = encode(next)
	}
	w.saveShared(ctx, updates)

	errs := []error{listErr, stopErr}
	for _, id := range order {
		for _, o := range outcomes[id] {
			errs = append(errs, o.err)
		}
	}
	return withCause(ctx, joinWorstFirst(errs))
}

// passOverEach starts the passes in order, and returns their outcomes by organization. An organization whose pass
// yields goes to the back of the queue. If ctx ends before all the passes have started, passOverEach also returns the
// error of ctx.
func (w *Watcher) passOverEach(ctx context.Context, orgs orgsByID, order []string) (outcomes map[string][]outcome, err error) {
	type ended struct {
		job     job
		outcome outcome
	}
	slots := newSlots()
	queue := make(chan job, len(order))
	done := make(chan ended, len(order))
	auditPeriod := period(w.config.fullPassEvery / 10 * 9) // A nightly job does not start at the same second each night.
	for _, id := range order {
		queue <- job{org: orgs[id], pace: func(context.Context) {}, mustYield: slots.areCrowded, auditPeriod: auditPeriod}
	}
	outcomes = map[string][]outcome{}
	for left := len(order); left > 0; {
		select {
		case j := <-queue:
			release, slotErr := slots.take(ctx)
			if slotErr != nil {
				err = slotErr
				left--
				continue
			}
			go func() {
				defer release()
				done <- ended{j, w.makePass(ctx, j)}
			}()
		case e := <-done:
			outcomes[e.job.org.ID] = append(outcomes[e.job.org.ID], e.outcome)
			if e.outcome.yielded {
				e.job.resumes = &e.outcome
				queue <- e.job
			} else {
				left--
			}
		}
	}
	return outcomes, err
}

// sharedOrgID is the orgID under which Sync stores what it knows about the organizations as a whole: their order, and
// the rosters of orgs_lost.go. Delivering changes does not depend on those, so a failure to load or save them is only
// logged as a warning.
const sharedOrgID, orderKey = "_order", "order"

func (w *Watcher) loadShared(ctx context.Context) (entries map[string]string) {
	err := contain(func() (err error) {
		entries, err = w.storage.load(ctx, sharedOrgID)
		return err
	})
	if err != nil && ctx.Err() == nil {
		w.config.log().WarnContext(ctx, "watch: cannot load the order of the organizations", "error", err)
	}
	return entries
}

func (w *Watcher) saveShared(ctx context.Context, entries map[string]string) {
	if len(entries) == 0 {
		return
	}
	ctx, cancel := outliving(ctx)
	defer cancel()
	if err := contain(func() error { return w.storage.save(ctx, sharedOrgID, entries) }); err != nil {
		w.config.log().WarnContext(ctx, "watch: cannot save the order of the organizations", "error", err)
	}
}

// sortedAsSaved sorts organizations into the order that the last incomplete Sync saved. New organizations come first.
func (w *Watcher) sortedAsSaved(ctx context.Context, ids []string, savedOrder string) []string {
	if len(ids) <= newPassesAtOnce || savedOrder == "" {
		return ids
	}
	var saved []string
	if err := json.Unmarshal([]byte(savedOrder), &saved); err != nil {
		w.config.log().WarnContext(ctx, "watch: cannot load the order of the organizations", "error", err)
	}
	places := make(map[string]int, len(saved))
	for i, id := range saved {
		places[id] = i + 1
	}
	slices.SortStableFunc(ids, func(a, b string) int { return places[a] - places[b] })
	return ids
}

// nextOrder returns the order for the next Sync: first the organizations that had no pass, then those that did not
// catch up, and then the rest. The second group is shuffled, so that organizations that always hang cannot starve the
// others.
func nextOrder(order []string, outcomes map[string][]outcome) (next []string, isComplete bool) {
	var unreached, behind, current []string
	for _, id := range order {
		switch {
		case slices.ContainsFunc(outcomes[id], func(o outcome) bool { return o.caughtUp }):
			current = append(current, id)
		case slices.ContainsFunc(outcomes[id], outcome.hadAChance):
			behind = append(behind, id)
		default:
			unreached = append(unreached, id)
		}
	}
	return slices.Concat(unreached, shuffled(behind), current), len(current) == len(order)
}

// hadAChance is false if the pass found nothing because the client's own rate limiter did not let it send a request.
func (o outcome) hadAChance() bool {
	wasNeverSent := errors.Is(o.err, ptaas.ErrRateLimited) && !errors.As(o.err, new(*ptaas.APIError))
	return o.foundChanges || !wasNeverSent
}

func shuffled(ids []string) []string {
	rand.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	return ids
}
