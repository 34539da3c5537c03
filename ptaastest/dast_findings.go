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

// AddDASTFinding seeds a scanner finding, and returns it. It sends no event. To have a scan detect a finding, use
// [Org.FinishDASTScan] instead.
//
// By default the state is need_fix, the severity is "20" and LastFoundAt is now. If TargetID is empty, the finding is
// added to the organization's first target, which is created if there is none.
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

// UpdateDASTFinding is like [Org.UpdateFinding], but for a scanner finding. The only event that it sends is
// DAST_FINDING_FIXED, when the state becomes valid_fix. The finding's ID and TargetID cannot change.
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

// FinishDASTRetest ends the retest of a scanner finding, which must be in the state check_fix. If fixed is true, the
// finding becomes valid_fix and DAST_FINDING_FIXED is sent. Otherwise the finding returns to the state that it had
// before the retest, and no event is sent.
func (o *Org) FinishDASTRetest(id string, fixed bool) {
	o.s.test.Helper()
	o.s.do("FinishDASTRetest", func() error {
		f, err := find[*dastFinding](o, id)
		switch {
		case err != nil:
			return err
		case f.State != ptaas.FindingStateCheckFix:
			return fmt.Errorf("the finding %q is not being retested: its state is %s, not check_fix", id, f.State)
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

// showDASTFinding includes links only if a WebURL was seeded, because the published samples have no links.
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

func getDASTFinding(_ *call, f *dastFinding) *reply {
	return newReply(http.StatusOK, showDASTFinding(f))
}

func moveDASTFinding(c *call, f *dastFinding) *reply {
	var body stateJSON
	if rejection := c.readJSON(&body); rejection != nil {
		return rejection
	}
	var v validation
	v.oneOf("state", body.State, []string{"invalid", "need_fix", "wont_fix"})
	if rejection := v.rejection(); rejection != nil {
		return rejection
	}
	f.State = ptaas.FindingState(body.State)
	return getDASTFinding(c, f)
}

func retestDASTFinding(_ *call, f *dastFinding) *reply {
	if f.State != ptaas.FindingStateCheckFix {
		f.beforeRetest = f.State
		f.State = ptaas.FindingStateCheckFix
	}
	return newReply(http.StatusNoContent, nil)
}
