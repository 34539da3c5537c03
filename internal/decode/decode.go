// Package decode decodes the service's JSON. Valid data is decoded in a single strict pass. If an object fails that
// pass, it is decoded again, leniently and field by field, so that an unreadable value loses only one field.
//
// The package knows the service's envelopes, and treats three kinds of struct field specially. A WebURL field receives
// the link that the envelope has next to the resource. An Extra field receives the unknown JSON fields. A field with
// the tag case:"lower" is converted to lower case.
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

// These options make users' own structs decode as they would with encoding/json.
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

// ErrTruncated reports JSON that ends in the middle of a value.
var ErrTruncated = fmt.Errorf("the body is truncated: %w", io.ErrUnexpectedEOF)

// Fault describes a value that could not be decoded.
type Fault struct {
	ID    string // the id of the object that contains the value, if the id is readable
	Field string // JSON field names, joined by dots
	Err   error
}

// Value decodes data into the pointer out. It does not unwrap an envelope.
func Value(data []byte, out any) ([]Fault, error) {
	defer shapeOfType(reflect.TypeOf(out).Elem()).normalize(out)
	data = trim(data)
	if err := checkStart(data); err != nil {
		return nil, err
	}
	// A failed pass would leave a partly filled list in out, so we try it on a scratch value first.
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

// Complete returns ErrTruncated if data ends in the middle of a JSON value. It leaves other problems for the decoder to
// report.
func Complete(data []byte) error {
	data = trim(data)
	err := newDecoder(data).SkipValue()
	if len(data) > 0 && errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrTruncated
	}
	return nil
}

// Blank reports whether a body is empty or contains only white space.
func Blank(data []byte) bool { return len(trim(data)) == 0 }

// IsObject reports whether a body starts like a JSON object.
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

// eachField calls visit for each field of the next object in dec. The callback must consume the field's value.
func eachField(dec *jsontext.Decoder, visit func(name string) error) error {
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

// describe rewords an error from the JSON package so that it does not quote any value, which could be a secret.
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
		return fmt.Errorf("cannot decode this JSON %s as %s", kindName(e.JSONKind), strings.TrimPrefix(fmt.Sprint(e.GoType), "*"))
	}
	return err
}

func kindName(k jsontext.Kind) string {
	switch k { //nolint:exhaustive // Kind.String is good enough for the other kinds.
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

// HasMoreValuesThan reports whether data contains more than limit JSON values, at any depth. It does not decode the
// values.
func HasMoreValuesThan(data []byte, limit int) bool {
	// Every value except the first follows one of these bytes, and counting them is much faster than parsing.
	if bytes.Count(data, []byte(","))+bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) < limit {
		return false
	}
	dec := newDecoder(trim(data))
	for values := 0; values <= limit; {
		kind, length := dec.StackIndex(dec.StackDepth())
		token, err := dec.ReadToken()
		if err != nil {
			return false // The error is reported later, when the data is decoded.
		}
		isName := kind == '{' && length%2 == 0
		if !isName && token.Kind() != ']' {
			values++
		}
	}
	return true
}
