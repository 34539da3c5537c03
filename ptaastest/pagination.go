package ptaastest

import (
	"cmp"
	"encoding/base64"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

const maxLimit = 1000

// cursor is a position in a list. It includes the query, so a page link needs no other parameter.
type cursor struct {
	List   string   `json:"l"`
	Query  string   `json:"q"`
	Offset int      `json:"o,omitzero"`
	Row    position `json:"r,omitzero"` // the page's first row, or its last row if Back is set
	Back   bool     `json:"b,omitzero"`
}

// listing parses the query of a list request, and responds with a page.
type listing[T row] struct {
	call      *call
	name      string
	query     url.Values
	cursor    *cursor
	limit     int
	offsets   bool // cursors are row offsets
	order     order[T]
	filters   []func(T) bool
	rejection *reply

	sortedSpan *span[T] // the filter on the time field that the rows are sorted by, if any
}

func newListing[T row](c *call, defaultLimit int) *listing[T] {
	name := "v" + strconv.Itoa(c.version) + c.req.URL.Path
	l := &listing[T]{call: c, name: name, query: url.Values{}, offsets: c.s.cfg.offsetCursors}
	given := maps.Clone(c.query)
	if text := given.Get("cursor"); text != "" {
		l.readCursor(text)
	}
	if l.cursor != nil && given.Has("sort") && given.Get("sort") != l.query.Get("sort") {
		l.reject("the cursor belongs to another sort")
	}
	given.Del("cursor")
	maps.Copy(l.query, given)

	var err error
	l.limit, err = strconv.Atoi(cmp.Or(l.query.Get("limit"), strconv.Itoa(defaultLimit)))
	if err != nil || l.limit < 1 || l.limit > maxLimit {
		l.reject("limit must be from 1 to %d", maxLimit)
	}
	l.limit = min(l.limit, c.s.cfg.maxPageSize)
	return l
}

func (l *listing[T]) readCursor(text string) {
	// Links contain unescaped base64, so a "+" is decoded as a space.
	data, err := base64.StdEncoding.DecodeString(strings.ReplaceAll(text, " ", "+"))
	var c cursor
	if err == nil {
		err = json.Unmarshal(data, &c)
	}
	if err != nil || c.List != l.name || c.Offset < 0 {
		l.reject("the cursor is not one of this list")
		return
	}
	l.cursor = &c
	l.query, _ = url.ParseQuery(c.Query) // A forged cursor only loses its filters.
}

func (l *listing[T]) reject(format string, args ...any) {
	if l.rejection == nil {
		l.rejection = problem(http.StatusBadRequest, format, args...)
	}
}

// sortBy reads the sort parameter, which must name one of keys.
func (l *listing[T]) sortBy(keys map[string]func(T) position) {
	name := l.query.Get("sort")
	l.order = order[T]{name, keys[strings.TrimPrefix(name, "-")]}
	if name != "" && l.order.key == nil {
		l.reject("sort must be one of %s, or one of those after a minus", strings.Join(slices.Sorted(maps.Keys(keys)), ", "))
	}
}

// equal reads a filter that a value must match exactly.
func (l *listing[T]) equal(param string, value func(T) string) {
	if want := l.query.Get(param); want != "" {
		l.filters = append(l.filters, func(r T) bool { return value(r) == want })
	}
}

// containsAll reads a repeatable filter.
func (l *listing[T]) containsAll(param string, has func(r T, value string) bool) {
	if l.query.Has(param) {
		l.reject("%s must be spelled %[1]s[]", param)
	}
	for _, want := range l.query[param+"[]"] {
		l.filters = append(l.filters, func(r T) bool { return has(r, want) })
	}
}

// span is a pair of inclusive bounds on a time field. Like a database, it compares times to the microsecond.
type span[T row] struct {
	param    string
	value    func(T) time.Time
	from, to int64
}

// side returns -1 for a row before the span, 0 for a row inside it, and 1 for a row after it. A row with a zero time
// counts as after the span, which is also where it sorts.
func (s span[T]) side(r T) int {
	t := s.value(r)
	switch {
	case t.IsZero() || t.UnixMicro() > s.to:
		return 1
	case t.UnixMicro() < s.from:
		return -1
	}
	return 0
}

// cut returns the rows that are inside the span. The rows must be sorted by the span's time field.
func (s span[T]) cut(rows []T, descending bool) []T {
	direction := 1
	if descending {
		direction = -1
	}
	first := sort.Search(len(rows), func(i int) bool { return direction*s.side(rows[i]) >= 0 })
	end := sort.Search(len(rows), func(i int) bool { return direction*s.side(rows[i]) > 0 })
	return rows[first:end]
}

// between reads the _gte and _lte filters on a time field.
func (l *listing[T]) between(param, layout string, value func(T) time.Time) {
	bound := func(name string, open int64) int64 {
		if l.query.Get(name) == "" {
			return open
		}
		t, err := time.Parse(layout, l.query.Get(name))
		if err != nil {
			l.reject("%s must look like %s", name, epoch.Format(layout))
		}
		return t.UnixMicro()
	}
	s := span[T]{param, value, bound(param+"_gte", math.MinInt64), bound(param+"_lte", math.MaxInt64)}
	switch {
	case s.from == math.MinInt64 && s.to == math.MaxInt64:
	case strings.TrimPrefix(l.query.Get("sort"), "-") == param:
		l.sortedSpan = &s
	default:
		l.filters = append(l.filters, func(r T) bool { return s.side(r) == 0 })
	}
}

// selected returns the rows of t that match the query, in order. Bounds on the time field that the rows are sorted by
// are applied with a binary search instead of a cached view, because a sync changes those bounds on every request.
func (l *listing[T]) selected(t *table[T]) []T {
	if l.sortedSpan == nil {
		return t.view(l.name+"?"+l.query.Encode(), l.order, l.filters)
	}
	others := maps.Clone(l.query)
	others.Del(l.sortedSpan.param + "_gte")
	others.Del(l.sortedSpan.param + "_lte")
	return l.sortedSpan.cut(t.view(l.name+"?"+others.Encode(), l.order, l.filters), strings.HasPrefix(l.order.name, "-"))
}

type pageJSON struct {
	Data       []itemJSON `json:"data"`
	Pagination struct {
		Next nullable `json:"next_page"`
		Prev nullable `json:"prev_page"`
	} `json:"pagination"`
}

func (l *listing[T]) page(t *table[T], show func(T) itemJSON) *reply {
	if l.rejection != nil {
		return l.rejection
	}
	query := l.query.Encode()
	rows := l.selected(t)
	first, end := l.bounds(rows)

	var page pageJSON
	for _, r := range rows[first:end] {
		page.Data = append(page.Data, show(r))
	}
	if end < len(rows) {
		page.Pagination.Next = l.link(cursor{l.name, query, end, l.order.position(rows[end]), false})
	}
	if first > 0 {
		page.Pagination.Prev = l.link(cursor{l.name, query, max(0, first-l.limit), l.order.position(rows[first-1]), true})
	}
	return newReply(http.StatusOK, page)
}

func (l *listing[T]) bounds(rows []T) (first, end int) {
	switch {
	case l.cursor == nil:
	case l.offsets:
		first = min(l.cursor.Offset, len(rows))
	case l.cursor.Back:
		end, found := l.order.search(rows, l.cursor.Row)
		if found {
			end++
		}
		return max(0, end-l.limit), end
	default:
		first, _ = l.order.search(rows, l.cursor.Row)
	}
	return first, min(first+l.limit, len(rows))
}

func (l *listing[T]) link(c cursor) nullable {
	return nullable(l.call.req.URL.Path + "?cursor=" + base64.StdEncoding.EncodeToString(encode(c)))
}
