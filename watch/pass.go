package watch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ptaas/ptaas"
)

// pass is one pass over one organization. It reads from the service and saves progress, and leaves
// it to the records to work out each change.
//
// The invariant is that the store never claims more than the handler has accepted. Two rules keep it:
//
//  1. A record is saved as pending, with no hash, before the handler is called. Its hash is saved
//     only after the call has succeeded.
//  2. A checkpoint moves past a finding only when its record is up to date, or is pending.
//
// For example, if the process dies while the handler creates a ticket, the record is pending. The
// next pass reads that finding again, and delivers it, or its deletion if it has gone meanwhile.
type pass struct {
	w      *Watcher
	job    job
	client *ptaas.Client
	now    time.Time // by the service's clock

	records  *records
	known    map[Source]int // how many findings were visible when the pass began
	assets   *catalog[ptaas.Asset]
	pentests *catalog[ptaas.Pentest]
	parents  map[Source]parentList
	problems problems
	// newlyHidden has the id of each finding that this pass has hidden.
	newlyHidden []string
	// listErrs is for the lists of engagement and scanner findings. It has nil for a list that this pass
	// has read to its end, and the 403 or 404 for one that the user can no longer read.
	listErrs map[Source]error

	// alreadyRead has findings that were read in this pass and wait for their retry, which then
	// needs no request.
	alreadyRead map[string]version
	// checked has the findings that need no further check, unless an audit ends.
	checked map[string]bool
	// unreadable has the predecessors and originals that failed, so that each is asked for once.
	unreadable map[string]error

	stepTime        stepTime // of the current step
	unfinishedSteps int

	// mayHaveOldToken is true if the service rejected the pass's first request as it would after the organization's
	// token was replaced. A 403 then says nothing about access to a finding, so the pass must not hide it.
	mayHaveOldToken bool

	auditsMade  auditsMade
	auditFailed bool

	outcome
}

func (w *Watcher) newPass(j job) *pass {
	client := w.client.ForOrg(j.org.Org)
	p := &pass{
		w:           w,
		job:         j,
		client:      client,
		now:         j.org.serviceTime(),
		assets:      newCatalog("assets", client.Assets.List(nil), func(a *ptaas.Asset) string { return a.ID }),
		pentests:    newCatalog("pentests", client.Pentests.List(nil), func(p *ptaas.Pentest) string { return p.ID }),
		known:       map[Source]int{},
		listErrs:    map[Source]error{},
		alreadyRead: map[string]version{},
		checked:     map[string]bool{},
		unreadable:  map[string]error{},
	}
	engagements := newCatalog("engagements", client.Engagements.List(nil), func(e *ptaas.Engagement) string { return e.ID })
	targets := newCatalog("targets", client.DASTTargets.List(nil), func(t *ptaas.DASTTarget) string { return t.ID })
	p.parents = map[Source]parentList{SourcePentest: p.pentests, SourceEngagement: engagements, SourceDAST: targets}
	return p
}

// run makes the pass under the organization's lock. If ctx has ended, it still saves what the handler
// has accepted, so that a clean stop repeats nothing. If only lockCtx has ended, the lock is lost, and it
// saves no more.
func (p *pass) run(ctx, lockCtx context.Context) error {
	if err := p.load(lockCtx); err != nil {
		return err
	}
	err := p.takeSteps(lockCtx,
		p.catchUp,                      // New and edited findings come first, so that no retry or audit delays them.
		p.readSource(SourceEngagement), // These have no updated_at, so their whole list shows what has changed.
		p.readSource(SourceDAST),       // Likewise, in a step of its own, so that one kind's failure spares the other.
		p.noteCaughtUp,                 // SyncedAt moves now, so that a finding which keeps failing does not hold it back.
		p.resendWithParents,            // A change that lacked its asset or pentest is delivered again with it.
		p.checkNamed,                   // What an event names is read in this pass, and a 404 asks for an audit.
		p.audit,                        // Only a complete list can show that a finding is missing.
		p.retry,                        // What has failed is tried again, and what is missing is confirmed.
		p.auditAgain,                   // A 404 in that retry is settled in this pass too.
	)
	if ctx.Err() != nil {
		saveCtx, cancel := outliving(lockCtx)
		defer cancel()
		return errors.Join(err, p.save(saveCtx))
	}
	if err != nil {
		return err
	}
	p.wantsAudit = auditDue(p.auditFacts()) != noAudit
	return p.save(lockCtx)
}

// A step is a part of a pass. If it returns errYielded or a stepFailure, the pass goes on with the next
// one. Any other error stops the pass: its context has ended, or the store has failed.
type step func(context.Context) error

// errYielded ends a step that has used its time slice. It is no failure, and the next pass goes on from there.
var errYielded = errors.New("the step has yielded")

// stepFailure is a list that could not be read.
type stepFailure struct{ error }

func (e stepFailure) Unwrap() error { return e.error }

func failStep(doing string, err error) error { return stepFailure{fmt.Errorf("%s: %w", doing, err)} }

