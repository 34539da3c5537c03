package decode

import (
	"encoding/json"
	"reflect"
	"slices"
	"time"
)

// Times must come out in UTC. A custom unmarshaler could convert them, but it slows a list
// down, because the JSON package consults it for every value. So the strict pass leaves
// each time in the zone that it was written in. The service writes UTC, so this file only has
// to notice a time that is in another zone. That item is then read again by the lenient pass.

// zoneCheck reports whether a value holds a time that is not in UTC.
type zoneCheck func(reflect.Value) bool

// newZoneCheck returns the check for a type, or nil if it can hold no time. Outer lists the
// types that it is inside of.
func newZoneCheck(t reflect.Type, outer ...reflect.Type) zoneCheck {
	if slices.Contains(outer, t) { // A type that holds itself is left to the lenient pass.
		return func(v reflect.Value) bool { return !v.IsZero() }
	}
	kind := t.Kind()
	outer = append(outer, t)
	switch {
	case t == reflect.TypeFor[time.Time]():
		return func(v reflect.Value) bool {
			at, _ := reflect.TypeAssert[time.Time](v)
			return at.Location() != time.UTC
		}
	case t == reflect.TypeFor[json.Number](): // On Go 1.26, only the lenient pass checks that it is a number.
		return func(v reflect.Value) bool { return !v.IsZero() }
	case kind == reflect.Struct:
		return fieldsCheck(t, outer)
	case kind == reflect.Slice, kind == reflect.Array, kind == reflect.Map, kind == reflect.Pointer:
		return elementsCheck(newZoneCheck(t.Elem(), outer...))
	}
	return nil
}

func fieldsCheck(t reflect.Type, outer []reflect.Type) zoneCheck {
	var (
		indexes []int
		checks  []zoneCheck
	)
	for field := range t.Fields() {
		if !field.IsExported() && !field.Anonymous {
			continue
		}
		if check := newZoneCheck(field.Type, outer...); check != nil {
			indexes = append(indexes, field.Index[0])
			checks = append(checks, check)
		}
	}
	if checks == nil {
		return nil
	}
	return func(v reflect.Value) bool {
		for i, check := range checks {
			if check(v.Field(indexes[i])) {
				return true
			}
		}
		return false
	}
}

func elementsCheck(check zoneCheck) zoneCheck {
	if check == nil {
		return nil
	}
	return func(v reflect.Value) bool {
		switch v.Kind() {
		case reflect.Pointer:
			return !v.IsNil() && check(v.Elem())
		case reflect.Map:
			return v.Len() > 0 // None of our types has times in a map.
		default:
			for i := range v.Len() {
				if check(v.Index(i)) {
					return true
				}
			}
			return false
		}
	}
}
