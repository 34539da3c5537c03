package main

import (
	"context"
	"fmt"
	"io"

	"github.com/ptaas/ptaas"
)

// tracker is a stand-in for your issue tracker's client. It only prints what it is asked to do.
type tracker struct {
	out io.Writer
	// called receives a value after each call, so that the demo can wait for the call.
	called chan struct{}
}

func newTracker(out io.Writer) *tracker { return &tracker{out, make(chan struct{}, 1)} }

// Upsert opens the ticket of a vulnerability, or updates it. A change can be delivered twice, and a fixed
// finding can open again, so it must reuse or reopen an existing ticket.
func (t *tracker) Upsert(_ context.Context, rootID string, f *ptaas.Finding) error {
	return t.print("  open or update the ticket of %q: %q is %q\n", rootID, f.Title, f.State.UIName())
}

// Close closes the ticket of a vulnerability, if it has one.
func (t *tracker) Close(_ context.Context, rootID string) error {
	return t.print("  close the ticket of %q\n", rootID)
}

func (t *tracker) print(format string, args ...any) error {
	_, err := fmt.Fprintf(t.out, format, args...)
	select {
	case t.called <- struct{}{}:
	default:
	}
	return err
}
