package ptaas

import (
	"slices"
	"time"
)

// FindingsAsOf returns copies of the findings as they stood at t, by their logs. It leaves out those
// that did not exist yet, and the links to them. So this gives a report for any day:
//
//	ptaas.Chains(ptaas.FindingsAsOf(findings, endOfQuarter))
//
// The state, the log, the impact and the likelihood go back to t. The severity is worked out again
// only if the rating has changed since. A log records nothing else, so the other fields are today's,
// and share their memory with the originals. A finding that has been deleted is in no list, and so is
// in no report.
//
// Pass only the findings of pentests. Those of engagements and of the scanner have no log, so what
// AsFinding returns would seem to have always been as it is today. To report on those, record the changes
// that package watch delivers.
func FindingsAsOf(findings []*Finding, t time.Time) []*Finding {
	var past []*Finding
	notYetMade := map[string]bool{}
	for _, f := range findings {
		switch {
		case f == nil:
		case t.Before(f.existedSince()):
			notYetMade[f.ID] = true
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
	return past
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

// ratingAt returns the impact or the likelihood at t. It is 0 if the log first has one after t.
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
