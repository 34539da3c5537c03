package pgtest

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
	"github.com/ptaas/ptaas/watch/pgstore"
)

func TestADatabaseThatFallsSilent(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		d, n := d.behindNetwork()
		store := d.store(shortLease)
		lockCtx, unlock, err := store.Lock(t.Context(), "or_1")
		require.NoError(t, err)
		n.silent.Store(true)
		require.ErrorContains(t, awaitEnd(lockCtx, t), "has ended")
		await(t, func() bool { unlock(); return true })

		require.EqualError(t, await(t, func() error {
			_, _, err := store.Lock(within(t, 100*time.Millisecond), "or_2")
			return err
		}), "pgstore: the database did not respond", "it does not pass for a lock that is busy")
	})
}

func TestNoMethodWaitsForTheDriverOnceItsContextHasEnded(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		d, n := d.behindNetwork()
		forAnHour := pgstore.WithLease(time.Hour)
		loader, saver, locker, db := d.store(forAnHour), d.store(forAnHour), d.store(forAnHour), d.open()
		require.NoError(t, db.PingContext(t.Context()))
		n.silenceOpenConnections()
		for name, call := range map[string]func(context.Context) error{
			"New":  func(ctx context.Context) error { _, err := pgstore.New(ctx, db, forAnHour); return err },
			"Load": func(ctx context.Context) error { _, err := loader.Load(ctx, "or_1"); return err },
			"Save": func(ctx context.Context) error { return saver.Save(ctx, "or_1", entry) },
			"Lock": func(ctx context.Context) error { _, _, err := locker.Lock(ctx, "or_1"); return err },
		} {
			require.Error(t, await(t, func() error { return call(within(t, 100*time.Millisecond)) }), name)
		}
	})
}

func TestANewConnectionSavesALease(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		behind, n := d.behindNetwork()
		lockCtx := lock(t, behind.store(shortLease))
		n.silenceOpenConnections()
		requireLocked(t, d, longerThanTheLease)
		require.NoError(t, lockCtx.Err())
	})
}

func TestASaveWithNoResponseEndsItsLeaseAndCannotLandLater(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		for _, hangsUp := range []bool{false, true} {
			behind, n := d.behindNetwork()
			store, older := behind.store(shortLease), hex.EncodeToString([]byte("older"))
			lockCtx := lock(t, store)
			n.hangUp.Store(hangsUp)
			n.hold(older)
			err := await(t, func() error { return store.Save(lockCtx, "or_1", map[string]string{"a": "older"}) })
			require.ErrorContains(t, err, map[bool]string{false: "did not respond", true: "pgstore"}[hangsUp])
			require.Error(t, awaitEnd(lockCtx, t))
			require.Error(t, store.Save(context.WithoutCancel(lockCtx), "or_1", map[string]string{"a": "older"}))

			next := d.store()
			nextCtx, unlock, err := next.Lock(t.Context(), "or_1")
			require.NoError(t, err)
			require.NoError(t, next.Save(nextCtx, "or_1", map[string]string{"a": "newer"}))
			n.release()
			await(t, func() bool { n.passing.Wait(); return true })
			unlock()
			assert.Equal(t, map[string]string{"a": "newer"}, load(t, next, "or_1"))
			assert.Equal(t, 1, n.countSent(older))
		}
	})
}

func TestASaveWhoseOutcomeIsUnknownEndsItsLease(t *testing.T) {
	t.Parallel()
	for state, isUnknown := range map[string]bool{
		"08P01": true, "08006": true, "57P01": true, "57P02": true, "57P03": true, "40003": true, "53100": false, "57014": false,
	} {
		t.Run(state, func(t *testing.T) {
			onEachDriver(t, func(t *testing.T, d database) {
				store := d.store()
				lockCtx := context.WithoutCancel(lock(t, store))
				d.failFirst("1", "ptaas_watch_entries", state)
				require.Error(t, store.Save(lockCtx, "or_1", entry))
				assert.Equal(t, isUnknown, store.Save(lockCtx, "or_1", entry) != nil)
			})
		})
	}
}

