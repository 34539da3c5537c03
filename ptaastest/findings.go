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
// By default the state is need_fix, and CreatedAt and UpdatedAt are now. The default log is realistic: the finding is
// rated and submitted soon after CreatedAt, and reaches its current state by UpdatedAt.
//
// If you set only Impact and Likelihood, Severity is derived from them. If you set only Severity, they are derived from
// it. If you set none of the three, the finding is unrated.
//
// If PentestID is empty, the finding is added to the organization's first pentest, or to the first pentest of AssetID
// if you set that. If there is no such pentest, one is created. If you set PredecessorID, the predecessor's SuccessorID
// is set too.
//
// Enum values are not validated, so that a test can use a value that the service has newly added.
//
// The finding's text may contain image tokens, such as <ServiceImageAttachment at_…>. The fake renders them in the
// format that each request asks for.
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
		err = fmt.Errorf("the pentest %q belongs to the asset %q, not to %q", p.ID, p.AssetID, f.AssetID)
	}
	return p, err
}

// checkNewFinding validates a finding up front, so that a failure changes nothing.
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
		return errors.New("a CVE's ThreatIntel is not valid JSON")
	}
	if err := checkRating(f.Impact, f.Likelihood); err != nil {
		return err
	}
	return checkExtra[ptaas.Finding](f.Extra)
}

func checkRating(impact, likelihood int) error {
	switch {
	case impact < 0 || impact > 5:
		return fmt.Errorf("the Impact is %d, but must be from 1 to 5, or 0 for unrated", impact)
	case likelihood < 0 || likelihood > 5:
		return fmt.Errorf("the Likelihood is %d, but must be from 1 to 5, or 0 for unrated", likelihood)
	}
	return nil
}

// completeRating derives a missing severity from the impact and the likelihood, or derives those two from the severity.
func completeRating(impact, likelihood int, severity ptaas.Severity) (int, int, ptaas.Severity) {
	if impact == 0 && likelihood == 0 {
		// Using the severity's rank for both gives a risk (impact times likelihood) that maps back to that severity.
		impact = severity.Rank()
		likelihood = severity.Rank()
	}
	return impact, likelihood, cmp.Or(severity, ptaas.SeverityOf(impact, likelihood))
}

// link makes f's predecessor and successor point back to f, if they exist.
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
