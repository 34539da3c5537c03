package decode

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var (
	errNoResource = errors.New("the body does not contain a resource")
	errBadLink    = errors.New("links.ui.url must be a string")
)

// links is the JSON field that an envelope has next to the resource.
type links struct {
	UI struct {
		URL webURL `json:"url"`
	} `json:"ui"`
}

// webURL is a separate type so that the lenient readers do not apply to it. They would accept a number as a link.
type webURL string

// envelope has the fields of all the wrappers that the service puts around a single resource.
type envelope struct {
	Data     jsontext.Value `json:"data"`
	Resource jsontext.Value `json:"resource"`
	Links    jsontext.Value `json:"links"`
	ID       jsontext.Value `json:"id"`
	Secret   jsontext.Value `json:"secret"`
	Error    jsontext.Value `json:"error"`
	Errors   jsontext.Value `json:"errors"`
}

// isBare reports whether e is the resource itself rather than an envelope. A resource has an id or, in the case of a
// refreshed token, a secret.
func (e *envelope) isBare() bool {
	if e.Resource != nil {
		return false
	}
	hasOwnID := isSet(e.ID) && !e.hasError() // An error can have an id too.
	return hasOwnID || isSet(e.Secret)
}

func (e *envelope) hasError() bool { return isSet(e.Error) || isSet(e.Errors) }

// isSet is false for a field that is missing, null, false, 0 or empty.
func isSet(v jsontext.Value) bool {
	switch string(v) {
	case "null", "false", "0":
		return false
	}
	return len(bytes.Trim(v, "[]{}\" \t\r\n")) > 0
}

// IsFailure reports whether a body is a web page or an error object. A proxy may send such a body with a 2xx status
// when it rejects a request.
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

// readCleanResource decodes a wrapped resource in a single strict pass. It returns nil if the body needs the lenient
// pass.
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

// entry is a resource together with its links.
type entry[R any] struct {
	Resource *R    `json:"resource"`
	Links    links `json:"links"`
}

// plainResource returns the entry's resource with its WebURL filled in, or nil if the entry has no resource.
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
