// Package paging reads the pages of a list. It picks a page size that the service accepts,
// follows links, and can read one page ahead.
package paging

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/route"
	"github.com/ptaas/ptaas/internal/send"
)

// defaultSizes are tried in turn until the service accepts one. Requests are the scarce
// resource, and the specification gives no maximum.
var defaultSizes = []string{"1000", "500", "100", "10"}

// SendFunc makes the request for one page, whose query is already escaped.
type SendFunc func(ctx context.Context, query string) *send.Result

// List fetches the pages of one list, and remembers the page size that works. It is for
// one goroutine at a time.
type List struct {
	base    *url.URL
	path    string
	send    SendFunc
	filters url.Values // without the limit and the cursor
	start   route.Link

	sizes    []string // the page size in use, and then the smaller ones to fall back on
	accepted bool     // the service has accepted the size, so a later 400 is about something else
}

// New returns the list at path under base. The query holds its filters, and may hold a
// limit and a cursor to start at.
func New(base *url.URL, path string, query url.Values, send SendFunc) (*List, error) {
	l := &List{base: base, path: path, send: send, filters: url.Values{}, start: route.At(query.Get("cursor")), sizes: defaultSizes}
	maps.Copy(l.filters, query)
	l.filters.Del("cursor")
	l.filters.Del("limit")
	if query.Has("limit") {
		if n, err := strconv.Atoi(query.Get("limit")); err != nil || n < 1 {
			return nil, errors.New("PageSize (limit) must be a positive number")
		}
		l.sizes = []string{query.Get("limit")}
	}
	return l, nil
}

// Response is a page that has been fetched, and whose links have been read.
type Response struct {
	Result *send.Result
	// Query asks for this page again, and NextQuery for the one after it. NextQuery is
	// empty if there is no way on.
	Query, NextQuery string
	// NextCursor and PrevCursor are for the user to resume at.
	NextCursor, PrevCursor string
	// LinkErr says why there is no way on, although the list has not ended.
	LinkErr error
}

// First fetches the page that the list starts at, under its own filters and the extra ones.
func (l *List) First(ctx context.Context, extra url.Values) Response {
	for {
		r := l.Follow(ctx, l.start.Query(l.query(extra)), extra)
		if l.accepted || len(l.sizes) == 1 || !refusesSize(r.Result.Status) {
			l.accepted = true
			return r
		}
		l.sizes = l.sizes[1:]
	}
}

func refusesSize(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge || status == http.StatusUnprocessableEntity
}

// query returns the list's filters and page size, with extra on top.
func (l *List) query(extra url.Values) url.Values {
	query := maps.Clone(l.filters)
	query.Set("limit", l.sizes[0])
	maps.Copy(query, extra)
	return query
}

// Follow fetches the page at a response's Query or NextQuery. The extra filters are those
// that were given to First.
func (l *List) Follow(ctx context.Context, query string, extra url.Values) Response {
	return l.readLinks(l.send(ctx, query), query, extra)
}

func (l *List) readLinks(res *send.Result, query string, extra url.Values) Response {
	r := Response{Result: res, Query: query}
	if !res.Complete() {
		return r
	}
	if prev, err := route.ParseLink(res.Links.Prev, l.base, l.path); err == nil {
		r.PrevCursor = prev.Cursor
	}
	if res.Links.Next == "" {
		return r
	}
	next, err := route.ParseLink(res.Links.Next, l.base, l.path)
	r.NextCursor = next.Cursor
	if err != nil {
		r.LinkErr = fmt.Errorf("cannot follow next_page: %w", err)
	} else {
		r.NextQuery = next.Query(l.query(extra))
	}
	return r
}

// Page is a response with its items.
type Page[T any] struct {
	Response
	Items []decode.Item[T]
	// BodyErr says why a whole 2xx response is not a page.
	BodyErr error
}

// Decode reads the items of a response. If that works it drops the body, to free its memory.
func Decode[T any](r Response) Page[T] {
	page := Page[T]{Response: r}
	if !r.Result.Complete() {
		return page
	}
	if page.BodyErr = r.Result.LinksErr; page.BodyErr == nil {
		page.Items, page.BodyErr = decode.List[T](r.Result.Body)
	}
	if page.BodyErr == nil {
		r.Result.Body = nil
	}
	return page
}
