package decode

import (
	"bytes"
	"reflect"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Key is what the pager needs to know about an item, whatever type the item is decoded into. A field that is missing or
// unreadable is zero.
type Key struct {
	ID      string    `json:"id"`
	Created time.Time `json:"created_at"`
}

// Keys says which parts of each item's [Key] a caller of [List] needs. If the item's type has no field for a part that
// is needed, the item has to be parsed a second time.
type Keys int

// The parts of a key.
const (
	NoKeys Keys = iota
	IDs
	IDsAndTimes
)

// keyOf returns the key of an item that has been decoded into value.
func keyOf[T any](s *shape, value *T, item jsontext.Value, needed Keys) Key {
	var key Key
	if needed == NoKeys {
		return key
	}
	key.ID = getField[string](value, s.id)
	if needed == IDsAndTimes {
		key.Created = getField[time.Time](value, s.created)
	}
	lacksTime := needed == IDsAndTimes && key.Created.IsZero()
	if key.ID == "" || lacksTime {
		return readKey(item)
	}
	return key
}

func readKey(item jsontext.Value) Key {
	var clean struct {
		Resource *Key `json:"resource"`
	}
	if json.Unmarshal(item, &clean, common) == nil && clean.Resource != nil {
		return Key{ID: clean.Resource.ID, Created: clean.Resource.Created.UTC()}
	}
	var key Key
	_, _ = unwrap(item, &key) // The item's own decoding reports what is unreadable.
	return key
}

// keyField returns the index of the struct field that one part of a [Key] is decoded into unchanged, or nil if the type
// has no such field.
func keyField[V any](t reflect.Type, name string, tags ...string) []int {
	field, ok := t.FieldByName(name)
	if !ok || field.Type != reflect.TypeFor[V]() || !slices.Contains(tags, field.Tag.Get("json")) {
		return nil
	}
	return field.Index
}

// LastKey returns the key of a page's last item. It usually parses only that item, so that the caller can request the
// next page before this page has been decoded.
func LastKey(data []byte) Key {
	data = trim(data)
	if i := bytes.LastIndex(data, []byte(`"resource":`)); i >= 0 {
		// This parses to the end only if the field belongs to an item of the list.
		key, err := scanLastKey(append([]byte(`{"data":[{`), data[i:]...))
		if err == nil {
			return key
		}
	}
	key, _ := scanLastKey(data) // Any error is reported later, when the page is decoded.
	return key
}

func scanLastKey(data []byte) (Key, error) {
	var page struct {
		Data []jsontext.Value `json:"data"`
	}
	err := json.Unmarshal(data, &page, common)
	if err != nil || len(page.Data) == 0 {
		return Key{}, err
	}
	return readKey(page.Data[len(page.Data)-1]), nil
}
