package decode

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Problem returns the message and request id of an error body: {"error":{…}}, a
// bare array of the inner objects, or the text that a gateway sends in their place.
func Problem(data []byte) (message, requestID string) {
	if IsPlainText(data) {
		return string(trim(data)), ""
	}
	return problem(trim(data), 4)
}

// IsPlainText reports whether a body is text, and neither JSON nor markup.
func IsPlainText(data []byte) bool {
	data = trim(data)
	return len(data) > 0 && !bytes.ContainsAny(data[:1], `{["<`) && string(data) != "null" &&
		strings.HasPrefix(http.DetectContentType(data), "text/plain")
}

// IsJSONOrBlank reports whether an error body could be the service's own. Text and HTML are a gateway's.
// Package watch imports nothing internal, and repeats this test in its isNotFound.
func IsJSONOrBlank(data []byte) bool {
	data = trim(data)
	return len(data) == 0 || data[0] == '{' || data[0] == '['
}

func problem(v jsontext.Value, depth int) (message, requestID string) {
	var parts []jsontext.Value
	// What cannot be read gives no message; the caller still has the body.
	switch kind := v.Kind(); {
	case depth == 0:
	case kind == '"':
		_ = json.Unmarshal(v, &message, common)
		return message, ""
	case kind == '[':
		_ = json.Unmarshal(v, &parts, common)
	case kind == '{':
		var object struct {
			Message   jsontext.Value `json:"message"`
			Error     jsontext.Value `json:"error"`
			Errors    jsontext.Value `json:"errors"`
			RequestID jsontext.Value `json:"request_id"`
		}
		_ = json.Unmarshal(v, &object, common)
		_ = json.Unmarshal(object.RequestID, &requestID, common)
		parts = []jsontext.Value{object.Message, object.Error, object.Errors}
	}
	var messages []string
	for _, part := range parts {
		m, id := problem(part, depth-1)
		if m != "" {
			messages = append(messages, m)
		}
		requestID = cmp.Or(requestID, id)
	}
	return strings.Join(messages, "; "), requestID
}