func TestNobodyWaitsOutALeaseWhoseResponseWasLost(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		behind, n := d.behindNetwork()
		store := behind.store(pgstore.WithLease(time.Hour))
		n.loseResponse(hex.EncodeToString([]byte("or_1")))

		_, _, err := store.Lock(within(t, patience), "or_1")
		require.ErrorContains(t, err, "pgstore")
		_, unlock, err := d.store().Lock(within(t, patience), "or_1")
		require.NoError(t, err)
		unlock()
	})
}

// A second take for one holder could bring its lease back, and with it a save that is still on its way.
func TestALeaseIsTakenAtMostOnceForEachHolder(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		org := hex.EncodeToString([]byte("or_1"))
		behind, n := d.behindNetwork()
		store := behind.store(pgstore.WithLease(time.Hour))
		n.hangUp.Store(true)
		n.hold(org)
		_, _, err := store.Lock(within(t, patience), "or_1")
		require.ErrorContains(t, err, "pgstore")
		assert.Equal(t, 2, n.countSent(org), "the take, and the release")

		lock(t, d.store())
		n.forgetSent()
		_, _, err = store.Lock(within(t, time.Second), "or_1")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		holders := n.findSent(regexp.MustCompile(`[A-Z2-7]{26}`))
		require.Greater(t, len(holders), 1)
		assert.Len(t, slices.Compact(slices.Clone(holders)), len(holders))
	})
}

func TestAnErrorMatchesTheCauseOfItsContext(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		store, cause := d.store(), errors.New("shutting down")
		ctx, stop := context.WithCancelCause(t.Context())
		stop(cause)
		_, loadErr := store.Load(ctx, "or_1")
		_, _, lockErr := store.Lock(ctx, "or_1")
		for _, err := range []error{loadErr, lockErr, store.Save(ctx, "or_1", entry)} {
			require.ErrorIs(t, err, cause)
			require.ErrorIs(t, err, context.Canceled)
		}
	})
}

func TestALargeLoadThatKeepsMovingIsNotCutOff(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d database) {
		d, n := d.behindNetwork()
		store, entries := d.store(shortLease), map[string]string{}
		for i := range 1000 { // At 320 KB a second, these take over 3 seconds.
			entries[fmt.Sprint(i)] = strings.Repeat("x", 1000)
		}
		require.NoError(t, store.Save(t.Context(), "or_1", entries))
		n.slow.Store(true)
		assert.Len(t, load(t, store, "or_1"), 1000)
	})
}

func TestAWatcherRecovers(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*network){
		"from an outage":          func(n *network) { n.down.Store(true) },
		"from a load that hangs":  func(n *network) { n.hold("SELECT key, value") },
		"from a save that hangs":  func(n *network) { n.hold(hex.EncodeToString([]byte("f/vl_1"))) },
		"from silent connections": func(n *network) { n.silenceOpenConnections() },
	} {
		t.Run(name, func(t *testing.T) {
			onEachDriver(t, func(t *testing.T, d database) {
				d, n := d.behindNetwork()
				srv, delivered, failed := ptaastest.NewServer(t), make(chan string, 10), make(chan error, 1)
				w, err := watch.New(srv.Client(), d.store(shortLease), func(_ context.Context, c watch.Change) error {
					delivered <- c.ID
					return nil
				}, watch.WithInterval(10*time.Millisecond), watch.WithErrorHandler(func(err error) {
					select {
					case failed <- err:
					default:
					}
				}))
				require.NoError(t, err)
				srv.AddFinding(ptaas.Finding{ID: "vl_1"})
				fault(n)
				ctx, stop := context.WithCancel(t.Context())
				defer stop()
				ended := make(chan error, 1)
				go func() { ended <- w.Run(ctx) }()

				require.ErrorContains(t, await(t, func() error { return <-failed }), "pgstore")
				n.down.Store(false)
				assert.Equal(t, "vl_1", await(t, func() string { return <-delivered }))
				stop()
				require.ErrorIs(t, await(t, func() error { return <-ended }), context.Canceled)
			})
		})
	}
}
