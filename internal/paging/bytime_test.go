package paging_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

// dated returns a finding that was created on a day of one month, with any further fields.
func dated(id string, day int, more string) string {
	return fmt.Sprintf(`{"id":%q,"created_at":"2024-03-%02dT10:00:00.5Z"%s}`, id, day, more)
}

func TestFindingsAreReadByTime(t *testing.T) {
	t.Parallel()
	const nested = `,"cves":[{"threat_intel":{"resource":{"created_at":"2030-01-01T00:00:00Z"}}}]`
	srv := wiretest.New(t,
		wiretest.Reply(200, wiretest.PageOf("/findings?cursor=c1", dated("a", 1, ""), dated("b", 2, `,"impact":"dire"`))),
		wiretest.Reply(200, wiretest.PageOf("", dated("d", 4, ""), dated("c", 3, ""))),
		wiretest.Reply(200, wiretest.PageOf("/findings?cursor=c2", dated("b", 2, `,"impact":"dire"`), dated("c", 3, nested))),
		wiretest.Reply(200, wiretest.PageOf("", dated("c", 3, ""), dated("d", 4, ""))),
	)

	ids, errs := wiretest.WalkIDs(t.Context(), srv.Client().Findings.List(&ptaas.FindingListOptions{State: ptaas.FindingStateNew}))

	assert.Equal(t, []string{"a", "b", "c", "d"}, ids)
	require.Len(t, errs, 1, "an unreadable field is reported once")
	require.ErrorAs(t, errs[0], new(*ptaas.DecodeError))
	assert.Equal(t, []string{
		"GET /findings?limit=1000&sort=created_at&state=new",
		"GET /findings?limit=10&sort=-created_at&state=new",
		"GET /findings?created_at_gte=2024-03-02T10%3A00%3A00.499Z&limit=1000&sort=created_at&state=new",
		"GET /findings?created_at_gte=2024-03-03T10%3A00%3A00.499Z&limit=1000&sort=created_at&state=new",
	}, srv.Lines())
}

func TestAFailureInAWalkByTime(t *testing.T) {
	t.Parallel()
	first := wiretest.Reply(200, wiretest.PageOf("/findings?cursor=c1", dated("a", 1, ""), dated("b", 2, "")))
	probe := wiretest.Reply(200, wiretest.PageOf("", dated("c", 3, ""), dated("b", 2, "")))
	for name, responses := range map[string][]http.HandlerFunc{"of the probe": {first, wiretest.Reply(403, "")}, "of a page": {first, probe, wiretest.Reply(403, "")}} {
		wiretest.Bubble(t, name+" is an error", func(t *testing.T) {
			srv := wiretest.New(t, responses...)
			ids, errs := wiretest.WalkIDs(t.Context(), srv.Client().Findings.List(nil))
			assert.Equal(t, []string{"a", "b"}, ids)
			require.Len(t, errs, 1)
			require.ErrorIs(t, errs[0], ptaas.ErrForbidden)
			assert.Len(t, srv.Lines(), len(responses))
		})
	}
	tooLarge := wiretest.Reply(200, wiretest.PageOf("", dated("c", 3, fmt.Sprintf(`,"title":"%01000d"`, 0))))
	wiretest.Bubble(t, "a probe that is too large leaves the list to its cursors", func(t *testing.T) {
		client := wiretest.New(t, first, tooLarge, wiretest.Page("", "a", "b", "c")).Client(ptaas.WithMaxResponseBytes(500))
		all, err := client.Findings.List(nil).Collect(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []string{"a", "b", "c"}, wiretest.IDsOf(all))
	})
	wiretest.Bubble(t, "a later page that is too large shrinks", func(t *testing.T) {
		srv := wiretest.New(t, first, probe, tooLarge, wiretest.Reply(200, wiretest.PageOf("", dated("c", 3, ""))))
		all, err := srv.Client(ptaas.WithMaxResponseBytes(500)).Findings.List(nil).Collect(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []string{"a", "b", "c"}, wiretest.IDsOf(all))
		assert.Contains(t, srv.Lines()[3], "limit=500")
	})
}

