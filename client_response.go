package ptaas

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/route"
	"github.com/ptaas/ptaas/internal/send"
)

// run makes a call whose answer holds nothing that the caller needs.
func (r *request) run(ctx context.Context) error {
	res, err := r.send(ctx)
	defer res.Release()
	return r.settle(res, err)
}

// settle returns nil for a write that was applied, even if its answer was cut short.
func (r *request) settle(res *send.Result, err error) error {
	switch {
	case !res.Accepted() || !send.IsWrite(r.method):
		return err
	case decode.IsFailure(res.Body) && route.CreatedID(res.Header.Get("Location"), r.collection) == "":
		return r.qualify(res, r.unreadable(res, errors.New("it is a web page or an error object")))
	}
	return nil
}

// get makes a call that reads one resource.
func get[T any](ctx context.Context, r *request) (*T, error) {
	r.check = decode.Complete
	res, err := r.send(ctx)
	defer res.Release()
	if err != nil {
		return nil, err
	}
	v := new(T)
	ok, err := r.read(res, decode.Resource, v)
	if !ok {
		return nil, err
	}
	return v, err
}

// write makes a call that creates or changes one resource, and returns it. If the
// answer does not hold the resource, it is fetched.
func write[T any, P interface {
	*T
	resourceID() string
}](ctx context.Context, r *request) (*T, error) {
	res, err := r.send(ctx)
	defer res.Release()
	if err := r.settle(res, err); err != nil {
		return nil, err
	}
	v := new(T)
	if ok, err := r.read(res, decode.Resource, v); ok && P(v).resourceID() != "" {
		r.id = P(v).resourceID()
		return v, r.qualify(res, err)
	}
	id := r.writtenID(res)
	if id == "" {
		cause := cmp.Or(res.Err, errors.New("it holds neither the object nor its Location"))
		return nil, r.qualify(res, r.wrap(fmt.Errorf("cannot read the %d answer: %w", res.Status, cause)))
	}
	fetch := r.client.newRequest(nil, http.MethodGet, "/"+r.collection+"/{id}", id)
	fetch.call.Header = r.call.Header
	v, err = get[T](ctx, fetch)
	return v, r.qualify(res, err)
}

// read decodes a 2xx answer into out. If ok, out is usable and any error is made of
// DecodeErrors.
func (r *request) read(res *send.Result, decoder func([]byte, any) ([]decode.Fault, error), out any) (ok bool, err error) {
	faults, err := decoder(res.Body, out)
	if err != nil {
		return false, r.unreadable(res, err)
	}
	return true, decodeErrors(faults)
}

// unreadable words a 2xx answer that is not what was asked for. It may be an error
// object that a proxy passed on as 200.
func (r *request) unreadable(res *send.Result, err error) error {
	if message, _ := problem(res); message != "" && decode.IsObject(res.Body) {
		err = fmt.Errorf("%w; it says: %s", err, message)
	}
	return r.wrap(fmt.Errorf("cannot read the %d answer: %w", res.Status, err))
}
