package main

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
)

func TestTheStory(t *testing.T) {
	for _, name := range append(variables, "DATABASE_URL") {
		t.Setenv(name, "")
	}
	var stdout, stderr strings.Builder
	require.NoError(t, run(t.Context(), "", &stdout, &stderr))
	assert.Regexp(t, `(?s)has started" address=127.0.0.1:\d+.*has stopped`, stderr.String())
	assert.Regexp(t, `(?s)open or update the ticket of "vl_xss".*close the ticket of "vl_xss".*200: organizations=1 findings=1`, stdout.String())

	t.Setenv("PTAAS_VENDOR", "half-made")
	require.ErrorContains(t, run(t.Context(), "", &stdout, t.Output()), "no API token")
}

func TestOnlyTheAlertFailsWhenTheServiceDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := ptaastest.NewServer(t)
		srv.Inject(ptaastest.Fault{Route: "GET /orgs", Body: `{"data":[]}`})
		w, err := watch.New(srv.Client(), watch.NewMemoryStore(), func(context.Context, watch.Change) error { return nil })
		require.NoError(t, err)
		go func() { _ = w.Run(t.Context()) }()
		routes := statusRoutes(w, slog.New(slog.DiscardHandler))
		status := func(path string) int {
			response := httptest.NewRecorder()
			routes.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
			return response.Code
		}
		<-time.After(59 * time.Minute)
		assert.Equal(t, []int{200, 200}, []int{status("/healthz"), status("/alert")})
		<-time.After(2 * time.Minute)
		assert.Equal(t, []int{200, 503}, []int{status("/healthz"), status("/alert")})
	})
}
