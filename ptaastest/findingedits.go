package ptaastest

import (
	"cmp"
	"errors"
	"reflect"
	"sync"

	"github.com/ptaas/ptaas"
)

// SetFindingState moves a finding to any state. It adds to the log, sets updated_at, and
// sends FINDING_STATE_UPDATED, after FINDING_PUBLISHED if the finding was a draft. If the
// finding is in that state already, nothing happens.
func (o *Org) SetFindingState(id string, state ptaas.FindingState) {
	o.s.test.Helper()
	o.s.do("SetFindingState", func() error {
		f, err := find(o, "finding", o.s.findings, id)
		if err != nil || f.State == state {
			return err
		}
		edited := copyFinding(f.Finding)
		edited.State = state
		return f.replace(edited)
	})
}

// UpdateFinding lets edit change a copy of a finding, and stores the fields that it changed.
// It sets updated_at, unless edit did, and logs and rates a new impact or likelihood. It
// sends FINDING_UPDATED unless only the state changed, and a new state's events too.
//
// The finding's ID, pentest and asset cannot change. Edit may use the fake, but must not
// call UpdateFinding.
func (o *Org) UpdateFinding(id string, edit func(*ptaas.Finding)) {
	o.s.test.Helper()
	if edit == nil {
		o.s.test.Fatalf("ptaastest: UpdateFinding: the function is nil")
		return
	}
	var before, after ptaas.Finding
	o.s.editing.Lock()
	unlock := sync.OnceFunc(o.s.editing.Unlock)
	defer unlock()

	o.s.do("UpdateFinding", func() error {
		f, err := find(o, "finding", o.s.findings, id)
		if err == nil {
			before, after = copyFinding(f.Finding), copyFinding(f.Finding)
		}
		return err
	})
	edit(&after)
	o.s.do("UpdateFinding", func() error {
		defer unlock() // Before the deliveries, whose receivers may edit too.
		f, err := find(o, "finding", o.s.findings, id)
		if err != nil {
			return err
		}
		return f.replace(merge(copyFinding(f.Finding), before, copyFinding(after)))
	})
}

// merge returns current with the fields in which after differs from before. What else has
// happened to the finding in the meantime is kept.
func merge(current, before, after ptaas.Finding) ptaas.Finding {
	out, b, a := reflect.ValueOf(&current).Elem(), reflect.ValueOf(before), reflect.ValueOf(after)
	for i := range out.NumField() {
		if !reflect.DeepEqual(b.Field(i).Interface(), a.Field(i).Interface()) {
			out.Field(i).Set(a.Field(i))
		}
	}
	return current
}

func (f *finding) replace(edited ptaas.Finding) error {
	before := f.Finding
	switch {
	case edited.ID != f.ID || edited.PentestID != f.PentestID || edited.AssetID != f.AssetID:
		return errors.New("a finding's ID, PentestID and AssetID cannot change")
	case edited.State == "":
		return errors.New("the state is empty")
	}
	if err := cmp.Or(checkFinding(edited), f.org.s.adoptFiles(f.Attachments, edited.Attachments)); err != nil {
		return err
	}
	content := edited
	content.State, content.UpdatedAt = before.State, before.UpdatedAt
	onlyState := edited.State != before.State && reflect.DeepEqual(content, before)

	if edited.UpdatedAt.Equal(before.UpdatedAt) {
		edited.UpdatedAt = f.org.s.clock.stamp()
	}
	if edited.Severity == before.Severity && (edited.Impact != before.Impact || edited.Likelihood != before.Likelihood) {
		edited.Severity = ptaas.SeverityOf(edited.Impact, edited.Likelihood)
	}
	logChanges(&before, &edited)
	f.org.findingRows.change(f, func() { f.Finding = edited })

	if !onlyState {
		f.announce(ptaas.EventFindingUpdated, nil)
	}
	if edited.State != before.State {
		if before.State == "new" {
			f.announce(ptaas.EventFindingPublished, nil)
		}
		f.announce(ptaas.EventFindingStateUpdated, encode(stateChangeJSON{string(before.State), string(edited.State)}))
	}
	return nil
}

type stateChangeJSON struct {
	Previous string `json:"previous_state"`
	Current  string `json:"current_state"`
}

// DeleteFinding removes a finding, and sends FINDING_DELETED.
func (o *Org) DeleteFinding(id string) {
	o.s.test.Helper()
	o.s.do("DeleteFinding", func() error {
		f, err := find(o, "finding", o.s.findings, id)
		if err == nil {
			f.delete()
		}
		return err
	})
}

func (f *finding) delete() {
	f.announce(ptaas.EventFindingDeleted, nil)
	f.org.s.dropFiles(f.Attachments)
	delete(f.org.s.findings, f.ID)
	f.org.findingRows.remove(f)
}

func (f *finding) announce(action ptaas.EventAction, details []byte) {
	f.org.emit(ptaas.Event{Action: action, Subject: ptaas.EventSubject{ID: f.ID}, Details: details})
}
