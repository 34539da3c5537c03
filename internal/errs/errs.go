// Package errs defines the errors that the root package shares with v1 and with the internal packages.
package errs

import (
	"context"
	"errors"
	"fmt"
)

// ErrInvalid is the root package's ErrInvalid.
var ErrInvalid = errors.New("invalid argument or setting")

// Invalid returns an error that has the text of err, and matches both err and [ErrInvalid].
func Invalid(err error) error { return invalidError{err} }

type invalidError struct{ error }

func (e invalidError) Unwrap() error      { return e.error }
func (invalidError) Is(target error) bool { return target == ErrInvalid }

// OfContext returns the error for a wait that ended because ctx was done. The error matches ctx.Err, and also the
// context's cause if it has a different one.
func OfContext(ctx context.Context) error {
	if cause := context.Cause(ctx); cause != ctx.Err() { //nolint:errorlint // This compares identity on purpose.
		return fmt.Errorf("%w: %w", ctx.Err(), cause)
	}
	return ctx.Err()
}

// UnconfirmedFilter returns the error for an empty list whose filter names an object that could not be fetched. The
// list may be empty only because the id in the filter is wrong.
func UnconfirmedFilter(field, id string, cause error) error {
	return fmt.Errorf("the list is empty, and its filter %s %q could not be validated: %w", field, id, cause)
}
