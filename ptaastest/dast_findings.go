package ptaastest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/ptaas/ptaas"
)

type dastFinding struct {
	owned
	ptaas.DASTFinding
	beforeRetest ptaas.FindingState
}

func (*dastFinding) noun() string { return "scanner finding" }

// AddDASTFinding seeds a finding of the scanner, with no event, and returns it. By default its state is
// need_fix, its severity is "20" and it was last found now. With no TargetID it goes to the first target
// there is, or else to a new one. To have a scan detect one, use [Org.FinishDASTScan].
func (o *Org) AddDASTFinding(f ptaas.DASTFinding) (added *ptaas.DASTFinding) {
	o.s.test.Helper()
	o.s.do("AddDASTFinding", func() error {
		stored, err := o.addDASTFinding(f)
		if err == nil {
			added = new(copyDASTFinding(stored.DASTFinding))
		}
		return err
	})
	return added
}

func (o *Org) addDASTFinding(given ptaas.DASTFinding) (*dastFinding, error) {
	if err := checkExtra[ptaas.DASTFinding](given.Extra); err != nil {
		return nil, err
	}
	if err := o.s.ids.checkFree([]string{given.ID}); err != nil {
		return nil, err
	}
	addTarget := func() (*dastTarget, error) { return o.addDASTTarget(ptaas.DASTTarget{Enabled: true}) }
	target, err := findOrFirst(o, given.TargetID, addTarget)
	if err != nil {
		return nil, err
	}
	f := &dastFinding{owned: o.own(), DASTFinding: copyDASTFinding(given)}
	if err := o.s.ids.claim(&f.ID, "dfi_"); err != nil {
		return nil, err
	}
	f.TargetID = target.ID
	f.AffectedURL = cmp.Or(f.AffectedURL, target.URL)
	f.Title = cmp.Or(f.Title, fmt.Sprint("Scanner finding ", o.s.ids.count("scanner finding")))
	f.State = cmp.Or(f.State, ptaas.FindingStateNeedFix)
	f.Severity = cmp.Or(f.Severity, "20")
	f.LastFoundAt = cmp.Or(f.LastFoundAt, o.s.clock.instant())
	insert(f.ID, f)
	return f, nil
}

func copyDASTFinding(f ptaas.DASTFinding) ptaas.DASTFinding {
	f.ScanIDs = cloned(f.ScanIDs)
	f.HTTPExchanges = cloned(f.HTTPExchanges)
	f.Extra = cloneExtra(f.Extra)
	f.LastFoundAt = f.LastFoundAt.UTC()
	return f
}

// UpdateDASTFinding is like [Org.UpdateFinding], for a finding of the scanner. It sends no event, but for
// DAST_FINDING_FIXED if the state becomes valid_fix. The finding's ID and target cannot change.
func (o *Org) UpdateDASTFinding(id string, edit func(*ptaas.DASTFinding)) {
	o.s.test.Helper()
	update[*dastFinding](o, "UpdateDASTFinding", id, edit, copyDASTFinding)
}

func (f *dastFinding) current() ptaas.DASTFinding { return f.DASTFinding }

func (f *dastFinding) replace(edited ptaas.DASTFinding) error {
	switch {
	case edited.ID != f.ID || edited.TargetID != f.TargetID:
		return errors.New("a finding's ID and TargetID cannot change")
	case edited.State == "":
		return errors.New("the state is empty")
	}
	if err := checkExtra[ptaas.DASTFinding](edited.Extra); err != nil {
		return err
	}
	before := f.State
	change(f, func() { f.DASTFinding = edited })
	isNew := f.State != before
	switch {
	case isNew && f.State == ptaas.FindingStateCheckFix:
		f.beforeRetest = before
	case isNew && f.State == ptaas.FindingStateValidFix:
		f.announce(ptaas.EventDASTFindingFixed)
	}
	return nil
}

