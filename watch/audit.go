package watch

import "time"

// This file has the one rule for when an audit is due. pass_audit.go makes the audit.

// period is the time between two periodic audits.
type period time.Duration

// isOver reports whether the period has passed between two times on the service's clock. Their order does
// not matter, so that a saved time which lies far in the future blocks nothing.
func (p period) isOver(since, now time.Time) bool { return now.Sub(since).Abs() >= time.Duration(p) }

// auditFacts is all that decides whether a pass begins an audit.
type auditFacts struct {
	isUnderWay        bool // an audit has begun and not ended
	periodIsOver      bool // that of WithFullPassEvery
	massDeletionWaits bool
	hasDoubt          bool // a finding gave 404, and no list has shown since whether it exists

	known   int // how many findings of pentests there are
	pending int // how many of them need a request each for their retry
	named   int // how many need one because an event named them

	made     auditsMade
	isPaused bool // the last audit on request was too recent for another
}

// auditsMade bounds the audits of one pass. It makes at most one that is required, and one on request.
type auditsMade struct{ required, onRequest bool }

// auditReason is why an audit is due, or why none is.
type auditReason int

const (
	noAudit auditReason = iota
	// auditPutOff means that one is wanted on request, and has to wait for a later pass.
	auditPutOff

	// An audit is required for these reasons.
	auditForPeriod
	auditForMassDeletion
	auditForManyRetries

	// It is made on request for these.
	auditForDoubt
	auditForManyEvents
)

func auditDue(f auditFacts) auditReason {
	hasManyEvents := isAuditCheaper(f.named, f.known)
	switch {
	case f.isUnderWay:
		return noAudit
	case !f.made.required && f.periodIsOver:
		return auditForPeriod
	case !f.made.required && f.massDeletionWaits:
		return auditForMassDeletion
	case !f.made.required && isAuditCheaper(f.pending, f.known):
		return auditForManyRetries
	case f.massDeletionWaits: // Every pass makes an audit anyway.
		return noAudit
	case !f.hasDoubt && !hasManyEvents:
		return noAudit
	case f.made.onRequest || f.isPaused:
		return auditPutOff
	case f.hasDoubt:
		return auditForDoubt
	default:
		return auditForManyEvents
	}
}

// isAuditCheaper reports whether an audit of the known findings takes fewer requests than it would take to
// read some of them one by one. An audit takes one request for 1000 findings, and a few more.
func isAuditCheaper(toRead, known int) bool { return toRead > 5+known/1000 }
