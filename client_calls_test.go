package ptaas_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func TestWithBodyField(t *testing.T) {
	t.Parallel()
	srv, ctx := wiretest.New(t, wiretest.Reply(200, wiretest.AssetResponse), wiretest.Reply(200, wiretest.AssetResponse), wiretest.Reply(422, `{"message":"not hunter2"}`)), t.Context()
	c, image := srv.Client(), ptaas.WithBodyField("image", "a<b")

	require.NoError(t, wiretest.ErrOf(c.Assets.Create(ctx, wiretest.AssetParams, image, ptaas.WithBodyField("n", uint64(1<<63)), ptaas.WithBodyField("title", nil))))
	require.NoError(t, wiretest.ErrOf(c.Pentests.Duplicate(ctx, "pt_1", image)))
	require.ErrorContains(t, wiretest.ErrOf(c.Assets.Create(ctx, wiretest.AssetParams, ptaas.WithBodyField("key", ptaas.Secret("hunter2")))), "not [redacted]")
	for want, err := range map[string]error{
		"GET /assets: WithBodyField: the call has no JSON body": wiretest.ErrOf(c.Assets.List(nil).Page(ctx, image)),
		"logo: WithBodyField: the call has no JSON body":        c.Assets.UploadLogo(ctx, "as_1", "a", strings.NewReader("x"), image),
		"not a JSON object": c.Do(ctx, "POST", "/x", []int{1}, nil, image),
		`encoding "ch"`:     wiretest.ErrOf(c.Assets.Create(ctx, wiretest.AssetParams, ptaas.WithBodyField("ch", make(chan int)))),
	} {
		t.Run(want, func(t *testing.T) {
			require.ErrorContains(t, err, want)
			require.ErrorIs(t, err, ptaas.ErrInvalid)
		})
	}

	require.Len(t, srv.Requests(), 3)
	assert.Equal(t, `{"asset_type":"web","description":"Sells","image":"a<b","n":9223372036854775808,"title":null}`, srv.Requests()[0].Body) //nolint:testifylint // The digits must be exact.
	assert.JSONEq(t, `{"image":"a<b"}`, srv.Requests()[1].Body)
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
