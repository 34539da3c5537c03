package ptaas_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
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
		"no API token":                                    {ptaas.WithToken(" \n")},
		"no API token: use WithToken":                     {ptaas.WithTokenSource(nil)},
		"WithToken: the token contains a space":           {ptaas.WithToken("hunter2\r\nX-Evil: 1")},
		"WithOrgToken: the token contains":                {ptaas.WithOrgToken("hunter2 x")},
		"no address for region us":                        {ptaas.WithEndpoints(ptaas.Endpoints{EU: "https://eu.test"})},
		"no address for region eu":                        {ptaas.WithRegion(ptaas.RegionEU)},
		"WithRegion: unknown region":                      {ptaas.WithRegion("apac")},
		"WithBaseURL: invalid address":                    {ptaas.WithBaseURL("hunter2")},
		"WithEndpoints: V1: invalid address":              {ptaas.WithEndpoints(ptaas.Endpoints{US: "https://us.test", V1: "ftp://v1.test"})},
		"WithBaseURL: plain http":                         {ptaas.WithBaseURL("http://localhost.test")},
		"must not contain a user name, query or fragment": {ptaas.WithBaseURL("https://me:hunter2@api.test")},
		"WithVendor":                                      {ptaas.WithVendor("application/json")},
		"WithRetry: MaxAttempts is negative":              {ptaas.WithRetry(ptaas.RetryPolicy{MaxAttempts: -1})},
		"WithRetry: MaxElapsed is negative":               {ptaas.WithRetry(ptaas.RetryPolicy{MaxElapsed: -1})},
		"WithRetry: MinWait exceeds MaxWait":              {ptaas.WithRetry(ptaas.RetryPolicy{MinWait: 2, MaxWait: 1})},
		"WithTimeout":                                     {ptaas.WithTimeout(-time.Second)},
		"WithMaxResponseBytes":                            {ptaas.WithMaxResponseBytes(0)},
		"WithRateLimit":                                   {ptaas.WithRateLimit(10, 0)},
		"WithUserAgent":                                   {ptaas.WithUserAgent("a\nb")},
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
	require.ErrorContains(t, wiretest.ErrOf(ptaas.NewClient(ptaas.FromEnv())), "PTAAS_BASE_URL_V1: invalid address")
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