// FinishDASTRetest ends the retest of a scanner's finding, which must be in check_fix. If fixed is true,
// it becomes valid_fix and DAST_FINDING_FIXED is sent. Otherwise it goes back to the state that it had,
// with no event.
func (o *Org) FinishDASTRetest(id string, fixed bool) {
	o.s.test.Helper()
	o.s.do("FinishDASTRetest", func() error {
		f, err := find[*dastFinding](o, id)
		switch {
		case err != nil:
			return err
		case f.State != ptaas.FindingStateCheckFix:
			return fmt.Errorf("the finding %q is in %s, and not being retested", id, f.State)
		case fixed:
			f.State = ptaas.FindingStateValidFix
			f.announce(ptaas.EventDASTFindingFixed)
		default:
			f.State = cmp.Or(f.beforeRetest, ptaas.FindingStateNeedFix)
		}
		return nil
	})
}

func (f *dastFinding) announce(action ptaas.EventAction) {
	f.org.emit(ptaas.Event{Action: action, Subject: ptaas.EventSubject{ID: f.ID}})
}

type dastFindingJSON struct {
	ID             string         `json:"id"`
	TargetID       string         `json:"target_id"`
	ScanIDs        []string       `json:"scan_ids"`
	Title          string         `json:"title"`
	LastFoundAt    nullable       `json:"last_found_at"`
	Severity       string         `json:"severity"`
	State          string         `json:"state"`
	AffectedURL    string         `json:"affected_url"`
	Description    string         `json:"description"`
	ProofOfConcept string         `json:"proof_of_concept"`
	SuggestedFix   string         `json:"suggested_fix"`
	HTTPExchanges  []exchangeJSON `json:"http_exchanges"`
}

type exchangeJSON struct {
	Request  string `json:"request"`
	Response string `json:"response"`
}

// showDASTFinding has links only if a WebURL was seeded, because the published samples have none.
func showDASTFinding(f *dastFinding) itemJSON {
	return item(withExtra(dastFindingJSON{
		ID:             f.ID,
		TargetID:       f.TargetID,
		ScanIDs:        f.ScanIDs,
		Title:          f.Title,
		LastFoundAt:    timestamp(f.LastFoundAt),
		Severity:       f.Severity,
		State:          string(f.State),
		AffectedURL:    f.AffectedURL,
		Description:    f.Description,
		ProofOfConcept: f.ProofOfConcept,
		SuggestedFix:   f.SuggestedFix,
		HTTPExchanges:  mapped(f.HTTPExchanges, func(e ptaas.HTTPExchange) exchangeJSON { return exchangeJSON(e) }),
	}, f.Extra), f.WebURL)
}

func listDASTFindings(c *call) *reply {
	l := newListing[*dastFinding](c, 10)
	l.equal("target", func(f *dastFinding) string { return f.TargetID })
	if scan := l.query.Get("scan"); scan != "" {
		l.filters = append(l.filters, func(f *dastFinding) bool { return slices.Contains(f.ScanIDs, scan) })
	}
	return l.page(tableOf[*dastFinding](c.org), showDASTFinding)
}

func getDASTFinding(_ *call, f *dastFinding) *reply { return answer(http.StatusOK, showDASTFinding(f)) }

func moveDASTFinding(c *call, f *dastFinding) *reply {
	var body stateJSON
	if refusal := c.readJSON(&body); refusal != nil {
		return refusal
	}
	var v validation
	v.oneOf("state", body.State, []string{"invalid", "need_fix", "wont_fix"})
	if refusal := v.refusal(); refusal != nil {
		return refusal
	}
	f.State = ptaas.FindingState(body.State)
	return getDASTFinding(c, f)
}

func retestDASTFinding(_ *call, f *dastFinding) *reply {
	if f.State != ptaas.FindingStateCheckFix {
		f.beforeRetest = f.State
		f.State = ptaas.FindingStateCheckFix
	}
	return answer(http.StatusNoContent, nil)
}
