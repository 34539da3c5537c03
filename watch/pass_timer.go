package watch

import (
	"context"
	"fmt"
	"time"
)

// readTimer cancels a read that has used three quarters of the time that was left before the deadline. That way, a
// request that always hangs still leaves some time for the rest of the pass.
type readTimer struct {
	deadline time.Time // zero if there is none
	cancel   context.CancelCauseFunc
	timer    *time.Timer
}

// minReadTime is the shortest time that a readTimer allows. A shorter limit would cancel healthy requests.
const minReadTime = 5 * time.Second

var errSlowRead = fmt.Errorf("the read was canceled because it used most of the time before the deadline: %w",
	context.DeadlineExceeded)

func newReadTimer(ctx context.Context) (context.Context, *readTimer) {
	t := &readTimer{}
	t.deadline, _ = ctx.Deadline()
	ctx, t.cancel = context.WithCancelCause(ctx)
	t.restart()
	return ctx, t
}

// restart begins to time the next request of the read.
func (t *readTimer) restart() {
	if !t.deadline.IsZero() {
		t.timer = time.AfterFunc(max(time.Until(t.deadline)/4*3, minReadTime), func() { t.cancel(errSlowRead) })
	}
}

func (t *readTimer) pause() {
	if t.timer != nil {
		t.timer.Stop()
	}
}

func (t *readTimer) end() {
	t.pause()
	t.cancel(nil)
}
