package ptaas_test

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func TestForOrg(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Page(""))
	client := srv.Client()

	require.NoError(t, wiretest.ErrOf(client.ForOrg(&ptaas.Org{Token: "e9d6***8ad"}).Findings.List(nil).Page(t.Context())))
	require.NoError(t, wiretest.ErrOf(client.Findings.List(nil).Page(t.Context())))
	for _, org := range []*ptaas.Org{nil, {ID: "or_1"}} {
		require.EqualError(t, wiretest.ErrOf(client.ForOrg(org).Findings.List(nil).Page(t.Context())),
			`ptaas: GET /findings: no organization token: set PTAAS_ORG_TOKEN, or call Orgs.List and pass an organization to ForOrg or its token to WithOrgToken. `+
				`The command "ptaas-check -env" prints a token for API version 2`)
	}
	require.ErrorContains(t, wiretest.ErrOf(client.ForOrg(&ptaas.Org{Token: "a\r\nX: 1"}).Assets.Get(t.Context(), "as_1")), "control character")

	require.Len(t, srv.Requests(), 2)
	assert.Equal(t, "e9d6***8ad", srv.Requests()[0].Header.Get("X-Org-Token"))
	assert.Equal(t, wiretest.OrgToken, srv.Requests()[1].Header.Get("X-Org-Token"))
}

func TestDo(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Reply(200, `{"data":{"n":3}}`), wiretest.Reply(204, ""), wiretest.Reply(200, ""), wiretest.Reply(201, "<html>"))
	client := srv.Client(ptaas.WithBaseURL("https://api.test/base"))
	var out struct{ Data struct{ N int } }

	require.NoError(t, client.Do(t.Context(), "post", "/things?a=1", json.RawMessage(`{"x":"<"}`), &out, ptaas.WithQuery("b", "2")))
	require.NoError(t, client.ForOrg(nil).Do(t.Context(), http.MethodGet, "/things", nil, &out))
	assert.Equal(t, 3, out.Data.N, "no envelope is removed, and a 204 leaves out alone")
	require.ErrorContains(t, client.Do(t.Context(), http.MethodGet, "/things", nil, &out), "the body is empty")
	require.ErrorIs(t, client.Do(t.Context(), http.MethodPost, "/things", nil, &out), ptaas.ErrMaybeApplied)

	first, second := srv.Requests()[0], srv.Requests()[1]
	assert.Equal(t, "POST /base/things?a=1&b=2", first.Line)
	assert.JSONEq(t, `{"x":"<"}`, first.Body)
	assert.Equal(t, wiretest.OrgToken, first.Header.Get("X-Org-Token"))
	assert.NotEmpty(t, first.Header.Get("Idempotency-Key"))
	assert.NotContains(t, second.Header, "X-Org-Token")
}

func TestDoRefusesBeforeSending(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Drop)
	client, ctx := srv.Client(), t.Context()
	for _, path := range []string{"", "things", "https://evil.test/x", "//evil.test/x", "@evil.test/x", "/a/../b", "/a/%2e%2e/b", "/a#b"} {
		require.ErrorContains(t, client.Do(ctx, http.MethodGet, path, nil, nil), "relative to the base address", path)
	}
	require.ErrorContains(t, client.Do(ctx, "", "/x", nil, nil), "the method is empty")
	require.ErrorContains(t, client.Do(ctx, "GET /", "/x", nil, nil), "invalid method")
	require.ErrorContains(t, client.Do(ctx, http.MethodPost, "/x", nil, struct{}{}), "pointer")
	require.ErrorContains(t, client.Do(ctx, http.MethodPost, "/x", strings.NewReader("{}"), nil), "the body cannot be an io.Reader")
	require.ErrorContains(t, client.Do(ctx, http.MethodPost, "/x", make(chan int), nil), "encoding the body")
	assert.Empty(t, srv.Lines())
}

func TestTheDefaultTransportKeepsConnectionsForConcurrentCalls(t *testing.T) {
	t.Parallel()
	const callers = 16
	var peers sync.Map
	arrived, release := make(chan struct{}), make(chan struct{})
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		peers.Store(r.RemoteAddr, true)
		arrived <- struct{}{}
		<-release
		wiretest.Reply(200, wiretest.AssetResponse)(w, r)
	}))
	defer srv.Close()
	client, err := ptaas.NewClient(ptaas.WithBaseURL(srv.URL), ptaas.WithToken("t"), ptaas.WithOrgToken("o"))
	require.NoError(t, err)

	for range 2 {
		var calls sync.WaitGroup
		for range callers {
			calls.Go(func() { assert.NoError(t, wiretest.ErrOf(client.Assets.Get(t.Context(), "as_1"))) })
			<-arrived
		}
		for range callers {
			release <- struct{}{}
		}
		calls.Wait()
	}

	assert.Len(t, maps.Collect(peers.Range), callers)
}

func TestDoTakesNoLoginPageForASuccess(t *testing.T) {
	t.Parallel()
	client := wiretest.New(t, wiretest.Reply(200, "<html>Sign in</html>", "Location", "/login")).Client()
	require.ErrorIs(t, client.Do(t.Context(), http.MethodPost, "/things", nil, nil), ptaas.ErrMaybeApplied)
}

func TestDoLosesAnUnreadableFieldAsAWhole(t *testing.T) {
	t.Parallel()
	client := wiretest.New(t, wiretest.Reply(200, `{"resource":{"id":"vl_1","labels":[{"name":"a"},{"name":{}}],"title":"XSS"}}`)).Client()
	out := struct{ Resource ptaas.Finding }{ptaas.Finding{RefKey: "kept"}}
	var fault *ptaas.DecodeError
	require.ErrorAs(t, client.Do(t.Context(), http.MethodGet, "/findings/vl_1", nil, &out), &fault)
	assert.Equal(t, ptaas.Finding{ID: "vl_1", Title: "XSS", RefKey: "kept"}, out.Resource)
	assert.Equal(t, []string{"vl_1", "resource.labels"}, []string{fault.ID, fault.Field})
}

// TestTheDocsListEveryEndpoint has a twin in v1, and the fake's tests compare its routes with the same page.
func TestTheDocsListEveryEndpoint(t *testing.T) {
	t.Parallel()
	var all []wiretest.Endpoint
	for _, table := range []func(context.Context, *ptaas.Client) []wiretest.Endpoint{
		orgEndpoints, assetEndpoints, assetFileEndpoints, pentestEndpoints, reportEndpoints, findingEndpoints, webhookEndpoints,
		ticketEndpoints, engagementEndpoints, engagementFindingEndpoints, targetEndpoints, scanEndpoints, dastFindingEndpoints, commentEndpoints,
	} {
		all = append(all, table(t.Context(), nil)...)
	}
	wiretest.CheckDocumented(t, "docs/endpoints.md", "[A-Z]", all)
}
