package ptaas_test

import (
	"encoding/json"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func TestASavedCursorResumes(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Reply(200, `{"data":[],"pagination":{"next_page":"/findings?cursor=a+b=","prev_page":"/findings?cursor=p%3D"}}`), wiretest.Page(""))
	findings := srv.Client().Findings

	first, err := findings.List(nil).Page(t.Context())
	require.NoError(t, err)
	for _, cursor := range []string{first.NextCursor, first.PrevCursor, "x&state=new #"} {
		require.NoError(t, wiretest.ErrOf(findings.List(&ptaas.FindingListOptions{Cursor: cursor}).Page(t.Context())))
	}

	assert.Equal(t, []string{
		"GET /findings?cursor=a+b=&limit=1000", "GET /findings?cursor=p%3D&limit=1000", "GET /findings?cursor=x%26state=new%20%23&limit=1000",
	}, srv.Lines()[1:])
}

func TestPagerIsImmutable(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Page("", "1"))
	opts, query := &ptaas.FindingListOptions{Labels: []string{"a"}}, url.Values{"labels_contains_all[]": {"a"}}
	pagers := []*ptaas.Pager[ptaas.Finding]{srv.Client().Findings.List(opts), ptaas.NewPager[ptaas.Finding](srv.Client(), "/findings", query)}
	opts.Labels[0], query["labels_contains_all[]"][0] = "changed", "changed"
	assert.Empty(t, srv.Lines(), "List does no I/O")

	for _, pager := range pagers {
		loop := pager.All(t.Context())
		for range 2 {
			for _, err := range loop {
				require.NoError(t, err)
			}
		}
	}

	require.Len(t, srv.Lines(), 4)
	for _, line := range srv.Lines() {
		assert.Equal(t, "GET /findings?labels_contains_all%5B%5D=a&limit=1000&sort=created_at", line)
	}
}

func TestNewPagerReachesUnknownMembers(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Reply(200, `{"data":[{"resource":{"id":"vl_1","kev_listed":true},`+wiretest.LinksJSON+`}]}`))
	type finding struct {
		ptaas.Finding
		KEVListed bool `json:"kev_listed"`
	}

	wide, err := ptaas.NewPager[finding](srv.Client(), "/findings?a=1", url.Values{"limit": {"5"}, "cursor": {"c"}}).Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []*finding{{ptaas.Finding{ID: "vl_1", WebURL: wiretest.WebURL}, true}}, wide)
	assert.Equal(t, []string{"GET /findings?cursor=c&a=1&limit=5"}, srv.Lines())

	raw, err := ptaas.NewPager[json.RawMessage](srv.Client(), "/findings", nil).Collect(t.Context())
	require.NoError(t, err)
	assert.JSONEq(t, `{"id":"vl_1","kev_listed":true}`, string(*raw[0]))
}

func TestTheLinkFillsOnlyAnEmptyWebURL(t *testing.T) {
	t.Parallel()
	type vendor struct {
		WebURL string `json:"website"`
		Size   int    `json:"size"`
	}
	type finding struct {
		ptaas.Finding
		WebURL string `json:"website"`
	}
	body := `{"data":[
		{"resource":{"website":"https://own.test"},` + wiretest.LinksJSON + `},
		{"resource":{"website":"https://own.test","size":"1","impact":"1"},` + wiretest.LinksJSON + `},
		{"resource":{"website":""},` + wiretest.LinksJSON + `}]}`
	client := wiretest.New(t, wiretest.Reply(200, body)).Client()
	vendors, err := ptaas.NewPager[vendor](client, "/vendors", nil).Collect(t.Context())
	require.NoError(t, err)
	findings, err := ptaas.NewPager[finding](client, "/findings", nil).Collect(t.Context())
	require.NoError(t, err)
	for i, want := range []string{"https://own.test", "https://own.test", wiretest.WebURL} {
		assert.Equal(t, want, vendors[i].WebURL)
		assert.Equal(t, want, findings[i].WebURL)
	}
}
