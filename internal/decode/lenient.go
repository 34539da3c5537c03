package decode

import (
	stdjson "encoding/json"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// lenientReaders accept other representations of a value, such as a quoted number, when the meaning is unambiguous.
var lenientReaders = json.JoinUnmarshalers(
	json.UnmarshalFromFunc(readTime),
	json.UnmarshalFromFunc(readNumber),
	json.UnmarshalFromFunc(readString),
	scalar(parseInt),
	scalar(parseFloat),
	scalar(strconv.ParseBool),
)

var errMisfit = errors.New("the value is not valid for the field's type")

// scalar reads a value from its text, quoted or not. Null and "" are zero.
func scalar[T any](parse func(string) (T, error)) *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(dec *jsontext.Decoder, out *T) error {
		if k := dec.PeekKind(); k == '{' || k == '[' || k == 'n' {
			return errUseDefault // The default reader zeroes or rejects it.
		}
		token, err := dec.ReadToken()
		if err != nil {
			return err
		}
		if text := strings.TrimSpace(token.String()); text != "" {
			*out, err = parse(text)
		}
		return err
	})
}

// IntOrText decodes a JSON value that is a whole number (quoted or not), any other string, or null.
func IntOrText(data []byte) (number int, text string, err error) {
	switch jsontext.Value(data).Kind() { //nolint:exhaustive // The other kinds are invalid here.
	case 'n':
		return 0, "", nil
	case '0':
		number, err = parseInt(string(data))
		return number, "", err
	case '"':
		var buf [32]byte
		unquoted, _ := jsontext.AppendUnquote(buf[:0], data) // It replaces invalid UTF-8.
		if len(unquoted) > 0 && unquoted[0] >= '0' && unquoted[0] <= '9' {
			if number, err := parseInt(string(unquoted)); err == nil {
				return number, "", nil
			}
		}
		return 0, string(unquoted), nil
	}
	return 0, "", errMisfit
}

// parseInt parses a whole number, even if it is written as 4.0 or 4e0.
func parseInt(text string) (int, error) {
	if n, err := strconv.Atoi(text); err == nil {
		return n, nil
	}
	f, err := parseFloat(text)
	if err != nil || f != math.Trunc(f) || math.Abs(f) > math.MaxInt32 {
		return 0, errors.New("not a whole number")
	}
	return int(f), nil
}

func parseFloat(text string) (float64, error) {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
		return 0, errMisfit
	}
	return f, nil
}

// readString decodes a string. It also accepts a number, because v1 ids can be numbers, and an array of one string,
// which an event's associations can contain.
func readString(dec *jsontext.Decoder, out *string) error {
	switch dec.PeekKind() { //nolint:exhaustive // The default reader handles the other kinds.
	case '0':
		number, err := dec.ReadValue()
		*out = string(number)
		return err
	case '[':
		var list []string
		if err := json.UnmarshalDecode(dec, &list, json.WithUnmarshalers(nil)); err != nil {
			return err
		}
		if len(list) > 1 {
			return errMisfit
		}
		*out = strings.Join(list, "")
		return nil
	}
	return errUseDefault
}

// readNumber decodes the standard library's json.Number, which the JSON module does not recognize on Go 1.26.
func readNumber(dec *jsontext.Decoder, out *stdjson.Number) error {
	return json.UnmarshalDecode(dec, (*jsonv1.Number)(out), json.WithUnmarshalers(nil))
}

// readTime decodes a timestamp and converts it to UTC, so that all the ways to write an instant result in the same
// value.
func readTime(dec *jsontext.Decoder, out *time.Time) error {
	if dec.PeekKind() != '"' {
		return errUseDefault
	}
	quoted, err := dec.ReadValue()
	if err != nil {
		return err
	}
	if text := quoted[1 : len(quoted)-1]; len(text) > 0 && text[len(text)-1] == 'Z' && out.UnmarshalText(text) == nil {
		return nil
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // Invalid UTF-8 fails below.
	t, err := ParseTime(string(text))
	*out = t.UTC()
	return err
}

// timeLayouts lists ISO 8601's forms and what Ruby, SQL and HTTP print. Each
// accepts a fraction after the seconds. A time with no zone is UTC.
var timeLayouts = func() []string {
	var layouts []string
	for _, clock := range []string{"2006-01-02T15:04:05", "2006-01-02 15:04:05", "2006-01-02T15:04", "20060102T150405"} {
		for _, zone := range []string{"Z07:00", "Z0700", "Z07", "", " Z07:00", " Z0700", " UTC", " GMT", " Z0700 UTC"} {
			layouts = append(layouts, clock+zone)
		}
	}
	return append(layouts, time.DateOnly, "Mon, 2 Jan 2006 15:04:05 GMT", "Mon, 2 Jan 2006 15:04:05 -0700")
}()

// ParseTime reads a timestamp in the zone that it was written in. The empty
// string is the zero time.
func ParseTime(text string) (time.Time, error) {
	text = strings.ToUpper(strings.TrimSpace(text))
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil && isStorable(t) {
			return t, nil
		}
	}
	return time.Time{}, errors.New("not an ISO 8601 timestamp")
}

// isStorable reports whether a time can be written as JSON again, which needs a year of four digits.
func isStorable(t time.Time) bool {
	year := t.UTC().Year()
	return year >= 0 && year <= 9999
}
