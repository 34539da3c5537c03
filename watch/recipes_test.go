package watch_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/watch"
	"github.com/ptaas/ptaas/webhook"
)

// These are the recipes of docs/watch.md. A test in internal/systemtest checks that each block of code
// on that page stands in a test, word for word.

func TestAlerts(t *testing.T) {
	t.Parallel()
	scenario(t, "", func(t *testing.T, s *service) {
		s.seed("a", 1)
		s.refuse("a", 0)
		w := s.run()
		wait(80 * time.Minute)
		var alerted error
		alert := func(err error) { alerted = err }

		if err := w.CheckHealth(time.Hour); err != nil {
			alert(err)
		}
		assert.Equal(t, "a-0", findingError(t, alerted).FindingID)
	})
}

func TestAdoptingATrackerThatHasTickets(t *testing.T) {
	t.Parallel()
	r, tracker, ctx := newRig(t), Tracker{}, t.Context()
	client, store := r.client, r.store
	r.add("old", "edited")

	adopt, err := watch.New(client, store, func(context.Context, watch.Change) error { return nil })
	if err == nil {
		err = adopt.Sync(ctx)
	}
	require.NoError(t, err)

	r.UpdateFinding("edited", func(f *ptaas.Finding) { f.Title = "Edited" })
	w, err := watch.New(client, store, handler(tracker))
	require.NoError(t, errors.Join(err, w.Sync(ctx)))
	assert.Equal(t, Tracker{"edited": "Edited"}, tracker)

	err = w.Resend(ctx)
	require.NoError(t, errors.Join(err, w.Sync(ctx)))
	assert.Len(t, tracker, 2)

	const secret = "s3"
	receiver, err := webhook.NewHandler(secret, w.Notify)
	require.NoError(t, err)
	assert.NotNil(t, receiver)
}

func TestApprovingOneMassDeletion(t *testing.T) {
	t.Parallel()
	r, tracker, ctx := newRig(t), Tracker{}, t.Context()
	client, store, handle, orgID := r.client, r.store, handler(tracker), r.OrgID()
	ids := r.addMany(30)
	w, err := watch.New(client, store, handle)
	require.NoError(t, errors.Join(err, w.Sync(ctx)))
	for _, id := range ids {
		r.DeleteFinding(id)
	}
	r.Advance(day)
	require.ErrorIs(t, w.Sync(ctx), watch.ErrMassDeletion)

	onlyThatOrg := watch.WithOrgs(func(org *ptaas.Org) bool { return org.ID == orgID })
	once, err := watch.New(client, store, handle, onlyThatOrg, watch.WithMassDeletions())
	if err == nil {
		err = once.Sync(ctx)
	}
	require.NoError(t, errors.Join(err, w.Sync(ctx)))
	assert.Empty(t, tracker)
}
