package watch

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sort"
	"strings"

	"github.com/ptaas/ptaas"
)

// ErrMassDeletion matches the error that a pass reports when more than half of an organization's findings of one kind,
// and more than 20, disappear at once. The cause is more often a lost permission or a fault in the service than a real
// deletion, so none of those findings is delivered as deleted.
//
// Every later pass reads all the findings again and reports the same error, until the findings reappear or you allow
// the deletions with [WithMassDeletions].
var ErrMassDeletion = errors.New("too many findings vanished at once")

// FindingError reports a failure that affects one finding: the handler failed, or the finding or its predecessor could
// not be read. The watcher continues with the other findings, and retries this finding later.
//
// If the error of a pass contains several FindingErrors, errors.As finds the FindingError with the most Attempts.
type FindingError struct {
	OrgID, FindingID string
	// Attempts is the number of consecutive failures, counted across restarts. A high count means that retries alone
	// are unlikely to help, and someone should look at the cause.
	Attempts int
	Err      error
}

// Error names the finding and the cause.
func (e *FindingError) Error() string {
	return fmt.Sprintf("finding %q, attempt %d: %v", e.FindingID, e.Attempts, e.Err)
}

// Unwrap returns the cause.
func (e *FindingError) Unwrap() error { return e.Err }

// isOutOfReach reports whether err is a 403 or 404 from the service itself. A 403 or 404 from a gateway says nothing
// about the requested object, so it is treated like any other outage.
func isOutOfReach(err error) bool {
	return serviceSays(err, ptaas.ErrForbidden) || serviceSays(err, ptaas.ErrNotFound)
}

func serviceSays(err, status error) bool {
	return errors.Is(err, status) && !errors.Is(err, ptaas.ErrGateway)
}

// withCause adds context.Cause(ctx) to an error that was caused by ctx ending, so that errors.Is matches both.
func withCause(ctx context.Context, err error) error {
	cause := context.Cause(ctx)
	if cause == nil || !errors.Is(err, ctx.Err()) || errors.Is(err, cause) {
		return err
	}
	return fmt.Errorf("%w: %w", err, cause)
}

// contain calls f, which runs the user's code, on a separate goroutine. It returns the error of f, or a new error if f
// panics or calls runtime.Goexit.
func contain(f func() error) error {
	done := make(chan error)
	go func() {
		err := errors.New("a callback called runtime.Goexit, for example through t.Fatal, instead of returning")
		defer func() {
			if p := recover(); p != nil {
				err = &panicError{value: fmt.Sprint(p), stack: debug.Stack()}
			}
			done <- err
		}()
		err = f()
	}()
	return <-done
}

// panicError is a panic in the user's code.
type panicError struct {
	value string
	stack []byte
}

func (e *panicError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("panic: %s\n\n%s", e.value, e.stack))
}

// maxRanked limits how many errors about single findings a pass reports, because every finding fails when a tracker is
// down. It also limits how many errors are queued for the error handler.
const maxRanked = 100

// problems collects the errors that do not stop a pass.
type problems struct {
	ofSteps  []error
	ranked   []error // sorted by attempts; in a pass, these are the errors about single findings
	unlisted int     // how many errors were dropped from ranked
}

func (p *problems) add(err error) { p.ofSteps = append(p.ofSteps, err) }

// addRanked inserts err so that the errors with the most attempts come first, and keeps only the first maxRanked.
func (p *problems) addRanked(err error) {
	if err == nil {
		return
	}
	at := sort.Search(len(p.ranked), func(i int) bool { return attemptsOf(p.ranked[i]) < attemptsOf(err) })
	p.ranked = slices.Insert(p.ranked, at, err)
	if len(p.ranked) > maxRanked {
		p.ranked = p.ranked[:maxRanked]
		p.unlisted++
	}
}

// keepOneStack drops the stack of every panic but the first. A handler that panics for one finding often
// does so for all of them.
func (p *problems) keepOneStack() {
	hasStack := false
	for _, err := range p.ranked {
		if panicked, ok := errors.AsType[*panicError](err); ok {
			if hasStack {
				panicked.stack = nil
			}
			hasStack = true
		}
	}
}

func attemptsOf(err error) int {
	if failed, ok := errors.AsType[*FindingError](err); ok {
		return failed.Attempts
	}
	return 0
}

func (p *problems) err() error {
	var more error
	if p.unlisted > 0 {
		more = fmt.Errorf("and %d more errors", p.unlisted)
	}
	return errors.Join(errors.Join(p.ofSteps...), errors.Join(p.ranked...), more)
}

// joinWorstFirst joins the errors of several passes, ordered so that errors.As finds the [FindingError] with the most
// attempts.
func joinWorstFirst(errs []error) error {
	slices.SortStableFunc(errs, func(a, b error) int { return attemptsOf(b) - attemptsOf(a) })
	return errors.Join(errs...)
}
