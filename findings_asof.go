package ptaas

import (
	"slices"
	"time"
)

// FindingsAsOf uses the findings' logs to reconstruct the findings as they were at time t, and returns these copies in
// past. Pass past to [Chains] for a report that counts each vulnerability once.
//
// A finding that has no log and may have changed since t is returned unchanged in unknown. That includes engagement
// findings and scanner findings. To report on those, record the changes that package watch delivers. A finding that did
// not exist yet at t is in neither result, and the findings in past do not link to it.
//
// Only the state, the log, the impact and the likelihood are rolled back to t. The severity is recalculated only if the
// impact or the likelihood has changed since t. A log records nothing else, so the other fields have their current
// values, and share their slices and maps with the originals. The service does not list deleted findings, so a report
// cannot include them.
func FindingsAsOf(findings []*Finding, t time.Time) (past, unknown []*Finding) {
	notYetMade := map[string]bool{}
	for _, f := range findings {
		switch {
		case f == nil:
		case t.Before(f.existedSince()):
			notYetMade[f.ID] = true
		case len(f.Log) == 0 && !f.isUnchangedSince(t):
			unknown = append(unknown, f)
		default:
			past = append(past, f.asOf(t))
		}
	}
	for _, f := range past {
		if notYetMade[f.PredecessorID] {
			f.PredecessorID = ""
		}
		if notYetMade[f.SuccessorID] {
			f.SuccessorID = ""
		}
	}
	return past, unknown
}

func (f *Finding) isUnchangedSince(t time.Time) bool {
	return !f.UpdatedAt.IsZero() && !f.UpdatedAt.After(t)
}

// asOf returns a copy of a finding that existed at t.
func (f *Finding) asOf(t time.Time) *Finding {
	past := *f
	past.Log = slices.DeleteFunc(slices.Clone(f.Log), func(e LogEntry) bool { return e.Timestamp.After(t) })
	if len(past.Log) == len(f.Log) && !f.UpdatedAt.After(t) {
		return &past // It has not changed since, so its own fields are right even if its log is incomplete.
	}
	past.State, _ = f.StateAt(t)
	if f.State == FindingStateCarriedOver && past.State != f.State {
		past.SuccessorID = "" // The copy may not be among the findings.
	}
	past.Impact = f.ratingAt(t, LogActionImpactChanged, f.Impact)
	past.Likelihood = f.ratingAt(t, LogActionLikelihoodChanged, f.Likelihood)
	if past.Impact != f.Impact || past.Likelihood != f.Likelihood {
		past.Severity = SeverityOf(past.Impact, past.Likelihood)
	}
	return &past
}

// ratingAt returns the impact or the likelihood at t. It is 0 if the log's first rating is after t.
func (f *Finding) ratingAt(t time.Time, action LogAction, present int) int {
	var (
		last         LogEntry
		changedSince bool
	)
	for _, e := range f.Log {
		switch {
		case e.Action != action:
		case e.Timestamp.After(t):
			changedSince = true
		case !e.Timestamp.Before(last.Timestamp):
			last = e
		}
	}
	if !changedSince {
		return present
	}
	return last.Value.Number
}
