package decode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Pagination contains the links of a page. An empty link means that there is no such page.
type Pagination struct {
	Next string `json:"next_page"`
	Prev string `json:"prev_page"`
}

// Links returns a page's links. In most pages they come last, and Links then parses only the end of the body. That lets
// the caller request the next page before this page has been decoded.
func Links(data []byte) (Pagination, error) {
	const tailSize = 8 << 10
	data = trim(data)
	if err := checkStart(data); err != nil {
		return Pagination{}, err
	}
	tail := data[max(0, len(data)-tailSize):]
	i := bytes.LastIndex(tail, []byte(`"pagination"`))
	if i > 0 && tail[i-1] != '\\' {
		// This parses to the end only if the field belongs to the outermost object.
		p, err := scanLinks(append([]byte("{"), tail[i:]...))
		if err == nil {
			return p, nil
		}
	}
	return scanLinks(data)
}

func scanLinks(data []byte) (Pagination, error) {
	var page struct {
		Pagination jsontext.Value `json:"pagination"`
	}
	if err := json.Unmarshal(data, &page, common); err != nil {
		if e, ok := errors.AsType[*json.SemanticError](err); ok {
			return Pagination{}, fmt.Errorf("the body is a JSON %s, not an object", kindName(e.JSONKind))
		}
		return Pagination{}, describe(err)
	}
	var p Pagination
	if page.Pagination != nil && json.Unmarshal(page.Pagination, &p, common) != nil {
		return Pagination{}, errors.New("the pagination field is invalid: next_page and prev_page must be strings or null")
	}
	return p, nil
}

// Item is one element of a list. Value is never nil.
type Item[T any] struct {
	Key    Key
	Value  *T
	Faults []Fault
}

// IsUnreadable reports whether the given field of the item could not be decoded, or the item contains no resource.
func (item Item[T]) IsUnreadable(field string) bool {
	return slices.ContainsFunc(item.Faults, func(f Fault) bool { return f.Field == field || f.Field == "resource" })
}

// maxItems is far above any real page size. The limit on a body's size is not enough to bound memory, because two bytes
// of JSON can decode to an item that takes hundreds of bytes.
const maxItems = 100_000

// List decodes the items of a page. The items share no memory with data.
func List[T any](data []byte, keys Keys) ([]Item[T], error) {
	data = trim(data)
	var (
		items             []Item[T]
		kind              jsontext.Kind
		paginated, failed bool
	)
	dec := newDecoder(data)
	err := eachField(dec, func(name string) (err error) {
		switch name {
		case "data":
			kind = dec.PeekKind()
			if kind == '[' {
				items, err = readItems[T](&itemReader{dec: dec, data: data, shape: shapeOf[T](), keys: keys})
				return err
			}
			items = nil
		case "pagination":
			paginated = dec.PeekKind() == '{'
		case "error", "errors":
			value, err := dec.ReadValue()
			failed = failed || isSet(value)
			return err
		}
		return dec.SkipValue()
	})
	if err != nil {
		return nil, describe(err)
	}
	_, err = dec.ReadToken()
	if !errors.Is(err, io.EOF) {
		return nil, errors.New("the body has unexpected data after the list")
	}
	// Some servers write an empty array as null. We accept that if the body also has a pagination object.
	isNullList := kind == 'n' && paginated
	if kind != '[' && !isNullList {
		return nil, errors.New(`the body is not a list: it has no "data" array`)
	}
	if failed {
		return nil, errors.New("the body contains an error as well as the list, so the list may be incomplete")
	}
	return items, nil
}

// itemReader reads the items of one page.
type itemReader struct {
	dec   *jsontext.Decoder
	data  []byte // what dec reads
	shape *shape
	keys  Keys
	// isLenient becomes true at the first item that needs the lenient readers, such as a scanner finding whose
	// severity is a number. The other items probably need them too, and would each be parsed several times.
	isLenient bool
}

func readItems[T any](r *itemReader) ([]Item[T], error) {
	if _, err := r.dec.ReadToken(); err != nil {
		return nil, err
	}
	var items []Item[T]
	for r.dec.PeekKind() != ']' {
		if len(items) == maxItems {
			return nil, fmt.Errorf("the page has more than %d items", maxItems)
		}
		item, err := readItem[T](r)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := r.dec.ReadToken()
	return items, err
}

// readItem reads the next item. It fails only for JSON that is not valid.
func readItem[T any](r *itemReader) (Item[T], error) {
	start := r.dec.InputOffset()
	depth := r.dec.StackDepth()
	value, err := readInOnePass[T](r)
	if _, syntactic := errors.AsType[*jsontext.SyntacticError](err); syntactic {
		return Item[T]{}, err
	}
	for r.dec.StackDepth() > depth || r.dec.InputOffset() == start { // If decoding failed, skip to the end of the item.
		if _, err := r.dec.ReadToken(); err != nil {
			return Item[T]{}, err
		}
	}
	raw := bytes.TrimLeft(r.data[start:r.dec.InputOffset()], ", \t\r\n")

	item := Item[T]{Value: value}
	isComplete := false
	if value != nil {
		isNormalized := r.shape.normalize(value)
		isComplete = isNormalized || r.isLenient // A second, lenient read would give the same value.
	}
	if !isComplete {
		item.Value = new(T)
		item.Faults, err = unwrap(raw, item.Value)
		if err != nil {
			item.Faults = []Fault{{Field: "resource", Err: err}}
		}
		r.isLenient = r.isLenient || item.Faults == nil
	}
	item.Key = keyOf(r.shape, item.Value, raw, r.keys)
	return item, nil
}

// readInOnePass reads the next item, or returns nil if it has to be read field by field.
func readInOnePass[T any](r *itemReader) (*T, error) {
	if r.shape.extra == nil {
		e, err := readEntry[T](r)
		return plainResource(r.shape, e), err
	}
	e, err := readEntry[withUnknown[T]](r)
	return resourceWithExtra(r.shape, e), err
}

func readEntry[R any](r *itemReader) (entry[R], error) {
	var options []json.Options
	if r.isLenient {
		options = []json.Options{lenient}
	}
	var e entry[R]
	if err := json.UnmarshalDecode(r.dec, &e, options...); err != nil {
		return entry[R]{}, err
	}
	return e, nil
}
