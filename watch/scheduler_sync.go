package watch

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/ptaas/ptaas"
)

// Sync makes one pass over every organization. It goes on past what fails, and returns those
// errors joined. Each call retries the findings that failed before.
//
// If ctx ends first, the progress is saved, and the next call goes on from there. It starts with
// the organizations that were not reached. If another watcher holds an organization, Sync waits.
func (w *Watcher) Sync(ctx context.Context) error {
	defer w.status.start()()
	orgs, listErr := w.listOrgs(ctx)
	order := w.loadOrder(ctx, orgs.ids())
	outcomes, stopErr := w.passOverEach(ctx, orgs, order)
	w.saveOrder(ctx, order, outcomes)

	errs := []error{listErr, stopErr}
	for _, id := range order {
		for _, o := range outcomes[id] {
			errs = append(errs, o.err)
		}
	}
	return withCause(ctx, joinWorstFirst(errs))
}

// passOverEach starts the passes in order, and returns their outcomes by organization. One that yields
// goes to the back of the queue. The error is that of ctx, if it ended before all had started.
func (w *Watcher) passOverEach(ctx context.Context, orgs orgsByID, order []string) (outcomes map[string][]outcome, err error) {
	type ended struct {
		job     job
		outcome outcome
	}
	slots := newSlots()
	queue := make(chan job, len(order))
	done := make(chan ended, len(order))
	for _, id := range order {
		queue <- job{org: orgs[id], pace: func(context.Context) {}, mustYield: slots.areCrowded}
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

// The order of the organizations is stored as one entry, beside their records. It only makes Sync
// fair, so a failure to load or save it is a warning, and leaves the order to chance.
const orderOrgID, orderKey = "_order", "order"

// loadOrder sorts organizations as the last Sync that was cut short left them. New ones come first.
func (w *Watcher) loadOrder(ctx context.Context, ids []string) []string {
	if len(ids) <= newPassesAtOnce {
		return ids
	}
	entries, err := w.storage.load(ctx, orderOrgID)
	var saved []string
	if entries[orderKey] != "" {
		err = json.Unmarshal([]byte(entries[orderKey]), &saved)
	}
	if err != nil {
		w.config.log().WarnContext(ctx, "watch: cannot load the order of the organizations", "error", err)
	}
	places := make(map[string]int, len(saved))
	for i, id := range saved {
		places[id] = i + 1
	}
	slices.SortStableFunc(ids, func(a, b string) int { return places[a] - places[b] })
	return ids
}

// saveOrder saves the order for the next Sync, unless every organization caught up.
func (w *Watcher) saveOrder(ctx context.Context, order []string, outcomes map[string][]outcome) {
	next, isComplete := nextOrder(order, outcomes)
	if isComplete || len(order) <= newPassesAtOnce {
		return
	}
	ctx, cancel := outliving(ctx)
	defer cancel()
	if err := w.storage.save(ctx, orderOrgID, map[string]string{orderKey: encode(next)}); err != nil {
		w.config.log().WarnContext(ctx, "watch: cannot save the order of the organizations", "error", err)
	}
}

// nextOrder puts first the organizations that had no pass, then those that did not catch up, and
// then the rest. The second group is shuffled, so that some which always hang cannot starve the others.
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

// hadAChance is false for a pass that found nothing because the client's rate limit had no request left for it.
func (o outcome) hadAChance() bool {
	wasNeverSent := errors.Is(o.err, ptaas.ErrRateLimited) && !errors.As(o.err, new(*ptaas.APIError))
	return o.foundChanges || !wasNeverSent
}

func shuffled(ids []string) []string {
	rand.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	return ids
}
