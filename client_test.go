package ptaas_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	v1 "github.com/ptaas/ptaas/v1"
)

func TestNewClientNamesEachBadSetting(t *testing.T) {
	t.Parallel()
	for want, opts := range map[string][]ptaas.Option{
		"no API token":                          {ptaas.WithToken(" \n")},
		"no API token: use WithToken":           {ptaas.WithTokenSource(nil)},
		"WithToken: the token holds a space":    {ptaas.WithToken("hunter2\r\nX-Evil: 1")},
		"WithOrgToken: the token holds":         {ptaas.WithOrgToken("hunter2 x")},
		"no address for region us":              {ptaas.WithEndpoints(ptaas.Endpoints{EU: "https://eu.test"})},
		"no address for region eu":              {ptaas.WithRegion(ptaas.RegionEU)},
		"WithRegion: unknown region":            {ptaas.WithRegion("apac")},
		"WithBaseURL: want an address":          {ptaas.WithBaseURL("hunter2")},
		"WithEndpoints: V1: want an address":    {ptaas.WithEndpoints(ptaas.Endpoints{US: "https://us.test", V1: "ftp://v1.test"})},
		"WithBaseURL: plain http":               {ptaas.WithBaseURL("http://localhost.test")},
		"takes no user name, query or fragment": {ptaas.WithBaseURL("https://me:hunter2@api.test")},
		"WithVendor":                            {ptaas.WithVendor("application/json")},
		"WithRetry: MaxAttempts is negative":    {ptaas.WithRetry(ptaas.RetryPolicy{MaxAttempts: -1})},
		"WithRetry: MaxElapsed is negative":     {ptaas.WithRetry(ptaas.RetryPolicy{MaxElapsed: -1})},
		"WithRetry: MinWait exceeds MaxWait":    {ptaas.WithRetry(ptaas.RetryPolicy{MinWait: 2, MaxWait: 1})},
		"WithTimeout":                           {ptaas.WithTimeout(-time.Second)},
		"WithMaxResponseBytes":                  {ptaas.WithMaxResponseBytes(0)},
		"WithRateLimit":                         {ptaas.WithRateLimit(10, 0)},
		"WithUserAgent":                         {ptaas.WithUserAgent("a\nb")},
	} {
		client, err := ptaas.NewClient(append([]ptaas.Option{ptaas.WithToken("t"), ptaas.WithBaseURL("https://api.test")}, opts...)...)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.Nil(t, client)
	}
}

// sent returns the request for the first page of findings.
func sent(t *testing.T, opts ...ptaas.Option) wiretest.Request {
	t.Helper()
	srv := wiretest.New(t, wiretest.Page(""))
	require.NoError(t, wiretest.ErrOf(srv.Client(opts...).Findings.List(nil).Page(t.Context())))
	return srv.Requests()[0]
}

func TestPastedTokensWork(t *testing.T) {
	t.Parallel()
	for _, pasted := range []string{"abc", " abc\r\n", "Bearer abc", "bearer  abc ", `"abc"`, "\ufeffabc\u00a0"} {
		got := sent(t, ptaas.WithToken(pasted), ptaas.WithOrgToken(ptaas.Secret(pasted)), nil)
		assert.Equal(t, "Bearer abc", got.Header.Get("Authorization"))
		assert.Equal(t, "abc", got.Header.Get("X-Org-Token"))
	}
}

