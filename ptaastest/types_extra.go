package ptaastest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// extra is a resource's Extra field, whose entries the fake serves as top-level fields.
type extra = map[string]json.RawMessage

func cloneExtra(fields extra) extra {
	if len(fields) == 0 {
		return nil
	}
	clone := make(extra, len(fields))
	for name, value := range fields {
		clone[name] = bytes.Clone(value)
	}
	return clone
}

// checkExtra rejects extra fields that are not valid JSON, or that have the same JSON name as a field of T.
func checkExtra[T any](fields extra) error {
	for name, value := range fields {
		if !jsontext.Value(value).IsValid() || !utf8.ValidString(name) {
			return fmt.Errorf("the field %q of Extra is not valid JSON", name)
		}
		for field := range reflect.TypeFor[T]().Fields() {
			if wireName, _, _ := strings.Cut(field.Tag.Get("json"), ","); wireName == name && field.Name != "Extra" {
				return fmt.Errorf("the field %q of Extra is a known field: set %s instead", name, field.Name)
			}
		}
	}
	return nil
}

// withExtra returns a resource's JSON with the extra fields appended.
func withExtra(resource any, fields extra) any {
	if len(fields) == 0 {
		return resource
	}
	own := encode(resource)
	return jsontext.Value(slices.Concat(own[:len(own)-1], []byte(","), encode(fields)[1:]))
}
