package ptaastest

import (
	"errors"
	"reflect"
	"time"

	"github.com/ptaas/ptaas"
)

// SetFindingState moves a finding to any state. It adds a log entry, sets updated_at, and sends FINDING_STATE_UPDATED.
// If the finding was a draft (in the state new), it sends FINDING_PUBLISHED first. If the finding is already in the
// given state, nothing happens.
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

// UpdateFinding calls edit with a copy of a finding, and stores the fields that edit changed. The finding's ID,
// PentestID and AssetID cannot change.
//
// It sets updated_at, unless edit set it. If the impact or the likelihood changed, it adds a log entry and recalculates
// the severity, unless edit changed the severity too. It sends FINDING_UPDATED unless only the state changed. If the
// state changed, it sends the same events as [Org.SetFindingState].
//
// The edit function may call the fake. If a field that edit changed was also changed in the fake while edit was
// running, edit is called again with a fresh copy.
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

// update implements the Update methods. It does not hold the fake's lock while it calls edit.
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
				return errors.New("the edit function is nil")
			case round > 1000:
				return errors.New("the edit function keeps changing the same field both in its copy and by calling the fake")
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

// merge applies to current the fields that differ between before and after. It returns false if there is a conflict,
// which means that one of those fields has changed in current too.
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
			// The finding was seeded with a time that is ahead of the clock.
			edited.UpdatedAt = before.UpdatedAt.Add(time.Millisecond)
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

// DeleteFinding removes a pentest, engagement or scanner finding. For a pentest finding it sends FINDING_DELETED. For
// the other two kinds it sends nothing, because the service has no known event for their deletion.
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