func TestAddresses(t *testing.T) {
	t.Parallel()
	both := ptaas.WithEndpoints(ptaas.Endpoints{US: "https://us.test", EU: "https://eu.test", V1: "https://v1.test"})
	for _, tt := range []struct {
		opts   []ptaas.Option
		v2, v1 string
	}{
		{[]ptaas.Option{both}, "us.test/orgs", "v1.test/orgs"},
		{[]ptaas.Option{both, ptaas.WithRegion(" EU ")}, "eu.test/orgs", "v1.test/orgs"},
		{[]ptaas.Option{ptaas.WithRegion("eu"), ptaas.WithBaseURL("https://one.test")}, "one.test/orgs", "one.test/orgs"},
		{[]ptaas.Option{both, ptaas.WithBaseURL(" https://gw.test/a/b/ \n")}, "gw.test/a/b/orgs", "gw.test/a/b/orgs"},
		{[]ptaas.Option{ptaas.WithBaseURL("http://[::1]:81")}, "[::1]:81/orgs", "[::1]:81/orgs"},
		{[]ptaas.Option{ptaas.WithBaseURL("http://lab.test"), ptaas.WithInsecureHTTP()}, "lab.test/orgs", "lab.test/orgs"},
	} {
		srv := wiretest.New(t, wiretest.Page(""))
		old, err := v1.NewClient(srv.Options(tt.opts...)...)
		require.NoError(t, err)
		require.NoError(t, wiretest.ErrOf(srv.Client(tt.opts...).Orgs.List(nil).Page(t.Context())))
		require.NoError(t, wiretest.ErrOf(old.Orgs.List(nil).Page(t.Context())))
		for i, want := range []string{tt.v2, tt.v1} {
			got := srv.Requests()[i]
			assert.Equal(t, want+"?limit=1000", got.Host+strings.TrimPrefix(got.Line, "GET "))
		}
	}
}

func TestFromEnv(t *testing.T) {
	for name, value := range map[string]string{
		"PTAAS_API_TOKEN": "env-token\n", "PTAAS_ORG_TOKEN": "env-org", "PTAAS_REGION": "EU", "PTAAS_VENDOR": "acme",
		"PTAAS_BASE_URL": "https://us.test", "PTAAS_BASE_URL_EU": "https://eu.test/", "PTAAS_BASE_URL_V1": "",
	} {
		t.Setenv(name, value)
	}
	got := sent(t, ptaas.WithTokenSource(func(context.Context) (string, error) { return "earlier", nil }), ptaas.FromEnv())
	assert.Equal(t, "eu.test", got.Host)
	assert.Equal(t, "Bearer env-token", got.Header.Get("Authorization"))
	assert.Equal(t, "env-org", got.Header.Get("X-Org-Token"))
	assert.Equal(t, "application/vnd.acme.v2+json", got.Header.Get("Accept"))

	got = sent(t, ptaas.FromEnv(), ptaas.WithToken("later"), ptaas.WithRegion(ptaas.RegionUS))
	assert.Equal(t, "us.test", got.Host)
	assert.Equal(t, "Bearer later", got.Header.Get("Authorization"))

	t.Setenv("PTAAS_BASE_URL_V1", "v1.test")
	require.ErrorContains(t, wiretest.ErrOf(ptaas.NewClient(ptaas.FromEnv())), "PTAAS_BASE_URL_V1: want an address")
}

func TestUserAgent(t *testing.T) {
	t.Parallel()
	assert.Regexp(t, `^importer/1\.2 ptaas-go/\S+$`, sent(t, ptaas.WithUserAgent("importer/1.2")).Header.Get("User-Agent"))
}

func TestTokenSource(t *testing.T) {
	t.Parallel()
	wiretest.Bubble(t, "is asked at each attempt", func(t *testing.T) {
		srv, n := wiretest.New(t, wiretest.Reply(503, ""), wiretest.Reply(200, wiretest.AssetResponse)), 0
		client := srv.Client(ptaas.WithTokenSource(func(context.Context) (string, error) {
			n++
			return fmt.Sprintf("token-%d\n", n), nil
		}))
		require.NoError(t, wiretest.ErrOf(client.Assets.Get(t.Context(), "as_1")))
		assert.Equal(t, "Bearer token-1", srv.Requests()[0].Header.Get("Authorization"))
		assert.Equal(t, "Bearer token-2", srv.Requests()[1].Header.Get("Authorization"))
	})
	wiretest.Bubble(t, "ends the call when it fails", func(t *testing.T) {
		srv, locked := wiretest.New(t, wiretest.Drop), errors.New("vault is locked")
		client := srv.Client(ptaas.WithTokenSource(func(context.Context) (string, error) { return "", locked }))
		_, err := client.Assets.Create(t.Context(), wiretest.AssetParams)
		require.ErrorIs(t, err, locked)
		require.NotErrorIs(t, err, ptaas.ErrMaybeApplied)
		assert.Empty(t, srv.Lines())
	})
}

