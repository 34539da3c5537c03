package ptaas_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/webhook"
)

func TestAPrintedSecretIsRefused(t *testing.T) {
	for _, verb := range []string{"%v", "%q\n"} {
		printed := ptaas.Secret(fmt.Sprintf(verb, ptaas.Secret("real")))
		t.Setenv("PTAAS_API_TOKEN", string(printed))
		srv, ctx := wiretest.New(t, wiretest.Reply(200, wiretest.AssetResponse)), t.Context()
		source := ptaas.WithTokenSource(func(context.Context) (string, error) { return string(printed), nil })
		handle := func(context.Context, *ptaas.Event) error { return nil }
		for name, err := range map[string]error{
			"WithToken":        wiretest.ErrOf(ptaas.NewClient(srv.Options(ptaas.WithToken(printed))...)),
			"WithOrgToken":     wiretest.ErrOf(ptaas.NewClient(srv.Options(ptaas.WithOrgToken(printed))...)),
			"FromEnv":          wiretest.ErrOf(ptaas.NewClient(srv.Options(ptaas.FromEnv())...)),
			"WithTokenSource":  wiretest.ErrOf(srv.Client(source).Assets.Get(ctx, "as_1")),
			"ForOrg":           wiretest.ErrOf(srv.Client().ForOrg(&ptaas.Org{Token: ptaas.Secret(strings.TrimSpace(string(printed)))}).Assets.Get(ctx, "as_1")),
			"Webhooks.Create":  wiretest.ErrOf(srv.Client().Webhooks.Create(ctx, wiretest.Changed(wiretest.WebhookParams, func(p *ptaas.WebhookCreateParams) { p.Secret = printed }))),
			"Webhooks.Update":  wiretest.ErrOf(srv.Client().Webhooks.Update(ctx, "wb_1", ptaas.WebhookUpdateParams{Secret: &printed})),
			"Pentests.Create":  wiretest.ErrOf(srv.Client().Pentests.Create(ctx, wiretest.Changed(wiretest.PentestParams, func(p *ptaas.PentestParams) { p.TestCredentials = printed }))),
			"WithBodyField":    wiretest.ErrOf(srv.Client().Assets.Create(ctx, wiretest.AssetParams, ptaas.WithBodyField("key", printed))),
			"NewHandler":       wiretest.ErrOf(webhook.NewHandler(printed, handle)),
			"WithExtraSecrets": wiretest.ErrOf(webhook.NewHandler("real", handle, webhook.WithExtraSecrets(printed))),
		} {
			require.ErrorContains(t, err, "is [redacted], which is the placeholder for a printed Secret", name)
		}
		assert.Empty(t, srv.Lines())
	}
}

func TestASecretThatHoldsAnotherIsMaskedWhole(t *testing.T) {
	t.Parallel()
	for _, inner := range []string{"kim@example.com", wiretest.OrgToken, wiretest.Token} {
		body := "The password of " + inner + " is hunter2"
		srv := wiretest.New(t, wiretest.Reply(422, `{"error":{"message":"bad body: `+body+`"}}`))
		_, err := srv.Client().Comments.Create(t.Context(), "vl_1", ptaas.CommentParams{Body: body, AuthorEmail: "kim@example.com"})
		var refusal *ptaas.APIError
		require.ErrorAs(t, err, &refusal)
		assert.Equal(t, "bad body: [redacted]", refusal.Message)
		assert.NotContains(t, string(refusal.Body), "hunter2")
	}
}

func TestEmptyIsSentAndNilIsNot(t *testing.T) {
	t.Parallel()
	srv, ctx := wiretest.New(t, wiretest.Reply(200, wiretest.AssetResponse)), t.Context()
	c := srv.Client()

	require.NoError(t, wiretest.ErrOf(c.Assets.Update(ctx, "as_1", ptaas.AssetParams{Title: "T", AssetType: "quantum", Description: new(""), Tags: []string{}})))
	require.NoError(t, wiretest.ErrOf(c.Pentests.Create(ctx, wiretest.Changed(wiretest.PentestParams, func(p *ptaas.PentestParams) { p.Targets = []string{} }))))
	require.NoError(t, wiretest.ErrOf(c.Webhooks.Create(ctx, wiretest.Changed(wiretest.WebhookParams, func(p *ptaas.WebhookCreateParams) { p.Active, p.Secret = new(false), "s" }))))
	require.NoError(t, wiretest.ErrOf(c.Webhooks.Update(ctx, "wb_1", ptaas.WebhookUpdateParams{})))

	for i, want := range []string{
		`{"title":"T","asset_type":"quantum","description":"","tags":[]}`,
		`{"asset_id":"as_1","title":"Q1","description":"All of it","technology_stack":"go","targets":""}`,
		`{"name":"in","url":"https://hooks.test/in","secret":"s","active":false,"subscribed_event_types":["FINDING_PUBLISHED"]}`,
		`{}`,
	} {
		assert.JSONEq(t, want, srv.Requests()[i].Body)
	}
}
