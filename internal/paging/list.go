// Package paging reads the pages of a list. It picks a page size that the service accepts, follows the links between
// pages, and can read a whole list even while the list is changing.
package paging

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/route"
	"github.com/ptaas/ptaas/internal/send"
)

// defaultSizes are the page sizes to try, in order, until the service accepts one. We start large because requests are
// the scarce resource, and the specification does not state a maximum.
var defaultSizes = []string{"1000", "500", "100", "10"}

// maxEmptyPages is the number of consecutive pages with a next link but no new items at which we give up on a list.
const maxEmptyPages = 1000

// sizeMark separates a saved cursor from the page size that it must be used with. It never appears in a cursor from the
// service, because package route escapes it.
const sizeMark = "|"

// PageQuery describes the request for one page. See [send.Job] for SmallerPage and SizeHint.
type PageQuery struct {
	Query       string // escaped
	SmallerPage func() (rawQuery string)
	SizeHint    int
}

// SendFunc makes the request for one page.
type SendFunc func(context.Context, PageQuery) *send.Result

// List fetches the pages of one list, and remembers the page size that works. It is not safe for concurrent use.
type List struct {
	// HasCreationTimes is true if the service can sort and filter the list by created_at.
	HasCreationTimes bool

	base    *url.URL
	path    string
	send    SendFunc
	filters url.Values // without the limit and the cursor
	start   route.Link

	sizes    []string // the page size in use, followed by the smaller fallback sizes
	accepted bool     // the service has accepted the size, so a later 400 is about something else
	// shrunk is true if the page size was reduced for a reason that may be transient. A new List would then start with
	// a different size, with which the same cursor can point to different rows.
	shrunk bool
	// cursorHasSize is true if the size came with the cursor, and so overrides the user's.
	cursorHasSize bool

	lastSize   int // the size of the last page, in bytes
	emptyPages int // consecutive pages with no new items
}

// New returns the list at path under base. The query contains the list's filters, and may also contain a limit and a
// cursor to start at.
func New(base *url.URL, path string, query url.Values, send SendFunc) (*List, error) {
	l := &List{base: base, path: path, send: send, filters: url.Values{}, sizes: defaultSizes}
	maps.Copy(l.filters, query)
	l.filters.Del("cursor")
	l.filters.Del("limit")
	if query.Has("limit") {
		n, err := strconv.Atoi(query.Get("limit"))
		if err != nil || n < 1 {
			return nil, errors.New("PageSize (limit) must be a positive number")
		}
		l.sizes = []string{query.Get("limit")}
	}
	cursor := query.Get("cursor")
	bare, size, _ := strings.Cut(cursor, sizeMark)
	if slices.Contains(defaultSizes, size) {
		cursor = bare
		l.sizes = []string{size}
		l.shrunk = true
		l.cursorHasSize = true
	}
	l.start = route.At(cursor)
	return l, nil
}

// withoutSort returns the same list in the service's own order.
func (l *List) withoutSort() *List {
	unsorted := *l
	unsorted.filters = maps.Clone(l.filters)
	unsorted.filters.Del("sort")
	return &unsorted
}

// Fetched is a page that has been fetched, and whose links have been read.
type Fetched struct {
	Result *send.Result
	// Query is the query that fetches this page again, and NextQuery fetches the page after it. NextQuery is empty if
	// there is no next page, or if its link cannot be followed.
	Query, NextQuery string
	// NextCursor and PrevCursor are the cursors that the user can save, to resume the list later.
	NextCursor, PrevCursor string
	// LinkErr explains why we cannot continue to the next page, although the list has not ended.
	LinkErr error
	// CouldBeSmaller is true if a lower PageSize would make this page smaller.
	CouldBeSmaller bool
}

// IsLast reports whether the list ends with this page.
func (r Fetched) IsLast() bool { return r.NextQuery == "" && r.LinkErr == nil }

// StartsAtCursor reports whether the list resumes where an earlier read left off.
func (l *List) StartsAtCursor() bool { return l.start.Cursor != "" }

