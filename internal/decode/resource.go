package decode

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var errNoResource = errors.New("the body holds no resource")

// links is the member that stands beside a resource.
type links struct {
	UI struct {
		URL string `json:"url"`
	} `json:"ui"`
}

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
	return e.Resource == nil && (isSet(e.Secret) || isSet(e.ID) && !isSet(e.Error) && !isSet(e.Errors))
}

// isSet is false for a member that is missing, null, false or empty.
func isSet(v jsontext.Value) bool {
	return string(v) != "null" && string(v) != "false" && string(v) != "0" && len(bytes.Trim(v, "[]{}\" \t\r\n")) > 0
}

// IsFailure reports whether a body is a web page or an error object, as when a proxy
// passes off a refusal as 2xx.
func IsFailure(data []byte) bool {
	var e envelope
	if data = trim(data); json.Unmarshal(data, &e, common) != nil {
		return bytes.HasPrefix(data, []byte("<"))
	}
	return (isSet(e.Error) || isSet(e.Errors)) && !isSet(e.Data) && !isSet(e.Resource)
}

// Resource reads {"data":{"resource":…}}, {"resource":…} or a bare object into out.
func Resource[T any](data []byte, out *T) ([]Fault, error) {
	var outer, inner envelope
	if _, err := Value(data, &outer); err != nil {
		return nil, err
	}
	if json.Unmarshal(outer.Data, &inner, common) == nil && (inner.Resource != nil || inner.isBare() && outer.Resource == nil) {
		return unwrap(outer.Data, out)
	}
	return unwrap(trim(data), out)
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
	shape, target := shapeOf[T](), new(withUnknown[T])
	faults, err := salvage(e.Resource, target.pointer(shape))
	if err != nil {
		return nil, err
	}
	var l links
	if e.Links != nil {
		if err := json.Unmarshal(e.Links, &l, common); err != nil {
			faults = append(faults, Fault{ID: idOf(e.Resource), Field: "links", Err: errors.New("want links.ui.url to be a string")})
		}
	}
	*out = *target.finish(shape, l.UI.URL)
	return faults, nil
}
