package ptaastest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

func (a api) numbered(n int) {
	for i := range n {
		a.AddFinding(ptaas.Finding{ID: fmt.Sprint(i), Impact: 1 + i%2, Likelihood: 1})
	}
}

func TestDefaultPageSizes(t *testing.T) {
	a := start(t)
	for i := range 1001 {
		f := a.AddFinding(ptaas.Finding{PentestID: a.AddPentest(ptaas.Pentest{}).ID, State: "new"})
		if i < 11 {
			a.SetFindingState(f.ID, "triaging")
			a.AddOrg("Other")
			a.AddToken("Other")
			url := fmt.Sprint(hookURL, i)
			a.inbox(url)
			a.want(201, "POST /webhooks", fmt.Sprintf(`{"name":"%d","url":%q,"subscribed_event_types":["FINDING_DELETED"]}`, i, url))
		}
	}
	for _, path := range []string{"/orgs", "/assets", "/pentests", "/findings", "/webhooks"} {
		assert.Len(t, strings.Fields(a.ids(path)), 10, path)
	}
	for path, want := range map[string]int{"/orgs": 10, "/assets": 10, "/events": 10, "/tokens": 10, "/pentests": 1000, "/findings": 1000} {
		assert.Len(t, strings.Fields(a.v1().ids(path)), want, path)
	}
}

func TestMaxPageSize(t *testing.T) {
	a := start(t, ptaastest.WithMaxPageSize(2))
	a.numbered(5)
	first := a.want(200, "GET /findings?limit=1000")
	second := a.want(200, "GET "+first.next())
	assert.Equal(t, []string{"0 1", "2 3", "4"}, []string{first.ids(), second.ids(), a.ids(second.next())})
	assert.Equal(t, "0 1", a.ids(second.prev()))
	assert.Equal(t, "0", a.ids("/findings?limit=1"))
	assert.Len(t, strings.Fields(a.v1().ids("/findings")), 2)
	a.want(400, "GET /findings?limit=1001")

	seen := map[string]bool{}
	for batch, err := range a.Client().Findings.Changes(t.Context(), ptaas.Checkpoint{}, nil) {
		require.NoError(t, err)
		for _, f := range batch.Findings {
			seen[f.ID] = true
		}
	}
	assert.Len(t, seen, 5)

	assert.PanicsWithError(t, "ptaastest: WithMaxPageSize: must be at least 1", func() { ptaastest.New(ptaastest.WithMaxPageSize(0)) })
}

func TestCursorsGoForwardAndBack(t *testing.T) {
	t.Parallel()
	for name, opt := range map[string]ptaastest.Option{"by key": nil, "by offset": ptaastest.WithOffsetCursors()} {
		t.Run(name, func(t *testing.T) {
			a := start(t, opt)
			a.numbered(5)
			a.AddFinding(ptaas.Finding{State: "invalid"})

			first := a.want(200, "GET /findings?limit=2&sort=-impact&state=need_fix")
			second := a.want(200, "GET "+first.next())
			third := a.want(200, "GET "+second.next())

			assert.Regexp(t, `^/findings\?cursor=[^&]+$`, first.next())
			assert.Equal(t, []string{"1 3", "0 2", "4"}, []string{first.ids(), second.ids(), third.ids()})
			assert.Empty(t, first.prev())
			assert.Empty(t, third.next())
			assert.JSONEq(t, second.body, a.want(200, "GET "+third.prev()).body)
			assert.JSONEq(t, first.body, a.want(200, "GET "+second.prev()).body)

			a.want(400, "GET "+first.next()+"&sort=state")
			a.want(400, "GET "+strings.Replace(first.next(), "findings", "assets", 1))
			a.v1().want(400, "GET "+first.next())

			a.DeleteFinding("1")
			assert.Equal(t, map[string]string{"by key": "0 2", "by offset": "2 4"}[name], a.ids(first.next()))
		})
	}
}

func TestBadQueries(t *testing.T) {
	a := start(t)
	for _, target := range []string{
		"/findings?limit=0", "/findings?limit=1001", "/orgs?limit=ten", "/findings?cursor=nonsense", "/findings?sort=title",
		"/assets?sort=--asset_type", "/findings?updated_at_gte=yesterday", "/findings?created_at_lte=2024-03-01T10:00:00+01:00",
		"/pentests?start_date_gte=Mar+8+2024", "/findings?image_attachments_render_format=html", "/findings?labels_contains_all=a",
	} {
		a.want(400, "GET "+target)
	}
	assert.JSONEq(t, `{"data":[],"pagination":{"next_page":null,"prev_page":null}}`, a.want(200, "GET /findings?state=nonsense&new=1").body)
}

func TestAnOrderFollowsChanges(t *testing.T) {
	a := start(t)
	a.numbered(4)
	const list = "/findings?sort=updated_at&state=need_fix"
	assert.Equal(t, "0 1 2 3", a.ids(list))
	a.UpdateFinding("0", func(f *ptaas.Finding) { f.Title = "Edited" })
	a.SetFindingState("1", "valid_fix")
	a.DeleteFinding("2")
	a.AddFinding(ptaas.Finding{ID: "4", UpdatedAt: march(1)})
	assert.Equal(t, "4 3 0", a.ids(list))
}
