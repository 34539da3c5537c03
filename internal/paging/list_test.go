package paging_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func TestPagerFollowsEveryLink(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t,
		wiretest.Page("/findings?cursor=a+b/c==", "1", "2"),
		wiretest.Page("https://API.test:443/base/findings?cursor=c%2B2&limit=7"), // An empty page is not the end.
		wiretest.Page("?severity=&cursor=c3", "3"),
		wiretest.Reply(200, `{"data":[{"resource":{"id":"4"}}]}`),
		wiretest.Page("", "3"), wiretest.Page(""), wiretest.Page("", "1", "2"), // The way back.
	)
	options := &ptaas.FindingListOptions{Labels: []string{"x"}, Sort: ptaas.FindingSortState, Cursor: "c0"}
	pager := srv.Client(ptaas.WithBaseURL("https://api.test/base")).Findings.List(options)

	ids, errs := wiretest.WalkIDs(t.Context(), pager)

	assert.Empty(t, errs)
	assert.Equal(t, []string{"1", "2", "3", "4"}, ids)
	assert.Equal(t, []string{
		"GET /base/findings?cursor=c0&labels_contains_all%5B%5D=x&limit=1000&sort=state",
		"GET /base/findings?cursor=a+b/c==&labels_contains_all%5B%5D=x&limit=1000&sort=state",
		"GET /base/findings?cursor=c%2B2&limit=7&labels_contains_all%5B%5D=x&sort=state",
		"GET /base/findings?severity=&cursor=c3&labels_contains_all%5B%5D=x&limit=1000&sort=state",
		"GET /base/findings?cursor=c%2B2&limit=7&labels_contains_all%5B%5D=x&sort=state",
		"GET /base/findings?cursor=a+b/c==&labels_contains_all%5B%5D=x&limit=1000&sort=state",
		"GET /base/findings?cursor=c0&labels_contains_all%5B%5D=x&limit=1000&sort=state",
	}, srv.Lines())
}

func TestALinkThatKeepsPartOfARepeatedFilter(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Page("/assets?cursor=c&tags_contains_all[]=b"), wiretest.Page(""))
	require.NoError(t, wiretest.ErrOf(srv.Client().Assets.List(&ptaas.AssetListOptions{Tags: []string{"a", "b"}}).Collect(t.Context())))
	assert.Equal(t, "GET /assets?cursor=c&tags_contains_all[]=b&limit=1000&tags_contains_all%5B%5D=a", srv.Lines()[1])
}

func TestAnErrorIsNeverTheEndOfTheList(t *testing.T) {
	t.Parallel()
	for want, second := range map[string]http.HandlerFunc{
		"the body is empty":           wiretest.Reply(200, ""),
		"204 response":                wiretest.Reply(204, ""),
		"HTML":                        wiretest.Reply(200, "\n<html>Sign in</html>"),
		"it says: try later":          wiretest.Reply(200, `{"error":{"message":"try later"}}`),
		"it says: backend down":       wiretest.Reply(200, `{"data":[],"errors":[{"message":"backend down"}]}`),
		"the list may be incomplete":  wiretest.Reply(200, `{"data":[{"resource":{"id":"2"}}],"error":true}`),
		`no "data" array`:             wiretest.Reply(200, `{}`),
		`not a list`:                  wiretest.Reply(200, `{"data":null}`),
		`is not a list: it has no`:    wiretest.Reply(200, `{"data":{"resource":{"id":"2"}}}`),
		"JSON array, not an object":   wiretest.Reply(200, `[]`),
		"JSON null, not an object":    wiretest.Reply(200, `null`),
		"not valid JSON":              wiretest.Reply(200, `{"data":[{"resource":{"id":2x}}],"pagination":{}}`),
		"truncated":                   wiretest.Reply(200, `{"data":[{"resource":{"id":"2"}}`),
		"truncated: unexpected EOF":   wiretest.Cut(200, wiretest.PageOf("", `{"id":"2"}`)),
		"data after the list":         wiretest.Reply(200, wiretest.PageOf("")+wiretest.PageOf("", `{"id":"2"}`)),
		"pagination field is invalid": wiretest.Reply(200, `{"data":[],"pagination":{"next_page":2}}`),
		"form a loop":                 wiretest.Page("/findings?cursor=c1"),
		"another origin":              wiretest.Page("https://evil.test/findings?cursor=c2"),
		"leads to another origin":     wiretest.Page("//evil.test/findings?cursor=c2"),
		"link leads to another origi": wiretest.Page("http://api.test/findings?cursor=c2"),
		"the link leads to another o": wiretest.Page("@evil.test/findings?cursor=c2"),
		"another list":                wiretest.Page("/assets?cursor=c2"),
		"no cursor":                   wiretest.Page("/findings"),
		"503 Service Unavailable":     wiretest.Reply(503, ""),
		"400 Bad Request":             wiretest.Reply(400, ""),
		"redirects are not followed":  wiretest.Reply(302, "", "Location", "https://evil.test/"),
	} {
		wiretest.Bubble(t, want, func(t *testing.T) {
			srv := wiretest.New(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Query().Has("cursor") {
					second(w, r)
				} else {
					wiretest.Page("/findings?cursor=c1", "1")(w, r)
				}
			})
			pager := srv.Client().Findings.List(nil)

			ids, errs := wiretest.WalkIDs(t.Context(), pager)
			assert.Equal(t, []string{"1"}, ids)
			require.Len(t, errs, 1)
			require.ErrorContains(t, errs[0], want)
			require.NotErrorAs(t, errs[0], new(*ptaas.DecodeError), "a caller goes on past those")

			all, err := pager.Collect(t.Context())
			require.ErrorContains(t, err, want)
			assert.Nil(t, all)

			var last *ptaas.Page[ptaas.Finding]
			for last, err = range pager.Pages(t.Context()) {
				assert.NotEqual(t, last == nil, err == nil)
				assert.True(t, last == nil || last.NextCursor != "", "no page looks like the last")
			}
			require.ErrorContains(t, err, want)

			_, err = srv.Client().Findings.List(&ptaas.FindingListOptions{Cursor: "c1"}).Page(t.Context())
			require.ErrorContains(t, err, want)
			for _, r := range srv.Requests() {
				assert.Equal(t, "api.test", r.Host)
			}
		})
	}
}

