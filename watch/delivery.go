package watch

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// deliverer calls the handler, one change at a time. The calls of several organizations wait in order.
type deliverer struct {
	handle  func(context.Context, Change) error
	timeout time.Duration
	calls   semaphore
	current atomic.Pointer[handlerCall]
}

type handlerCall struct {
	change   Change
	deadline time.Time
}

// errNotCalled is the outcome of a change whose context ended while it waited for other calls.
var errNotCalled = errors.New("the handler was not called")

// deliver returns nil if the handler accepted the change. A panic is an error like any other. Failures
// is how often the finding has failed in a row.
func (d *deliverer) deliver(ctx context.Context, change Change, failures int) error {
	if d.calls.acquire(ctx) != nil {
		return errNotCalled
	}
	defer d.calls.release()

	timeout, limit := d.timeoutFor(ctx, failures)
	callCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	d.current.Store(&handlerCall{change, time.Now().Add(d.timeout)})
	defer d.current.Store(nil)

	err := contain(func() error { return d.handle(callCtx, change) })
	if err != nil && callCtx.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("the handler timed out after %v (%s): %w", timeout, limit, err)
	}
	return err
}

// timeoutFor returns how long a call may take, and the name of that limit. A finding whose call always
// hangs would use up the deadline of every Sync, while all the others wait. So every
// second retry gets only part of the time left. The others get it all, in case the call is just slow.
func (d *deliverer) timeoutFor(ctx context.Context, failures int) (timeout time.Duration, limit string) {
	if deadline, ok := ctx.Deadline(); ok && failures%2 == 1 {
		if share := max(time.Until(deadline)/4, minReadTime); share < d.timeout {
			return share.Round(time.Millisecond), "its share of the time before the deadline"
		}
	}
	return d.timeout, "WithHandlerTimeout"
}

// stuck returns an error if the handler has ignored its timeout, which blocks every other change.
func (d *deliverer) stuck() error {
	call := d.current.Load()
	if call == nil || !time.Now().After(call.deadline) {
		return nil
	}
	return fmt.Errorf("watch: the handler has ignored its timeout of %v, and blocks every other change: it has the finding %q of the organization %q",
		d.timeout, call.change.ID, call.change.Org.ID)
}
