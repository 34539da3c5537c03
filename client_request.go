package ptaas

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/ptaas/ptaas/internal/route"
	"github.com/ptaas/ptaas/internal/send"
	"github.com/ptaas/ptaas/internal/settings"
	"github.com/ptaas/ptaas/internal/upload"
)

// request is one API call. Every call is built, sent and judged here.
type request struct {
	client         *Client
	call           *settings.Call
	method         string
	path, rawQuery string

	json    []byte
	form    *upload.Form
	secrets []string           // in the body, to be masked if the service echoes them
	check   func([]byte) error // tells a whole body from one cut short

	collection string // where the object of a write lives
	id         string // of that object, if known before sending
	key        string // the idempotency key that was sent
	err        error  // why the request must not be sent
}

// newRequest starts a call that is scoped to an organization. The ids fill the
// {name} segments of pattern.
func (c *Client) newRequest(opts []CallOption, method, pattern string, ids ...string) *request {
	r := &request{client: c, call: settings.NewCall(opts), method: method}
	r.call.Scope = settings.OrgRequired
	r.path, r.err = route.Path(pattern, ids...)
	r.collection, _, _ = strings.Cut(pattern[1:], "/")
	if method != http.MethodPost && len(ids) > 0 {
		r.id = ids[len(ids)-1]
	}
	return r
}

// send makes the request and tells WithResponse of it. The result is never nil.
func (r *request) send(ctx context.Context) (*send.Result, error) {
	res, err := r.exchange(ctx)
	r.record(res)
	return res, err
}

// exchange is send without the write to the caller's memory, for other goroutines.
func (r *request) exchange(ctx context.Context) (*send.Result, error) {
	req, err := r.build()
	if err != nil {
		return new(send.Result), r.wrap(err)
	}
	res := send.Do(ctx, r.client.cfg, req)
	return res, r.qualify(res, r.outcome(res))
}

func (r *request) build() (*send.Request, error) {
	cfg := r.client.cfg
	if err := cmp.Or(r.err, r.call.Err); err != nil {
		return nil, err
	}
	req := &send.Request{
		Method:  r.method,
		URL:     route.URL(cfg.Base, r.path, route.JoinQuery(r.rawQuery, r.call.Query.Encode())),
		Header:  http.Header{"Accept": {cfg.MediaType}, "User-Agent": {cfg.UserAgent}},
		Name:    r.path,
		Check:   r.check,
		Secrets: append([]string{cfg.OrgToken()}, r.secrets...),
	}
	if send.IsWrite(r.method) || r.json != nil {
		req.Header.Set("Content-Type", cfg.MediaType) // The service wants it even with no body.
	}
	maps.Copy(req.Header, r.call.Header)

	switch token := cfg.OrgToken(); {
	case r.call.Scope == settings.OrgNever:
	case !settings.ValidHeaderValue(token):
		return nil, errors.New("the organization token holds a control character")
	case token != "":
		req.Header.Set("X-Org-Token", token)
	case r.call.Scope == settings.OrgRequired:
		return nil, errors.New("no organization token: use WithOrgToken or Client.ForOrg")
	}
	if cfg.Version == 2 && (r.method == http.MethodPost || r.method == http.MethodPut || r.method == http.MethodPatch) {
		r.key = cmp.Or(r.call.IdempotencyKey, NewIdempotencyKey())
		req.Key = r.key
	}
	switch {
	case r.form != nil:
		req.Header.Set("Content-Type", r.form.ContentType)
		req.Body, req.Length, req.Upload = r.form.Open, r.form.Len(), true
	case r.json != nil:
		req.Body, req.Length = func() io.Reader { return bytes.NewReader(r.json) }, int64(len(r.json))
	}
	return req, nil
}

// outcome returns nil for a whole 2xx answer.
func (r *request) outcome(res *send.Result) error {
	switch {
	case r.method == http.MethodDelete && res.Status == http.StatusNotFound && res.Arrivals > 0:
		return nil // An earlier attempt deleted it.
	case res.Status == 0 || res.Accepted():
		return r.wrap(res.Err)
	case res.Err == nil:
		return newAPIError(r.method, r.path, res)
	}
	return fmt.Errorf("%w; then: %w", newAPIError(r.method, r.path, res), res.Err)
}

// qualify marks the failure of a write that may have arrived.
func (r *request) qualify(res *send.Result, err error) error {
	if err == nil || res.Arrivals == 0 || !send.IsWrite(r.method) {
		return err
	}
	return &MaybeAppliedError{IdempotencyKey: r.key, ID: r.writtenID(res), Err: err}
}

// writtenID returns the id of the object that a write touched, or "".
func (r *request) writtenID(res *send.Result) string {
	if r.id != "" || !res.Accepted() {
		return r.id
	}
	return route.CreatedID(res.Header.Get("Location"), r.collection)
}

func (r *request) record(res *send.Result) {
	if out := r.call.Response; out != nil {
		*out = settings.Response{
			StatusCode:     res.Status,
			Header:         res.Header,
			RequestID:      res.RequestID(),
			Attempts:       res.Attempts,
			IdempotencyKey: r.key,
		}
	}
}

// wrap names the call in err, which may be nil.
func (r *request) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("ptaas: %s %s: %w", r.method, r.path, err)
}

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
