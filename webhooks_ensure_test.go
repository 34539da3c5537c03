package ptaas_test

import (
	"context"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
)

func TestEnsure(t *testing.T) {
	t.Parallel()
	const (
		list, create, update = "GET /webhooks?limit=1000", "POST /webhooks", "PATCH /webhooks/wb_1"
		body                 = `{"name":"in","url":"https://hooks.test/in","active":true,"subscribed_event_types":["FINDING_PUBLISHED"]}`
	)
	others := wiretest.Reply(200, wiretest.PageOf("", `{"id":"wb_0","name":"other","unhealthy_since":"never"}`))
	ours := wiretest.Reply(200, wiretest.PageOf("", `{"id":"wb_1","name":"in","active":false}`))
	written, taken := wiretest.Reply(200, `{"resource":`+wiretest.WebhookJSON+`}`), wiretest.Reply(409, `[{"message":"taken"}]`)
	for name, tt := range map[string]struct {
		script []http.HandlerFunc
		lines  []string
		err    error
	}{
		"creates":                  {[]http.HandlerFunc{others, written}, []string{list, create}, nil},
		"updates":                  {[]http.HandlerFunc{ours, written}, []string{list, update}, nil},
		"updates after a conflict": {[]http.HandlerFunc{others, taken, ours, written}, []string{list, create, list, update}, nil},
		"a URL that is taken":      {[]http.HandlerFunc{others, taken, others}, []string{list, create, list}, ptaas.ErrConflict},
		"a list that fails":        {[]http.HandlerFunc{wiretest.Reply(403, "")}, []string{list}, ptaas.ErrForbidden},
		"a receiver that is down":  {[]http.HandlerFunc{others, wiretest.Reply(422, "")}, []string{list, create}, ptaas.ErrUnprocessable},
	} {
		srv := wiretest.New(t, tt.script...)
		hook, err := srv.Client().Webhooks.Ensure(t.Context(), wiretest.WebhookParams, ptaas.WithIdempotencyKey("k"), ptaas.WithHeader("X-Trace", "t"))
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

	_, err := wiretest.New(t, others, taken, wiretest.Reply(503, "")).Client(wiretest.NoRetries).Webhooks.Ensure(t.Context(), wiretest.WebhookParams)
	require.ErrorIs(t, err, ptaas.ErrServer)
	require.NotErrorIs(t, err, ptaas.ErrConflict, "the conflict may be with another replica, so a retry can succeed")

	srv := wiretest.New(t, ours)
	require.ErrorIs(t, wiretest.ErrOf(srv.Client().Webhooks.Ensure(t.Context(), ptaas.WebhookCreateParams{Name: "in"})), ptaas.ErrInvalid)
	assert.Empty(t, srv.Lines())
}

func TestReplicasEnsureOneWebhook(t *testing.T) {
	t.Parallel()
	srv := ptaastest.NewServer(t)
	var arrived, replicas sync.WaitGroup
	arrived.Add(4)
	srv.Receive(wiretest.WebhookParams.URL, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for range 4 {
		afterList := sync.OnceFunc(func() { arrived.Done(); arrived.Wait() }) // Every replica sees an empty list.
		client := srv.Client(ptaas.WithObserver(func(context.Context, ptaas.Attempt) { afterList() }))
		replicas.Go(func() { assert.NoError(t, wiretest.ErrOf(client.Webhooks.Ensure(t.Context(), wiretest.WebhookParams))) })
	}
	replicas.Wait()
	hooks, err := srv.Inspect().Webhooks.List(nil).Collect(t.Context())
	require.NoError(t, err)
	assert.Len(t, hooks, 1)
}