func TestPageSizeStepsDown(t *testing.T) {
	t.Parallel()
	t.Run("until one is accepted", func(t *testing.T) {
		t.Parallel()
		srv := wiretest.New(t, wiretest.Reply(400, ""), wiretest.Reply(422, ""), wiretest.Page("/assets?cursor=c1", "1"), wiretest.Page("", "2"), wiretest.Page("", "1"))
		all, err := srv.Client().Assets.List(nil).Collect(t.Context())
		require.NoError(t, err)
		assert.Len(t, all, 2)
		assert.Equal(t, []string{
			"GET /assets?limit=1000", "GET /assets?limit=500", "GET /assets?limit=100", "GET /assets?cursor=c1&limit=100", "GET /assets?limit=100",
		}, srv.Lines())
	})
	t.Run("to the default of the service", func(t *testing.T) {
		t.Parallel()
		srv := wiretest.New(t, wiretest.Reply(400, ""))
		require.ErrorIs(t, wiretest.ErrOf(srv.Client().Assets.List(nil).Collect(t.Context())), ptaas.ErrBadRequest)
		assert.Equal(t, "GET /assets?limit=10", srv.Lines()[3])
		assert.Len(t, srv.Lines(), 4)
	})
	t.Run("but not from a size that the caller chose", func(t *testing.T) {
		t.Parallel()
		srv := wiretest.New(t, wiretest.Reply(400, ""))
		require.ErrorIs(t, wiretest.ErrOf(srv.Client().Findings.List(&ptaas.FindingListOptions{PageSize: 1000}).Page(t.Context())), ptaas.ErrBadRequest)
		assert.Len(t, srv.Lines(), 1)
	})
}

func TestAServiceOutOfReachIsNotBlamedOnThePageSize(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		refused := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
		}}
		_, err := wiretest.New(t).Client(ptaas.WithHTTPClient(&http.Client{Transport: refused})).Findings.List(nil).Collect(t.Context())
		require.ErrorContains(t, err, "connection refused")
		assert.NotContains(t, err.Error(), "PageSize")
	})
}

func TestASmallerPageSizeIsSuggestedOnlyIfItCouldHelp(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		options     ptaas.FindingListOptions
		script      []http.HandlerFunc
		isSuggested bool
	}{
		"the default size":     {script: []http.HandlerFunc{wiretest.Reply(500, "")}, isSuggested: true},
		"two":                  {options: ptaas.FindingListOptions{PageSize: 2}, script: []http.HandlerFunc{wiretest.Reply(500, "")}, isSuggested: true},
		"one":                  {options: ptaas.FindingListOptions{PageSize: 1}, script: []http.HandlerFunc{wiretest.Reply(500, "")}},
		"one, on a later page": {options: ptaas.FindingListOptions{PageSize: 1}, script: []http.HandlerFunc{wiretest.Page("/findings?cursor=c", "a"), wiretest.Reply(500, "")}},
		"a cursor's own size":  {options: ptaas.FindingListOptions{Cursor: "c|500"}, script: []http.HandlerFunc{wiretest.Reply(500, "")}},
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			_, err := wiretest.New(t, tt.script...).Client().Findings.List(&tt.options).Collect(t.Context())
			require.ErrorIs(t, err, ptaas.ErrServer)
			assert.Equal(t, tt.isSuggested, strings.Contains(err.Error(), "smaller PageSize"), err)
		})
	}
}
