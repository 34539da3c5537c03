package watch

import (
	"context"
	"sync"
	"time"
)

// reports sends the errors of Run to the logger and the error handler. The error handler may have to wait for the
// change handler, so errors are queued to keep passes from waiting too.
type reports struct {
	w     *Watcher
	added alarm

	mu     sync.Mutex
	queued problems
}

func newReports(w *Watcher) *reports { return &reports{w: w, added: newAlarm()} }

func (r *reports) add(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	if r.w.config.logger != nil || r.w.config.onError == nil {
		r.w.config.log().ErrorContext(ctx, "watch: a pass had errors", "error", err)
	}
	if r.w.config.onError != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.queued.addRanked(err)
		r.added.ring()
	}
}

// serve calls the error handler until ctx ends.
func (r *reports) serve(ctx context.Context) {
	for {
		select {
		case <-r.added:
			r.callErrorHandler(ctx)
		case <-ctx.Done():
			return
		}
	}
}

func (r *reports) callErrorHandler(ctx context.Context) {
	if err := r.w.errorHandlerMutex.acquire(ctx); err != nil {
		return
	}
	defer r.w.errorHandlerMutex.release()
	if r.w.config.concurrentOrgs == 1 { // Block the change handler, so that both handlers can share state without a lock.
		if err := r.w.deliverer.calls.acquire(ctx); err != nil {
			return
		}
		defer r.w.deliverer.calls.release()
	}
	r.w.status.setErrorHandlerDeadline(time.Now().Add(r.w.config.handlerTimeout))
	defer r.w.status.setErrorHandlerDeadline(time.Time{})
	r.w.config.onError(r.takeQueued())
}

func (r *reports) takeQueued() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.queued.err()
	r.queued = problems{}
	r.added.reset()
	return err
}
