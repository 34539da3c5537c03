package watch

import (
	"context"
	"errors"
	"time"
)

// After a crash, the changes that were delivered since the last save are delivered again. To limit how many, a pass
// saves after every deliveriesPerSave changes, or after maxUnsaved if the handler is slow.
const (
	deliveriesPerSave = 100
	maxUnsaved        = time.Second
)

// retryRule reports whether a version that has failed before should be delivered now. If not, the rule may keep the
// version in alreadyRead for the retry step.
type retryRule func(version) bool

// retryIfDue is the retryRule for a finding that was fetched individually.
func (p *pass) retryIfDue(v version) bool { return p.mayRetry(p.records.byID[v.ID]) }

// keepForRetry is the retryRule that leaves the retry to a later step of the pass. To limit memory use, it keeps only
// about one page of findings, and falls back to retryIfDue for the rest.
func (p *pass) keepForRetry(v version) bool {
	const maxKept = 1000
	if len(p.alreadyRead) >= maxKept {
		return p.retryIfDue(v)
	}
	p.alreadyRead[v.ID] = v
	return false
}

// isRetry reports whether this exact version has been tried before. A new version is delivered without any backoff.
func (p *pass) isRetry(v version) bool { return p.records.byID[v.ID].FailedHash == v.hash }

// offer delivers the versions that the handler does not have yet.
func (p *pass) offer(ctx context.Context, versions []version, retriesNow retryRule) error {
	return p.deliverVersions(ctx, p.absorb(versions, retriesNow))
}

// absorb passes findings that were just read to the records, and returns those to deliver now.
func (p *pass) absorb(versions []version, retriesNow retryRule) []version {
	var withIDs []version
	for _, v := range versions {
		if v.ID == "" {
			p.problems.addRanked(errors.New("the service returned a finding that has no id, so it cannot be delivered"))
			continue
		}
		delete(p.alreadyRead, v.ID) // This version is newer than any that was kept.
		withIDs = append(withIDs, v)
	}
	p.assets.mayBeStale = true
	p.pentests.mayBeStale = true

	var deliverNow []version
	for _, v := range p.records.absorb(withIDs) {
		if !p.isRetry(v) || retriesNow(v) {
			deliverNow = append(deliverNow, v)
		}
	}
	return deliverNow
}

// delivery is a change, together with a callback that updates the records once the handler has accepted it.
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
		accepted := func() { p.records.accepted(v, lacksAsset, lacksPentest) }
		deliveries[i] = delivery{change: change, hash: v.hash, accepted: accepted}
	}
	return p.deliver(ctx, deliveries)
}

// deliver saves the findings as pending, calls the handler for each change, and saves which calls succeeded.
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
	unsaved := 0
	savedAt := time.Now()
	for i, d := range deliveries {
		began := time.Now()
		p.callHandler(ctx, d)
		p.stepTime.delivering += time.Since(began)
		unsaved++
		isLast := i == len(deliveries)-1
		if isLast || unsaved == deliveriesPerSave || time.Since(savedAt) >= maxUnsaved {
			if err := p.save(ctx); err != nil {
				return err
			}
			unsaved = 0
			savedAt = time.Now()
		}
		err := ctx.Err()
		if err == nil {
			// Only the handler's time counts here, because the next pass has to read the page again.
			err = p.yieldAfter(p.stepTime.delivering)
		}
		if err != nil {
			for _, left := range deliveries[i+1:] {
				p.checked[left.change.ID] = true // Keep later steps from fetching it individually.
			}
			return err
		}
	}
	return nil
}

// callHandler delivers one change, and records the outcome.
func (p *pass) callHandler(ctx context.Context, d delivery) {
	p.foundChanges = true
	d.change.Org = p.job.org.Org
	err := p.w.deliverer.deliver(ctx, d.change, p.records.byID[d.change.ID].Attempts)
	if err == nil {
		d.accepted()
		return
	}
	if errors.Is(err, errNotCalled) {
		return
	}
	// A call that runs into the deadline counts as a failure. Otherwise a finding whose call always does that would
	// never be reported.
	wasStopped := ctx.Err() != nil && !errors.Is(context.Cause(ctx), context.DeadlineExceeded)
	if wasStopped {
		p.records.interrupted(d.change.ID, d.hash)
		return
	}
	p.fail(d.change.ID, d.hash, err)
}
