// Package watch keeps a tracker of yours equal to the service's findings, deletions too, and
// across restarts.
//
//	w, err := watch.New(client, store, func(ctx context.Context, c watch.Change) error {
//		if c.Superseded {
//			return nil
//		}
//		if c.Kind == watch.Deleted {
//			return tracker.Close(ctx, c.RootID)
//		}
//		return tracker.Upsert(ctx, c.RootID, c.Finding, c.Asset)
//	})
//
// [Watcher.Sync] makes one pass, and [Watcher.Run] makes passes until it is stopped. Package
// [github.com/ptaas/ptaas/watch/boltstore] keeps their state in a file.
//
// # The promise
//
// Once things settle, what the function was told equals the service.
//
// Delivery is at least once, and one call at a time. Without a crash or an error, nothing
// that is unchanged comes again. After one, a change can come twice, and a deletion can come
// for a finding whose Added never did, so the function must tolerate both.
//
// A finding whose call fails comes again in the next pass, and holds up no other. Nor does an
// organization that fails. A finding with an unreadable field is delivered, and the
// [ptaas.DecodeError] is reported.
//
// # Deletions
//
// A full pass, by default once a day, reads every finding. That reveals deletions, old
// findings that have become visible, and edits that left updated_at alone. An event given to
// [Watcher.Notify] reveals a deletion sooner. Either way, only a 404 confirms it: a 403, or an
// organization that is no longer listed, is no deletion. See also [ErrMassDeletion].
package watch
