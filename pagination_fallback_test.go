package ptaas_test

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func TestASeverityThatTheFilterLacksIsFilteredHere(t *testing.T) {
	t.Parallel()
	everything := wiretest.Reply(200, wiretest.PageOf("", `{"id":"a","severity":"Critical"}`, `{"id":"b","severity":"high","impact":"dire"}`,
		`{"id":"c","severity":"critical"}`, `{"id":"d","severity":"informational"}`, `{"id":"e"}`))
	for severity, want := range map[ptaas.Severity]int{ptaas.SeverityCritical: 2, ptaas.SeverityInformational: 1} {
		for i := range 4 {
			srv := wiretest.New(t, wiretest.Page(""), everything)
			n, err := readings(srv.Client().Findings.List(&ptaas.FindingListOptions{Severity: severity, State: "new"}))[i](t.Context())
			require.NoError(t, err)
			assert.Equal(t, want, n)
			assert.Equal(t, "GET /findings?limit=1000&sort=created_at&state=new", srv.Lines()[1])
		}
	}

	critical := func(srv *wiretest.Server) error {
		return wiretest.ErrOf(srv.Client().Findings.List(&ptaas.FindingListOptions{Severity: ptaas.SeverityCritical}).Collect(t.Context()))
	}
	require.ErrorIs(t, critical(wiretest.New(t, wiretest.Page(""), wiretest.Reply(403, ""))), ptaas.ErrForbidden)
	unreadable := wiretest.Reply(200, wiretest.PageOf("", `{"id":"a","severity":{"name":"critical"}}`))
	require.ErrorAs(t, critical(wiretest.New(t, wiretest.Page(""), unreadable)), new(*ptaas.DecodeError))
}

func TestTheFallbackForASeverity(t *testing.T) {
	t.Parallel()
	rows := []string{`{"id":"a","severity":"critical"}`, `{"id":"b","severity":"high"}`, `{"id":"c","severity":"critical"}`}
	unfiltered := func(w http.ResponseWriter, r *http.Request) {
		first, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
		limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
		if first+limit < len(rows) {
			wiretest.Reply(200, wiretest.PageOf(fmt.Sprint("?cursor=", first+limit), rows[first:first+limit]...))(w, r)
		} else {
			wiretest.Reply(200, wiretest.PageOf("", rows[first:]...))(w, r)
		}
	}
	serveFilter := func(filtered http.HandlerFunc) *wiretest.Server {
		return wiretest.New(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Has("severity") {
				filtered(w, r)
			} else {
				unfiltered(w, r)
			}
		})
	}
	for name, filtered := range map[string]http.HandlerFunc{
		"empty": wiretest.Page(""), "400": wiretest.Reply(400, ""), "422": wiretest.Reply(422, ""), "ignored": unfiltered,
	} {
		for i := range 4 {
			srv := serveFilter(filtered)
			n, err := readings(srv.Client().Findings.List(&ptaas.FindingListOptions{Severity: "critical", PageSize: 2}))[i](t.Context())
			require.NoError(t, err, name)
			assert.Equal(t, 2, n, name)
			assert.Equal(t, "GET /findings?limit=1000&sort=created_at", srv.Lines()[len(srv.Lines())-1], name)
		}
	}

	findings := serveFilter(unfiltered).Client().Findings
	all, err := findings.List(&ptaas.FindingListOptions{Severity: "critical", PageSize: 1}).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "c"}, wiretest.IDsOf(all), "a first page can match by chance")

	all, err = findings.List(&ptaas.FindingListOptions{Severity: "critical", PageSize: 1, Cursor: "1"}).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"c"}, wiretest.IDsOf(all), "what lies before a cursor is not read again")

	srv := serveFilter(wiretest.Reply(200, wiretest.PageOf("?cursor=1", rows[0])))
	require.NoError(t, wiretest.ErrOf(srv.Client().Findings.List(&ptaas.FindingListOptions{Severity: "critical", PageSize: 1}).Page(t.Context())))
	assert.Len(t, srv.Lines(), 1, "a filter that works needs no fallback")

	_, err = wiretest.New(t, wiretest.Reply(400, "")).Client().Findings.List(&ptaas.FindingListOptions{Severity: "critical"}).Page(t.Context())
	require.ErrorIs(t, err, ptaas.ErrBadRequest, "it was about something else")
}
