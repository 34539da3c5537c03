package watch

import (
	"context"
	"errors"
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
//
// The methods of a pass return an error only if the whole pass must stop: its context has ended,
// the store has failed, or it is giving way. Any other failure goes into problems, and the pass
// goes on.
type pass struct {
	w      *Watcher
	org    *ptaas.Org
	client *ptaas.Client
	turn   *turn
	now    time.Time // by the service's clock

	records  *records
	known    map[Source]int // how many findings were visible when the pass began
	assets   catalog[ptaas.Asset]
	pentests catalog[ptaas.Pentest]
	problems problems

	// inHand has the findings that were read in this pass and wait for their retry, which then
	// needs no request.
	inHand map[string]version
	// listed has the sources whose whole list this pass has read.
	listed map[Source]bool
	// checked has the findings that this pass has asked for one by one.
	checked map[string]bool
	// unreadable has the predecessors and originals that failed, so that each is asked for once.
	unreadable map[string]error

	catchUpErr error // why the last catch-up did not get to the end

	caughtUp, resumedAudit, auditFailed, calledHandler bool
}

// errGaveWay stops a pass that will go on later. It is no failure.
var errGaveWay = errors.New("the pass gave way")

func (w *Watcher) newPass(t *turn) *pass {
	org := t.org
	client := w.client.ForOrg(org.Org)
	p := &pass{
		w: w, org: org.Org, client: client, turn: t, now: org.serviceTime(),
		assets:     newCatalog("assets", client.Assets.List(nil), func(a *ptaas.Asset) string { return a.ID }),
		pentests:   newCatalog("pentests", client.Pentests.List(nil), func(p *ptaas.Pentest) string { return p.ID }),
		known:      map[Source]int{},
		inHand:     map[string]version{},
		listed:     map[Source]bool{},
		checked:    map[string]bool{},
		unreadable: map[string]error{},
	}
	p.pentests.onListed = func(pentests map[string]*ptaas.Pentest) { p.records.notePentests(pentests) }
	return p
}

// run makes the pass, with the context of the organization's lock. If ctx has ended, it still saves
// what the handler has accepted, so that a clean stop repeats nothing. If only held has ended, the
// lock is lost, and it saves no more.
func (p *pass) run(ctx, held context.Context) error {
	if err := p.load(held); err != nil {
		return err
	}
	err := p.takeSteps(held)
	switch {
	case ctx.Err() != nil:
		saveCtx, cancel := outliving(held)
		defer cancel()
		return errors.Join(err, p.save(saveCtx))
	case err != nil && !errors.Is(err, errGaveWay):
		return err
	}
	if saveErr := p.save(held); saveErr != nil {
		return saveErr
	}
	return err
}

func (p *pass) takeSteps(ctx context.Context) error {
	for _, step := range []func(context.Context) error{p.readWhatIsNew, p.resendWithParents, p.checkNamed, p.audit, p.retry, p.auditAgain} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// load reads the records, and saves which of them events have named.
func (p *pass) load(ctx context.Context) (err error) {
	if p.records, err = p.w.storage.loadRecords(ctx, p.org.ID); err != nil {
		return err
	}
	for _, r := range p.records.byID {
		if !r.Deleted && !r.Hidden {
			p.known[r.Source]++
		}
	}
	if !p.turn.resumed {
		p.turn.lastTry = p.records.lastTry
	}
	p.records.lastTry = max(p.records.lastTry, p.turn.lastTry)
	if len(p.records.byID) == 0 && p.records.checkpoint.Time().IsZero() && p.records.fullPass.IsZero() {
		p.records.fullPass = p.now // The first read is a full one.
	}

	ids, taken := p.w.hints.newFor(p.org.ID)
	for _, id := range ids {
		p.records.name(id)
	}
	if err := p.save(ctx); err != nil {
		return err
	}
	taken()
	return nil
}

func (p *pass) save(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return p.w.storage.saveRecords(ctx, p.org.ID, p.records)
}

// giveWay is called after some progress. It stops the pass if the scheduler has asked for that.
func (p *pass) giveWay(ctx context.Context) error {
	if ctx.Err() == nil && p.turn.mustGiveWay.Load() {
		return errGaveWay
	}
	return ctx.Err()
}

// pace waits until the pass may make another request. It returns at once if the pass has found
// something, because only the idle ones are paced.
func (p *pass) pace(ctx context.Context) {
	if !p.calledHandler {
		p.turn.reads.wait(ctx)
	}
}

// mayRetry reports whether it is time for another try at a finding. It is not if the last one was
// in this pass, or if its backoff has not passed.
func (p *pass) mayRetry(r record) bool {
	return r.Try <= p.turn.lastTry && (!p.turn.backsOff || !time.Now().Before(r.retryAt(p.w.config.interval)))
}

// fail notes an error of one finding. The hash is that of the version that was tried, or empty.
func (p *pass) fail(id, hash string, err error) {
	attempts := p.records.failed(id, hash, time.Now())
	p.problems.addOfFinding(&FindingError{OrgID: p.org.ID, FindingID: id, Attempts: attempts, Err: err})
}

// failRead notes that a finding, or one that it depends on, could not be read. That is not the
// finding's fault if ctx has ended, but the others still get their turn before it next time.
func (p *pass) failRead(ctx context.Context, id, hash string, err error) error {
	if ctx.Err() != nil {
		p.records.interrupted(id, hash)
	} else {
		p.fail(id, hash, err)
	}
	return ctx.Err()
}

// counts returns the numbers of an [OrgStatus].
func (p *pass) counts() (findings, pending, hidden int) {
	for _, r := range p.records.byID {
		switch {
		case r.Deleted || !p.w.config.watches(r.Source):
			continue
		case r.Hidden:
			hidden++
		case r.Pending || r.LacksAsset || r.LacksPentest:
			pending++
		}
		findings++
	}
	return findings, pending, hidden
}
