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
	Added   Kind = "added" // the handler has not accepted this finding before
	Updated Kind = "updated"
	Deleted Kind = "deleted"
)

// Source is which of the service's three kinds of finding a change is about.
type Source int

// The sources of findings. Their numbers are stored, and never change.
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

// Change describes what happened to one finding. Changes share their Org, Asset and Pentest, so do not modify those.
type Change struct {
	Kind Kind
	// Source is the kind of finding. A deletion has it too.
	Source Source
	Org    *ptaas.Org
	// ID is the finding's.
	ID string
	// Finding is nil when it was deleted. Its text has image tokens, which do not change from
	// one read to the next. See [ptaas.Finding.ReplaceImageTokens].
	Finding *ptaas.Finding
	// EngagementFinding or DASTFinding is the original, if that is the Source and it was not deleted.
	// Finding then has the fields that it shares with the finding of a pentest.
	EngagementFinding *ptaas.EngagementFinding
	DASTFinding       *ptaas.DASTFinding
	// PreviousState is the state in the last change that the handler accepted, or empty.
	PreviousState ptaas.FindingState
	// Asset and Pentest are the finding's. Either is nil if the finding was deleted, has none, or it
	// cannot be had.
	Asset   *ptaas.Asset
	Pentest *ptaas.Pentest
	// RootID is the id of the first finding in this one's carry-over chain, and so names the
	// vulnerability. It never changes, even if that finding is deleted. Key tickets by it.
	RootID string
	// Superseded is true if the ticket follows another finding with the same RootID, so
	// this change should leave it alone. That is a copy in a later pentest, even one that
	// cannot be read, or, when a copy is deleted, its original.
	Superseded bool
}

// LogValue logs the ids, and no text, token or signed URL.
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
