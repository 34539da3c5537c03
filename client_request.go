package ptaas

import (
	"cmp"
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/google/go-querystring/query"

	"github.com/ptaas/ptaas/internal/errs"
	"github.com/ptaas/ptaas/internal/paging"
	"github.com/ptaas/ptaas/internal/route"
	"github.com/ptaas/ptaas/internal/send"
	"github.com/ptaas/ptaas/internal/settings"
	"github.com/ptaas/ptaas/internal/upload"
)

// request describes one call. It is immutable: each with method returns a modified copy, and sending does not change
// it. The results of sending go in a [send.Result].
type request struct {
	client  *Client
	options *settings.Call
	method  string
	pattern string // the path with no ids, for metrics
	path    string // escaped, and relative to the base address
	query   string // escaped. The query of the options is added to it.

	orgRequired bool   // the call cannot be made without an organization token
	toFileStore bool   // the call is a download, and does not go to the service
	write       bool   // the call can change something
	key         string // the idempotency key
	mayRekey    bool   // the call may be repeated under a new key
	id          string // the ID of the object that an update or a delete applies to
	collection  string // the path segment before the id in the Location of a create

	json        []byte
	form        *upload.Form
	contentType string   // the body's type, if it is not the client's media type
	secrets     []string // secrets in the body, to redact if the service echoes them
	expect      send.Content

	invalid error // why the request must not be sent
}

// newRequest describes a call that is scoped to an organization. The ids fill the {name}
// segments of pattern.
func (c *Client) newRequest(opts []CallOption, method, pattern string, ids ...string) request {
	filled, err := route.Path(pattern, ids...)
	r := c.describe(opts, method, filled).invalidIf(err)
	r.pattern = pattern
	r.orgRequired = true
	isUpdate := method == http.MethodPut || method == http.MethodPatch
	r.mayRekey = isUpdate && r.options.IdempotencyKey == ""
	if method == http.MethodPost {
		r.collection = path.Base(pattern)
	} else if len(ids) > 0 {
		r.id = ids[len(ids)-1]
	}
	return r
}

// newRawRequest describes a call to a path that the user supplied, which may include a query.
func (c *Client) newRawRequest(opts []CallOption, method, target string) request {
	path, rawQuery, err := route.Split(target)
	r := c.describe(opts, method, path).invalidIf(err)
	r.pattern = route.Pattern(path)
	r.query = rawQuery
	return r
}

func (c *Client) describe(opts []CallOption, method, path string) request {
	r := request{client: c, options: settings.NewCall(opts), method: method, path: path}
	r.write = method != http.MethodGet && method != http.MethodHead && method != http.MethodOptions
	if c.cfg.Version == 2 && takesBody(method) {
		r.key = cmp.Or(r.options.IdempotencyKey, NewIdempotencyKey())
	}
	return r
}

func takesBody(method string) bool {
	return method == http.MethodPost || method == http.MethodPut || method == http.MethodPatch
}

// invalidIf makes the request fail with err before it is sent. It does nothing if err is nil.
func (r request) invalidIf(err error) request {
	if r.invalid == nil {
		r.invalid = err
	}
	return r
}

// withQuery sets the request's query from an options struct, which may be nil.
func (r request) withQuery(options any) request {
	values, err := query.Values(options)
	r.query = values.Encode()
	return r.invalidIf(err)
}

// withJSON sets the request's body.
func (r request) withJSON(body any) request {
	if _, ok := body.(io.Reader); ok {
		return r.invalidIf(errors.New("the body cannot be an io.Reader: pass a value to encode, or a json.RawMessage"))
	}
	encoded, secrets, err := encodeBody(body)
	if err != nil {
		return r.invalidIf(fmt.Errorf("encoding the body: %w", err))
	}
	r.json = encoded
	return r.withSecrets(secrets...)
}

// withBodyFields adds the fields of [WithBodyField] to the body.
func (r request) withBodyFields() request {
	if len(r.options.BodyFields) == 0 {
		return r
	}
	if r.form != nil || !takesBody(r.method) {
		return r.invalidIf(errors.New("WithBodyField: the call has no JSON body"))
	}
	fields := map[string]jsontext.Value{}
	if r.json != nil {
		err := json.Unmarshal(r.json, &fields)
		if err != nil || jsontext.Value(r.json).Kind() != '{' {
			return r.invalidIf(errors.New("WithBodyField: the body is not a JSON object"))
		}
	}
	for name, value := range r.options.BodyFields {
		fields[name] = value
	}
	return r.withJSON(fields)
}

// asRead marks a POST that changes nothing. It needs no key, and is retried as a GET is.
func (r request) asRead() request {
	r.write = false
	r.key = ""
	return r
}

// withSecrets marks strings in the body that must be redacted from errors if the service echoes them.
func (r request) withSecrets(secrets ...string) request {
	r.secrets = slices.Concat(r.secrets, secrets)
	return r
}

