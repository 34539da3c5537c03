package ptaas

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/route"
	"github.com/ptaas/ptaas/internal/send"
	"github.com/ptaas/ptaas/internal/settings"
)

// pageSizes are tried in turn until the service accepts one. Requests are the scarce
// resource, and the spec gives no maximum.
var pageSizes = []string{"1000", "500", "100", "10"}

// walk is one pass over the pages of a list.
type walk struct {
	request // what each page's request is copied from

	filters url.Values
	smaller []string // the page sizes left to try
	at      route.Link
	more    bool
	seen    map[string]bool // cursors
}

// rawPage is a page that has been fetched, and whose links have been read.
type rawPage struct {
	request    *request
	res        *send.Result
	next, prev route.Link
	err        error // there is no page
	linkErr    error // there is a page, but no way on from it
}

func newWalk(client *Client, target string, call *settings.Call) *walk {
	path, rawQuery, err := route.Split(target)
	inPath, queryErr := url.ParseQuery(rawQuery)
	call.AddQuery(inPath)
	w := &walk{request: request{client: client, call: call, method: http.MethodGet, path: path, err: cmp.Or(err, queryErr)}}

	filters, cursor := call.Query, call.Query.Get("cursor")
	call.Query = nil // A link says which of the filters have to be added.
	filters.Del("cursor")
	if !filters.Has("limit") {
		filters.Set("limit", pageSizes[0])
		w.smaller = pageSizes[1:]
	} else if n, err := strconv.Atoi(filters.Get("limit")); err != nil || n < 1 {
		w.err = errors.New("PageSize (limit) must be a positive number")
	}
	w.start(filters, route.At(cursor))
	return w
}

func (w *walk) start(filters url.Values, at route.Link) {
	w.filters, w.at, w.more, w.seen = filters, at, true, map[string]bool{}
}

// narrowed returns a new walk of the same list with more filters.
func (w *walk) narrowed(filters url.Values) *walk {
	all := maps.Clone(w.filters)
	maps.Copy(all, filters)
	narrow := *w
	narrow.start(all, route.Link{})
	return &narrow
}

// next fetches a page, and moves on to the one after it.
func (w *walk) next(ctx context.Context) *rawPage {
	page := w.fetch(ctx, w.at)
	for len(w.smaller) > 0 && refusesSize(page.res.Status) {
		w.filters.Set("limit", w.smaller[0])
		w.smaller = w.smaller[1:]
		page = w.fetch(ctx, w.at)
	}
	w.smaller = nil // One size has worked. A later 400 is about something else.

	w.seen[w.at.Cursor] = true
	if page.next.Cursor != "" && w.seen[page.next.Cursor] {
		page.linkErr = w.wrap(errors.New("cannot follow next_page: its cursor was seen before, so the pages form a loop"))
	}
	w.at, w.more = page.next, page.next.Cursor != "" && page.linkErr == nil
	return page
}

func refusesSize(status int) bool {
	return slices.Contains([]int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}, status)
}

func (w *walk) fetch(ctx context.Context, at route.Link) *rawPage {
	var (
		r        = w.request
		links    decode.Pagination
		linksErr error
	)
	r.rawQuery = at.Query(w.filters)
	r.check = func(body []byte) error {
		if links, linksErr = decode.Links(body); errors.Is(linksErr, decode.ErrTruncated) {
			return linksErr
		}
		return nil
	}
	page := &rawPage{request: &r}
	if page.res, page.err = r.exchange(ctx); page.err == nil && linksErr != nil {
		page.err = r.unreadable(page.res, linksErr)
	}
	if page.err != nil {
		return page
	}
	if prev, err := route.ParseLink(links.Prev, w.client.cfg.Base, w.path); err == nil {
		page.prev = prev
	}
	if links.Next != "" {
		var err error
		if page.next, err = route.ParseLink(links.Next, w.client.cfg.Base, w.path); err != nil {
			page.linkErr = r.wrap(fmt.Errorf("cannot follow next_page: %w", err))
		}
	}
	return page
}

// record tells WithResponse of the page. Only the caller's goroutine may call it.
func (p *rawPage) record() { p.request.record(p.res) }

// decodePage returns a page's items, and gives up its bytes.
func decodePage[T any](page *rawPage) ([]decode.Item[T], error) {
	defer page.res.Release()
	if page.err != nil {
		return nil, page.err
	}
	items, err := decode.List[T](page.res.Body)
	if err != nil {
		return nil, page.request.unreadable(page.res, err)
	}
	return items, nil
}

// pendingPage is a page that a goroutine is fetching and then decoding.
type pendingPage[T any] struct {
	fetched, decoded chan struct{}

	raw      *rawPage
	items    []decode.Item[T]
	err      error
	panicked any // in the caller's transport, token source or UnmarshalJSON
}

// readAhead yields the items of each page, and stops after an error. The next page
// is asked for as soon as this one's links are known, so its transfer and decoding
// overlap this one's decoding and the caller's work.
func readAhead[T any](ctx context.Context, w *walk) iter.Seq2[[]decode.Item[T], error] {
	return func(yield func([]decode.Item[T], error) bool) {
		var running sync.WaitGroup
		defer running.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		start := func() *pendingPage[T] {
			page := &pendingPage[T]{fetched: make(chan struct{}), decoded: make(chan struct{})}
			running.Go(func() { page.load(ctx, w) })
			return page
		}
		for ahead := start(); ahead != nil; {
			page := ahead
			ahead = nil
			if <-page.fetched; page.raw != nil && w.more {
				ahead = start()
			}
			if <-page.decoded; page.panicked != nil {
				panic(page.panicked) // Here the caller can recover it.
			}
			page.raw.record()
			if !yield(page.items, page.err) || page.err != nil {
				return
			}
			if page.raw.linkErr != nil {
				yield(nil, page.raw.linkErr)
			}
		}
	}
}

// load has w to itself until it closes p.fetched.
func (p *pendingPage[T]) load(ctx context.Context, w *walk) {
	fetched := sync.OnceFunc(func() { close(p.fetched) })
	defer func() {
		p.panicked = recover()
		fetched()
		close(p.decoded)
	}()
	p.raw = w.next(ctx)
	fetched()
	p.items, p.err = decodePage[T](p.raw)
}