func TestForOrg(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Page(""))
	client := srv.Client()

	require.NoError(t, wiretest.ErrOf(client.ForOrg(&ptaas.Org{Token: "e9d6***8ad"}).Findings.List(nil).Page(t.Context())))
	require.NoError(t, wiretest.ErrOf(client.Findings.List(nil).Page(t.Context())))
	for _, org := range []*ptaas.Org{nil, {ID: "or_1"}} {
		require.EqualError(t, wiretest.ErrOf(client.ForOrg(org).Findings.List(nil).Page(t.Context())),
			`ptaas: GET /findings: no organization token: set PTAAS_ORG_TOKEN, or get one from Orgs.List for WithOrgToken or ForOrg. `+
				`The command "ptaas-check -env" prints one for version 2`)
	}
	require.ErrorContains(t, wiretest.ErrOf(client.ForOrg(&ptaas.Org{Token: "a\r\nX: 1"}).Assets.Get(t.Context(), "as_1")), "control character")

	require.Len(t, srv.Requests(), 2)
	assert.Equal(t, "e9d6***8ad", srv.Requests()[0].Header.Get("X-Org-Token"))
	assert.Equal(t, wiretest.OrgToken, srv.Requests()[1].Header.Get("X-Org-Token"))
}

func TestCallOptions(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Reply(404, "", "X-Request-Id", "req-7"))
	var resp ptaas.Response

	_, err := srv.Client().Assets.Create(t.Context(), wiretest.AssetParams,
		ptaas.WithHeader("x-trace", "a"), ptaas.WithQuery("dry run", "a&b"), ptaas.WithIdempotencyKey("k1"), ptaas.WithResponse(&resp), nil)

	require.ErrorIs(t, err, ptaas.ErrNotFound)
	got := srv.Requests()[0]
	assert.Equal(t, "POST /assets?dry+run=a%26b", got.Line)
	assert.Equal(t, "a", got.Header.Get("X-Trace"))
	assert.Equal(t, "k1", got.Header.Get("Idempotency-Key"))
	assert.Equal(t, "req-7", resp.Header.Get("X-Request-Id"))
	resp.Header = nil
	assert.Equal(t, ptaas.Response{StatusCode: 404, RequestID: "req-7", Attempts: 1, IdempotencyKey: "k1"}, resp)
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
		require.ErrorContains(t, client.Do(ctx, http.MethodGet, path, nil, nil), "under the base address", path)
	}
	require.ErrorContains(t, client.Do(ctx, "", "/x", nil, nil), "the method is empty")
	require.ErrorContains(t, client.Do(ctx, "GET /", "/x", nil, nil), "invalid method")
	require.ErrorContains(t, client.Do(ctx, http.MethodPost, "/x", nil, struct{}{}), "pointer")
	require.ErrorContains(t, client.Do(ctx, http.MethodPost, "/x", strings.NewReader("{}"), nil), "the body is a reader")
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

func TestIdempotencyKeys(t *testing.T) {
	t.Parallel()
	assert.Regexp(t, `^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`, ptaas.NewIdempotencyKey())
	assert.Equal(t, "83c898c0-9efa-8913-a7e9-ec9ffda3ae2a", ptaas.DeriveIdempotencyKey("asset", "Shop"), "this must never change")

	seen := map[string]bool{ptaas.NewIdempotencyKey(): true}
	assert.False(t, seen[ptaas.NewIdempotencyKey()])
	for _, parts := range [][]string{{}, {""}, {"", ""}, {"ab"}, {"a", "b"}, {"ab", ""}, {"", "ab"}, {"a\x00b"}, {"1:a1:b"}, {"a1:b"}} {
		key := ptaas.DeriveIdempotencyKey(parts...)
		assert.False(t, seen[key], "%q", parts)
		seen[key] = true
	}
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
