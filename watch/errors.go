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

// ErrMassDeletion matches the error for an organization in which over half of the findings,
// and over 20, vanished at once. That is more often a lost permission or a fault at the
// service, so none is delivered as deleted. Each pass then reads every finding and gives this
// error, until the findings are back or [WithMassDeletions] allows it.
var ErrMassDeletion = errors.New("too many findings vanished at once")

// FindingError is the error of one finding: the handler failed, or the finding or its predecessor
// could not be read. The finding will be retried. Among the errors of a pass, errors.As finds
// the one with the most Attempts.
type FindingError struct {
	OrgID, FindingID string
	// Attempts counts the failures in a row, across restarts. A high count means that the finding
	// will not get through without help.
	Attempts int
	Err      error
}

// Error names the finding and the cause.
func (e *FindingError) Error() string {
	return fmt.Sprintf("the finding %q, attempt %d: %v", e.FindingID, e.Attempts, e.Err)
}

// Unwrap returns the cause.
func (e *FindingError) Unwrap() error { return e.Err }

// isOutOfReach reports whether the service itself says that the token may not read what was asked for, or
// that it is not there. A gateway's 403 or 404 says nothing about that, and is an outage like any other.
func isOutOfReach(err error) bool {
	return serviceSays(err, ptaas.ErrForbidden) || serviceSays(err, ptaas.ErrNotFound)
}

func serviceSays(err, status error) bool {
	return errors.Is(err, status) && !errors.Is(err, ptaas.ErrGateway)
}

// withCause makes an error that is due to the end of ctx match the cause of that too.
func withCause(ctx context.Context, err error) error {
	cause := context.Cause(ctx)
	if cause == nil || !errors.Is(err, ctx.Err()) || errors.Is(err, cause) {
		return err
	}
	return fmt.Errorf("%w: %w", err, cause)
}

// contain calls f, which runs the user's code, on a goroutine of its own. It returns an error if
// f panics or ends that goroutine.
func contain(f func() error) error {
	done := make(chan error)
	go func() {
		err := errors.New("a function of yours ended its goroutine with runtime.Goexit, as t.Fatal does")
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

// maxRanked bounds the errors about single findings that a pass reports, as when a tracker is down. It also
// bounds the errors that wait for the error handler.
const maxRanked = 100

// problems collects the errors that do not stop a pass.
type problems struct {
	ofSteps  []error
	ranked   []error // in a pass, those of single findings
	unlisted int
}

func (p *problems) add(err error) { p.ofSteps = append(p.ofSteps, err) }

// addRanked keeps only the errors with the most attempts, and has those first.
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

// joinWorstFirst joins the errors of several passes, so that errors.As finds the worst [FindingError].
func joinWorstFirst(errs []error) error {
	slices.SortStableFunc(errs, func(a, b error) int { return attemptsOf(b) - attemptsOf(a) })
	return errors.Join(errs...)
}
