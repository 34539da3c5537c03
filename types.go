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

// Date is a calendar day without a time zone. The zero Date means that no date is set.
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

// ParseDate parses both date formats that the service uses, "2021-02-08" and "Feb 8 2021". It also accepts some other
// unambiguous formats, and a timestamp, from which it takes the day. An empty string is parsed as the zero Date.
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

// MarshalText returns [Date.String]. It returns an error for a day that does not exist, such as February 30.
func (d Date) MarshalText() ([]byte, error) {
	if DateOf(d.Time()) != d || d.Year < 0 || d.Year > 9999 {
		return nil, fmt.Errorf("%s is not a calendar day", d)
	}
	return []byte(d.String()), nil
}

// UnmarshalText accepts the same formats as [ParseDate].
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

// Secret is a token or password. Use string(s) to get its text.
//
// A Secret helps you avoid leaking its text by accident, but it is not hidden everywhere. Package fmt prints it as
// "[redacted]", on its own or in an exported field. So does slog, if you log the Secret directly, or directly log one
// of this module's types that contains it.
//
// That is not complete protection. In particular, JSON always contains the text, so that you can store it. The section
// "Logs and secrets" in the module's docs/deployment.md says exactly what is hidden, and when.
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

// LogValue makes slog log the result of [Secret.String].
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

// listOf returns a slice that contains only text, or nil if text is empty.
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
