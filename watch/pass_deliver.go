package watch

import (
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

// keepForRetry is the rule that leaves the retry to a later step of the pass.
func (p *pass) keepForRetry(v version) bool {
	p.inHand[v.ID] = v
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
			p.problems.addOfFinding(errors.New("a finding has no id, and cannot be delivered"))
		}
		delete(p.inHand, v.ID)
		return v.ID == ""
	})
	p.assets.mayBeStale, p.pentests.mayBeStale = true, true
	return slices.DeleteFunc(p.records.absorb(versions), func(v version) bool { return p.isRetry(v) && !retriesNow(v) })
}

// parcel is a change, with what to note once the handler has accepted it.
type parcel struct {
	change   Change
	hash     string
	accepted func()
}

// deliverVersions delivers versions with their assets and pentests.
func (p *pass) deliverVersions(ctx context.Context, versions []version) error {
	parcels := make([]parcel, len(versions))
	for i, v := range versions {
		p.calledHandler = true
		change := p.records.changeOf(v)
		lacksAsset, lacksPentest := p.addParents(ctx, &change)
		parcels[i] = parcel{change, v.hash, func() { p.records.accepted(v, lacksAsset, lacksPentest) }}
	}
	return p.deliver(ctx, parcels)
}

// deliver saves that the changes are about to be delivered, calls the handler for each, and saves
// which calls succeeded.
func (p *pass) deliver(ctx context.Context, parcels []parcel) error {
	if len(parcels) == 0 {
		return ctx.Err()
	}
	for _, parcel := range parcels {
		p.records.aboutToDeliver(parcel.change)
	}
	if err := p.save(ctx); err != nil {
		return err
	}
	unsaved, savedAt := 0, time.Now()
	for i, parcel := range parcels {
		p.callHandler(ctx, parcel)
		if unsaved++; unsaved == deliveriesPerSave || time.Since(savedAt) >= maxUnsaved || i == len(parcels)-1 {
			if err := p.save(ctx); err != nil {
				return err
			}
			unsaved, savedAt = 0, time.Now()
		}
		if err := p.giveWay(ctx); err != nil {
			return err
		}
	}
	return nil
}

// callHandler delivers one change, and notes the outcome.
func (p *pass) callHandler(ctx context.Context, parcel parcel) {
	p.calledHandler, parcel.change.Org = true, p.org
	switch err := p.w.delivery.deliver(ctx, parcel.change, p.records.byID[parcel.change.ID].Attempts); {
	case err == nil:
		parcel.accepted()
	case errors.Is(err, errNotCalled):
	case errors.Is(context.Cause(ctx), context.DeadlineExceeded) || ctx.Err() == nil:
		// A call that uses up the deadline counts too, or a finding that always does would go unseen.
		p.fail(parcel.change.ID, parcel.hash, err)
	default:
		p.records.interrupted(parcel.change.ID, parcel.hash)
	}
}
