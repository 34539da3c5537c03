package ptaastest

import (
	"errors"
	"reflect"
	"time"

	"github.com/ptaas/ptaas"
)

// SetFindingState moves a finding to any state. It adds to the log, sets updated_at, and
// sends FINDING_STATE_UPDATED, after FINDING_PUBLISHED if the finding was a draft. If the
// finding is in that state already, nothing happens.
func (o *Org) SetFindingState(id string, state ptaas.FindingState) {
	o.s.test.Helper()
	o.s.do("SetFindingState", func() error {
		f, err := find[*finding](o, id)
		if err != nil {
			return err
		}
		return f.setState(state)
	})
}

func (f *finding) setState(state ptaas.FindingState) error {
	if f.State == state {
		return nil
	}
	edited := copyFinding(f.Finding)
	edited.State = state
	return f.replace(edited)
}

// UpdateFinding lets edit change a copy of a finding, and stores the fields that it changed.
// It sets updated_at, unless edit did, and logs and rates a new impact or likelihood. It
// sends FINDING_UPDATED unless only the state changed, and a new state's events too.
//
// The finding's ID, pentest and asset cannot change. Edit may use the fake. If a field that
// it changed has also changed in the fake meanwhile, it is called again with a new copy.
func (o *Org) UpdateFinding(id string, edit func(*ptaas.Finding)) {
	o.s.test.Helper()
	update[*finding](o, "UpdateFinding", id, edit, copyFinding)
}

// editable is a finding of any kind, whose SDK type is T.
type editable[T any] interface {
	resource
	current() T
	replace(edited T) error
}

func (f *finding) current() ptaas.Finding { return f.Finding }

// update is the body of the Update methods. It calls edit without the fake's lock.
func update[R editable[T], T any](o *Org, method, id string, edit func(*T), clone func(T) T) {
	o.s.test.Helper()
	var before, after *T
	done := false
	for round := 0; !done; round++ {
		if after != nil {
			edit(after)
		}
		o.s.do(method, func() error {
			done = true
			f, err := find[R](o, id)
			switch {
			case err != nil:
				return err
			case edit == nil:
				return errors.New("the function is nil")
			case round > 1000:
				return errors.New("the function changes a field both in its copy and through the fake")
			case after != nil:
				if merged, ok := merge(clone(f.current()), *before, clone(*after)); ok {
					return f.replace(merged)
				}
			}
			before = new(clone(f.current()))
			after = new(clone(f.current()))
			done = false
			return nil
		})
	}
}

// merge returns current with the fields in which after differs from before, unless current
// differs in one of those too.
func merge[T any](current, before, after T) (merged T, ok bool) {
	out := reflect.ValueOf(&current).Elem()
	b := reflect.ValueOf(before)
	a := reflect.ValueOf(after)
	for i := range out.NumField() {
		was := b.Field(i).Interface()
		switch {
		case reflect.DeepEqual(was, a.Field(i).Interface()):
		case reflect.DeepEqual(was, out.Field(i).Interface()):
			out.Field(i).Set(a.Field(i))
		default:
			return current, false
		}
	}
	return current, true
}

func (f *finding) replace(edited ptaas.Finding) error {
	before := f.Finding
	switch {
	case edited.ID != f.ID || edited.PentestID != f.PentestID || edited.AssetID != f.AssetID:
		return errors.New("a finding's ID, PentestID and AssetID cannot change")
	case edited.State == "":
		return errors.New("the state is empty")
	}
	if err := checkFinding(edited); err != nil {
		return err
	}
	if err := f.org.adoptFiles(f.Attachments, edited.Attachments); err != nil {
		return err
	}
	content := edited
	content.State = before.State
	content.UpdatedAt = before.UpdatedAt
	onlyState := edited.State != before.State && reflect.DeepEqual(content, before)

	if edited.UpdatedAt.Equal(before.UpdatedAt) {
		edited.UpdatedAt = f.org.s.clock.stamp()
		if !edited.UpdatedAt.After(before.UpdatedAt) {
			edited.UpdatedAt = before.UpdatedAt.Add(time.Millisecond) // It was seeded ahead of the clock.
		}
	}
	isRerated := edited.Impact != before.Impact || edited.Likelihood != before.Likelihood
	if isRerated && edited.Severity == before.Severity {
		edited.Severity = ptaas.SeverityOf(edited.Impact, edited.Likelihood)
	}
	logChanges(&before, &edited, edited.UpdatedAt)
	change(f, func() { f.Finding = edited })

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

// DeleteFinding removes a finding of any kind. It sends FINDING_DELETED for that of a pentest. No event
// is known for the deletion of the other two kinds, so it sends none.
func (o *Org) DeleteFinding(id string) {
	o.s.test.Helper()
	o.s.do("DeleteFinding", func() error {
		if f, err := find[*engagementFinding](o, id); err == nil {
			o.s.dropFiles(f.Attachments)
			remove(id, f)
			return nil
		}
		if f, err := find[*dastFinding](o, id); err == nil {
			remove(id, f)
			return nil
		}
		f, err := find[*finding](o, id)
		if err == nil {
			f.delete()
		}
		return err
	})
}

func (f *finding) delete() {
	f.announce(ptaas.EventFindingDeleted, nil)
	f.org.s.dropFiles(f.Attachments)
	remove(f.ID, f)
}

func (f *finding) announce(action ptaas.EventAction, details []byte) {
	f.org.emit(ptaas.Event{Action: action, Subject: ptaas.EventSubject{ID: f.ID}, Details: details})
}
