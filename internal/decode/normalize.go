package decode

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"
)

// A decoded value is normalized in place: its times are converted to UTC, and each string whose field has the
// tag case:"lower" is put in lower case.
//
// A custom unmarshaler could do both, but the JSON package consults it for every value, which slows a list down.
// An UnmarshalJSON method on Severity would be exported, and would also change what users read from their own files.

// normalizer normalizes a value. It reports false if the value has a part that only the lenient pass can handle.
type normalizer func(reflect.Value) (isDone bool)

// newNormalizer returns the normalizer for a type, or nil if the type does not need one. The outer argument lists the
// types that contain t.
func newNormalizer(t reflect.Type, outer ...reflect.Type) normalizer {
	switch {
	case t == reflect.TypeFor[time.Time]():
		if slices.ContainsFunc(outer, decodesItself) { // Such a type may keep the zone on purpose.
			return nil
		}
		return toUTC
	case t == reflect.TypeFor[json.Number](): // On Go 1.26, only the lenient pass checks that it is a number.
		return reflect.Value.IsZero
	case slices.Contains(outer, t): // The type is recursive.
		return reflect.Value.IsZero
	}
	outer = append(outer, t)
	switch t.Kind() {
	case reflect.Struct:
		return fieldsNormalizer(t, outer)
	case reflect.Slice, reflect.Array, reflect.Map, reflect.Pointer:
		return elementsNormalizer(newNormalizer(t.Elem(), outer...))
	default:
		return nil
	}
}

func fieldsNormalizer(t reflect.Type, outer []reflect.Type) normalizer {
	var (
		indexes     []int
		normalizers []normalizer
	)
	for field := range t.Fields() {
		isDecoded := field.IsExported() || field.Anonymous
		if !isDecoded || field.Tag.Get("json") == "-" {
			continue
		}
		normalize := newNormalizer(field.Type, outer...)
		if field.Tag.Get("case") == "lower" && field.Type.Kind() == reflect.String {
			normalize = toLowerCase
		}
		if normalize != nil {
			indexes = append(indexes, field.Index[0])
			normalizers = append(normalizers, normalize)
		}
	}
	if normalizers == nil {
		return nil
	}
	return func(v reflect.Value) bool {
		isDone := true
		for i, normalize := range normalizers {
			isDone = normalize(v.Field(indexes[i])) && isDone
		}
		return isDone
	}
}

func elementsNormalizer(normalize normalizer) normalizer {
	if normalize == nil {
		return nil
	}
	return func(v reflect.Value) bool {
		switch v.Kind() {
		case reflect.Pointer:
			return v.IsNil() || normalize(v.Elem())
		case reflect.Map:
			return v.Len() == 0 // Its values cannot be changed in place.
		default:
			isDone := true
			for i := range v.Len() {
				isDone = normalize(v.Index(i)) && isDone
			}
			return isDone
		}
	}
}

func toUTC(v reflect.Value) bool {
	if !v.CanSet() {
		return false
	}
	t, _ := reflect.TypeAssert[*time.Time](v.Addr())
	*t = t.UTC()
	return isStorable(*t)
}

func toLowerCase(v reflect.Value) bool {
	if v.CanSet() {
		v.SetString(strings.ToLower(strings.TrimSpace(v.String())))
	}
	return true
}
