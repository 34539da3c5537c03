package main

import (
	"context"
	"errors"
	"slices"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/watch"
)

const system = "example-tracker"

// writeBack sends the tracker's links and retest requests to the service. If one ticket fails, it continues with the
// others.
func (j job) writeBack(ctx context.Context, w *watch.Watcher, orgs []*ptaas.Org, tracker *tracker) error {
	caughtUp := map[string]bool{}
	for _, status := range w.Status().Orgs {
		caughtUp[status.ID] = !status.SyncedAt.IsZero()
	}
	var errs []error
	for _, org := range orgs {
		if !caughtUp[org.ID] {
			continue // Its tickets may be out of date, and Sync has already returned the reason.
		}
		for _, t := range tracker.activeIn(org.ID) {
			if t.Status == statusDone {
				errs = append(errs, askForRetest(ctx, w, tracker, t))
			}
		}
		// Don't link a carried-over copy that is still in triage, because the service may move the existing link to the
		// copy by itself once the copy is confirmed.
		needsNoLink := func(t *ticket) bool { return t.LinkedTo == t.FindingID || t.InTriage }
		unlinked := slices.DeleteFunc(tracker.activeIn(org.ID), needsNoLink)
		for some := range slices.Chunk(unlinked, 100) {
			errs = append(errs, link(ctx, j.client.ForOrg(org), tracker, some))
		}
	}
	return errors.Join(errs...)
}

// askForRetest asks the service to retest the finding of a ticket that is done. The next pass then updates the ticket
// from the finding's state, whatever has happened to the retest by then.
func askForRetest(ctx context.Context, w *watch.Watcher, tracker *tracker, t *ticket) error {
	err := w.SetState(ctx, t.OrgID, t.RootID, ptaas.FindingStateCheckFix)
	if err == nil {
		t.Status = statusRetest
		return tracker.save(t, "retest requested")
	}
	if isRejection(err) {
		t.Status = statusOpen
		return errors.Join(err, tracker.save(t, "retest rejected"))
	}
	return err // The ticket stays done, so the next run asks again.
}

// isRejection reports whether an error from SetState is permanent, so that retrying cannot help.
func isRejection(err error) bool {
	rejections := []error{ptaas.ErrInvalid, ptaas.ErrBadRequest, ptaas.ErrForbidden, ptaas.ErrNotFound, ptaas.ErrUnprocessable}
	return slices.ContainsFunc(rejections, func(rejection error) bool { return errors.Is(err, rejection) })
}

// link links each ticket to its finding, without creating duplicates. It first searches for links that an earlier run
// created but did not get to record. A search counts as a write, and the service allows only 20 writes a minute, so one
// search covers many tickets.
func link(ctx context.Context, client *ptaas.Client, tracker *tracker, tickets []*ticket) error {
	search := ptaas.TicketSearch{TicketingSystem: system}
	for _, t := range tickets {
		search.FindingIDs = append(search.FindingIDs, t.FindingID)
	}
	links, err := client.Tickets.Search(ctx, search)
	if err != nil {
		return err
	}
	var errs []error
	for _, t := range tickets {
		isLinked := slices.ContainsFunc(links, func(link *ptaas.Ticket) bool {
			return link.FindingID == t.FindingID && link.ExternalID == t.Key
		})
		if !isLinked {
			if err := createLink(ctx, client, t); err != nil {
				errs = append(errs, err)
				continue
			}
		}
		t.LinkedTo = t.FindingID
		errs = append(errs, tracker.save(t, "linked to its finding"))
	}
	return errors.Join(errs...)
}

// createLink uses an idempotency key, in case an earlier run's request for the same link is still in flight.
func createLink(ctx context.Context, client *ptaas.Client, t *ticket) error {
	_, err := client.Tickets.Create(ctx, ptaas.TicketParams{
		FindingID:       t.FindingID,
		Title:           t.Key,
		TicketingSystem: system,
		ExternalID:      t.Key,
		ExternalURL:     "https://tracker.example.com/" + t.Key,
	}, ptaas.WithIdempotencyKey(ptaas.DeriveIdempotencyKey(system, t.Key, t.FindingID)))
	return err
}
