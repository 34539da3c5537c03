package ptaas

import (
	"fmt"
	"log/slog"

	"github.com/ptaas/ptaas/internal/redact"
)

// Secret is a token or password. Convert it with string(s) to read it.
//
// Package fmt prints it redacted, alone or in an exported field. So does slog, alone
// or in one of this module's types that is logged directly. JSON writes it in clear,
// so that it can be stored; so does slog's JSON handler when the secret is inside a
// slice or a struct of yours. No method can hide an unexported field from fmt.
type Secret string

// String returns "[redacted]", or "" if s is empty.
func (s Secret) String() string {
	if s == "" {
		return ""
	}
	return redact.Mask
}

// Format prints [Secret.String], whatever the verb.
func (s Secret) Format(f fmt.State, verb rune) {
	_, _ = fmt.Fprintf(f, fmt.FormatString(f, verb), s.String())
}

// LogValue logs [Secret.String].
func (s Secret) LogValue() slog.Value { return slog.StringValue(s.String()) }
