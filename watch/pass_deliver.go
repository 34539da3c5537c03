package watch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"
)

// A crash repeats the changes that were delivered since the last save. To keep those few, a
// pass saves after deliveriesPerSave changes, or after maxUnsaved if the handler is slow.
const deliveriesPerSave, maxUnsaved = 100, time.Second

// retryRule says whether a version that has failed before is to be delivered now.
type retryRule func(version) bool

// retryIfDue is the rule for a finding that was asked for by itself.
func (p *pass) retryIfDue(v version) bool { return p.mayRetry(p.records.byID[v.ID]) }

// keepForRetry is the rule that leaves the retry to a later step of the pass. To bound memory, it keeps
// only about a page of findings for that, and retries any more at once.
func (p *pass) keepForRetry(v version) bool {
	const maxKept = 1000
	if len(p.alreadyRead) >= maxKept {
		return p.retryIfDue(v)
	}
	p.alreadyRead[v.ID] = v
	return false
}

// isRetry reports whether this very version has been tried before. A new one is delivered at once.
func (p *pass) isRetry(v version) bool { return p.records.byID[v.ID].FailedHash == v.hash }

// offer delivers those of the findings that the handler needs.
func (p *pass) offer(ctx context.Context, versions []version, retriesNow retryRule) error {
	return p.deliverVersions(ctx, p.absorb(versions, retriesNow))
}

// absorb passes findings that were just read to the records, and returns those to deliver now.
func (p *pass) absorb(versions []version, retriesNow retryRule) []version {
	versions = slices.DeleteFunc(versions, func(v version) bool {
		if v.ID == "" {
			p.problems.addRanked(errors.New("a finding has no id, and cannot be delivered"))
		}
		delete(p.alreadyRead, v.ID)
		return v.ID == ""
	})
	p.assets.mayBeStale, p.pentests.mayBeStale = true, true
	return slices.DeleteFunc(p.records.absorb(versions), func(v version) bool { return p.isRetry(v) && !retriesNow(v) })
}

// delivery is a change, with what to note once the handler has accepted it.
type delivery struct {
	change   Change
	hash     string
	accepted func()
}

// deliverVersions delivers versions with their assets and pentests.
func (p *pass) deliverVersions(ctx context.Context, versions []version) error {
	deliveries := make([]delivery, len(versions))
	for i, v := range versions {
		p.foundChanges = true // Set before addParents, so that its lists are not paced.
		change := p.records.changeOf(v)
		lacksAsset, lacksPentest := p.addParents(ctx, &change)
		deliveries[i] = delivery{change, v.hash, func() { p.records.accepted(v, lacksAsset, lacksPentest) }}
	}
	return p.deliver(ctx, deliveries)
}

// deliver saves that the changes are about to be delivered, calls the handler for each, and saves
// which calls succeeded.
func (p *pass) deliver(ctx context.Context, deliveries []delivery) error {
	if len(deliveries) == 0 {
		return ctx.Err()
	}
	for _, d := range deliveries {
		p.records.aboutToDeliver(d.change)
	}
	if err := p.save(ctx); err != nil {
		return err
	}
	unsaved, savedAt := 0, time.Now()
	for i, d := range deliveries {
		began := time.Now()
		p.callHandler(ctx, d)
		p.stepTime.delivering += time.Since(began)
		if unsaved++; unsaved == deliveriesPerSave || time.Since(savedAt) >= maxUnsaved || i == len(deliveries)-1 {
			if err := p.save(ctx); err != nil {
				return err
			}
			unsaved, savedAt = 0, time.Now()
		}
		// Only the handler's time counts here, because the next pass has to read the page again.
		if err := cmp.Or(ctx.Err(), p.yieldAfter(p.stepTime.delivering)); err != nil {
			for _, left := range deliveries[i+1:] {
				p.checked[left.change.ID] = true // So no later step asks for it by itself.
			}
			return err
		}
	}
	return nil
}

// callHandler delivers one change, and notes the outcome.
func (p *pass) callHandler(ctx context.Context, d delivery) {
	p.foundChanges, d.change.Org = true, p.job.org.Org
	switch err := p.w.deliverer.deliver(ctx, d.change, p.records.byID[d.change.ID].Attempts); {
	case err == nil:
		d.accepted()
	case errors.Is(err, errNotCalled):
	case errors.Is(context.Cause(ctx), context.DeadlineExceeded) || ctx.Err() == nil:
		// A call that uses up the deadline counts too, or a finding that always does would go unseen.
		p.fail(d.change.ID, d.hash, err)
	default:
		p.records.interrupted(d.change.ID, d.hash)
	}
}
