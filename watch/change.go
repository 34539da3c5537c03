package watch

import (
	"log/slog"
	"strconv"

	"github.com/ptaas/ptaas"
)

// Kind is what happened to a finding.
type Kind string

// The kinds of change.
const (
	// Added means that the handler has not accepted this finding before.
	Added Kind = "added"
	// Updated means that the handler has accepted this finding before. Usually the finding has changed since then, but
	// it may be delivered again unchanged, for example after a crash or a call of [Watcher.Resend].
	//
	// Some differences do not count as a change: the order of a list, a new field that is null, an EPSS score, the
	// finding's WebURL, and the signed download URL of an attachment. A signed URL in a field that the SDK does not
	// know, and so keeps in the finding's Extra, does count as a change whenever its signature changes.
	Updated Kind = "updated"
	// Deleted means that the watcher has proof that the finding was deleted. It requires all of the following:
	//
	//   - The finding is missing from a complete list of findings.
	//   - The service returns 404 for the finding.
	//   - The finding's pentest, engagement or target is still listed, if the watcher knows which that is.
	//
	// So a response from a gateway, a 403 and lost access do not count as deletions, and a carried-over copy that the
	// watcher has never read is never delivered as deleted. See also [ErrMassDeletion].
	//
	// If a pass failed or was interrupted, the handler can get Deleted for a finding that it never got as Added.
	Deleted Kind = "deleted"
)

// Source says which of the service's three kinds of finding a change is about.
type Source int

// The sources of findings. Their numeric values are saved in the store, so they never change.
const (
	SourcePentest    Source = iota
	SourceEngagement        // a code review or a risk assessment
	SourceDAST              // the scanner
)

// String returns "pentest", "engagement" or "dast".
func (s Source) String() string {
	switch s {
	case SourcePentest:
		return "pentest"
	case SourceEngagement:
		return "engagement"
	case SourceDAST:
		return "dast"
	}
	return "source " + strconv.Itoa(int(s))
}

// Change describes what happened to one finding. Several changes can point to the same Org, Asset and Pentest, so do
// not modify those values.
type Change struct {
	Kind Kind
	// Source is the kind of finding. It is set even for a deletion.
	Source Source
	Org    *ptaas.Org
	// ID is the id of the finding.
	ID string
	// Finding is the finding as it was just read, or nil if it was deleted. Its text refers to images by tokens, which
	// stay the same from one read to the next. See [ptaas.Finding.ReplaceImageTokens].
	//
	// A finding with a field that cannot be decoded is still delivered, and the pass reports a [ptaas.DecodeError].
	Finding *ptaas.Finding
	// EngagementFinding is set if Source is SourceEngagement, and DASTFinding is set if Source is SourceDAST. Both are
	// nil for a deletion. When either is set, Finding contains only the fields that this kind of finding has in common
	// with a pentest finding.
	EngagementFinding *ptaas.EngagementFinding
	DASTFinding       *ptaas.DASTFinding
	// PreviousState is the finding's state in the last change that the handler accepted. It is empty if the handler has
	// not accepted any.
	PreviousState ptaas.FindingState
	// Asset and Pentest are the asset and the pentest that the finding belongs to. Each is nil if the finding was
	// deleted, if the finding does not have one, or if it could not be read.
	Asset   *ptaas.Asset
	Pentest *ptaas.Pentest
	// RootID is the id of the first finding in this finding's carry-over chain, or the finding's own id if it is not a
	// copy. It identifies the vulnerability across pentests, so use it as the key of your tickets. It never changes,
	// even if the first finding is deleted.
	RootID string
	// Superseded is true if another finding with the same RootID controls the ticket, so the handler should leave the
	// ticket alone. The other finding is usually a copy in a later pentest, even a copy that cannot be read. When a
	// copy is deleted, the other finding can be its original.
	Superseded bool
}

// LogValue logs the kind of change, the ids and Superseded. It leaves out the finding's text, tokens and signed URLs.
func (c Change) LogValue() slog.Value {
	var orgID string
	if c.Org != nil {
		orgID = c.Org.ID
	}
	return slog.GroupValue(
		slog.String("kind", string(c.Kind)),
		slog.String("org", orgID),
		slog.String("id", c.ID),
		slog.String("root", c.RootID),
		slog.Bool("superseded", c.Superseded),
	)
}

// String returns what LogValue logs.
func (c Change) String() string { return c.LogValue().String() }
