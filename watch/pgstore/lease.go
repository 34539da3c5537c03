package pgstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// pollEvery is how often Lock asks for a lease that another holds.
	pollEvery = 100 * time.Millisecond
	// grace is how long a statement that takes or releases a lease may go on after the caller has
	// stopped. If it were cut off, the lease could be left for the others to wait out.
	grace = 2 * time.Second
)

var (
	errLeaseEnded    = errors.New("pgstore: the lease on the organization has ended")
	errHeldByAnother = errors.New("pgstore: a watcher holds the organization, and this save has no lease")
	errNoResponse    = errors.New("pgstore: the database did not respond")
)

// leaseKey is the key of a lease's holder among the values of a context.
type leaseKey struct{ name, orgID string }

func newHolder() string { return rand.Text() }

// In these statements, $3 is the holder and $4 is the length of the lease in milliseconds.
const (
	leaseEnd  = `clock_timestamp() + $4::bigint * interval '1 millisecond'`
	takeLease = `INSERT INTO ptaas_watch_leases AS lease VALUES (` + thisName + `, ` + thisOrg + `, $3, ` + leaseEnd + `)
		ON CONFLICT (name, org) DO UPDATE SET holder = excluded.holder, expires_at = ` + leaseEnd + `
		WHERE lease.expires_at <= clock_timestamp()`
	renewLease   = `UPDATE ptaas_watch_leases SET expires_at = ` + leaseEnd + ` WHERE ` + isOfOrg + ` AND holder = $3 AND expires_at > clock_timestamp()`
	releaseLease = `DELETE FROM ptaas_watch_leases WHERE ` + isOfOrg + ` AND holder = $3`
)

// Lock waits until no other watcher holds the organization, and takes a lease on it, by the
// database's clock. The lease is renewed until unlock is called. The context held ends with ctx, and
// also when the lease could not be renewed in time. Pass held to [Store.Save].
func (s *Store) Lock(ctx context.Context, orgID string) (held context.Context, unlock func(), err error) {
	l := &lease{store: s, orgID: orgID, holder: newHolder()}
	if err := l.acquire(ctx); err != nil {
		return nil, nil, err
	}
	held, lose := context.WithCancelCause(context.WithValue(ctx, leaseKey{s.name, orgID}, l.holder))
	renewCtx, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() { lose(l.keep(renewCtx)) })
	return held, sync.OnceFunc(func() {
		stopRenewing()
		renewing.Wait()
		l.release(ctx)
	}), nil
}

// lease is one holder's claim on an organization.
type lease struct {
	store         *Store
	orgID, holder string
	// validUntil is by our own clock. It is counted from before the statement that set the lease
	// was sent, so it is never later than the lease's real end.
	validUntil time.Time
}

// acquire takes the lease as soon as it is free.
func (l *lease) acquire(ctx context.Context) error {
	for ctx.Err() == nil {
		if taken, err := l.tryToTake(ctx); taken || err != nil {
			return err
		}
		select {
		case <-time.After(pollEvery):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (l *lease) tryToTake(ctx context.Context) (taken bool, err error) {
	tryCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(l.store.lease, grace))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })()
	switch taken, err = l.extend(tryCtx, takeLease); {
	case err != nil && tryCtx.Err() != nil:
		return false, errNoResponse // Not the error of ctx, which would mean that another holds the lease.
	case err != nil:
		return false, fmt.Errorf("pgstore: %w", err)
	}
	return taken, nil
}

// extend runs a statement that sets the lease's end, and reports whether the lease is ours.
func (l *lease) extend(ctx context.Context, statement string) (bool, error) {
	sent := time.Now()
	result, err := l.store.db.ExecContext(ctx, statement, l.store.args(l.orgID, l.holder, l.store.lease.Milliseconds())...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	if rows > 0 {
		l.validUntil = sent.Add(l.store.lease)
	}
	return rows > 0, err
}

// keep renews the lease until ctx or the lease ends, and returns the cause.
func (l *lease) keep(ctx context.Context) error {
	for {
		leaseCtx, cancel := context.WithDeadline(ctx, l.validUntil)
		err := l.renew(leaseCtx)
		cancel()
		if err != nil {
			return cmp.Or(ctx.Err(), err)
		}
	}
}

// renew waits for a fifth of the lease and renews it. It tries again after an error, until ctx ends.
func (l *lease) renew(ctx context.Context) error {
	var lastErr error
	for {
		select {
		case <-time.After(l.store.lease / 5):
		case <-ctx.Done():
			return errors.Join(errLeaseEnded, lastErr)
		}
		switch renewed, err := l.extend(ctx, renewLease); {
		case renewed:
			return nil
		case err == nil:
			return errLeaseEnded
		default:
			lastErr = err
		}
	}
}

// release ends the lease, so that another replica can go on at once.
func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	_, _ = l.store.db.ExecContext(ctx, releaseLease, l.store.args(l.orgID, l.holder)...) // If this fails, the lease runs out.
}
