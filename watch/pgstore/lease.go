package pgstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// pollEvery is how often Lock retries while another watcher holds the lease.
	pollEvery = 100 * time.Millisecond
	// grace is how long a statement that takes or releases a lease may keep running after the caller's context has
	// ended. Canceling it right away could leave the lease held, and the other replicas would have to wait until it
	// expires.
	grace = 2 * time.Second
)

var (
	errLeaseEnded    = errors.New("pgstore: the lease on the organization has ended")
	errHeldByAnother = errors.New("pgstore: cannot save: a watcher holds the organization's lock, and this save has no lease")
)

// leaseKey is the context key under which lockCtx stores its *lease.
type leaseKey struct{ name, orgID string }

func newHolder() string { return rand.Text() }

// In these statements, $3 is the holder and $4 is the length of the lease in milliseconds.
const (
	leaseEnd  = `clock_timestamp() + $4::bigint * interval '1 millisecond'`
	takeLease = `INSERT INTO ptaas_watch_leases AS lease VALUES (` + thisName + `, ` + thisOrg + `, $3, ` + leaseEnd + `)
		ON CONFLICT (name, org) DO UPDATE SET holder = excluded.holder, expires_at = ` + leaseEnd + `
		WHERE lease.expires_at <= clock_timestamp()`
	renewLease = `UPDATE ptaas_watch_leases SET expires_at = ` + leaseEnd + `
		WHERE ` + isOfOrg + ` AND holder = $3 AND expires_at > clock_timestamp()`
	releaseLease = `DELETE FROM ptaas_watch_leases WHERE ` + isOfOrg + ` AND holder = $3`
)

// Lock waits until no other watcher holds the organization's lock, and takes it. The lock is a lease: it expires, by
// the database's clock, unless it is renewed. The store renews it in the background until unlock is called.
//
// The returned lockCtx ends when ctx ends, or when the lease could not be renewed in time. Pass lockCtx to
// [Store.Save].
func (s *Store) Lock(ctx context.Context, orgID string) (lockCtx context.Context, unlock func(), err error) {
	l, validUntil, err := s.acquire(ctx, orgID)
	if err != nil {
		return nil, nil, withCause(ctx, err)
	}
	// The lease outlives ctx, because a watcher that is stopped saves once more.
	l.life, l.end = context.WithCancelCause(context.WithoutCancel(ctx))

	lockCtx = context.WithValue(ctx, leaseKey{s.name, orgID}, l)
	lockCtx, endLock := context.WithCancelCause(lockCtx)
	var keeping sync.WaitGroup
	keeping.Go(func() {
		l.keep(validUntil)
		endLock(context.Cause(l.life))
	})
	unlock = sync.OnceFunc(func() {
		l.end(nil)
		keeping.Wait()
		l.release(ctx)
	})
	return lockCtx, unlock, nil
}

// lease is one holder's claim on an organization.
type lease struct {
	store         *Store
	orgID, holder string
	// life lasts for as long as we may act on the lease.
	life context.Context
	end  context.CancelCauseFunc
	// saving contains a value while a save is in flight.
	saving chan struct{}
}

// acquire takes the lease as soon as it is free. Each attempt uses a new holder id, and is sent at most once. If a
// duplicate of the statement arrived late, it would revive the lease after other replicas had held the organization. An
// old save by that holder could then overwrite their entries.
func (s *Store) acquire(ctx context.Context, orgID string) (l *lease, validUntil time.Time, err error) {
	for ctx.Err() == nil {
		l := &lease{store: s, orgID: orgID, holder: newHolder(), saving: make(chan struct{}, 1)}
		taken := l.tryToTake(ctx)
		if taken.err != nil {
			l.release(ctx) // The statement may have been applied, and others would have to wait for the lease to expire.
			return nil, time.Time{}, taken.err
		}
		if taken.isOurs() {
			return l, taken.validUntil, nil
		}
		sleep(ctx, pollEvery)
	}
	return nil, time.Time{}, ctx.Err()
}

// tryToTake makes one attempt to take the lease. If ctx ends in the meantime, the statement may keep running for up to
// grace.
func (l *lease) tryToTake(ctx context.Context) extension {
	tryCtx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	// Do not use the error of ctx as the cause, because callers take that to mean that another watcher holds the lease.
	giveUp := func() { cancel(errNoResponse) }
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, giveUp) })
	defer stop()
	return l.extend(tryCtx, takeLease)
}

// extension is the outcome of a statement that sets the lease's end.
type extension struct {
	// validUntil is by our own clock. It is counted from before the statement was sent, so it is never
	// later than the lease's real end. It is zero if the statement did not give us the lease.
	validUntil time.Time
	err        error
}

func (e extension) isOurs() bool { return !e.validUntil.IsZero() }

func (e extension) wasRejected() bool { return e.err == nil && !e.isOurs() }

func (l *lease) extend(ctx context.Context, statement string) extension {
	sent := time.Now()
	args := l.store.args(l.orgID, l.holder, l.store.lease.Milliseconds())
	rows, err := queryAtMostOnce(ctx, l.store, statement+` RETURNING true`, args...)
	if err != nil {
		return extension{err: fmt.Errorf("pgstore: %w", err)}
	}
	if len(rows) == 0 {
		return extension{}
	}
	return extension{validUntil: sent.Add(l.store.lease)}
}

// keep renews the lease until l.life ends, and ends l.life if the lease expires. It starts a renewal after each fifth
// of the lease, even if the previous renewal has not returned. That way, a renewal on a new connection can keep the
// lease alive when the old connections hang.
func (l *lease) keep(validUntil time.Time) {
	renewals := make(chan extension)
	ticks := time.Tick(l.store.lease / 5)
	var lastErr error
	for l.life.Err() == nil {
		select {
		case <-ticks:
			go l.renew(renewals)
		case renewal := <-renewals:
			lastErr = renewal.err // After an error, the next renewal may still work.
			if renewal.wasRejected() {
				l.end(errLeaseEnded)
			}
			if renewal.validUntil.After(validUntil) { // Renewals can return out of order.
				validUntil = renewal.validUntil
			}
		case <-time.After(time.Until(validUntil)):
			l.end(errors.Join(errLeaseEnded, lastErr))
		case <-l.life.Done():
		}
	}
}

// renew makes one renewal, and sends its outcome unless l.life has ended.
func (l *lease) renew(outcomes chan<- extension) {
	renewal := l.extend(l.life, renewLease)
	select {
	case outcomes <- renewal:
	case <-l.life.Done():
	}
}

// save runs a save under the lease, after waiting for any save that is still in flight. If ctx ends, the save continues
// in the background. If its outcome is unknown, the lease is ended, because the save could still be applied later and
// overwrite a newer save.
func (l *lease) save(ctx context.Context, send func(context.Context) error) error {
	select {
	case l.saving <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	done := make(chan error, 1)
	go func() {
		defer func() { <-l.saving }()
		err := send(l.life)
		if err != nil && !wasRolledBack(err) {
			l.end(err)
		}
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// release ends the lease, so that another replica can take over immediately. It does so even if ctx has ended.
func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	args := l.store.args(l.orgID, l.holder)
	_, _ = query(ctx, l.store, oneColumn[bool], releaseLease, args...) // If this fails, the lease expires.
}
