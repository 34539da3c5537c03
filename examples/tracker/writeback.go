package main

import (
	"context"
	"errors"
	"slices"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/watch"
)

const system = "example-tracker"

// writeBack tells the service what the tracker knows. One ticket that fails holds up no other.
func (j job) writeBack(ctx context.Context, w *watch.Watcher, orgs []*ptaas.Org, tracker *tracker) error {
	caughtUp := map[string]bool{}
	for _, status := range w.Status().Orgs {
		caughtUp[status.ID] = !status.SyncedAt.IsZero()
	}
	var errs []error
	for _, org := range orgs {
		if !caughtUp[org.ID] {
			continue // Its tickets may be out of date, and Sync has said why.
		}
		for _, t := range tracker.activeIn(org.ID) {
			if t.Status == statusDone {
				errs = append(errs, askForRetest(ctx, w, tracker, t))
			}
		}
		// The service may move a link to a copy by itself once that is confirmed, so a copy in triage waits.
		needsNoLink := func(t *ticket) bool { return t.LinkedTo == t.FindingID || t.InTriage }
		unlinked := slices.DeleteFunc(tracker.activeIn(org.ID), needsNoLink)
		for some := range slices.Chunk(unlinked, 100) {
			errs = append(errs, link(ctx, j.client.ForOrg(org), tracker, some))
		}
	}
	return errors.Join(errs...)
}

// askForRetest passes on that a ticket is done. The next pass then gives the ticket the finding's state,
// whatever has become of the retest by then.
func askForRetest(ctx context.Context, w *watch.Watcher, tracker *tracker, t *ticket) error {
	err := w.SetState(ctx, t.OrgID, t.RootID, ptaas.FindingStateCheckFix)
	if err == nil {
		t.Status = statusRetest
		return tracker.save(t, "retest asked for")
	}
	if isRefusal(err) {
		t.Status = statusOpen
		return errors.Join(err, tracker.save(t, "retest refused"))
	}
	return err // It stays done, so the next run asks again.
}

// isRefusal reports whether an error of SetState is one that another attempt cannot fix.
func isRefusal(err error) bool {
	refusals := []error{ptaas.ErrInvalid, ptaas.ErrBadRequest, ptaas.ErrForbidden, ptaas.ErrNotFound, ptaas.ErrUnprocessable}
	return slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}

// link points each ticket's finding to it, once. The search finds the links that an earlier run made and did
// not get to note. It counts as a write, of which the service allows 20 a minute, so one serves many tickets.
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

// createLink has a key that guards against an earlier run's request which is still on its way.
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
