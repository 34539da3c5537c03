package watch_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/watch"
)

// service is literal HTTP and JSON for use under synctest. It shares nothing with the fake. It also
// holds the store and the tracker of the watchers that it makes.
type service struct {
	t      testing.TB
	store  watch.Store
	client *ptaas.Client
	// handle runs before the tracker takes a change, and can refuse it.
	handle func(context.Context, watch.Change) error

	mu       sync.Mutex
	orgs     map[string]*serviceOrg // by id, which is also the token
	latency  time.Duration
	pageSize int  // of the other two kinds
	limited  bool // to 100 reads and 20 writes a minute
	used     map[time.Time]int
	written  map[time.Time]int
	fault    func(*http.Request) (status int, body string) // a status of 0 is no fault
	requests []string
	audits   int // how many reads of every finding have begun
	changes  []watch.Change
	tickets  map[string]string // the id of the finding that each open ticket shows, by root
	closed   []string
}

type serviceOrg struct {
	rows     []*row // by updated_at
	pentests map[string]bool
	lost     map[string]bool   // each engagement and target, and whether the user has lost access to it
	others   map[string][]*row // the other two kinds, by the path of their list
}

const engagements, scanner = "/engagement_findings", "/dast/findings"

// row is a finding. More is added to its JSON as it is.
type row struct {
	id, pentest, state, predecessor, successor, more string
	parent                                           string // its engagement or target
	updated                                          time.Time
}

// ownError is the body of the service's own error. With any other, a 403 or a 404 is a gateway's.
const ownError = `{"error":{"message":"no"}}`

// hang is a fault's status for a request that never gets a response.
const hang = -1

func newService(t testing.TB) *service {
	t.Helper()
	s := &service{t: t, store: watch.NewMemoryStore(), pageSize: 1000, orgs: map[string]*serviceOrg{}, tickets: map[string]string{}}
	s.used, s.written = map[time.Time]int{}, map[time.Time]int{}
	s.handle = func(context.Context, watch.Change) error { return nil }
	s.connect()
	return s
}

// connect gives the next watchers a new client.
func (s *service) connect(opts ...ptaas.Option) {
	client, err := ptaas.NewClient((&wiretest.Server{HTTP: &http.Client{Transport: s}}).Options(opts...)...)
	require.NoError(s.t, err)
	s.client = client
}

// locked changes the service while watchers are running.
func (s *service) locked(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *service) org(id string) *serviceOrg {
	if s.orgs[id] == nil {
		s.orgs[id] = &serviceOrg{pentests: map[string]bool{"pt_1": true, "pt_2": true}, lost: map[string]bool{}, others: map[string][]*row{}}
	}
	return s.orgs[id]
}

// seed gives an organization n old findings, from org-0 on.
func (s *service) seed(org string, n int) (ids []string) {
	o := s.org(org)
	for i := range n {
		ids = append(ids, fmt.Sprint(org, "-", i))
		o.rows = append(o.rows, &row{id: ids[i], pentest: "pt_1", state: "need_fix", updated: time.Now().Add(time.Duration(i-n)*time.Second - time.Hour)})
	}
	return ids
}

// seedOthers gives an organization n findings of another kind, from prefix-0 on. Their parent has the id prefix.
func (s *service) seedOthers(org, path, prefix string, n int) {
	o := s.org(org)
	for i := range n {
		o.others[path] = append(o.others[path], &row{id: fmt.Sprint(prefix, "-", i), parent: prefix, state: "need_fix"})
	}
	o.lost[prefix] = false
}

// put adds findings to an organization, or replaces them, and dates them now.
func (s *service) put(org string, rows ...row) {
	ids := make([]string, len(rows))
	for i, r := range rows {
		ids[i] = r.id
	}
	s.remove(org, ids...)
	s.locked(func() {
		o, at := s.org(org), time.Now()
		for _, r := range rows {
			if n := len(o.rows); n > 0 && !at.After(o.rows[n-1].updated) {
				at = o.rows[n-1].updated.Add(time.Millisecond)
			}
			r.pentest, r.state, r.updated = cmp.Or(r.pentest, "pt_1"), cmp.Or(r.state, "need_fix"), at
			o.rows = append(o.rows, &r)
		}
	})
}

