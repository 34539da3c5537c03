package ptaas

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/redact"
)

// Date is a calendar day, in no time zone. The zero Date means that there is none.
type Date struct {
	Year  int
	Month time.Month
	Day   int
}

// DateOf returns the day of t in t's own zone, or the zero Date for the zero time.
func DateOf(t time.Time) Date {
	if t.IsZero() {
		return Date{}
	}
	year, month, day := t.Date()
	return Date{year, month, day}
}

// ParseDate reads both of the service's spellings, "2021-02-08" and "Feb 8 2021". It
// also takes others that leave no doubt, and the day of a timestamp. The empty string is
// the zero Date.
func ParseDate(text string) (Date, error) {
	words := strings.Join(strings.Fields(strings.ReplaceAll(text, ",", " ")), " ")
	for _, layout := range []string{"Jan 2 2006", "2006-1-2", "January 2 2006", "2 Jan 2006", "2 January 2006", "2006/1/2"} {
		if t, err := time.Parse(layout, words); err == nil {
			return DateOf(t), nil
		}
	}
	t, err := decode.ParseTime(text)
	if err != nil {
		return Date{}, errors.New(`ptaas: not a date: want "2021-02-08" or "Feb 8 2021"`)
	}
	return DateOf(t), nil
}

// IsZero reports whether there is no date.
func (d Date) IsZero() bool { return d == Date{} }

// Time returns the start of the day in UTC, or the zero time for the zero Date.
func (d Date) Time() time.Time {
	if d.IsZero() {
		return time.Time{}
	}
	return time.Date(d.Year, d.Month, d.Day, 0, 0, 0, 0, time.UTC)
}

// String returns YYYY-MM-DD, or "" for the zero Date.
func (d Date) String() string {
	if d.IsZero() {
		return ""
	}
	return fmt.Sprintf("%04d-%02d-%02d", d.Year, d.Month, d.Day)
}

// MarshalText returns [Date.String]. It refuses a day that does not exist.
func (d Date) MarshalText() ([]byte, error) {
	if DateOf(d.Time()) != d || d.Year < 0 || d.Year > 9999 {
		return nil, fmt.Errorf("%s is not a calendar day", d)
	}
	return []byte(d.String()), nil
}

// UnmarshalText reads what [ParseDate] does.
func (d *Date) UnmarshalText(text []byte) error {
	parsed, err := ParseDate(string(text))
	if err == nil {
		*d = parsed
	}
	return err
}

// EncodeValues sets the query parameter name to d, as a list filter.
func (d Date) EncodeValues(name string, values *url.Values) error {
	text, err := d.MarshalText()
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	values.Set(name, string(text))
	return nil
}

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

// hideAll redacts the text in a copy of a value that is about to be logged.
func hideAll(fields ...*string) {
	for _, field := range fields {
		*field = Secret(*field).String()
	}
}

// valueOf returns what p points to, or the zero value if it is nil.
func valueOf[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// listOf returns a list of one text, or nil if that is empty.
func listOf(text string) []string {
	if text == "" {
		return nil
	}
	return []string{text}
}

func descending[S ~string](order S) S {
	if order == "" || strings.HasPrefix(string(order), "-") {
		return order
	}
	return "-" + order
}