// In each case a filter on the time would hide the finding "hidden", which a plain list has.
func TestAnyDoubtAboutTheOrderHasThePlainListRead(t *testing.T) {
	t.Parallel()
	a, b, c := dated("a", 2, ""), dated("b", 3, ""), dated("c", 4, "")
	for name, tt := range map[string]struct{ first, probe, second []string }{
		"a first page of one time":               {[]string{a, dated("b", 2, "")}, []string{c, a}, []string{c}},
		"an end that is before the first page's": {[]string{a, b}, []string{a, a}, []string{b, c}},
		"an end that is out of order":            {[]string{a, b}, []string{c, a, b}, []string{b, c}},
		"an end that has a null time":            {[]string{a, b}, []string{c, `{"id":"hidden"}`}, []string{b, c}},
		"a first page that has a null time":      {[]string{`{"id":"a"}`, b}, []string{c, b}, []string{b, c}},
		"an empty list for the filter":           {[]string{a, b}, []string{c, b}, nil},
		"a later page that starts too late":      {[]string{a, b}, []string{c, b}, []string{c}},
		"a later page that is out of order":      {[]string{a, b}, []string{c, b}, []string{c, b}},
		"a later page with an item of no id":     {[]string{a, b}, []string{c, b}, []string{b, dated("", 3, ""), c}},
	} {
		srv := wiretest.New(t, func(w http.ResponseWriter, r *http.Request) {
			body := wiretest.PageOf("", a, b, c, dated("hidden", 1, ""))
			switch query := r.URL.Query(); {
			case query.Has("created_at_gte"):
				body = wiretest.PageOf("", tt.second...)
			case query.Get("sort") == "created_at":
				body = wiretest.PageOf("?cursor=c1", tt.first...)
			case query.Get("sort") == "-created_at":
				body = wiretest.PageOf("", tt.probe...)
			}
			wiretest.Reply(200, body)(w, r)
		})
		all, err := srv.Client().Findings.List(nil).Collect(t.Context())
		require.NoError(t, err, name)
		assert.Equal(t, []string{"a", "b", "c", "hidden"}, slices.Sorted(slices.Values(wiretest.IDsOf(all))), name)
	}
}

func TestARefusalOfOurOwnQueryHasThePlainListRead(t *testing.T) {
	t.Parallel()
	for _, refused := range []string{"sort=created_at", "sort=-created_at", "created_at_gte"} {
		srv := wiretest.New(t, func(w http.ResponseWriter, r *http.Request) {
			switch query := r.URL.RawQuery; {
			case strings.Contains(query, refused), strings.Contains(query, "limit=1000"):
				wiretest.Reply(400, "")(w, r)
			case strings.Contains(query, "sort=created_at"):
				wiretest.Reply(200, wiretest.PageOf("?cursor=c1", dated("a", 1, ""), dated("b", 2, "")))(w, r)
			case strings.Contains(query, "sort=-created_at"):
				wiretest.Reply(200, wiretest.PageOf("", dated("c", 3, "")))(w, r)
			default:
				wiretest.Page("", "a", "b", "c")(w, r)
			}
		})
		all, err := srv.Client().Findings.List(nil).Collect(t.Context())
		require.NoError(t, err, refused)
		assert.Equal(t, []string{"a", "b", "c"}, wiretest.IDsOf(all), refused)
		assert.Equal(t, "GET /findings?limit=500", srv.Lines()[len(srv.Lines())-1], refused)
	}
}

func TestABoundThatCannotBeReadIsLeftAlone(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Page("", "a"))
	require.NoError(t, wiretest.ErrOf(srv.Client().Findings.List(nil, ptaas.WithQuery("created_at_gte", "yesterday")).Collect(t.Context())))
	assert.Equal(t, []string{"GET /findings?created_at_gte=yesterday&limit=1000"}, srv.Lines())
}
