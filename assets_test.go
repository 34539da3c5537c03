package ptaas_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func assetEndpoints(ctx context.Context, c *ptaas.Client) []wiretest.Endpoint {
	return []wiretest.Endpoint{{
		Name: "Assets.List",
		Call: func() (any, error) {
			return c.Assets.List(&ptaas.AssetListOptions{AssetType: ptaas.AssetTypeIoT, Tags: []string{"a b", "c&d"}, Sort: ptaas.AssetSortAssetType.Desc()}).Collect(ctx)
		},
		Request:  "GET /assets?asset_type=iot&limit=1000&sort=-asset_type&tags_contains_all%5B%5D=a+b&tags_contains_all%5B%5D=c%26d",
		Response: wiretest.ListOf(wiretest.AssetJSON), Want: []*ptaas.Asset{wiretest.WantAsset},
	}, {
		Name:     "Assets.Get",
		Call:     func() (any, error) { return c.Assets.Get(ctx, "as_1") },
		Request:  "GET /assets/as_1",
		Response: wiretest.Wrapped(200, wiretest.AssetJSON), Want: wiretest.WantAsset,
	}, {
		Name: "Assets.Create",
		Call: func() (any, error) {
			return c.Assets.Create(ctx, ptaas.AssetParams{Title: "Shop", AssetType: ptaas.AssetTypeWeb, Description: new("<b> & é"), Tags: []string{"pci"}})
		},
		Request: "POST /assets", Body: `{"title":"Shop","description":"<b> & é","asset_type":"web","tags":[{"name":"pci"}]}`,
		Response: wiretest.Wrapped(201, wiretest.AssetJSON), Want: wiretest.WantAsset,
	}, {
		Name:    "Assets.Update",
		Call:    func() (any, error) { return c.Assets.Update(ctx, "as_1", wiretest.AssetParams) },
		Request: "PUT /assets/as_1", Body: `{"title":"Shop","description":"Sells","asset_type":"web"}`,
		Response: wiretest.Wrapped(200, wiretest.AssetJSON), Want: wiretest.WantAsset,
	}, {
		Name:    "Assets.Delete",
		Call:    func() (any, error) { return nil, c.Assets.Delete(ctx, "as_1") },
		Request: "DELETE /assets/as_1", Response: wiretest.Reply(204, ""),
	}}
}

func TestAssetEndpoints(t *testing.T) {
	t.Parallel()
	wiretest.CheckEndpoints(t, ptaas.NewClient, assetEndpoints)
}

func TestAnAssetUpdateKeepsTheDescription(t *testing.T) {
	t.Parallel()
	const unchanged = `{"title":"Shop","asset_type":"web"}`
	params := ptaas.AssetParams{Title: "Shop", AssetType: ptaas.AssetTypeWeb}
	tolerant := ptaas.WithDecodeErrorHandler(func(*ptaas.DecodeError) {})
	for asset, want := range map[string]string{
		`{"id":"as_1","description":"Sells","tags":7}`: `{"title":"Shop","asset_type":"web","description":"Sells"}`,
		`{"id":"as_1","description":null}`:             unchanged,
	} {
		srv := wiretest.New(t, wiretest.Reply(200, `{"resource":`+asset+`}`), wiretest.Reply(200, wiretest.AssetResponse))
		require.NoError(t, wiretest.ErrOf(srv.Client().Assets.Update(t.Context(), "as_1", params, ptaas.WithHeader("X-Trace", "t"))))
		assert.Equal(t, []string{"GET /assets/as_1", "PUT /assets/as_1"}, srv.Lines())
		assert.Equal(t, "t", srv.Requests()[0].Header.Get("X-Trace"))
		assert.JSONEq(t, want, srv.Requests()[1].Body)
	}
	for status, body := range map[int]string{404: wiretest.NotFoundJSON, 200: `{"resource":{"id":"as_1","description":{"text":"Sells"}}}`} {
		srv := wiretest.New(t, wiretest.Reply(status, body))
		var response ptaas.Response
		_, err := srv.Client(tolerant).Assets.Update(t.Context(), "as_1", params, ptaas.WithResponse(&response))
		require.ErrorContains(t, err, "PUT /assets/as_1: reading the current description in order to keep it")
		require.NotErrorIs(t, err, ptaas.ErrMaybeApplied)
		require.NotErrorAs(t, err, new(*ptaas.DecodeError))
		assert.Equal(t, []string{"GET /assets/as_1"}, srv.Lines())
		assert.Equal(t, status, response.StatusCode)
	}
}

func TestTheParamsOfAnAssetLeaveItAsItIs(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Reply(200, wiretest.AssetResponse))
	params := wiretest.WantAsset.Params()
	require.NoError(t, wiretest.ErrOf(srv.Client().Assets.Update(t.Context(), "as_1", params)))
	params.Tags = slices.Delete(params.Tags, 0, 1)
	require.NoError(t, wiretest.ErrOf(srv.Client().Assets.Update(t.Context(), "as_1", params)))

	assert.JSONEq(t, `{"title":"Shop","description":"Sells","asset_type":"web","tags":[{"name":"pci"}]}`, srv.Requests()[0].Body)
	assert.JSONEq(t, `{"title":"Shop","description":"Sells","asset_type":"web","tags":[]}`, srv.Requests()[1].Body)
	assert.Equal(t, []string{}, new(ptaas.Asset).Params().Tags)
}

func TestAnAssetUpdateThatCannotBeEncodedReadsNothing(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Reply(403, ""))
	_, err := srv.Client().Assets.Update(t.Context(), "as_1", ptaas.AssetParams{Title: "\xff", AssetType: "web"})
	require.ErrorIs(t, err, ptaas.ErrInvalid)
	assert.Empty(t, srv.Lines())
}
