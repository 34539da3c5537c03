// Package watch polls the service and calls your handler when a finding is added, changed or deleted. It covers every
// organization that the API token can see, and remembers its progress across restarts. Use it to keep the tickets in
// your issue tracker up to date. The package's example has a handler to copy.
//
// For what the watcher guarantees, and what your handler must tolerate, read the section "The promise" in the module's
// docs/watch.md. That page is also the guide to this package, and docs/watch-operations.md covers production.
//
// Create a watcher with [New]. Then call [Watcher.Sync] to look for changes once, or [Watcher.Run] to keep looking
// until you stop it. By default it watches only the findings of pentests. Add the other two kinds with
// [WithEngagementFindings] and [WithDASTFindings]. Use [Watcher.CheckHealth] for alerts, and [Watcher.SetState] to
// write a ticket's state back to the service.
//
// The watcher keeps its state in a [Store]. Package [github.com/ptaas/ptaas/watch/boltstore] stores it in a
// file. Package [github.com/ptaas/ptaas/watch/pgstore] stores it in PostgreSQL, where any number of replicas
// can share it.
//
// # Terms
//
// To deliver a [Change] is to call your handler with it. The handler accepts the change by returning nil. Until then,
// the finding is pending.
//
// A pass is one round of work on one organization. The watcher first catches up, which means that it reads and delivers
// the findings that have changed since the last pass. It then retries the findings that failed earlier. A pass that
// finds nothing to deliver is idle. A long pass may yield: it stops early to make way for other work, and the next pass
// continues from there.
//
// An audit is a read of all the pentest findings of an organization, including the unchanged ones. It reveals what
// catching up cannot: deletions, old findings that have become visible, and edits that did not change updated_at. A
// pass includes an audit once a day by default, and also when a finding seems to have been deleted. A webhook event
// that you give to [Watcher.Notify] reveals a deletion or such an edit sooner.
//
// A finding's parent is the pentest, engagement or DAST target that it belongs to.
//
// A finding is hidden if the watcher cannot read it but has no proof that it was deleted, for example because the token
// has lost access to its parent. The handler is not told, so the ticket stays as it is. [Deleted] describes what counts
// as proof.
//
// When a finding is carried over to a later pentest, the service makes a copy of it with a new id. The original is the
// copy's predecessor, and the copy is the original's successor. Findings that are linked in this way form a chain, and
// describe one vulnerability. The first finding in a chain is its root, and a finding that a later copy has replaced is
// superseded. See [Change.RootID] and [Change.Superseded].
package watch