// First fetches the page that the list starts at, using the list's own filters plus the extra filters.
//
// If the page is too large or too slow, First falls back to a smaller page size. It does not do that when the list
// starts at a cursor, because the cursor may count pages. If the service rejects the size as invalid, First falls back
// even with a cursor, because the cursor cannot have been created with that size.
func (l *List) First(ctx context.Context, extra url.Values) *Fetched {
	mayShrink := !l.StartsAtCursor() && !extra.Has("limit")
	query := func() string { return l.start.Query(l.query(extra)) }
	var smallerPage func() string
	if mayShrink {
		smallerPage = func() string {
			// An outage looks the same as a page that is too slow. Stop before the smallest size, so that an outage
			// does not leave the rest of the walk with tiny pages.
			if len(l.sizes) > 2 {
				l.shrink()
			}
			return query()
		}
	}
	for {
		res := l.send(ctx, PageQuery{Query: query(), SmallerPage: smallerPage, SizeHint: l.sizeHint(extra)})
		hasSmaller := len(l.sizes) > 1
		switch {
		case hasSmaller && mayShrink && res.TooLarge():
			l.shrink()
		case hasSmaller && !l.accepted && rejectsQuery(res.Status):
			l.sizes = l.sizes[1:]
		default:
			l.accepted = true
			return l.readLinks(res, query(), extra)
		}
	}
}

// sizeHint estimates the size of a first page in bytes. It returns 0 if extra sets its own limit, because such a page
// is small.
func (l *List) sizeHint(extra url.Values) int {
	if extra.Has("limit") {
		return 0
	}
	return l.lastSize
}

// shrink switches to the next smaller page size, and records that the reason may be transient.
func (l *List) shrink() {
	l.sizes = l.sizes[1:]
	l.shrunk = true
}

func rejectsQuery(status int) bool {
	switch status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return true
	}
	return false
}

// query returns the list's filters and page size. The values in extra override them.
func (l *List) query(extra url.Values) url.Values {
	query := maps.Clone(l.filters)
	query.Set("limit", l.sizes[0])
	maps.Copy(query, extra)
	return query
}

// Follow fetches the page at the Query or NextQuery of a [Fetched]. The extra filters must be the same as those that
// were passed to First.
func (l *List) Follow(ctx context.Context, query string, extra url.Values) *Fetched {
	return l.readLinks(l.send(ctx, PageQuery{Query: query, SizeHint: l.lastSize}), query, extra)
}

func (l *List) readLinks(res *send.Result, query string, extra url.Values) *Fetched {
	r := &Fetched{Result: res, Query: query}
	r.CouldBeSmaller = l.sizes[0] != "1" && !l.cursorHasSize && !extra.Has("limit")
	if !res.Complete() {
		return r
	}
	if !extra.Has("limit") {
		l.lastSize = len(res.Body)
	}
	prev, err := route.ParseLink(res.Links.Prev, l.base, l.path)
	if err == nil {
		r.PrevCursor = l.savedCursor(prev)
	}
	if res.Links.Next == "" {
		return r
	}
	next, err := route.ParseLink(res.Links.Next, l.base, l.path)
	r.NextCursor = l.savedCursor(next)
	if err != nil {
		r.LinkErr = fmt.Errorf("cannot follow next_page: %w", err)
	} else {
		r.NextQuery = next.Query(l.query(extra))
	}
	return r
}

// savedCursor returns the cursor that the user can resume at.
func (l *List) savedCursor(link route.Link) string {
	if l.shrunk && link.Cursor != "" {
		return link.Cursor + sizeMark + l.sizes[0]
	}
	return link.Cursor
}

// CheckProgress sets the LinkErr of a page if too many consecutive pages have had no new items. Unlike the other
// methods, it may be called while another page is being fetched.
func (l *List) CheckProgress(r *Fetched, newItems int) {
	if newItems > 0 || r.NextQuery == "" {
		l.emptyPages = 0
		return
	}
	l.emptyPages++
	if l.emptyPages >= maxEmptyPages {
		r.LinkErr = fmt.Errorf("the service sent %d pages in a row with no new items, and the list has not ended", maxEmptyPages)
	}
}

// Decoded is a fetched page with its items.
type Decoded[T any] struct {
	Fetched
	Items []decode.Item[T]
	// WasEmpty is true if the response had no items. Items can also be empty because they were all yielded before.
	WasEmpty bool
	// BodyErr explains why the body of a complete 2xx response could not be read as a page.
	BodyErr error
}

// Decode decodes the items of a fetched page. If that succeeds, it drops the response body to free its memory.
func Decode[T any](r *Fetched, keys decode.Keys) Decoded[T] {
	page := Decoded[T]{Fetched: *r}
	if !r.Result.Complete() {
		return page
	}
	page.BodyErr = r.Result.LinksErr
	if page.BodyErr == nil {
		page.Items, page.BodyErr = decode.List[T](r.Result.Body, keys)
	}
	if page.BodyErr == nil {
		r.Result.Body = nil
	}
	page.WasEmpty = len(page.Items) == 0
	return page
}
