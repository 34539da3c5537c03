package recipes

import (
	"context"
	"expvar"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

var requests, waited = expvar.NewMap("ptaas_requests"), expvar.NewFloat("ptaas_waited_seconds")

func observe(_ context.Context, a ptaas.Attempt) {
	requests.Add(fmt.Sprint(a.Method, " ", a.Route, " ", a.StatusCode), 1)
	waited.Add(a.Waited.Seconds())
}

func TestObserve(t *testing.T) {
	t.Parallel()
	requests.Init()
	srv := ptaastest.NewServer(t)
	srv.Inject(ptaastest.Fault{Times: 1, Status: 503})
	_, err := srv.Client(ptaas.WithObserver(observe)).Orgs.List(nil).Page(t.Context())
	require.NoError(t, err)
	assert.JSONEq(t, `{"GET /orgs 200": 1, "GET /orgs 503": 1}`, requests.String())
	assert.Positive(t, waited.Value())
}