func (s *service) remove(org string, ids ...string) {
	sorted := slices.Sorted(slices.Values(ids))
	isRemoved := func(r *row) bool {
		_, found := slices.BinarySearch(sorted, r.id)
		return found
	}
	s.locked(func() {
		o := s.org(org)
		o.rows = slices.DeleteFunc(o.rows, isRemoved)
		for path, rows := range o.others {
			o.others[path] = slices.DeleteFunc(rows, isRemoved)
		}
	})
}

// fail gives a response to each request whose path and query contain part. A status of 0 mends it.
func (s *service) fail(part string, status int, body string) {
	s.locked(func() {
		s.fault = func(r *http.Request) (int, string) {
			if strings.Contains(r.URL.RequestURI(), part) {
				return status, body
			}
			return 0, ""
		}
	})
}

func (s *service) RoundTrip(r *http.Request) (*http.Response, error) {
	header := http.Header{"Date": {time.Now().UTC().Format(http.TimeFormat)}}
	status, body, wait := s.respond(r, header)
	if status == hang {
		wait = time.Hour
	}
	select {
	case <-time.After(wait):
		return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(body))}, nil
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
}

func (s *service) respond(r *http.Request, header http.Header) (status int, body string, wait time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r.URL.Path)
	if isAudit(r) {
		s.audits++
	}
	window := time.Now().Truncate(time.Minute)
	used, limit, limitHeader := s.used, 100, "X-Rate-Limit-Get-Limit"
	if r.Method != http.MethodGet {
		used, limit, limitHeader = s.written, 20, "X-Rate-Limit-Mutate-Limit"
	}
	used[window]++
	if s.limited {
		header.Set(limitHeader, strconv.Itoa(limit))
		header.Set("X-Rate-Limit-Remaining", strconv.Itoa(max(0, limit-used[window])))
		if used[window] > limit {
			return http.StatusTooManyRequests, "", s.latency
		}
	}
	if s.fault != nil {
		if status, body = s.fault(r); status != 0 {
			return status, body, s.latency
		}
	}
	if body = s.body(r); body == "" {
		return http.StatusNotFound, `{"error":{"message":"not found"}}`, s.latency
	}
	return http.StatusOK, body, s.latency
}

func isAudit(r *http.Request) bool {
	return r.URL.Path == "/findings" && r.URL.Query().Get("sort") == "updated_at" && !r.URL.Query().Has("updated_at_gte")
}

func (s *service) body(r *http.Request) string {
	var items []string
	org := s.orgs[r.Header.Get("X-Org-Token")]
	switch r.URL.Path {
	case "/orgs":
		for _, id := range slices.Sorted(maps.Keys(s.orgs)) {
			items = append(items, fmt.Sprintf(`{"id":%q,"name":"Name of %[1]s","token":%[1]q}`, id))
		}
	case "/assets":
		items = []string{`{"id":"as_1"}`}
	case "/pentests":
		for id := range org.pentests {
			items = append(items, fmt.Sprintf(`{"id":%q}`, id))
		}
	case "/engagements", "/dast/targets":
		for id, isLost := range org.lost {
			if !isLost {
				items = append(items, fmt.Sprintf(`{"id":%q}`, id))
			}
		}
	case "/findings":
		return org.page(r)
	case engagements, scanner:
		return offsetPage(r, org.visible(r.URL.Path), s.pageSize)
	default:
		rows := org.rows
		if list := path.Dir(r.URL.Path); list != "/findings" {
			rows = org.visible(list)
		}
		i := slices.IndexFunc(rows, func(f *row) bool {
			return f.id == path.Base(r.URL.Path) && (f.pentest == "" || org.pentests[f.pentest])
		})
		if i < 0 {
			return ""
		}
		return `{"resource":` + rows[i].json() + `}`
	}
	return wiretest.PageOf("", items...)
}

// visible returns the findings of another kind that the user can see.
func (o *serviceOrg) visible(list string) []*row {
	return slices.DeleteFunc(slices.Clone(o.others[list]), func(f *row) bool { return o.lost[f.parent] })
}

func offsetPage(r *http.Request, rows []*row, size int) string {
	offset, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
	next := ""
	if rows = rows[min(offset, len(rows)):]; len(rows) > size {
		rows, next = rows[:size], fmt.Sprint("?cursor=", offset+size)
	}
	return pageOf(next, rows)
}

