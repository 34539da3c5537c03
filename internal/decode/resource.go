package decode

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var (
	errNoResource = errors.New("the body holds no resource")
	errBadLink    = errors.New("want links.ui.url to be a string")
)

// links is the field that stands beside a resource.
type links struct {
	UI struct {
		URL webURL `json:"url"`
	} `json:"ui"`
}

// webURL has a type of its own so that the lenient readers leave it alone. A number is not a link.
type webURL string

// envelope is any of the wrappings of one resource.
type envelope struct {
	Data     jsontext.Value `json:"data"`
	Resource jsontext.Value `json:"resource"`
	Links    jsontext.Value `json:"links"`
	ID       jsontext.Value `json:"id"`
	Secret   jsontext.Value `json:"secret"`
	Error    jsontext.Value `json:"error"`
	Errors   jsontext.Value `json:"errors"`
}

// isBare reports whether e is no envelope but the resource itself, which has an id or, as
// a refreshed token does, a secret.
func (e *envelope) isBare() bool {
	if e.Resource != nil {
		return false
	}
	hasOwnID := isSet(e.ID) && !e.hasError() // An error can have an id too.
	return hasOwnID || isSet(e.Secret)
}

func (e *envelope) hasError() bool { return isSet(e.Error) || isSet(e.Errors) }

// isSet is false for a field that is missing, null, false or empty.
func isSet(v jsontext.Value) bool {
	switch string(v) {
	case "null", "false", "0":
		return false
	}
	return len(bytes.Trim(v, "[]{}\" \t\r\n")) > 0
}

// IsFailure reports whether a body is a web page or an error object, as when a proxy
// passes off a refusal as 2xx.
func IsFailure(data []byte) bool {
	var e envelope
	data = trim(data)
	if json.Unmarshal(data, &e, common) != nil {
		return bytes.HasPrefix(data, []byte("<"))
	}
	return e.hasError() && !isSet(e.Data) && !isSet(e.Resource)
}

// Resource reads {"data":{"resource":…}}, {"resource":…} or a bare object into out.
func Resource[T any](data []byte, out *T) ([]Fault, error) {
	shape := shapeOf[T]()
	resource := readCleanResource[T](trim(data), shape)
	if resource != nil && shape.normalize(resource) {
		*out = *resource
		return nil, nil
	}
	var outer, inner envelope
	if _, err := Value(data, &outer); err != nil {
		return nil, err
	}
	err := json.Unmarshal(outer.Data, &inner, common)
	isBareInData := inner.isBare() && outer.Resource == nil
	isInData := inner.Resource != nil || isBareInData
	if err == nil && isInData {
		return unwrap(outer.Data, out)
	}
	return unwrap(trim(data), out)
}

// readCleanResource reads a wrapped resource in one strict pass. It returns nil for a body that
// needs a lenient one.
func readCleanResource[T any](data []byte, shape *shape) *T {
	if shape.extra == nil {
		return plainResource(shape, readWrapped[T](data))
	}
	return resourceWithExtra(shape, readWrapped[withUnknown[T]](data))
}

func readWrapped[R any](data []byte) entry[R] {
	var body struct {
		Data     *entry[R] `json:"data"`
		Resource *R        `json:"resource"`
		Links    links     `json:"links"`
	}
	if err := json.Unmarshal(data, &body, common); err != nil {
		return entry[R]{}
	}
	if body.Data != nil {
		return *body.Data
	}
	return entry[R]{body.Resource, body.Links}
}

// entry is a resource and the links that stand beside it.
type entry[R any] struct {
	Resource *R    `json:"resource"`
	Links    links `json:"links"`
}

// plainResource returns the resource of an entry with its link, or nil if the entry has none.
func plainResource[T any](s *shape, e entry[T]) *T {
	if e.Resource == nil {
		return nil
	}
	if e.Links.UI.URL != "" {
		setField(e.Resource, s.webURL, e.Links.UI.URL)
	}
	return e.Resource
}

// resourceWithExtra is plainResource for a type that keeps unknown fields.
func resourceWithExtra[T any](s *shape, e entry[withUnknown[T]]) *T {
	if e.Resource == nil {
		return nil
	}
	return e.Resource.finish(s, e.Links.UI.URL)
}

// unwrap reads {"resource":…,"links":…}, or a bare object.
func unwrap[T any](item jsontext.Value, out *T) ([]Fault, error) {
	var e envelope
	if json.Unmarshal(item, &e, common) != nil {
		return nil, errNoResource
	}
	if e.isBare() {
		e.Resource = item
	}
	if e.Resource.Kind() != '{' {
		return nil, errNoResource
	}
	shape := shapeOf[T]()
	target := new(withUnknown[T])
	faults, err := salvage(e.Resource, target.pointer(shape))
	if err != nil {
		return nil, err
	}
	var l links
	if e.Links != nil {
		if err := json.Unmarshal(e.Links, &l, common); err != nil {
			faults = append(faults, Fault{ID: idOf(e.Resource), Field: "links", Err: errBadLink})
		}
	}
	if shape.idIsToken {
		token := tokenOf(e.Resource)
		for i := range faults {
			faults[i].ID = token
		}
	}
	*out = *target.finish(shape, l.UI.URL)
	shape.normalize(out)
	return faults, nil
}
