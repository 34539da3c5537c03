package watch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// deliverer calls the handler, for as many organizations at once as WithConcurrentOrgs allows. The other organizations
// wait in order of arrival.
type deliverer struct {
	handle  func(context.Context, Change) error
	timeout time.Duration
	calls   semaphore
	current sync.Map // the calls that are running, as keys of type *handlerCall

	mu       sync.Mutex
	failures streak // consecutive failed calls, with no long pause between them
}

type handlerCall struct {
	change   Change
	deadline time.Time
}

// callKey is the context key under which a handler's context stores its *handlerCall.
type callKey struct{ deliverer *deliverer }

// isInCall reports whether ctx is from a call of the handler that has not returned.
func (d *deliverer) isInCall(ctx context.Context) bool {
	_, isRunning := d.current.Load(ctx.Value(callKey{d}))
	return isRunning
}

// errNotCalled is the outcome of a change whose context ended while it waited for other calls.
var errNotCalled = errors.New("the handler was not called")

// deliver calls the handler, and returns nil if it accepted the change. A panic is returned as an error. The failures
// argument is the finding's number of consecutive failures so far.
func (d *deliverer) deliver(ctx context.Context, change Change, failures int) error {
	if err := d.calls.acquire(ctx); err != nil {
		return errNotCalled
	}
	defer d.calls.release()

	call := &handlerCall{change: change, deadline: time.Now().Add(d.timeout)}
	d.current.Store(call, nil)
	defer d.current.Delete(call)

	timeout, limit := d.timeoutFor(ctx, failures)
	callCtx, cancel := context.WithTimeout(context.WithValue(ctx, callKey{d}, call), timeout)
	defer cancel()
	began := time.Now()
	err := contain(func() error { return d.handle(callCtx, change) })
	if ctx.Err() != nil {
		return err
	}
	if err != nil && callCtx.Err() != nil {
		err = fmt.Errorf("the handler timed out after %v (%s): %w", timeout, limit, err)
	}
	d.noteCall(began, err)
	return err
}

func (d *deliverer) noteCall(began time.Time, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if began.Sub(d.failures.latest) > timeSlice {
		d.failures = streak{}
	}
	d.failures = d.failures.after(err)
}

// keepsFailing returns an error if the handler has been busy for longer than grace, and every call in that time has
// failed. The check of single findings is not enough: when a tracker hangs for many organizations, hours can pass
// before any finding fails twice.
func (d *deliverer) keepsFailing(grace time.Duration) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.failures.latest) > d.timeout+timeSlice {
		return nil
	}
	return d.failures.check(grace, "every call of the handler has failed")
}

// timeoutFor returns how long a call may take, and a description of that limit for the error message.
//
// A finding whose call always hangs would use up the deadline of every Sync while all the other findings wait. So every
// second retry gets only a quarter of the remaining time. The other retries get all of it, in case the call is just
// slow.
func (d *deliverer) timeoutFor(ctx context.Context, failures int) (timeout time.Duration, limit string) {
	deadline, hasDeadline := ctx.Deadline()
	if hasDeadline && failures%2 == 1 {
		share := max(time.Until(deadline)/4, minReadTime)
		if share < d.timeout {
			return share.Round(time.Millisecond), "this retry was limited to part of the time before the deadline"
		}
	}
	return d.timeout, "WithHandlerTimeout"
}

// stuck returns an error for each call that has ignored its timeout for longer than grace.
func (d *deliverer) stuck(grace time.Duration) error {
	var errs []error
	for key := range d.current.Range {
		call := key.(*handlerCall)
		if time.Since(call.deadline) > grace {
			errs = append(errs, fmt.Errorf("watch: the handler has ignored its timeout of %v and is blocking other changes: "+
				"it is still handling finding %q of organization %q", d.timeout, call.change.ID, call.change.Org.ID))
		}
	}
	return errors.Join(errs...)
}
