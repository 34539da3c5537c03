package ptaastest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ptaas/ptaas"
)

// fillTimes sets a seeded finding's CreatedAt and UpdatedAt if they are missing.
func (f *finding) fillTimes() {
	var firstEntry, lastEntry time.Time
	if len(f.Log) > 0 {
		firstEntry = f.Log[0].Timestamp
		lastEntry = f.Log[len(f.Log)-1].Timestamp
	}
	f.CreatedAt = cmp.Or(f.CreatedAt, firstEntry, f.UpdatedAt)
	if f.CreatedAt.IsZero() {
		f.CreatedAt = f.org.s.clock.stamp()
	}
	f.UpdatedAt = cmp.Or(f.UpdatedAt, slices.MaxFunc([]time.Time{f.CreatedAt, lastEntry}, time.Time.Compare))
}

// fillLog gives a seeded finding a realistic log. The finding is rated and submitted within an hour of CreatedAt, and
// reaches any later state at UpdatedAt. A fixed finding goes to retest up to a day before UpdatedAt.
func (f *finding) fillLog() {
	tenth := max(0, f.UpdatedAt.Sub(f.CreatedAt)/10).Truncate(time.Millisecond)
	soon := f.CreatedAt.Add(min(time.Hour, tenth))
	last := slices.MaxFunc([]time.Time{f.CreatedAt, f.UpdatedAt}, time.Time.Compare)
	enter := func(state ptaas.FindingState, at time.Time) {
		f.Log = append(f.Log, ptaas.LogEntry{Action: "state_changed", Value: ptaas.LogEntryValue{State: state}, Timestamp: at})
	}

	f.Log = append(f.Log, ptaas.LogEntry{Action: "created", Timestamp: f.CreatedAt})
	logChanges(&ptaas.Finding{State: f.State}, &f.Finding, soon)
	switch f.State {
	case "new":
	case "triaging", "need_fix":
		enter(f.State, soon)
	case "invalid", "duplicate", "stale", "out_of_scope":
		enter("triaging", soon)
		enter(f.State, last)
	case "valid_fix":
		enter("need_fix", soon)
		enter("check_fix", last.Add(-min(24*time.Hour, tenth)))
		enter(f.State, last)
	default:
		enter("need_fix", soon)
		enter(f.State, last)
	}
}

// logChanges adds an entry to now's log for each of the likelihood, impact and state that differs from before.
func logChanges(before, now *ptaas.Finding, at time.Time) {
	add := func(changed bool, action ptaas.LogAction, value ptaas.LogEntryValue) {
		if changed {
			now.Log = append(now.Log, ptaas.LogEntry{Action: action, Value: value, Timestamp: at})
		}
	}
	add(now.Likelihood != before.Likelihood, "likelihood_changed", ptaas.LogEntryValue{Number: now.Likelihood})
	add(now.Impact != before.Impact, "impact_changed", ptaas.LogEntryValue{Number: now.Impact})
	add(now.State != before.State, "state_changed", ptaas.LogEntryValue{State: now.State})
}

// CarryOver does what a pentester does when a finding is still present in a later pentest. It moves the original to
// carried_over, creates a copy in the given pentest, and returns the copy.
//
// The copy is in the state need_fix, and has the original's text and attachments. The two findings are linked, and both
// get log entries and new timestamps. CarryOver sends FINDING_STATE_UPDATED for the original, and FINDING_PUBLISHED for
// the copy.
func (o *Org) CarryOver(findingID, pentestID string) (successor *ptaas.Finding) {
	o.s.test.Helper()
	o.s.do("CarryOver", func() error {
		original, err := find[*finding](o, findingID)
		if err != nil {
			return err
		}
		p, err := find[*pentest](o, pentestID)
		if err != nil {
			return err
		}
		if original.SuccessorID != "" || original.State == ptaas.FindingStateCarriedOver {
			return fmt.Errorf("the finding %q has already been carried over", findingID)
		}
		if original.pentest == p {
			return fmt.Errorf("the finding %q is already in the pentest %q", findingID, pentestID)
		}
		if err := original.setState(ptaas.FindingStateCarriedOver); err != nil {
			return err
		}
		copied, err := original.copyTo(p)
		if err == nil {
			copied.announce(ptaas.EventFindingPublished, nil)
			successor = copied.export()
		}
		return err
	})
	return successor
}

// copyTo adds f's successor to a pentest.
func (f *finding) copyTo(p *pentest) (*finding, error) {
	s := f.org.s
	given := f.Finding
	given.ID = ""
	given.Tag = ""
	given.WebURL = ""
	given.Log = nil
	given.Attachments = nil
	given.PentestID = p.ID
	given.AssetID = ""
	given.PredecessorID = f.ID
	given.State = ptaas.FindingStateNeedFix
	given.CreatedAt = f.UpdatedAt
	given.UpdatedAt = f.UpdatedAt
	copied, err := f.org.addFinding(given)
	if err != nil {
		return nil, err
	}
	for _, a := range f.Attachments {
		attachment := f.org.addFile(a.FileName, s.files[a.ID].content).Attachment
		copied.Attachments = append(copied.Attachments, attachment)
		for _, text := range []*string{
			&copied.Description, &copied.ProofOfConcept, &copied.SuggestedFix,
			&copied.SeverityJustification, &copied.Prerequisites, &copied.HTTPRequest,
		} {
			*text = strings.ReplaceAll(*text, "ImageAttachment "+a.ID+">", "ImageAttachment "+attachment.ID+">")
		}
	}
	return copied, nil
}
