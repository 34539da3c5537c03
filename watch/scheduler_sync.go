package watch

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"time"
)

// Sync makes one pass over every organization. It goes on past what fails, and returns those
// errors joined. Each call retries the findings that failed before.
//
// If ctx ends first, the progress is saved, and the next call goes on from there. It starts with
// the organizations that were not reached. If another watcher holds an organization, Sync waits.
func (w *Watcher) Sync(ctx context.Context) error {
	orgs, listErr := w.listOrgs(ctx)
	s := newScheduler(func(ctx context.Context, t *turn) outcome { return w.makePass(ctx, t, 0) }, nil)
	order := w.loadOrder(ctx, orgs.ids())
	for _, id := range order {
		s.add(&turn{org: orgs[id]})
	}

	var outcomes []outcome
	for len(s.waiting)+len(s.running) > 0 && ctx.Err() == nil {
		next := s.dispatch(ctx, time.Now(), func(*turn) bool { return true })
		select {
		case o := <-s.done:
			s.finish(o)
			if outcomes = append(outcomes, o); o.gaveWay {
				s.add(&turn{org: o.turn.org, resumed: true, lastTry: o.turn.lastTry})
			}
		case <-alarm(next):
		case <-ctx.Done():
		}
	}
	errs := []error{listErr}
	if len(s.waiting) > 0 {
		errs = append(errs, ctx.Err())
	}
	outcomes = append(outcomes, s.drain()...)
	for _, o := range outcomes {
		errs = append(errs, o.err)
	}
	w.saveOrder(ctx, order, outcomes)
	return joinWorstFirst(errs)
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
	if err == nil && entries[orderKey] != "" {
		err = json.Unmarshal([]byte(entries[orderKey]), &saved)
	}
	if err != nil {
		w.config.logger.WarnContext(ctx, "watch: cannot load the order of the organizations", "error", err)
	}
	places := make(map[string]int, len(saved))
	for i, id := range saved {
		places[id] = i + 1
	}
	slices.SortStableFunc(ids, func(a, b string) int { return places[a] - places[b] })
	return ids
}

// saveOrder saves the order for the next Sync, unless every organization caught up.
func (w *Watcher) saveOrder(ctx context.Context, order []string, outcomes []outcome) {
	next, isComplete := nextOrder(order, outcomes)
	if isComplete || len(order) <= newPassesAtOnce {
		return
	}
	ctx, cancel := outliving(ctx)
	defer cancel()
	if err := w.storage.save(ctx, orderOrgID, map[string]string{orderKey: encode(next)}); err != nil {
		w.config.logger.WarnContext(ctx, "watch: cannot save the order of the organizations", "error", err)
	}
}

// nextOrder puts first the organizations that had no pass, then those that did not catch up, and
// then the rest. The second group is shuffled, so that some which always hang cannot starve the others.
func nextOrder(order []string, outcomes []outcome) (next []string, isComplete bool) {
	caughtUp := map[string]bool{}
	for _, o := range outcomes {
		caughtUp[o.turn.org.ID] = caughtUp[o.turn.org.ID] || o.caughtUp
	}
	var unreached, behind, current []string
	for _, id := range order {
		switch isCurrent, hadPass := caughtUp[id]; {
		case !hadPass:
			unreached = append(unreached, id)
		case !isCurrent:
			behind = append(behind, id)
		default:
			current = append(current, id)
		}
	}
	return slices.Concat(unreached, shuffled(behind), current), len(current) == len(order)
}

func shuffled(ids []string) []string {
	rand.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] }) //nolint:gosec // The order needs no secrecy.
	return ids
}
