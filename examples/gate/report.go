package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/ptaas/ptaas"
)

// decisive lists the fields that determine whether a finding is late.
var decisive = []string{"state", "severity", "log", "created_at", "predecessor_id", "successor_id"}

// report collects the results for the vulnerabilities of one asset.
type report struct {
	asset      *ptaas.Asset
	allowed    map[ptaas.Severity]time.Duration
	now        time.Time
	unreadable map[string][]string
	kinds      otherKinds

	open, ungated int
	late          []ptaas.Chain
	timesToFix    [6][]time.Duration // by the rank of the severity
}

// add counts one vulnerability. The last finding in the chain has its current state, and the first finding has the date
// when it was reported. An error means that the gate cannot tell whether the vulnerability is late.
func (r *report) add(chain ptaas.Chain) error {
	last := chain.Last()
	if last.AssetID != r.asset.ID && last.AssetID != "" {
		return nil
	}
	for _, f := range chain {
		for _, field := range r.unreadable[f.ID] {
			if slices.Contains(decisive, field) {
				return fmt.Errorf("the %s of %q is unreadable", field, f.ID)
			}
		}
	}
	if err := checkCarryOvers(chain); err != nil && slices.ContainsFunc(chain, r.mayBeGated) {
		return err
	}
	if last.State.IsOpen() {
		return r.addOpen(chain)
	}
	if took, ok := chain.TimeToFix(); ok && last.AssetID != "" {
		rank := last.Severity.Rank()
		r.timesToFix[rank] = append(r.timesToFix[rank], took)
	}
	return nil
}

// checkCarryOvers returns an error if the last finding in a chain may not reflect the vulnerability's current state.
func checkCarryOvers(chain ptaas.Chain) error {
	last := chain.Last()
	earlier := chain[:len(chain)-1]
	wasOpen := slices.ContainsFunc(earlier, func(f *ptaas.Finding) bool { return f.State.IsOpen() })
	disposition := last.State.Disposition()
	switch {
	case disposition == ptaas.DispositionSuperseded && last.SuccessorID != "":
		return fmt.Errorf("it was carried over to %q, which the service does not list", last.SuccessorID)
	case disposition == ptaas.DispositionSuperseded:
		return errors.New("it was carried over, but has no link to its copy")
	case len(earlier) == 0:
		return nil
	case disposition == ptaas.DispositionUnconfirmed:
		return errors.New("its copy is not confirmed yet")
	case disposition == ptaas.DispositionOpen && last.Severity == "":
		return errors.New("its copy has no severity")
	case disposition != ptaas.DispositionOpen && wasOpen:
		return errors.New("it is open but its copy is not")
	}
	return nil
}

func (r *report) mayBeGated(f *ptaas.Finding) bool {
	severity, err := ptaas.ParseSeverity(string(f.Severity))
	_, gated := r.allowed[severity]
	isUnknown := err != nil && f.Severity != ""
	return gated || isUnknown
}

func (r *report) addOpen(chain ptaas.Chain) error {
	last := chain.Last()
	severity, err := ptaas.ParseSeverity(string(last.Severity))
	if err != nil && last.Severity != "" {
		return err
	}
	allowed, gated := r.allowed[severity]
	switch {
	case !gated && last.AssetID == "":
		return nil
	case !gated:
		r.ungated++
	case last.AssetID == "":
		return errors.New("neither it nor its pentest or engagement is linked to an asset")
	case openSince(chain).IsZero():
		return errors.New("it has no date")
	case r.now.Sub(openSince(chain)) > allowed:
		r.late = append(r.late, chain)
	case chain.First().PredecessorID != "":
		return fmt.Errorf("its first report was in %q, which the service does not list", chain.First().PredecessorID)
	}
	r.open++
	return nil
}

// openSince returns the earliest time that a finding in the chain was reported, or zero if that is unknown. ReportedAt
// returns no date if the chain is missing its first finding, so openSince hides the link to that finding. This is safe,
// because a vulnerability that is late according to the findings that we do have is certainly late.
func openSince(chain ptaas.Chain) time.Time {
	first := *chain.First()
	first.PredecessorID = ""
	since, _ := append(ptaas.Chain{&first}, chain[1:]...).ReportedAt()
	return since
}

func (r *report) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "%q: %d open, %d late. ", r.asset.Title, r.open, len(r.late))
	fmt.Fprintf(w, "%d of the open vulnerabilities are unrated or have a severity that is not gated.\n", r.ungated)
	r.kinds.printLeftOut(w)
	slices.SortFunc(r.late, func(a, b ptaas.Chain) int {
		return cmp.Or(
			b.Last().Severity.Rank()-a.Last().Severity.Rank(),
			openSince(a).Compare(openSince(b)),
			cmp.Compare(a.Last().ID, b.Last().ID),
		)
	})
	for _, chain := range r.late {
		f := chain.Last()
		age := days(r.now.Sub(openSince(chain)))
		fmt.Fprintf(w, "  %s\t%s\t%q\t%q\n", f.Severity, age, f.Tag, f.Title)
	}
	fmt.Fprintln(w, "\nMedian time to fix")
	for rank, name := range slices.Backward([]string{"unrated", "informational", "low", "medium", "high", "critical"}) {
		if times := r.timesToFix[rank]; len(times) > 0 {
			fmt.Fprintf(w, "  %s\t%s\tof %d fixed\n", name, days(median(times)), len(times))
		}
	}
	return w.Flush()
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return (times[(len(times)-1)/2] + times[len(times)/2]) / 2
}

func days(d time.Duration) string { return fmt.Sprintf("%.1f days", d.Hours()/24) }
