package ptaas

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/route"
	"github.com/ptaas/ptaas/internal/send"
	"github.com/ptaas/ptaas/internal/settings"
)

// Response describes the last response to a call. StatusCode is 0 if there was none.
// See [WithResponse].
type Response struct {
	StatusCode int
	Header     http.Header
	// RequestID is the response's X-Request-Id header.
	RequestID string
	// Attempts is the number of attempts that were made. It is 1 if there was no retry.
	Attempts int
	// IdempotencyKey is the last key that a write was sent with.
	IdempotencyKey string
}

// parsedBody is the result of decoding the body of a 2xx response.
type parsedBody struct {
	id     string         // the ID of the object in the body, for a write
	faults []decode.Fault // the fields that could not be read
	err    error          // why the whole body is unusable, worded for the user
}

// get makes a call that reads one resource.
func get[T any](ctx context.Context, r request) (*T, error) {
	item, err := getItem[T](ctx, r)
	if err != nil {
		return nil, err
	}
	return item.Value, r.client.decodeErrors(item.Faults)
}

// getItem is like get, but returns the unreadable fields in the item and not as an error. It is for a caller that
// must tell an unreadable field from an empty one.
func getItem[T any](ctx context.Context, r request) (decode.Item[T], error) {
	res := r.expecting(send.JSON).send(ctx)
	if !res.Complete() {
		return decode.Item[T]{}, r.finish(res, parsedBody{})
	}
	value := new(T)
	parsed := decodeBody(r, res, decode.Resource[T], value)
	return decode.Item[T]{Value: value, Faults: parsed.faults}, r.finish(res, parsedBody{err: parsed.err})
}

// getAll makes a call that reads a list that is not paginated.
func getAll[T any](ctx context.Context, r request) ([]*T, error) {
	items, err := getItems[T](ctx, r)
	if err != nil {
		return nil, err
	}
	values, faults := splitItems(items)
	return values, r.client.decodeErrors(faults)
}

// getItems is like getAll, but returns the unreadable fields in the items and not as an error.
func getItems[T any](ctx context.Context, r request) ([]decode.Item[T], error) {
	res := r.expecting(send.ListPage).send(ctx)
	if !res.Complete() {
		return nil, r.finish(res, parsedBody{})
	}
	items, err := decode.List[T](res.Body, decode.NoKeys)
	switch {
	case res.LinksErr != nil:
		err = res.LinksErr
	case res.Links.Next != "":
		err = errors.New("it has a next_page link, but this route does not support pagination")
	}
	if err != nil {
		return nil, r.finish(res, parsedBody{err: r.unreadable(res, err)})
	}
	return items, r.finish(res, parsedBody{})
}

// identified is a pointer to a resource that has an id.
type identified[T any] interface {
	*T
	resourceID() string
}

// objectRoute is the GET route of the object that a write creates or changes. The zero value is for a resource that has
// no GET route.
type objectRoute struct {
	pattern   string   // its last segment is the object's id
	parentIDs []string // for the segments before that
}

func fetchedFrom(pattern string, parentIDs ...string) objectRoute {
	return objectRoute{pattern, parentIDs}
}

// write makes a call that creates or changes one resource, and returns it. If the response does not contain the object,
// write fetches it from its route.
func write[T any, P identified[T]](ctx context.Context, r request, from objectRoute) (*T, error) {
	if from.pattern != "" {
		r.collection = path.Base(path.Dir(from.pattern))
	}
	res := r.send(ctx)
	if !res.Accepted() {
		return nil, r.finish(res, parsedBody{})
	}
	object := new(T)
	parsed := decodeBody(r, res, decode.Resource[T], object)
	parsed.id = P(object).resourceID()
	if parsed.err == nil && parsed.id != "" {
		return object, r.finish(res, parsed)
	}
	object, err := fetchWritten[T](ctx, r, res, from)
	return object, r.finish(res, parsedBody{err: err})
}

// fetchWritten fetches the object of a write whose 2xx response did not contain it.
func fetchWritten[T any](ctx context.Context, r request, res *send.Result, from objectRoute) (*T, error) {
	if err := r.checkAccepted(res); err != nil {
		return nil, err
	}
	id := r.writtenID(res)
	if id == "" || from.pattern == "" {
		cause := res.Err
		if cause == nil {
			cause = errors.New("it contains neither the object nor a Location header to fetch it from")
		}
		return nil, r.unreadable(res, cause)
	}
	fetch := r.client.newRequest(sameHeaders(r.options.Header), http.MethodGet, from.pattern, append(from.parentIDs, id)...)
	return get[T](ctx, fetch)
}

