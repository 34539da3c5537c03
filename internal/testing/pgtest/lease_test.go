package pgtest

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas/watch/pgstore"
)

const lease, longerThanTheLease = 2 * time.Second, 3 * time.Second

var shortLease = pgstore.WithLease(lease)

const expireLeases = "UPDATE ptaas_watch_leases SET expires_at = now()"

func TestOnlyTheHolderOfALeaseCanSaveOrReleaseIt(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		store := d.store()
		expired := context.WithoutCancel(lock(t, store))
		require.ErrorContains(t, store.Save(t.Context(), "or_1", entry), "has no lease")
		require.NoError(t, store.Save(expired, "or_2", entry), "nobody holds that one")
		d.exec(expireLeases)
		require.ErrorContains(t, store.Save(expired, "or_1", entry), "has ended")

		replaced, unlockReplaced, err := store.Lock(t.Context(), "or_1")
		require.NoError(t, err)
		d.exec(expireLeases)
		current := lock(t, store)
		require.ErrorContains(t, store.Save(replaced, "or_1", entry), "has ended")
		assert.Empty(t, load(t, store, "or_1"))
		unlockReplaced()
		require.NoError(t, store.Save(current, "or_1", entry))
	})
}

func TestALeaseIsRenewedUntilItIsLost(t *testing.T) {
	t.Parallel()
	// The trigger gives the lease back after one renewal, so that it does not end by running out.
	const takenBriefly = `UPDATE ptaas_watch_leases SET holder = '-' || holder;
		CREATE FUNCTION give_back() RETURNS trigger LANGUAGE plpgsql AS
		$$ BEGIN UPDATE ptaas_watch_leases SET holder = ltrim(holder, '-'); RETURN NULL; END $$;
		CREATE TRIGGER give_back AFTER UPDATE ON ptaas_watch_leases WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION give_back()`
	for name, loss := range map[string]string{"expired": expireLeases, "taken": takenBriefly} {
		t.Run(name, func(t *testing.T) {
			onEachDriver(t, func(t *testing.T, d database) {
				lockCtx := lock(t, d.store(shortLease))
				d.failFirst("1", "ptaas_watch_leases", "53300")
				requireLocked(t, d, longerThanTheLease)
				require.NoError(t, lockCtx.Err(), "a renewal that failed was tried again")

				d.exec(loss)
				require.ErrorContains(t, awaitEnd(lockCtx, t), "has ended")
			})
		})
	}
}

func TestALeaseIsRenewedAfterItsContextHasEnded(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		store := d.store(shortLease)
		ctx, stop := context.WithCancel(t.Context())
		lockCtx, unlock, err := store.Lock(ctx, "or_1")
		require.NoError(t, err)
		defer unlock()
		stop()
		requireLocked(t, d, longerThanTheLease)
		require.NoError(t, store.Save(context.WithoutCancel(lockCtx), "or_1", entry))
	})
}

// blockedSave starts a save, and returns once that is waiting for a row. Finish lets it go on.
func blockedSave(lockCtx context.Context, t *testing.T, d database, store *pgstore.Store) (saved chan error, finish func()) {
	t.Helper()
	require.NoError(t, store.Save(lockCtx, "or_1", entry))
	blocker, err := d.admin.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	var pid string
	require.NoError(t, blocker.QueryRowContext(t.Context(), "SELECT pg_backend_pid() FROM ptaas_watch_entries FOR UPDATE").Scan(&pid))
	saved = make(chan error, 1)
	go func() { saved <- store.Save(lockCtx, "or_1", map[string]string{"a": "older", "b": "older"}) }()
	require.Eventually(t, func() bool {
		return d.count("SELECT count(*) FROM pg_stat_activity WHERE "+pid+" = ANY (pg_blocking_pids(pid))") > 0
	}, patience, 10*time.Millisecond)
	return saved, func() { assert.NoError(t, blocker.Rollback()) }
}

func TestNobodyTakesALeaseDuringASave(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		store := d.store(pgstore.WithLease(time.Hour))
		saved, finish := blockedSave(lock(t, store), t, d, store)
		d.exec(expireLeases)
		requireLocked(t, d, time.Second)
		finish()
		require.NoError(t, <-saved)
		lock(t, store)
	})
}

func TestASaveWhoseCallerHasStoppedLandsBeforeTheNext(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		store := d.store()
		lockCtx := lock(t, store)
		ctx, stop := context.WithCancel(lockCtx)
		saved, finish := blockedSave(ctx, t, d, store)
		stop()
		require.ErrorIs(t, await(t, func() error { return <-saved }), context.Canceled)

		briefCtx, cancel := context.WithTimeout(lockCtx, 300*time.Millisecond)
		defer cancel()
		require.ErrorIs(t, await(t, func() error { return store.Save(briefCtx, "or_1", map[string]string{"c": "too soon"}) }), context.DeadlineExceeded)
		finish()
		require.NoError(t, store.Save(lockCtx, "or_1", map[string]string{"a": "newer"}))
		assert.Equal(t, map[string]string{"a": "newer", "b": "older"}, load(t, store, "or_1"))
	})
}
