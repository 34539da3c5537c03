package watch

import "time"

// This file decides when an audit is due. pass_audit.go runs the audit.
//
// There are two classes of audit. A required audit starts as soon as it is due. An audit on request is triggered by a
// 404 or by many events, and can be postponed if the previous audit on request was recent.

// period is the time between two periodic audits.
type period time.Duration

// isOver reports whether two times on the service's clock are at least a period apart. It ignores their order, so that
// a saved time that is far in the future cannot block audits.
func (p period) isOver(since, now time.Time) bool { return now.Sub(since).Abs() >= time.Duration(p) }

// auditFacts contains everything that decides whether a pass begins an audit.
type auditFacts struct {
	isUnderWay        bool // an audit has begun and not ended
	periodIsOver      bool // the period set by WithFullPassEvery has passed
	massDeletionWaits bool
	hasDoubt          bool // a finding returned 404, and no list has shown since then whether it exists

	known   int // the number of pentest findings
	pending int // how many of them need a request each for their retry
	named   int // how many of them need a request each because an event named them

	made     auditsMade
	isPaused bool // it is too soon after the last audit on request to start another
}

// auditsMade records which audits a pass has begun. A pass begins at most one required audit and one audit on request.
type auditsMade struct{ required, onRequest bool }

// auditReason is why an audit is due, or why none is.
type auditReason int

const (
	noAudit auditReason = iota
	// auditPutOff means that an audit has been requested, but has to wait for a later pass.
	auditPutOff

	// An audit is required for these reasons.
	auditForPeriod
	auditForMassDeletion
	auditForManyRetries

	// An audit is made on request for these reasons.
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

// isAuditCheaper reports whether an audit of all known findings takes fewer requests than fetching toRead findings one
// by one. An audit takes one request per 1000 findings, plus a few more.
func isAuditCheaper(toRead, known int) bool { return toRead > 5+known/1000 }
