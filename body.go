package ptaas

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// bodyOptions encode as encoding/json does, but refuse the invalid UTF-8 that it
// would replace without a word.
var bodyOptions = json.JoinOptions(
	jsonv1.DefaultOptionsV1(),
	jsonv1.ReportErrorsWithLegacySemantics(false),
	jsontext.AllowInvalidUTF8(false),
	jsontext.EscapeForHTML(false),
)

// withJSON gives the request a body, or the reason why its params have none.
func (r *request) withJSON(body any, err error) *request {
	if _, ok := body.(io.Reader); ok {
		err = errors.New("the body is a reader: pass a value to encode, or a json.RawMessage")
	}
	if err == nil {
		if r.json, err = json.Marshal(body, bodyOptions); err != nil {
			err = fmt.Errorf("encoding the body: %w", err)
		}
	}
	r.err = cmp.Or(r.err, err)
	return r
}

// masking keeps a secret of the body out of errors, should the service echo it.
func (r *request) masking(secret Secret) *request {
	r.secrets = append(r.secrets, string(secret))
	return r
}

func required[S ~string](field string, value S) error {
	if strings.TrimSpace(string(value)) == "" {
		return fmt.Errorf("%s is required", field)
	}
	return nil
}

// noBlanks refuses a list that has a blank element.
func noBlanks[S ~string](field string, values []S) error {
	for i, value := range values {
		if strings.TrimSpace(string(value)) == "" {
			return fmt.Errorf("%s[%d] is empty", field, i)
		}
	}
	return nil
}

// commaList joins values for a comma-separated field. It returns nil for nil.
func commaList(field string, values []string) (*string, error) {
	if values == nil {
		return nil, nil
	}
	for i, value := range values {
		if strings.Contains(value, ",") {
			return nil, fmt.Errorf("%s[%d] holds a comma, and the service would split it in two", field, i)
		}
	}
	return new(strings.Join(values, ",")), noBlanks(field, values)
}
