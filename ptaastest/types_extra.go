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

func cloneExtra(members extra) extra {
	if len(members) == 0 {
		return nil
	}
	clone := make(extra, len(members))
	for name, value := range members {
		clone[name] = bytes.Clone(value)
	}
	return clone
}

// checkExtra refuses fields that could not be served beside the fields of a T.
func checkExtra[T any](members extra) error {
	for name, value := range members {
		if !jsontext.Value(value).IsValid() || !utf8.ValidString(name) {
			return fmt.Errorf("the member %q of Extra is not JSON", name)
		}
		for field := range reflect.TypeFor[T]().Fields() {
			if wireName, _, _ := strings.Cut(field.Tag.Get("json"), ","); wireName == name && field.Name != "Extra" {
				return fmt.Errorf("the member %q of Extra belongs in the field %s", name, field.Name)
			}
		}
	}
	return nil
}

// withExtra returns a resource's JSON with more fields after its own.
func withExtra(resource any, members extra) any {
	if len(members) == 0 {
		return resource
	}
	own := encode(resource)
	return jsontext.Value(slices.Concat(own[:len(own)-1], []byte(","), encode(members)[1:]))
}