// takeSteps takes each step in turn, and returns the first error that stops the pass.
func (p *pass) takeSteps(ctx context.Context, steps ...step) error {
	for _, step := range steps {
		p.stepTime = stepTime{began: time.Now()}
		err := step(ctx)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errYielded):
			p.yielded = true
			p.unfinishedSteps++
		case errors.As(err, new(stepFailure)):
			p.problems.add(err)
			p.unfinishedSteps++
		case err != nil:
			return err
		}
	}
	return nil
}

// stepTime is the time that a step has had, and what it went on. Each step gets a timeSlice before it
// has to yield, so that one with endless work starves no other.
type stepTime struct {
	began      time.Time
	delivering time.Duration
	listing    time.Duration // the catalogs
	pacing     time.Duration
}

// yieldAfter returns errYielded if the step has worked for its time slice, and the scheduler or a call
// of SetState needs the pass to end. Pass it only the time of work that the next pass need not repeat.
func (p *pass) yieldAfter(worked time.Duration) error {
	if worked < timeSlice {
		return nil
	}
	isSetStateWaiting := p.w.writers.of(p.job.org.ID).isHeld()
	if p.job.mustYield() || isSetStateWaiting {
		return errYielded
	}
	return nil
}

// load reads the records, and saves which of them events have named.
func (p *pass) load(ctx context.Context) error {
	s, err := p.w.storage.loadRecords(ctx, p.job.org.ID)
	if err != nil {
		return err
	}
	p.records = s
	for _, r := range s.byID {
		if r.Presence != deleted && r.Presence != hidden {
			p.known[r.Source]++
		}
	}
	p.lastFailure = s.lastFailure
	if p.job.resumes != nil { // What failed before that pass yielded counts as having failed in this one.
		p.lastFailure = p.job.resumes.lastFailure
		s.lastFailure = max(s.lastFailure, p.lastFailure)
	}
	if len(s.byID) == 0 && s.lastAudit.IsZero() {
		s.lastAudit = p.now // The first catch-up reads every finding.
	}
	return p.takeHints(ctx)
}

// takeHints marks the findings that events have named. The events count as taken only once that is saved.
func (p *pass) takeHints(ctx context.Context) error {
	ids, markTaken := p.w.hints.newFor(p.job.org.ID)
	for _, id := range ids {
		p.records.name(id)
	}
	if err := p.save(ctx); err != nil {
		return err
	}
	markTaken()
	return nil
}

func (p *pass) save(ctx context.Context) error {
	return p.w.storage.saveRecords(ctx, p.job.org.ID, p.records)
}

// warnOnce logs a trouble that is no error, unless this watcher has logged it for the organization before.
func (p *pass) warnOnce(ctx context.Context, message string, err error) {
	if _, wasLogged := p.w.warned.LoadOrStore([2]string{p.job.org.ID, message}, nil); !wasLogged {
		p.w.config.log().WarnContext(ctx, message, "org", p.job.org.ID, "error", err)
	}
}

// noteCaughtUp is the step after those that read what is new.
func (p *pass) noteCaughtUp(context.Context) error {
	p.caughtUp = p.unfinishedSteps == 0
	if p.caughtUp {
		p.w.status.caughtUp(p)
	}
	return nil
}

// pace waits until the pass may make another request. It returns at once if the pass has found
// something or is confirming a deletion, because only idle passes are paced.
func (p *pass) pace(ctx context.Context) {
	p.requests++
	if !p.foundChanges && !p.auditsMade.onRequest {
		began := time.Now()
		p.job.pace(ctx)
		p.stepTime.pacing += time.Since(began)
	}
}

// mayRetry reports whether it is time to try a finding again. It is not if it has failed in this pass,
// or if its backoff has not passed.
func (p *pass) mayRetry(r record) bool {
	hasFailedInThisPass := r.FailureNumber > p.lastFailure
	isBackingOff := p.job.backsOff && time.Now().Before(r.retryAt(p.w.config.retryInterval()))
	return !hasFailedInThisPass && !isBackingOff
}

// fail notes an error of one finding. The hash is that of the version that was tried, or empty.
func (p *pass) fail(id, hash string, err error) {
	attempts := p.records.failed(id, hash, time.Now())
	p.problems.addRanked(&FindingError{OrgID: p.job.org.ID, FindingID: id, Attempts: attempts, Err: err})
}

// failRead notes that a finding, or one that it depends on, could not be read. That is not the
// finding's fault if ctx has ended, but the others still come before it next time.
func (p *pass) failRead(ctx context.Context, id, hash string, err error) error {
	switch {
	case ctx.Err() != nil:
		p.records.interrupted(id, hash)
	case !errors.Is(err, errAwaitsAudit):
		p.fail(id, hash, err)
	}
	return ctx.Err()
}

// knownParents returns the ids of the organization's pentests, engagements and targets, as far as the pass has
// met them. It returns nil if the records were not loaded.
func (p *pass) knownParents() map[string]bool {
	if p.records == nil {
		return nil
	}
	ids := map[string]bool{}
	for _, r := range p.records.byID {
		ids[r.Parent] = true
	}
	for id := range p.pentests.items {
		ids[id] = true
	}
	delete(ids, "")
	return ids
}
