package watch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/ptaas/ptaas"
)

// SetState moves a vulnerability to another state at the service, and has it delivered again. The id is a
// RootID or a finding's id, of any kind. The write goes to the finding that stands for that vulnerability
// now. For a scanner finding, check_fix asks for a retest.
//
// The next pass delivers the finding as Updated, whatever its state is by then, and also if the write was
// refused or the process died during it. So a ticket always returns to what the service says, even if its
// retest fails before that pass. SetState wakes [Watcher.Run].
//
// If the watcher has no such finding, or does not watch its organization or its kind, the error matches
// [ptaas.ErrNotFound] and is no [*ptaas.APIError].
//
// It works in any replica, but waits for the organization's lock, which can take minutes. So call it
// from a queue, and never from the handler or the error handler. Call it only for a change that a person
// made. If your tracker reports the handler's own writes back, the two would loop.
func (w *Watcher) SetState(ctx context.Context, orgID, id string, state ptaas.FindingState) error {
	if w.deliverer.isInCall(ctx) {
		return errors.New("watch: SetState would wait for the pass that is calling the handler: call it from a queue")
	}
	orgs, err := w.listOrgs(ctx)
	if orgs == nil {
		return err
	}
	org, isWatched := orgs[orgID]
	if !isWatched {
		return orgError(orgID, fmt.Errorf("%w among those that are watched", ptaas.ErrNotFound))
	}

	writers := w.writers.of(orgID)
	writers.Add(1)
	defer writers.Add(-1)
	defer w.wake.ring()
	// The write is made under the lock too, or a pass could deliver the finding before it and never after.
	return orgError(orgID, w.storage.withLock(ctx, orgID, 0, func(ctx context.Context) error {
		records, err := w.storage.loadRecords(ctx, orgID)
		if err != nil {
			return err
		}
		findingID, ok := records.standsFor(id)
		source := records.byID[findingID].Source
		if !ok || !w.config.watches(source) {
			return fmt.Errorf("the finding %q: %w among those that are watched", id, ptaas.ErrNotFound)
		}
		records.resend(findingID)
		if err := w.storage.saveRecords(ctx, orgID, records); err != nil {
			return err
		}
		return writeState(ctx, w.client.ForOrg(org.Org), source, findingID, state)
	}))
}

func writeState(ctx context.Context, client *ptaas.Client, source Source, id string, state ptaas.FindingState) error {
	switch known, _ := ptaas.ParseFindingState(string(state)); {
	case source == SourcePentest:
		return client.Findings.SetState(ctx, id, state)
	case source == SourceEngagement:
		return client.EngagementFindings.SetState(ctx, id, state)
	case known == ptaas.FindingStateCheckFix:
		return client.DASTFindings.Retest(ctx, id)
	default:
		return client.DASTFindings.SetState(ctx, id, state)
	}
}

// writers counts the calls of SetState for each organization, so that its pass can yield to them.
type writers struct{ byOrg sync.Map }

func (w *writers) of(orgID string) *atomic.Int32 {
	count, _ := w.byOrg.LoadOrStore(orgID, new(atomic.Int32))
	return count.(*atomic.Int32)
}
