package ptaas_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func webhookEndpoints(ctx context.Context, c *ptaas.Client) []wiretest.Endpoint {
	return []wiretest.Endpoint{{
		Name:     "Webhooks.List",
		Call:     func() (any, error) { return c.Webhooks.List(&ptaas.WebhookListOptions{PageSize: 2}).Collect(ctx) },
		Request:  "GET /webhooks?limit=2",
		Response: wiretest.Reply(200, `{"pagination":{"next_page":null,"prev_page":null},"data":[{"resource":`+wiretest.WebhookJSON+`}]}`), Want: []*ptaas.Webhook{wiretest.WantWebhook},
	}, {
		Name:     "Webhooks.Get",
		Call:     func() (any, error) { return c.Webhooks.Get(ctx, "wb_1") },
		Request:  "GET /webhooks/wb_1",
		Response: wiretest.Reply(200, `{"resource":`+wiretest.WebhookJSON+`}`), Want: wiretest.WantWebhook,
	}, {
		Name:    "Webhooks.Create",
		Call:    func() (any, error) { return c.Webhooks.Create(ctx, wiretest.WebhookParams) },
		Request: "POST /webhooks", Body: `{"name":"in","url":"https://hooks.test/in","active":true,"subscribed_event_types":["FINDING_PUBLISHED"]}`,
		Response: wiretest.Reply(201, `{"resource":`+wiretest.WebhookJSON+`}`), Want: wiretest.WantWebhook,
	}, {
		Name: "Webhooks.Update",
		Call: func() (any, error) {
			return c.Webhooks.Update(ctx, "wb_1", ptaas.WebhookUpdateParams{RemoveSecret: true, Active: new(true)})
		},
		Request: "PATCH /webhooks/wb_1", Body: `{"secret":"","active":true}`,
		Response: wiretest.Reply(200, `{"resource":`+wiretest.WebhookJSON+`}`), Want: wiretest.WantWebhook,
	}, {
		Name:    "Webhooks.Delete",
		Call:    func() (any, error) { return nil, c.Webhooks.Delete(ctx, "wb_1") },
		Request: "DELETE /webhooks/wb_1", Response: wiretest.Reply(204, ""),
	}}
}

func TestWebhookEndpoints(t *testing.T) {
	t.Parallel()
	wiretest.CheckEndpoints(t, ptaas.NewClient, webhookEndpoints)
}

func TestAWebhookThatIsNotAsActiveAsAskedIsAnError(t *testing.T) {
	t.Parallel()
	respond := func(active string) *ptaas.WebhooksService {
		return wiretest.New(t, wiretest.Reply(200, `{"resource":{"id":"wb_1"`+active+`}}`)).Client().Webhooks
	}
	hook, err := respond(`,"active":false`).Update(t.Context(), "wb_1", ptaas.WebhookUpdateParams{Active: new(true)})
	require.ErrorContains(t, err, "the webhook is still inactive")
	require.ErrorIs(t, err, ptaas.ErrMaybeApplied, "its other fields were changed")
	assert.Equal(t, &ptaas.Webhook{ID: "wb_1"}, hook)

	require.ErrorContains(t, wiretest.ErrOf(respond(`,"active":false`).Create(t.Context(), wiretest.WebhookParams)), "inactive")
	require.ErrorContains(t, wiretest.ErrOf(respond(`,"active":true`).Update(t.Context(), "wb_1", ptaas.WebhookUpdateParams{Active: new(false)})), "still active")
	require.NoError(t, wiretest.ErrOf(respond(`,"active":false`).Update(t.Context(), "wb_1", ptaas.WebhookUpdateParams{Name: "in"})))
	require.NoError(t, wiretest.ErrOf(respond(`,"active":false`).Create(t.Context(), wiretest.WebhookParams, ptaas.WithBodyField("active", false))))
	require.NoError(t, wiretest.ErrOf(respond(``).Update(t.Context(), "wb_1", ptaas.WebhookUpdateParams{Active: new(true)})))
}

func TestAWebhooksSecretAndURL(t *testing.T) {
	t.Parallel()
	type params = ptaas.WebhookUpdateParams
	secret := func(text ptaas.Secret) *ptaas.Secret { return &text }
	for _, tt := range []struct {
		params        params
		option        ptaas.Option
		body, refusal string
	}{
		{params: params{Secret: secret("")}, refusal: "the Secret is empty"},
		{params: params{Secret: secret("\r\n")}, refusal: "the Secret is empty"},
		{params: params{Secret: secret("s"), RemoveSecret: true}, refusal: "not both"},
		{params: params{RemoveSecret: true}, body: `{"secret":""}`},
		{params: params{Secret: secret("\ufeff a b\r\n")}, body: `{"secret":"a b"}`},
		{params: params{URL: "http://hooks.test/in"}, refusal: "plain http"},
		{params: params{URL: " HTTP://hooks.test/in"}, refusal: "plain http"},
		{params: params{URL: "http://hooks.test/%"}, refusal: "malformed"},
		{params: params{URL: "http://localhost:8080/in"}, body: `{"url":"http://localhost:8080/in"}`},
		{params: params{URL: "http://hooks.test/in"}, option: ptaas.WithInsecureHTTP(), body: `{"url":"http://hooks.test/in"}`},
	} {
		srv := wiretest.New(t, wiretest.Reply(200, `{"resource":{"id":"wb_1"}}`))
		_, err := srv.Client(tt.option).Webhooks.Update(t.Context(), "wb_1", tt.params)
		if tt.refusal != "" {
			require.ErrorContains(t, err, tt.refusal)
			assert.Empty(t, srv.Lines())
			continue
		}
		require.NoError(t, err)
		assert.JSONEq(t, tt.body, srv.Requests()[0].Body)
	}

	srv := wiretest.New(t, wiretest.Reply(201, `{"resource":{"id":"wb_1"}}`))
	create := func(edit func(*ptaas.WebhookCreateParams)) error {
		return wiretest.ErrOf(srv.Client().Webhooks.Create(t.Context(), wiretest.Changed(wiretest.WebhookParams, edit)))
	}
	require.ErrorContains(t, create(func(p *ptaas.WebhookCreateParams) { p.URL = "http://hooks.test/in" }), "plain http")
	require.ErrorContains(t, create(func(p *ptaas.WebhookCreateParams) { p.Secret = "\n" }), "the Secret is empty")
	require.NoError(t, create(func(p *ptaas.WebhookCreateParams) { p.Secret = "from a file\n" }))
	assert.Contains(t, srv.Requests()[0].Body, `"secret":"from a file"`)
}
