package decode

import (
	"reflect"
	"slices"
	"strings"
)

// lowerer puts the strings in a value into lower case, if their fields have the tag case:"lower". We do not
// give Severity an UnmarshalJSON method for this. It would be exported, and it would also change the
// severities that users read from their own files.
type lowerer func(reflect.Value)

// newLowerer returns the lowerer for a type, or nil if it holds no such field. Outer lists the types that it
// is inside of.
func newLowerer(t reflect.Type, outer ...reflect.Type) lowerer {
	if slices.Contains(outer, t) {
		return nil
	}
	outer = append(outer, t)
	switch t.Kind() {
	case reflect.Struct:
		return fieldsLowerer(t, outer)
	case reflect.Pointer, reflect.Slice:
		return elementsLowerer(newLowerer(t.Elem(), outer...))
	default:
		return nil
	}
}

func fieldsLowerer(t reflect.Type, outer []reflect.Type) lowerer {
	var lowerers []lowerer
	for field := range t.Fields() {
		lower := newLowerer(field.Type, outer...)
		if field.Tag.Get("case") == "lower" && field.Type.Kind() == reflect.String {
			lower = lowerString
		}
		if lower != nil {
			lowerers = append(lowerers, func(v reflect.Value) { lower(v.Field(field.Index[0])) })
		}
	}
	if lowerers == nil {
		return nil
	}
	return func(v reflect.Value) {
		for _, lower := range lowerers {
			lower(v)
		}
	}
}

func elementsLowerer(lower lowerer) lowerer {
	if lower == nil {
		return nil
	}
	return func(v reflect.Value) {
		if v.Kind() == reflect.Slice {
			for i := range v.Len() {
				lower(v.Index(i))
			}
		} else if !v.IsNil() {
			lower(v.Elem())
		}
	}
}

func lowerString(v reflect.Value) {
	if v.CanSet() {
		v.SetString(strings.ToLower(strings.TrimSpace(v.String())))
	}
}

// lowerCase applies the shape's lowerer to what a pointer leads to.
func (s *shape) lowerCase(pointer any) {
	if s.lower != nil {
		s.lower(reflect.ValueOf(pointer).Elem())
	}
}
