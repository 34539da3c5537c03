// Package watch calls your handler with each finding that is new, changed or deleted, in every organization
// and across restarts. Use it to keep the tickets in your tracker up to date. The package's example, and
// the module's README, have a handler to copy.
//
// [Watcher.Sync] makes one pass, and [Watcher.Run] makes passes until it is stopped. Their state is
// in a [Store]. Package [github.com/ptaas/ptaas/watch/boltstore] keeps it in a file, and
// package [github.com/ptaas/ptaas/watch/pgstore] in PostgreSQL, for any number of replicas.
//
// [Watcher.CheckHealth] is for alerts, and [Watcher.SetState] writes a ticket's state back to the service.
//
// Without [WithEngagementFindings] and [WithDASTFindings], only the findings of pentests are watched.
//
// # The promise
//
// Once the findings stop changing and the retries succeed, the handler has accepted the latest version
// of every finding, and every deletion.
//
// The handler is called with one change at a time, unless you use [WithConcurrentOrgs], and at least
// once for each. Without a crash or an error,
// nothing that is unchanged is delivered again. A change can be delivered twice after one of those.
// A deletion can be delivered for a finding whose Added never was, if a pass failed or was cut short.
// The handler must tolerate both.
//
// A failure stops only the thing that failed. If the handler returns an error, panics or times out,
// that finding is retried later, and the others go on; see [FindingError]. An organization, a page or
// a request that keeps failing does not hold up the rest either. A finding with an unreadable field is
// delivered, and the [ptaas.DecodeError] is reported.
//
// # Deletions
//
// An audit, by default once a day, reads every finding. That reveals deletions, old findings that have
// become visible, and edits that left updated_at alone. An event given to [Watcher.Notify] reveals a
// deletion or such an edit sooner.
//
// A finding is deleted only if a complete list lacks it, the service gives 404 for it, and its pentest,
// engagement or target, if that is known, is still listed. So a gateway's response, a 403, lost access and a copy that was never
// read are not deletions. See also [ErrMassDeletion].
//
// The module's docs/watch.md is a guide, and docs/watch-operations.md has what an operator needs.
package watch