func pageOf(next string, rows []*row) string {
	items := make([]string, len(rows))
	for i, f := range rows {
		items[i] = f.json()
	}
	return wiretest.PageOf(next, items...)
}

// page sorts and filters only by updated_at. Its findings have no created_at.
func (o *serviceOrg) page(r *http.Request) string {
	from, _ := time.Parse(time.RFC3339, r.URL.Query().Get("updated_at_gte"))
	rows := slices.DeleteFunc(slices.Clone(o.rows), func(f *row) bool { return f.updated.Before(from) || !o.pentests[f.pentest] })
	if r.URL.Query().Get("sort") == "-updated_at" {
		slices.Reverse(rows)
	}
	limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
	return offsetPage(r, rows, limit)
}

func (r *row) json() string {
	parent := ""
	if r.parent != "" {
		parent = fmt.Sprintf(`"engagement_id":%q,"target_id":%[1]q,`, r.parent)
	}
	return `{` + parent + `"id":"` + r.id + `","state":"` + r.state + `","pentest_id":"` + r.pentest + `","asset_id":"as_1","predecessor_id":"` + r.predecessor +
		`","successor_id":"` + r.successor + `","updated_at":"` + r.updated.UTC().Format(time.RFC3339Nano) + `"` + r.more + `}`
}

// watcher returns a new watcher on the same store and tracker, as after a restart.
func (s *service) watcher(opts ...watch.Option) *watch.Watcher {
	s.t.Helper()
	w, err := watch.New(s.client, s.store, func(ctx context.Context, c watch.Change) error {
		if err := s.handle(ctx, c); err != nil {
			return err
		}
		s.locked(func() {
			switch s.changes = append(s.changes, c); {
			case c.Superseded:
			case c.Kind == watch.Deleted || c.Finding.State == ptaas.FindingStateCarriedOver:
				delete(s.tickets, c.RootID)
				s.closed = append(s.closed, c.RootID)
			default:
				s.tickets[c.RootID] = c.ID
			}
		})
		return nil
	}, opts...)
	require.NoError(s.t, err)
	return w
}

// run starts Run, which is stopped when the test ends.
func (s *service) run(opts ...watch.Option) *watch.Watcher {
	w, ended := s.watcher(opts...), make(chan error)
	go func() { ended <- w.Run(s.t.Context()) }()
	s.t.Cleanup(func() { require.ErrorIs(s.t, <-ended, context.Canceled) })
	return w
}

// syncWithin makes a pass in a new watcher, with a deadline.
func (s *service) syncWithin(limit time.Duration) error {
	ctx, cancel := context.WithTimeout(s.t.Context(), limit)
	defer cancel()
	return s.watcher().Sync(ctx)
}

// sync makes a pass that must succeed, and returns what it delivered.
func (s *service) sync() []string {
	s.t.Helper()
	require.NoError(s.t, s.watcher().Sync(s.t.Context()))
	return s.told()
}

// told returns the changes that were accepted since it was last called, as [describe] has them.
func (s *service) told() (lines []string) {
	s.locked(func() { lines, s.changes = describe(s.changes), nil })
	return lines
}

// requestsOf returns the paths that f asks for.
func (s *service) requestsOf(f func()) (paths []string) {
	s.locked(func() { s.requests = nil })
	f()
	s.locked(func() { paths = s.requests })
	return paths
}

// timesAsked returns how often f asks for a path.
func (s *service) timesAsked(path string, f func()) int {
	return len(slices.DeleteFunc(s.requestsOf(f), func(asked string) bool { return asked != path }))
}

// notify tells a watcher that findings were deleted.
func (s *service) notify(w *watch.Watcher, ids ...string) *watch.Watcher {
	for _, id := range ids {
		require.NoError(s.t, w.Notify(s.t.Context(), deletion(id)))
	}
	return w
}

// closedTickets is for use while a watcher is running.
func (s *service) closedTickets() (roots []string) {
	s.locked(func() { roots = slices.Clone(s.closed) })
	return roots
}

var allKinds = []watch.Option{watch.WithEngagementFindings(), watch.WithDASTFindings()}

func wait(d time.Duration) { <-time.After(d) }

const day = 24 * time.Hour
