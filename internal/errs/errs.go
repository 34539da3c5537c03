// Package errs has the errors that the root package shares with v1 and with the internal packages.
package errs

import "errors"

// ErrInvalid is the root package's ErrInvalid.
var ErrInvalid = errors.New("invalid argument or setting")

// Invalid returns an error that has the text of err, and matches both err and [ErrInvalid].
func Invalid(err error) error { return invalidError{err} }

type invalidError struct{ error }

func (e invalidError) Unwrap() error      { return e.error }
func (invalidError) Is(target error) bool { return target == ErrInvalid }