// expecting sets the kind of content to expect, so that a response with truncated JSON counts as a failed attempt.
func (r request) expecting(content send.Content) request {
	r.expect = content
	return r
}

// validate returns why the request must not be sent, or nil.
func (r request) validate() error {
	token := r.client.cfg.OrgToken()
	switch {
	case r.invalid != nil:
		return r.invalid
	case r.options.Err != nil:
		return r.options.Err
	case !settings.ValidHeaderValue(token):
		return errors.New("the organization token contains a control character")
	case settings.IsMask(token):
		return fmt.Errorf("the organization token %w", settings.ErrMask)
	case token == "" && r.orgRequired:
		return settings.ErrNoOrgToken
	}
	return nil
}

// notSent returns the result of a request that is not sent because it is invalid. Its error matches [ErrInvalid].
func notSent(err error) *send.Result { return &send.Result{Err: errs.Invalid(err)} }

// reject ends a call that is invalid, and returns its error.
func (r request) reject(err error) error { return r.finish(notSent(err), parsedBody{}) }

// readFirst returns the request for a read that a write depends on.
func (r request) readFirst(method, pattern string, ids ...string) request {
	return r.client.newRequest(r.optionsForRead(), method, pattern, ids...).asRead()
}

// optionsForRead returns the options of a write that also apply to a read on its behalf.
func (r request) optionsForRead() []CallOption {
	return append(sameHeaders(r.options.Header), WithResponse((*Response)(r.options.Response)))
}

// send makes the request, with all its attempts.
func (r request) send(ctx context.Context) *send.Result {
	return r.sendWithQuery(ctx, paging.PageQuery{Query: route.JoinQuery(r.query, r.options.Query.Encode())})
}

// sendWithQuery is like send, but takes the complete query, such as the query of a next-page link.
func (r request) sendWithQuery(ctx context.Context, page paging.PageQuery) *send.Result {
	r = r.withBodyFields()
	if err := r.validate(); err != nil {
		return notSent(err)
	}
	cfg := r.client.cfg
	req := &send.Job{
		Method:      r.method,
		URL:         route.URL(cfg.Base, r.path, page.Query),
		Header:      r.header(),
		Name:        r.pathPrefix() + r.path,
		Route:       r.pattern,
		Write:       r.write,
		Key:         r.key,
		Expect:      r.expect,
		JSON:        r.json,
		SmallerPage: page.SmallerPage,
		SizeHint:    page.SizeHint,
		Secrets:     slices.Concat([]string{cfg.OrgToken()}, r.secrets, r.options.Secrets),
	}
	if r.form != nil {
		req.Upload = r.form
	}
	if r.mayRekey {
		req.NewKey = NewIdempotencyKey
	}
	return send.Do(ctx, cfg, r.client.limiter, req)
}

func (r request) header() http.Header {
	cfg := r.client.cfg
	header := http.Header{"Accept": {cfg.MediaType}, "User-Agent": {cfg.UserAgent}}
	if r.write || r.json != nil {
		header.Set("Content-Type", cmp.Or(r.contentType, cfg.MediaType)) // The service wants it even with no body.
	}
	if strings.HasPrefix(r.path, "/dast/") {
		header.Set("X-Request-Id", NewIdempotencyKey()) // One source says that the scanner's routes require it.
	}
	maps.Copy(header, r.options.Header)
	if r.form != nil {
		header.Set("Content-Type", r.form.ContentType)
	}
	if token := cfg.OrgToken(); token != "" {
		header.Set("X-Org-Token", token)
	}
	return header
}

// encodeBody returns the JSON of a value, and the text of every [Secret] in it.
func encodeBody(value any) (encoded []byte, secrets []string, err error) {
	noteSecret := json.MarshalToFunc(func(enc *jsontext.Encoder, secret Secret) error {
		secrets = append(secrets, string(secret))
		return json.MarshalEncode(enc, string(secret))
	})
	encoded, err = json.Marshal(value, bodyOptions, json.WithMarshalers(json.JoinMarshalers(noteSecret, writeNumber)))
	if slices.ContainsFunc(secrets, settings.IsMask) {
		return nil, nil, fmt.Errorf("a secret %w", settings.ErrMask)
	}
	return encoded, secrets, err
}

// bodyOptions encode as encoding/json does, but reject invalid UTF-8 instead of silently replacing it.
var bodyOptions = json.JoinOptions(
	jsonv1.DefaultOptionsV1(),
	jsonv1.ReportErrorsWithLegacySemantics(false),
	jsontext.AllowInvalidUTF8(false),
	jsontext.EscapeForHTML(false),
)

// writeNumber is needed on Go 1.26, where the JSON module knows only its own Number, and not the standard library's.
var writeNumber = json.MarshalToFunc(func(enc *jsontext.Encoder, n stdjson.Number) error {
	return json.MarshalEncode(enc, jsonv1.Number(n), json.WithMarshalers(nil))
})
