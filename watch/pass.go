package watch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ptaas/ptaas"
)

// pass is one round of work on one organization. It reads from the service, calls the handler and saves progress. The
// records type works out what has changed. The package comment defines the terms that are used here.
//
// The invariant is that the store never says that the handler has a version that it has not accepted. Two rules
// maintain it:
//
//  1. Before the handler is called, the finding's record is saved as pending, with no hash. The hash is saved only
//     after the call has succeeded.
//  2. A checkpoint moves past a finding only when the finding's record is up to date or pending.
//
// For example, if the process dies while the handler is creating a ticket, the record is left pending. The next pass
// reads the finding again and delivers it, or delivers its deletion if it has been deleted in the meantime.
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
	// newlyHidden contains the ids of the findings that became hidden in this pass.
	newlyHidden []string
	// listErrs contains the results of listing the engagement and scanner findings. The value is nil if this pass read
	// the whole list, or the 403 or 404 error if the user has lost access to the list.
	listErrs map[Source]error

	// alreadyRead contains findings that this pass has read and that are waiting for the retry step, so that the retry
	// does not need another request.
	alreadyRead map[string]version
	// checked contains the findings that this pass does not need to fetch again. It is cleared when an audit ends.
	checked map[string]bool
	// unreadable caches the errors of predecessors and originals that could not be read, so that each is requested only
	// once.
	unreadable map[string]error

	stepTime        stepTime // of the current step
	unfinishedSteps int

	// isTokenChecked and tokenErr are set by confirmToken.
	isTokenChecked bool
	tokenErr       error
	// isConfirmingDeletion is true if the pass has begun an audit because a finding returned 404.
	isConfirmingDeletion bool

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

// run makes the pass while the organization's lock is held. If ctx has ended, run still saves what the handler has
// accepted, so that nothing is delivered twice after a clean stop. If only lockCtx has ended, the lock has been lost,
// and run must not save anything more.
func (p *pass) run(ctx, lockCtx context.Context) error {
	if err := p.load(lockCtx); err != nil {
		return err
	}
	err := p.takeSteps(lockCtx,
		p.catchUp,                      // New and edited findings come first, so that no retry or audit delays them.
		p.readSource(SourceEngagement), // These have no updated_at, so the whole list is read to find changes.
		p.readSource(SourceDAST),       // A separate step, so that a failure of one kind does not stop the other.
		p.noteCaughtUp,                 // Set SyncedAt now, so that a finding that keeps failing does not hold it back.
		p.resendWithParents,            // Mark for redelivery the changes that lacked their asset or pentest.
		p.checkNamed,                   // Fetch the findings that events have named. A 404 requests an audit.
		p.audit,                        // Only a complete list can show that a finding is missing.
		p.retry,                        // Retry the failed findings, and confirm that missing findings were deleted.
		p.auditAgain,                   // If a retry got a 404, run the audit for it in this pass too.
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

// A step is one part of a pass. If it returns errYielded or a stepFailure, the pass continues with the next step. Any
// other error stops the pass, for example because its context has ended or the store has failed.
type step func(context.Context) error

// errYielded is returned by a step that yields, which means that it has used up its time slice and stops early so that
// other work can run. It is not a failure. The next pass continues where the step stopped.
var errYielded = errors.New("the step has yielded")

// stepFailure is the error of a step that could not read a list.
type stepFailure struct{ error }

func (e stepFailure) Unwrap() error { return e.error }

func failStep(doing string, err error) error { return stepFailure{fmt.Errorf("%s: %w", doing, err)} }

// takeSteps runs the steps in order, and returns the first error that stops the pass.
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

// stepTime records when a step began, and how it has spent its time. Each step may run for one timeSlice before it has
// to yield, so that a step with endless work cannot starve the other steps.
type stepTime struct {
	began      time.Time
	delivering time.Duration
	listing    time.Duration // spent listing assets and parents
	pacing     time.Duration
}

// yieldAfter returns errYielded if the step has worked for its whole time slice, and the scheduler or a call of
// SetState needs the pass to end. In worked, count only work that the next pass will not have to repeat, so that every
// pass makes progress.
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

// load reads the records from the store. It then marks the findings that events have named, and saves those marks.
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
	if p.job.resumes != nil { // Failures in the pass that yielded count as failures in this pass.
		p.lastFailure = p.job.resumes.lastFailure
		s.lastFailure = max(s.lastFailure, p.lastFailure)
	}
	if len(s.byID) == 0 && s.lastAudit.IsZero() {
		s.lastAudit = p.now // The first catch-up reads every finding.
	}
	return p.takeHints(ctx)
}

// takeHints marks the findings that events have named. It consumes the hints only after the marks have been saved, so
// that a failed save does not lose them.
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

// warnOnce logs a warning, unless this watcher has already logged the same message for the organization.
func (p *pass) warnOnce(ctx context.Context, message string, err error) {
	if _, wasLogged := p.w.warned.LoadOrStore([2]string{p.job.org.ID, message}, nil); !wasLogged {
		p.w.config.log().WarnContext(ctx, message, "org", p.job.org.ID, "error", err)
	}
}

// noteCaughtUp is the step that records whether the pass has caught up, which it has if all the earlier steps finished.
func (p *pass) noteCaughtUp(context.Context) error {
	p.caughtUp = p.unfinishedSteps == 0
	if p.caughtUp {
		p.w.status.caughtUp(p)
	}
	return nil
}

// pace waits until the pass may make another request. Only idle passes are throttled, so pace returns immediately once
// the pass has found something to deliver, or has begun an audit to confirm a deletion.
func (p *pass) pace(ctx context.Context) {
	p.requests++
	if !p.foundChanges && !p.isConfirmingDeletion {
		began := time.Now()
		p.job.pace(ctx)
		p.stepTime.pacing += time.Since(began)
	}
}

// mayRetry reports whether a finding may be retried now. It may not if it has already failed in this pass, or if its
// backoff has not expired.
func (p *pass) mayRetry(r record) bool {
	hasFailedInThisPass := r.FailureNumber > p.lastFailure
	isBackingOff := p.job.backsOff && time.Now().Before(r.retryAt(p.w.config.retryInterval()))
	return !hasFailedInThisPass && !isBackingOff
}

// fail records an error for one finding. The hash identifies the version that was tried, and is empty if no version was
// read.
func (p *pass) fail(id, hash string, err error) {
	attempts := p.records.failed(id, hash, time.Now())
	p.problems.addRanked(&FindingError{OrgID: p.job.org.ID, FindingID: id, Attempts: attempts, Err: err})
}

// failRead records that a finding, or a finding that it depends on, could not be read. If ctx has ended, this does not
// count as a failed attempt, but the finding still moves to the back of the retry queue.
func (p *pass) failRead(ctx context.Context, id, hash string, err error) error {
	switch {
	case ctx.Err() != nil:
		p.records.interrupted(id, hash)
	case !errors.Is(err, errAwaitsAudit):
		p.fail(id, hash, err)
	}
	return ctx.Err()
}

// knownParents returns the ids of the pentests, engagements and targets that the pass has seen in this organization. It
// returns nil if the records were not loaded.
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
