package ptaastest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ptaas/ptaas"
)

type finding struct {
	owned
	ptaas.Finding
	pentest *pentest
}

func (*finding) noun() string { return "finding" }

// AddFinding seeds a finding, and returns it.
//
// By default its state is need_fix, its times are now, and its log is one that a real finding
// could have: rated and open soon after CreatedAt, and in its state by UpdatedAt. The
// Severity is worked out from Impact and Likelihood, or those from the Severity. With none of the
// three, the finding is unrated. With no PentestID it goes to the first pentest there is, of its
// AssetID if that is set, or else to a new one. A PredecessorID links both ways. Enum
// values are not checked, so that a test can use one that the service has added.
//
// Its text may hold image tokens, such as <ServiceImageAttachment at_…>, which are shown
// in the format that a request asks for.
func (o *Org) AddFinding(f ptaas.Finding) (added *ptaas.Finding) {
	o.s.test.Helper()
	o.s.do("AddFinding", func() error {
		stored, err := o.addFinding(f)
		if err == nil {
			added = stored.export()
		}
		return err
	})
	return added
}

func (o *Org) addFinding(given ptaas.Finding) (*finding, error) {
	if err := o.checkNewFinding(given); err != nil {
		return nil, err
	}
	p, err := o.pentestFor(given)
	if err != nil {
		return nil, err
	}
	f := &finding{owned: o.own(), Finding: copyFinding(given), pentest: p}
	if err := o.s.ids.claim(&f.ID, "vl_"); err != nil {
		return nil, err
	}
	if err := o.adoptFiles(nil, f.Attachments); err != nil {
		return nil, err
	}
	f.link()
	p.findings++
	f.PentestID = p.ID
	f.AssetID = p.AssetID
	f.Tag = cmp.Or(f.Tag, fmt.Sprintf("%s_%d", p.Tag, p.findings))
	f.Title = cmp.Or(f.Title, "Finding "+f.Tag)
	f.State = cmp.Or(f.State, ptaas.FindingStateNeedFix)
	f.Impact, f.Likelihood, f.Severity = completeRating(f.Impact, f.Likelihood, f.Severity)
	f.fillTimes()
	if given.Log == nil {
		f.fillLog()
	}
	insert(f.ID, f)
	return f, nil
}

func (o *Org) pentestFor(f ptaas.Finding) (*pentest, error) {
	if f.PentestID == "" {
		for _, p := range tableOf[*pentest](o).rows() {
			if f.AssetID == "" || f.AssetID == p.AssetID {
				return p, nil
			}
		}
		return o.addPentest(ptaas.Pentest{AssetID: f.AssetID})
	}
	p, err := find[*pentest](o, f.PentestID)
	if err == nil && f.AssetID != "" && f.AssetID != p.AssetID {
		err = fmt.Errorf("the pentest %q is of the asset %q, not of %q", p.ID, p.AssetID, f.AssetID)
	}
	return p, err
}

// checkNewFinding finds what is wrong before anything is changed.
func (o *Org) checkNewFinding(f ptaas.Finding) error {
	if f.PredecessorID != "" {
		if _, err := find[*finding](o, f.PredecessorID); err != nil {
			return fmt.Errorf("PredecessorID: %w", err)
		}
	}
	if err := checkFinding(f); err != nil {
		return err
	}
	return o.s.ids.checkFree(append(attachmentIDs(f.Attachments), f.ID))
}

func checkFinding(f ptaas.Finding) error {
	switch {
	case slices.ContainsFunc(f.CVSSs, func(c ptaas.CVSS) bool { return math.IsNaN(c.Score) || math.IsInf(c.Score, 0) }):
		return errors.New("a CVSS Score is not a finite number")
	case slices.ContainsFunc(f.CVEs, func(c ptaas.CVE) bool { return !isJSONOrEmpty(c.ThreatIntel) }):
		return errors.New("a CVE's ThreatIntel is not JSON")
	}
	if err := checkRating(f.Impact, f.Likelihood); err != nil {
		return err
	}
	return checkExtra[ptaas.Finding](f.Extra)
}

func checkRating(impact, likelihood int) error {
	switch {
	case impact < 0 || impact > 5:
		return fmt.Errorf("the Impact is %d, not from 1 to 5", impact)
	case likelihood < 0 || likelihood > 5:
		return fmt.Errorf("the Likelihood is %d, not from 1 to 5", likelihood)
	}
	return nil
}

// completeRating derives the severity from the impact and the likelihood, or them from it.
func completeRating(impact, likelihood int, severity ptaas.Severity) (int, int, ptaas.Severity) {
	if impact == 0 && likelihood == 0 {
		// A severity's rank times itself is a risk of that severity.
		impact = severity.Rank()
		likelihood = severity.Rank()
	}
	return impact, likelihood, cmp.Or(severity, ptaas.SeverityOf(impact, likelihood))
}

// link makes f's predecessor and its successor point back, if they are there.
func (f *finding) link() {
	if predecessor, err := find[*finding](f.org, f.PredecessorID); err == nil {
		predecessor.SuccessorID = f.ID
	}
	if successor, err := find[*finding](f.org, f.SuccessorID); err == nil {
		successor.PredecessorID = f.ID
	}
}

func copyFinding(f ptaas.Finding) ptaas.Finding {
	f.Labels = cloned(f.Labels)
	f.AffectedTargets = cloned(f.AffectedTargets)
	f.Log = cloned(f.Log)
	f.Attachments = cloned(f.Attachments)
	f.CVSSs = cloned(f.CVSSs)
	f.CWEs = cloned(f.CWEs)
	f.Extra = cloneExtra(f.Extra)
	f.CVEs = append([]ptaas.CVE(nil), f.CVEs...)
	for i, cve := range f.CVEs {
		f.CVEs[i].ThreatIntel = bytes.Clone(cve.ThreatIntel)
	}
	f.CreatedAt = f.CreatedAt.UTC()
	f.UpdatedAt = f.UpdatedAt.UTC()
	for i := range f.Log {
		f.Log[i].Timestamp = f.Log[i].Timestamp.UTC()
	}
	return f
}

func (f *finding) export() *ptaas.Finding {
	out := copyFinding(f.Finding)
	out.WebURL = webURL(memoryBase, f.WebURL, f.ID)
	return &out
}
