package decode

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Problem returns the message and the request id from the body of an error response. The body may be {"error":{…}}, a
// bare array of those inner objects, or plain text from a gateway. If withFields is true, the message also includes
// each field of a body such as {"errors":{"title":["is too long"]}}.
func Problem(data []byte, withFields bool) (message, requestID string) {
	if IsPlainText(data) {
		return string(trim(data)), ""
	}
	p := problemReader{withFields: withFields}
	p.read(trim(data), "", 4)
	return strings.Join(p.messages, "; "), p.requestID
}

// IsPlainText reports whether a body is text, and neither JSON nor markup.
func IsPlainText(data []byte) bool {
	data = trim(data)
	if len(data) == 0 {
		return false
	}
	isStructured := bytes.ContainsAny(data[:1], `{["<`) || string(data) == "null"
	return !isStructured && strings.HasPrefix(http.DetectContentType(data), "text/plain")
}

// IsWebPage reports whether a body is HTML or XHTML. It needs only the start of the body. The Content-Type alone is
// not enough, because some servers send text/html with an empty body or with any file.
func IsWebPage(header http.Header, data []byte) bool {
	data = trim(data)
	if !bytes.HasPrefix(data, []byte("<")) {
		return false
	}
	isDeclared := strings.HasPrefix(header.Get("Content-Type"), "text/html")
	isSniffed := strings.HasPrefix(http.DetectContentType(data), "text/html")
	isXHTML := bytes.Contains(data[:min(len(data), 512)], []byte("<html"))
	return isDeclared || isSniffed || isXHTML
}

// IsServiceError reports whether an error body has one of the service's two shapes: {"error":{…}}, or an
// array of those inner objects. A gateway sends text, a web page, nothing at all, or JSON of its own.
func IsServiceError(data []byte) bool {
	var (
		wrapped struct {
			Error *struct{} `json:"error"`
		}
		list []*struct{}
	)
	data = trim(data)
	if json.Unmarshal(data, &wrapped, common) == nil {
		return wrapped.Error != nil
	}
	return json.Unmarshal(data, &list, common) == nil && len(list) > 0 && !slices.Contains(list, nil)
}

// maxMessages is the total length, in bytes, after which we stop collecting messages. It is far more than an error
// shows. Without the limit, a long field name that is repeated before each of many messages would use memory in
// proportion to the square of the body's size.
const maxMessages = 8 << 10

// problemReader collects only the strings that are meant as messages, because the rest of a body can echo a secret. It
// ignores anything that it cannot parse.
type problemReader struct {
	withFields bool
	messages   []string
	length     int // the total length of the messages
	requestID  string
}

// read collects the messages in v, and puts the prefix before each message. It looks at most depth levels deep.
func (p *problemReader) read(v jsontext.Value, prefix string, depth int) {
	if depth == 0 {
		return
	}
	var (
		text   string
		list   []jsontext.Value
		object struct {
			Message   jsontext.Value `json:"message"`
			Error     jsontext.Value `json:"error"`
			Errors    jsontext.Value `json:"errors"`
			RequestID jsontext.Value `json:"request_id"`
		}
	)
	switch v.Kind() { //nolint:exhaustive // The other kinds contain no message.
	case '"':
		_ = json.Unmarshal(v, &text, common)
		if text != "" && p.length < maxMessages {
			p.messages = append(p.messages, prefix+text)
			p.length += len(prefix) + len(text)
		}
	case '[':
		_ = json.Unmarshal(v, &list, common)
		for _, item := range list {
			p.read(item, prefix, depth-1)
		}
	case '{':
		_ = json.Unmarshal(v, &object, common)
		p.readRequestID(object.RequestID)
		p.read(object.Message, prefix, depth-1)
		p.read(object.Error, prefix, depth-1)
		if p.withFields && object.Errors.Kind() == '{' {
			p.readFields(object.Errors, depth-1)
		} else {
			p.read(object.Errors, prefix, depth-1)
		}
	}
}

// readFields reads an object that maps each field of a request to the messages about that field.
func (p *problemReader) readFields(fields jsontext.Value, depth int) {
	dec := newDecoder(fields)
	_ = eachField(dec, func(name string) error {
		value, err := dec.ReadValue()
		switch {
		case name == "request_id":
			p.readRequestID(value)
		case name == "message" && value.Kind() == '"': // It is about the whole request.
			p.read(value, "", depth)
		default:
			p.read(value, name+": ", depth)
		}
		return err
	})
}

func (p *problemReader) readRequestID(v jsontext.Value) {
	if p.requestID == "" {
		_ = json.Unmarshal(v, &p.requestID, common)
	}
}
