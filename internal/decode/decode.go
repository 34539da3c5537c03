// Package decode reads the service's JSON. Clean data takes one strict pass. Only
// an object that fails it is read again, leniently and field by field, so that
// an unreadable value costs one field.
//
// It knows the service's envelopes, and three things about resources. A WebURL field gets the link
// that stands beside the resource, an Extra field gets the fields that are unknown, and a field with the
// tag case:"lower" is put in lower case.
package decode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// These options make callers' own structs behave as under encoding/json.
var common = json.JoinOptions(
	jsontext.AllowDuplicateNames(true),
	jsontext.AllowInvalidUTF8(true),
	json.MatchCaseInsensitiveNames(true),
	jsonv1.MatchCaseSensitiveDelimiter(true),
	jsonv1.FormatDurationAsNano(true),
)

var (
	strictReaders = json.JoinUnmarshalers(json.UnmarshalFromFunc(readTime), json.UnmarshalFromFunc(readNumber))

	strict  = json.JoinOptions(common, json.WithUnmarshalers(strictReaders))
	lenient = json.JoinOptions(common, json.WithUnmarshalers(lenientReaders))
)

// ErrTruncated reports JSON that stops in the middle.
var ErrTruncated = fmt.Errorf("the body is cut short: %w", io.ErrUnexpectedEOF)

// Fault is a value that could not be read.
type Fault struct {
	ID    string // of the object that holds it, if that is readable
	Field string // wire names, joined by dots
	Err   error
}

// Value reads data into the pointer out, unwrapping no envelope.
func Value(data []byte, out any) ([]Fault, error) {
	defer shapeOfType(reflect.TypeOf(out).Elem()).normalize(out)
	data = trim(data)
	if err := checkStart(data); err != nil {
		return nil, err
	}
	// A pass that fails leaves part of a list behind, so it is tried on a scratch value first.
	err := json.Unmarshal(data, newLike(out), strict)
	if err == nil {
		err = json.Unmarshal(data, out, strict)
	}
	if err == nil {
		return nil, nil
	}
	if err := json.Unmarshal(data, new(jsontext.Value), common); err != nil {
		return nil, describe(err)
	}
	return salvage(data, out)
}

// Complete returns ErrTruncated if data is the start of a JSON value and no more.
// Other faults are for the decoder to report.
func Complete(data []byte) error {
	data = trim(data)
	err := newDecoder(data).SkipValue()
	if len(data) > 0 && errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrTruncated
	}
	return nil
}

// Blank reports whether a body holds nothing but space.
func Blank(data []byte) bool { return len(trim(data)) == 0 }

// IsObject reports whether a body starts as a JSON object does.
func IsObject(data []byte) bool { return bytes.HasPrefix(trim(data), []byte("{")) }

func trim(data []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
}

func newDecoder(data []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(data), common) // It reads a Buffer in place.
}

func checkStart(data []byte) error {
	switch {
	case len(data) == 0:
		return errors.New("the body is empty")
	case data[0] == '<':
		return errors.New("the body is HTML or XML, not JSON: check the base address and any proxy")
	}
	return nil
}

// eachMember calls visit for each field of the object that dec is at. The visit
// must consume the field's value.
func eachMember(dec *jsontext.Decoder, visit func(name string) error) error {
	open, err := dec.ReadToken()
	if err != nil {
		return err
	}
	if open.Kind() != '{' {
		return fmt.Errorf("the body is a JSON %s, not an object", kindName(open.Kind()))
	}
	for dec.PeekKind() != '}' {
		name, err := dec.ReadToken()
		if err != nil {
			return err
		}
		if err := visit(name.String()); err != nil {
			return err
		}
	}
	_, err = dec.ReadToken()
	return err
}

// describe rewords an error of the JSON package. The wording quotes no value,
// which could be a secret.
func describe(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrTruncated
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if e.Err != nil && e.Err.Error() == "exceeded max depth" { // The package exports no sentinel.
			return errors.New("the JSON is nested too deep")
		}
		return fmt.Errorf("the body is not valid JSON at byte %d", e.ByteOffset)
	}
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("this JSON %s does not fit %s", kindName(e.JSONKind), strings.TrimPrefix(fmt.Sprint(e.GoType), "*"))
	}
	return err
}

func kindName(k jsontext.Kind) string {
	switch k { //nolint:exhaustive // The other kinds name themselves.
	case '{':
		return "object"
	case '[':
		return "array"
	case 't', 'f':
		return "boolean"
	case 0:
		return "value"
	}
	return k.String()
}

// newLike returns a new pointer of the same type as the pointer p.
func newLike(p any) any { return reflect.New(reflect.TypeOf(p).Elem()).Interface() }

// HasMoreValuesThan reports whether JSON holds more than limit values, at any depth. It
// decodes none of them.
func HasMoreValuesThan(data []byte, limit int) bool {
	// Every value but the first follows one of these, and counting them is far quicker than parsing.
	if bytes.Count(data, []byte(","))+bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) < limit {
		return false
	}
	dec := newDecoder(trim(data))
	for values := 0; values <= limit; {
		kind, length := dec.StackIndex(dec.StackDepth())
		token, err := dec.ReadToken()
		if err != nil {
			return false // Whoever decodes the data will say why.
		}
		isName := kind == '{' && length%2 == 0
		if !isName && token.Kind() != ']' {
			values++
		}
	}
	return true
}
