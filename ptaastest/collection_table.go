package ptaastest

import (
	"cmp"
	"slices"
	"strings"
)

// position is a row's place in a sort order. Rows that tie stay in creation order.
type position struct {
	Text   string `json:"t,omitzero"`
	Number int64  `json:"n,omitzero"`
	Serial int    `json:"s"`
}

type row interface {
	base() record
}

// order is a way to sort rows. The zero value sorts them in creation order.
type order[T row] struct {
	name string // as in the sort parameter
	key  func(T) position
}

func (o order[T]) position(r T) (p position) {
	if o.key != nil {
		p = o.key(r)
	}
	p.Serial = r.base().serial
	return p
}

func (o order[T]) compare(a, b position) int {
	byKey := cmp.Or(cmp.Compare(a.Text, b.Text), cmp.Compare(a.Number, b.Number))
	if strings.HasPrefix(o.name, "-") {
		byKey = -byKey
	}
	return cmp.Or(byKey, cmp.Compare(a.Serial, b.Serial))
}

// search returns the index where p is or would be in rows, which must be sorted in this order.
func (o order[T]) search(rows []T, p position) (int, bool) {
	return slices.BinarySearchFunc(rows, p, func(r T, p position) int { return o.compare(o.position(r), p) })
}

// table stores the rows of one list. It sorts them the first time that an order is requested, and then keeps that index
// up to date. It also caches the filtered rows of each query until a row changes. Serving a page therefore costs only a
// binary search.
type table[T row] struct {
	all     index[T]
	indexes map[string]*index[T]
	views   map[string][]T
}

type index[T row] struct {
	order[T]
	rows []T
}

const maxViews = 64

func (t *table[T]) rows() []T { return t.all.rows }

func (t *table[T]) eachIndex(r T, change func(rows []T, at int) []T) {
	apply := func(x *index[T]) {
		at, _ := x.search(x.rows, x.position(r))
		x.rows = change(x.rows, at)
	}
	apply(&t.all)
	for _, x := range t.indexes {
		apply(x)
	}
	t.views = nil
}

func (t *table[T]) add(r T) {
	t.eachIndex(r, func(rows []T, at int) []T { return slices.Insert(rows, at, r) })
}

func (t *table[T]) remove(r T) {
	t.eachIndex(r, func(rows []T, at int) []T { return slices.Delete(rows, at, at+1) })
}

// change runs edit and then updates the indexes. Use it to modify any field that r is sorted or filtered by.
func (t *table[T]) change(r T, edit func()) {
	t.remove(r)
	edit()
	t.add(r)
}

// view returns the rows that pass every filter, in order. The name identifies the query.
func (t *table[T]) view(name string, o order[T], filters []func(T) bool) []T {
	rows := t.sorted(o)
	if len(filters) == 0 {
		return rows
	}
	view, ok := t.views[name]
	if !ok {
		view = slices.DeleteFunc(slices.Clone(rows), func(r T) bool {
			return slices.ContainsFunc(filters, func(passes func(T) bool) bool { return !passes(r) })
		})
		if t.views == nil || len(t.views) == maxViews {
			t.views = map[string][]T{}
		}
		t.views[name] = view
	}
	return view
}

func (t *table[T]) sorted(o order[T]) []T {
	if o.key == nil {
		return t.rows()
	}
	if t.indexes == nil {
		t.indexes = map[string]*index[T]{}
	}
	if t.indexes[o.name] == nil {
		rows := slices.Clone(t.rows())
		slices.SortFunc(rows, func(a, b T) int { return o.compare(o.position(a), o.position(b)) })
		t.indexes[o.name] = &index[T]{o, rows}
	}
	return t.indexes[o.name].rows
}
