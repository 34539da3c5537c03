// Package misuse lets the fake tell the ptaas-fake command what went wrong with a call. The types are here so that they
// do not become part of the fake's public API.
package misuse

import "fmt"

// UnknownIDError reports that the fake has no object with the given id.
type UnknownIDError struct{ Noun, ID string }

func (e UnknownIDError) Error() string { return fmt.Sprintf("there is no %s %q", e.Noun, e.ID) }

// FaultObserver is an http.ResponseWriter that wants to know when an injected fault is applied to its request.
type FaultObserver interface{ ObserveFault() }
