package ptaastest

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The fake has its own JSON types. If it shared the client's types, a wrong field name would be wrong on both sides,
// and no test would notice.

// reply is a response that has not been sent yet.
type reply struct {
	status   int
	header   http.Header
	body     []byte
	messages []string // error messages; the body is built later, because it needs the request id
	bare     bool     // the error's body is an array
}

func newReply(status int, body any) *reply {
	r := &reply{status: status, header: http.Header{}}
	if body != nil {
		r.body = encode(body)
	}
	return r
}

func problem(status int, format string, args ...any) *reply {
	return &reply{status: status, header: http.Header{}, messages: []string{fmt.Sprintf(format, args...)}}
}

// at sets the Location header to the URL of the created resource.
func (r *reply) at(location string) *reply {
	r.header.Set("Location", location)
	return r
}

type errorJSON struct {
	Message   string `json:"message"`
	Type      string `json:"type"`
	RequestID string `json:"request_id"`
}

func (r *reply) errorBody(requestID string) []byte {
	kind := strings.ToUpper(strings.ReplaceAll(http.StatusText(r.status), " ", "_"))
	if !r.bare {
		return encode(map[string]errorJSON{"error": {strings.Join(r.messages, "; "), kind, requestID}})
	}
	var list []errorJSON
	for _, message := range r.messages {
		list = append(list, errorJSON{message, kind, requestID})
	}
	return encode(list)
}

func encode(v any) []byte {
	data, err := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // The seeding methods reject values that cannot be encoded as JSON.
	}
	return data
}

// nullable is a string that is encoded as null when it is empty.
type nullable string

func (n nullable) MarshalJSONTo(enc *jsontext.Encoder) error {
	if n == "" {
		return enc.WriteToken(jsontext.Null)
	}
	return enc.WriteToken(jsontext.String(string(n)))
}

// timestamp formats t with milliseconds, as the service does. A seeded time that is more precise keeps all its digits.
func timestamp(t time.Time) nullable {
	if t.Nanosecond()%int(time.Millisecond) != 0 {
		return formatted(t, time.RFC3339Nano)
	}
	return formatted(t, "2006-01-02T15:04:05.000Z")
}

func formatted(t time.Time, layout string) nullable {
	if t.IsZero() {
		return ""
	}
	return nullable(t.UTC().Format(layout))
}

// itemJSON is the envelope of one resource, of any of the types in this package.
type itemJSON struct {
	Resource any `json:"resource"`
	Links    struct {
		UI struct {
			URL string `json:"url"`
		} `json:"ui"`
	} `json:"links,omitzero"`
}

func item(resource any, webURL string) itemJSON {
	i := itemJSON{Resource: resource}
	i.Links.UI.URL = webURL
	return i
}

// single returns a reply with one resource inside a "data" object.
func single(status int, i itemJSON) *reply { return newReply(status, map[string]itemJSON{"data": i}) }

// webURL returns the link that was seeded, or else generates a link under base.
func webURL(base, seeded, id string) string {
	if seeded != "" {
		return seeded
	}
	return base + "/links/" + opaque(id)
}

type nameJSON struct {
	Name string `json:"name"`
}

type idJSON struct {
	ID string `json:"id"`
}

func mapped[A, B any](list []A, f func(A) B) []B {
	out := make([]B, len(list))
	for i, a := range list {
		out[i] = f(a)
	}
	return out
}

// readJSON decodes the request body. Field names are case-sensitive, and unknown fields are ignored.
func (c *call) readJSON(into any) *reply {
	given := mediaTypeOf(c.req.Header.Get("Content-Type"))
	want := c.s.cfg.mediaType(c.version)
	isAllowedPlain := c.takesPlainJSON && given == "application/json"
	if given != want && !isAllowedPlain {
		return problem(http.StatusNotAcceptable, "Content-Type must be %s", want)
	}
	if len(c.body) > maxJSON {
		return problem(http.StatusRequestEntityTooLarge, "a JSON body must be at most 1 MiB")
	}
	err := json.Unmarshal(c.body, into)
	if e, ok := errors.AsType[*json.SemanticError](err); ok && e.JSONPointer != "" {
		return problem(http.StatusBadRequest, "%s is of the wrong type", e.JSONPointer[1:])
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return problem(http.StatusBadRequest, "the body is not valid JSON at byte %d: %v", e.ByteOffset, e.Err)
	}
	if err != nil || jsontext.Value(c.body).Kind() != '{' {
		return problem(http.StatusBadRequest, "the body is not a JSON object")
	}
	return nil
}

func mediaTypeOf(header string) string {
	mediaType, _, _ := strings.Cut(header, ";")
	return strings.ToLower(strings.TrimSpace(mediaType))
}

func isJSONOrEmpty(data []byte) bool { return len(data) == 0 || jsontext.Value(data).IsValid() }
