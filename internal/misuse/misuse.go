// Package misuse lets the fake tell the command ptaas-fake what went wrong with a call, and adds
// nothing to the fake's API.
package misuse

import "fmt"

// UnknownIDError reports an id that no object of the fake has.
type UnknownIDError struct{ Noun, ID string }

func (e UnknownIDError) Error() string { return fmt.Sprintf("there is no %s %q", e.Noun, e.ID) }

// FaultObserver is an http.ResponseWriter that wants to know when an injected fault is applied to its request.
type FaultObserver interface{ ObserveFault() }