// run makes a call whose response contains nothing that the caller needs.
func (r request) run(ctx context.Context) error {
	res := r.send(ctx)
	return r.finish(res, parsedBody{err: r.checkAccepted(res)})
}

// checkAccepted returns an error if a write got a 2xx status with an error as its body, which a proxy can cause.
func (r request) checkAccepted(res *send.Result) error {
	if r.write && res.Accepted() && decode.IsFailure(res.Body) && r.createdID(res) == "" {
		return r.unreadable(res, errors.New("the body is a web page or an error object, so the write may have been rejected"))
	}
	return nil
}

// decodeBody reads the body of a 2xx response into out.
func decodeBody[P any](r request, res *send.Result, decoder func([]byte, P) ([]decode.Fault, error), out P) parsedBody {
	faults, err := decoder(res.Body, out)
	if err != nil {
		return parsedBody{err: r.unreadable(res, err)}
	}
	return parsedBody{faults: faults}
}

// finish ends every call. It fills in the user's [Response] and returns the call's error. This is where we keep the
// promise that a failed write either changed nothing or returns [ErrMaybeApplied].
func (r request) finish(res *send.Result, parsed parsedBody) error {
	r.report(res)
	err := r.failure(res)
	if err == nil {
		err = parsed.err
	}
	if err == nil {
		err = r.client.decodeErrors(parsed.faults)
	}
	if err != nil && r.write && res.Arrivals > 0 {
		return &MaybeAppliedError{IdempotencyKey: res.Key, ID: cmp.Or(parsed.id, r.writtenID(res)), Err: err}
	}
	return err
}

// failure returns the error of a request that did not get the 2xx response that it needs.
func (r request) failure(res *send.Result) error {
	if r.write && res.Accepted() {
		return nil // It was applied, even if the response is cut short.
	}
	if r.wasDeletedEarlier(res) {
		return nil
	}
	cause := res.Err
	if res.Throttled {
		cause = fmt.Errorf("%w: %w", ErrRateLimited, cause)
	}
	gotErrorStatus := res.Status != 0 && !res.Accepted()
	if !gotErrorStatus {
		return r.wrap(cause)
	}
	if cause != nil { // The call continued after its last response, and then failed for another reason.
		return fmt.Errorf("%w; then: %w", r.apiError(res), cause)
	}
	return r.apiError(res)
}

// wasDeletedEarlier reports whether a DELETE got the service's own 404 after an attempt that may have arrived.
func (r request) wasDeletedEarlier(res *send.Result) bool {
	isResent := r.method == http.MethodDelete && res.Arrivals > 0
	return isResent && res.Status == http.StatusNotFound && decode.IsServiceError(res.Body)
}

// writtenID returns the id of the object that a write touched, or "".
func (r request) writtenID(res *send.Result) string { return cmp.Or(r.id, r.createdID(res)) }

// createdID returns the id in the Location of a 2xx response, or "".
func (r request) createdID(res *send.Result) string {
	if !res.Accepted() {
		return ""
	}
	return route.CreatedID(res.Header.Get("Location"), r.collection)
}

// report fills in the Response that was given to [WithResponse], if any.
func (r request) report(res *send.Result) {
	out := r.options.Response
	if out == nil {
		return
	}
	*out = settings.CallReport{
		StatusCode:     res.Status,
		Header:         res.Header,
		RequestID:      res.RequestID(),
		Attempts:       res.Attempts,
		IdempotencyKey: res.Key,
	}
}

// unreadable returns the error for a 2xx response that is not what was asked for. It may
// be an error object that a proxy passed on as 200.
func (r request) unreadable(res *send.Result, err error) error {
	message, _ := problem(res)
	if message != "" && decode.IsObject(res.Body) {
		err = fmt.Errorf("%w; it says: %s", err, message)
	}
	return r.wrap(fmt.Errorf("cannot read the %d response: %w", res.Status, err))
}

// wrap adds the call's method and path to err. It returns nil if err is nil.
func (r request) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("ptaas: %s %s: %w", r.method, r.pathPrefix()+r.path, err)
}

// pathPrefix returns the path of the base address, which comes before the request's path. It is empty for a download.
func (r request) pathPrefix() string {
	if !strings.HasPrefix(r.path, "/") {
		return ""
	}
	return r.client.cfg.Base.EscapedPath()
}
