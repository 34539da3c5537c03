package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ptaas/ptaas"
)

// SetState changes the state of a vulnerability at the service, and makes the watcher deliver it again. The id is a
// RootID, or the id of a finding of any kind. SetState writes to the latest copy of the finding, even if no pass has
// seen that copy yet. For a scanner finding, the state check_fix requests a retest.
//
// The next pass delivers the finding, whatever its state is by then. That happens even if the write was rejected, the
// service was down or the process died. So the ticket always returns to the state that the service has, even if a
// retest fails before that pass. SetState wakes [Watcher.Run] to make the pass.
//
// Call SetState from a queue, and never from the handler or the error handler, because it waits for the organization's
// lock. The wait can take minutes. If another replica holds the lock, it can last as long as that replica's whole
// import. A few queue workers are enough, since the service allows only 20 writes a minute.
//
// Retry every error except the following, which another attempt cannot fix:
//
//   - [ptaas.ErrInvalid]: the call is invalid. For example, the state is empty. The call is also invalid if the watcher
//     does not know the finding, or does not watch its organization or its kind, and then the error matches
//     [ptaas.ErrNotFound] too.
//   - [ptaas.ErrBadRequest], [ptaas.ErrForbidden], [ptaas.ErrNotFound] or [ptaas.ErrUnprocessable]: the service
//     rejected the write. An error from SetState never matches these if the response came from a gateway, or if the
//     write may have been applied.
//
// Call SetState only for a change that a person made. If your tracker also reports the handler's own writes and you
// pass those to SetState, the two will trigger each other in a loop.
func (w *Watcher) SetState(ctx context.Context, orgID, id string, state ptaas.FindingState) error {
	if w.deliverer.isInCall(ctx) {
		return fmt.Errorf("watch: %w: SetState would deadlock if called from the handler: call it from a queue",
			ptaas.ErrInvalid)
	}
	if strings.TrimSpace(string(state)) == "" {
		return fmt.Errorf("watch: SetState: the state is empty: %w", ptaas.ErrInvalid)
	}
	// Fail early if WithOrgs excludes the organization. An organization that is not in the latest list is looked up
	// later.
	if _, err := w.knownOrg(orgID); err != nil {
		return orgError(orgID, err)
	}

	// Let only one call at a time wait for the organization's lock. If every call queued for it, a pass would have to
	// wait behind them all.
	turn := w.writers.of(orgID)
	if err := turn.acquire(ctx); err != nil {
		return orgError(orgID, withCause(ctx, err))
	}
	defer turn.release()
	defer w.wake.ring()

	// Make the write under the lock too. Otherwise a pass could deliver the finding before the write, and never deliver
	// it afterwards.
	err := w.storage.withLock(ctx, orgID, 0, func(ctx context.Context) error {
		target, err := w.markForResend(ctx, orgID, id)
		if err != nil {
			return err
		}
		return w.writeInOrg(ctx, orgID, target, state)
	})
	if errors.Is(err, ptaas.ErrGateway) || errors.Is(err, ptaas.ErrMaybeApplied) {
		err = retryable{err}
	}
	return orgError(orgID, withCause(ctx, err))
}

// retryable wraps a failure of SetState that is worth retrying, whatever its HTTP status. It matches everything that
// its cause matches, except the errors that would tell the user's queue to drop the write.
type retryable struct{ cause error }

func (e retryable) Error() string      { return e.cause.Error() }
func (e retryable) As(target any) bool { return errors.As(e.cause, target) }

func (e retryable) Is(target error) bool {
	rejections := []error{ptaas.ErrBadRequest, ptaas.ErrForbidden, ptaas.ErrNotFound, ptaas.ErrUnprocessable}
	return !slices.Contains(rejections, target) && errors.Is(e.cause, target)
}

// writeTarget is the finding that a state is written to.
type writeTarget struct {
	id     string
	source Source
}

// markForResend finds the latest known finding of a vulnerability, and saves that it has to be delivered again.
func (w *Watcher) markForResend(ctx context.Context, orgID, id string) (writeTarget, error) {
	records, err := w.storage.loadRecords(ctx, orgID)
	if err != nil {
		return writeTarget{}, err
	}
	findingID, isKnown := records.writeTargetFor(id)
	target := writeTarget{id: findingID, source: records.byID[findingID].Source}
	if !isKnown || !w.config.watches(target.source) {
		return writeTarget{}, fmt.Errorf("finding %q: %w", id, errNotWatched)
	}
	records.resend(findingID)
	return target, w.storage.saveRecords(ctx, orgID, records)
}

// writeInOrg writes a state using the organization's token. It lists the organizations only if the watcher does not
// have that token yet, or if the token may have been replaced.
func (w *Watcher) writeInOrg(ctx context.Context, orgID string, target writeTarget, state ptaas.FindingState) error {
	known, err := w.knownOrg(orgID)
	if err != nil {
		return err
	}
	var writeErr error
	if known != nil {
		writeErr = writeState(ctx, w.client.ForOrg(known), target, state)
		if !suggestsStaleToken(writeErr) {
			return writeErr
		}
	}
	fresh, err := w.freshOrg(ctx, orgID)
	if err != nil {
		return err
	}
	if known != nil && fresh.Token == known.Token {
		return writeErr
	}
	return writeState(ctx, w.client.ForOrg(fresh), target, state)
}

// suggestsStaleToken reports whether a request changed nothing, and failed the way it would if the organization token
// had been replaced.
func suggestsStaleToken(err error) bool {
	if errors.Is(err, ptaas.ErrMaybeApplied) {
		return false
	}
	return errors.Is(err, ptaas.ErrUnauthorized) || isOutOfReach(err)
}

func writeState(ctx context.Context, client *ptaas.Client, target writeTarget, state ptaas.FindingState) error {
	parsed, _ := ptaas.ParseFindingState(string(state))
	switch {
	case target.source == SourcePentest:
		return writeToLastCopy(ctx, client, target.id, state)
	case target.source == SourceEngagement:
		return client.EngagementFindings.SetState(ctx, target.id, state)
	case parsed == ptaas.FindingStateCheckFix:
		return client.DASTFindings.Retest(ctx, target.id)
	default:
		return client.DASTFindings.SetState(ctx, target.id, state)
	}
}

// writeToLastCopy writes the state of a pentest finding. The service rejects the write if the finding has been carried
// over since the last pass. In that case, writeToLastCopy writes the state to the finding's last copy.
func writeToLastCopy(ctx context.Context, client *ptaas.Client, id string, state ptaas.FindingState) error {
	writeErr := client.Findings.SetState(ctx, id, state)
	if !errors.Is(writeErr, ptaas.ErrUnprocessable) {
		return writeErr
	}
	last, err := lastCopyOf(ctx, client, id)
	if err != nil {
		return fmt.Errorf("looking for a copy of finding %q: %w", id, retryable{err})
	}
	if last == id {
		return writeErr
	}
	return client.Findings.SetState(ctx, last, state)
}

// lastCopyOf follows the successors of a finding at the service, and returns the last copy that can be read. It returns
// id itself if there is no such copy, or if the links form a loop.
func lastCopyOf(ctx context.Context, client *ptaas.Client, id string) (string, error) {
	last := id
	seen := map[string]bool{}
	for next := id; next != ""; {
		if seen[next] {
			return id, nil
		}
		seen[next] = true
		f, err := client.Findings.Get(ctx, next, nil)
		if isOutOfReach(err) {
			break
		}
		if f == nil {
			return "", err
		}
		last = next
		next = f.SuccessorID
	}
	return last, nil
}
