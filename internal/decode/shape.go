package decode

import (
	stdjson "encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// shape records where a resource type has the fields that need special handling. The fields may belong to the type
// itself or to a struct that it embeds. We use reflection rather than methods for two reasons: the methods would have
// to be exported for types in other packages to have them, and they would take over the decoding of a user's struct
// that embeds a resource.
type shape struct {
	webURL     []int      // the index of WebURL, or nil
	extra      []int      // the index of Extra, or nil
	id         []int      // the index of the field for "id", or nil
	created    []int      // the index of the field for "created_at", or nil
	idIsToken  bool       // the id is in "token", as for a comment. (An organization's token is a secret instead.)
	normalizer normalizer // nil if the type needs none
}

var shapes sync.Map // reflect.Type to *shape

func shapeOf[T any]() *shape { return shapeOfType(reflect.TypeFor[T]()) }

func shapeOfType(t reflect.Type) *shape {
	cached, ok := shapes.Load(t)
	if !ok {
		cached, _ = shapes.LoadOrStore(t, newShape(t))
	}
	return cached.(*shape)
}

func newShape(t reflect.Type) *shape {
	s := &shape{normalizer: newNormalizer(t)}
	if t.Kind() != reflect.Struct {
		return s
	}
	if field, ok := t.FieldByName("WebURL"); ok && field.Type.Kind() == reflect.String {
		s.webURL = field.Index
	}
	if field, ok := t.FieldByName("ID"); ok {
		s.idIsToken = field.Tag.Get("json") == "token"
	}
	if field, ok := t.FieldByName("Extra"); ok && isOurExtra(field) && leavesUnknownToUs(t) {
		s.extra = field.Index
	}
	if !hasCodingMethod(t) { // A type that decodes itself may put anything in its fields.
		s.id = keyField[string](t, "ID", "id")
		s.created = keyField[time.Time](t, "CreatedAt", "created_at", "created_at,omitzero")
	}
	return s
}

// normalize normalizes the value that pointer points to. It returns false if the value needs the lenient pass.
func (s *shape) normalize(pointer any) bool {
	return s.normalizer == nil || s.normalizer(reflect.ValueOf(pointer).Elem())
}

func isOurExtra(field reflect.StructField) bool {
	return field.Type == reflect.TypeFor[map[string]stdjson.RawMessage]() && field.Tag == `json:"extra,omitempty"`
}

// leavesUnknownToUs reports whether we should collect the unknown JSON fields for a type. It is false for a user's
// struct that encodes or decodes itself, or that maps the JSON field "extra" to a field of its own.
func leavesUnknownToUs(t reflect.Type) bool {
	if hasCodingMethod(t) {
		return false
	}
	return !slices.ContainsFunc(reflect.VisibleFields(t), func(field reflect.StructField) bool {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		return name == "extra" && !isOurExtra(field)
	})
}

// hasCodingMethod reports whether a type encodes or decodes itself. Each method name must be a constant in its own call
// to MethodByName. If the name were a variable, the linker would keep every method in the user's whole program.
func hasCodingMethod(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return decodesItself(t) ||
		found(p.MethodByName("MarshalJSON")) || found(p.MethodByName("MarshalJSONTo")) || found(p.MethodByName("MarshalText"))
}

func decodesItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return found(p.MethodByName("UnmarshalJSON")) || found(p.MethodByName("UnmarshalJSONFrom")) ||
		found(p.MethodByName("UnmarshalText"))
}

func found(_ reflect.Method, ok bool) bool { return ok }

// withUnknown decodes a resource and, in the same pass, collects the JSON fields that the resource's type does not
// declare. The tag option for that is "embed" from Go 1.27 on, and "inline" in earlier versions.
type withUnknown[T any] struct {
	Known   T                             `json:",embed,inline"`
	Unknown map[string]stdjson.RawMessage `json:",embed,inline"`
	// Extra shadows the resource's own Extra field, so that a JSON field named "extra" is treated as unknown too.
	Extra stdjson.RawMessage `json:"extra,case:strict"`
}

// pointer returns what to decode into.
func (w *withUnknown[T]) pointer(s *shape) any {
	if s.extra == nil {
		return &w.Known
	}
	return w
}

// finish returns the resource, with its WebURL and its Extra filled in.
func (w *withUnknown[T]) finish(s *shape, link webURL) *T {
	if w.Extra != nil {
		if w.Unknown == nil {
			w.Unknown = map[string]stdjson.RawMessage{}
		}
		w.Unknown["extra"] = w.Extra
	}
	if link != "" {
		setField(&w.Known, s.webURL, link)
	}
	if w.Unknown != nil {
		setField(&w.Known, s.extra, w.Unknown)
	}
	return &w.Known
}

// getField returns a field of a resource, or zero if it has no such field.
func getField[V, T any](resource *T, index []int) (value V) {
	if index == nil {
		return value
	}
	field, err := reflect.ValueOf(resource).Elem().FieldByIndexErr(index)
	if err == nil && field.CanInterface() {
		value, _ = reflect.TypeAssert[V](field)
	}
	return value
}

// setField sets a field of a resource, unless the response has already filled it in.
func setField[T, V any](resource *T, index []int, value V) {
	if index == nil {
		return
	}
	field, err := reflect.ValueOf(resource).Elem().FieldByIndexErr(index)
	if err == nil && field.CanSet() && field.IsZero() {
		field.Set(reflect.ValueOf(value).Convert(field.Type()))
	}
}
