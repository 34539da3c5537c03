package watch

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// delivery calls the handler, one change at a time. The calls of several organizations take turns.
type delivery struct {
	handle  func(context.Context, Change) error
	timeout time.Duration
	turn    lock
	current atomic.Pointer[handlerCall]
}

type handlerCall struct {
	change   Change
	deadline time.Time
}

// errNotCalled is the outcome of a change whose context ended before its turn came.
var errNotCalled = errors.New("the handler was not called")

// deliver returns nil if the handler accepted the change. A panic is an error like any other.
func (d *delivery) deliver(ctx context.Context, change Change) error {
	if d.turn.acquire(ctx) != nil {
		return errNotCalled
	}
	defer d.turn.release()

	callCtx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	d.current.Store(&handlerCall{change, time.Now().Add(d.timeout)})
	defer d.current.Store(nil)

	err := contain(func() error { return d.handle(callCtx, change) })
	if err != nil && callCtx.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("the handler timed out after %v (WithHandlerTimeout): %w", d.timeout, err)
	}
	return err
}

// stuck returns an error if the handler has ignored its timeout, which blocks every other change.
func (d *delivery) stuck() error {
	call := d.current.Load()
	if call == nil || !time.Now().After(call.deadline) {
		return nil
	}
	return fmt.Errorf("watch: the handler has ignored its timeout of %v, and blocks every other change: it has the finding %q of the organization %q",
		d.timeout, call.change.ID, call.change.Org.ID)
}
