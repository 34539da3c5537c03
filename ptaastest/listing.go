package ptaastest

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

const maxLimit = 1000

// cursor is a place in a list. It carries the query, so a link needs nothing else.
type cursor struct {
	List   string   `json:"l"`
	Query  string   `json:"q"`
	Offset int      `json:"o,omitzero"`
	Row    position `json:"r,omitzero"` // the page's first row or, going back, its last
	Back   bool     `json:"b,omitzero"`
}

// listing reads the query of a list, and answers with a page.
type listing[T row] struct {
	call    *call
	name    string
	query   url.Values
	cursor  *cursor
	limit   int
	order   order[T]
	filters []func(T) bool
	refusal *reply
}

func newListing[T row](c *call, defaultLimit int) *listing[T] {
	l := &listing[T]{call: c, name: "v" + strconv.Itoa(c.version) + c.req.URL.Path, query: url.Values{}}
	given := maps.Clone(c.query)
	if text := given.Get("cursor"); text != "" {
		l.readCursor(text)
	}
	if l.cursor != nil && given.Has("sort") && given.Get("sort") != l.query.Get("sort") {
		l.refuse("the cursor belongs to another sort")
	}
	given.Del("cursor")
	maps.Copy(l.query, given)

	var err error
	l.limit, err = strconv.Atoi(cmp.Or(l.query.Get("limit"), strconv.Itoa(defaultLimit)))
	if err != nil || l.limit < 1 || l.limit > maxLimit {
		l.refuse("limit must be from 1 to %d", maxLimit)
	}
	return l
}

func (l *listing[T]) readCursor(text string) {
	// Links hold unescaped base64, whose "+" reads as a space.
	data, err := base64.StdEncoding.DecodeString(strings.ReplaceAll(text, " ", "+"))
	var c cursor
	if err != nil || json.Unmarshal(data, &c) != nil || c.List != l.name || c.Offset < 0 {
		l.refuse("the cursor is not one of this list")
		return
	}
	l.cursor = &c
	l.query, _ = url.ParseQuery(c.Query) // A forged cursor only loses its filters.
}

func (l *listing[T]) refuse(format string, args ...any) {
	l.refusal = cmp.Or(l.refusal, problem(http.StatusBadRequest, format, args...))
}

// sortBy reads the sort parameter, which must name one of keys.
func (l *listing[T]) sortBy(keys map[string]func(T) position) {
	name := l.query.Get("sort")
	l.order = order[T]{name, keys[strings.TrimPrefix(name, "-")]}
	if name != "" && l.order.key == nil {
		l.refuse("sort must be one of %s, or one of those after a minus", strings.Join(slices.Sorted(maps.Keys(keys)), ", "))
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
		l.refuse("%s must be spelled %[1]s[]", param)
	}
	for _, want := range l.query[param+"[]"] {
		l.filters = append(l.filters, func(r T) bool { return has(r, want) })
	}
}

// between reads a pair of inclusive bounds. A row that has no time passes neither. Like
// a database, it compares microseconds.
func (l *listing[T]) between(param, layout string, value func(T) time.Time) {
	for i, suffix := range []string{"_gte", "_lte"} {
		text := l.query.Get(param + suffix)
		if text == "" {
			continue
		}
		bound, err := time.Parse(layout, text)
		if err != nil {
			l.refuse("%s%s must look like %s", param, suffix, epoch.Format(layout))
		}
		outside := 2*i - 1
		l.filters = append(l.filters, func(r T) bool {
			t := value(r)
			return !t.IsZero() && cmp.Compare(t.UnixMicro(), bound.UnixMicro()) != outside
		})
	}
}

type pageJSON struct {
	Data       []itemJSON `json:"data"`
	Pagination struct {
		Next nullable `json:"next_page"`
		Prev nullable `json:"prev_page"`
	} `json:"pagination"`
}

func (l *listing[T]) page(t *table[T], show func(T) itemJSON) *reply {
	if l.refusal != nil {
		return l.refusal
	}
	query := l.query.Encode()
	rows := t.view(l.name+"?"+query, l.order, l.filters)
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
	return answer(http.StatusOK, page)
}

func (l *listing[T]) bounds(rows []T) (first, end int) {
	switch {
	case l.cursor == nil:
	case l.call.s.cfg.offsetCursors:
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
