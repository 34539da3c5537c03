package ptaas_test

import (
	"context"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

func TestEnsure(t *testing.T) {
	t.Parallel()
	const (
		list, create, update = "GET /webhooks?limit=1000", "POST /webhooks", "PATCH /webhooks/wb_1"
		body                 = `{"name":"in","url":"https://hooks.test/in","active":true,"subscribed_event_types":["FINDING_PUBLISHED"]}`
	)
	others := reply(200, pageOf("", `{"id":"wb_0","name":"other","unhealthy_since":"never"}`))
	ours := reply(200, pageOf("", `{"id":"wb_1","name":"in","active":false}`))
	written, taken := reply(200, `{"resource":`+webhookJSON+`}`), reply(409, `[{"message":"taken"}]`)
	for name, tt := range map[string]struct {
		script script
		lines  []string
		err    error
	}{
		"creates":                  {script{others, written}, []string{list, create}, nil},
		"updates":                  {script{ours, written}, []string{list, update}, nil},
		"updates after a conflict": {script{others, taken, ours, written}, []string{list, create, list, update}, nil},
		"a URL that is taken":      {script{others, taken, others}, []string{list, create, list}, ptaas.ErrConflict},
		"a list that fails":        {script{reply(403, "")}, []string{list}, ptaas.ErrForbidden},
		"a receiver that is down":  {script{others, reply(422, "")}, []string{list, create}, ptaas.ErrUnprocessable},
	} {
		srv := serve(t, tt.script...)
		hook, err := srv.Client().Webhooks.Ensure(t.Context(), webhookParams, ptaas.WithIdempotencyKey("k"), ptaas.WithHeader("X-Trace", "t"))
		require.ErrorIs(t, err, tt.err, name)
		assert.Equal(t, tt.lines, srv.Lines(), name)
		assert.Equal(t, err == nil, hook != nil, name)
		for _, r := range srv.Requests() {
			assert.Equal(t, "t", r.Header.Get("X-Trace"))
			assert.NotEqual(t, "k", r.Header.Get("Idempotency-Key"))
			if r.Line != list {
				assert.JSONEq(t, body, r.Body, "an empty secret is not sent")
			}
		}
	}

	srv := serve(t, ours)
	require.ErrorIs(t, errOf(srv.Client().Webhooks.Ensure(t.Context(), ptaas.WebhookCreateParams{Name: "in"})), ptaas.ErrInvalid)
	assert.Empty(t, srv.Lines())
}

func TestReplicasEnsureOneWebhook(t *testing.T) {
	t.Parallel()
	srv := ptaastest.NewServer(t)
	var arrived, replicas sync.WaitGroup
	arrived.Add(4)
	srv.Receive(webhookParams.URL, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for range 4 {
		afterList := sync.OnceFunc(func() { arrived.Done(); arrived.Wait() }) // Every replica sees an empty list.
		client := srv.Client(ptaas.WithObserver(func(context.Context, ptaas.Attempt) { afterList() }))
		replicas.Go(func() { assert.NoError(t, errOf(client.Webhooks.Ensure(t.Context(), webhookParams))) })
	}
	replicas.Wait()
	hooks, err := srv.Inspect().Webhooks.List(nil).Collect(t.Context())
	require.NoError(t, err)
	assert.Len(t, hooks, 1)
}
