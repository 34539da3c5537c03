package ptaas

import (
	"slices"
	"time"
)

// FindingsAsOf returns copies of the findings as they stood at t, according to their logs. Pass past to [Chains]
// for a report that counts each vulnerability once.
//
// A finding that has no log and may have changed since t is returned in unknown, unchanged. That includes the
// findings of engagements and of the scanner. To report on those, record the changes that package watch
// delivers. A finding that did not exist yet at t is in neither result, and the findings in past do not link to it.
//
// The state, the log, the impact and the likelihood go back to t. The severity is calculated again only if the
// rating has changed since. A log records nothing else, so the other fields are today's, and share their memory
// with the originals. A finding that has been deleted is in no list, so no report can include it.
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
