package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/examples/internal/program"
	"github.com/ptaas/ptaas/examples/internal/programtest"
	"github.com/ptaas/ptaas/ptaastest"
)

func TestMain(m *testing.M) { programtest.Main(m) }

func TestOnTheEmbeddedFake(t *testing.T) {
	stdout, stderr, err := programtest.Run(t, run)
	require.NoError(t, err)
	assert.Contains(t, stdout, `"FINDING_PUBLISHED": "XSS in search" is "Pending Fix"`)
	assert.Regexp(t, `"FINDING_DELETED": "vl_\w+" is gone`, stdout)
	assert.NotContains(t, stderr, "not accepted")
}

func TestOnAService(t *testing.T) {
	srv := ptaastest.NewServer(t, ptaastest.WithDeliveryClient(&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}))
	srv.Setenv(t)
	t.Setenv("WEBHOOK_SECRET", "s3")
	_, _, err := programtest.Run(t, run)
	require.ErrorContains(t, err, "pass -write")

	for range 2 { // The second run finds its webhook deactivated.
		free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		require.NoError(t, free.Close())
		ctx, interrupt := context.WithCancel(t.Context())
		printed, stdout := io.Pipe()
		go func() {
			args := []string{"-write", "-listen", free.Addr().String(), "-url", "http://" + free.Addr().String()}
			stdout.CloseWithError(program.Run(ctx, run, args, stdout, io.Discard))
		}()
		lines := bufio.NewScanner(printed)
		require.True(t, lines.Scan(), lines.Err())

		go srv.SetFindingState(srv.AddFinding(ptaas.Finding{Title: "XSS"}).ID, ptaas.FindingStateValidFix)
		require.True(t, lines.Scan())
		assert.Equal(t, `"FINDING_STATE_UPDATED": "XSS" is "Fixed"`, lines.Text())
		interrupt()
		require.False(t, lines.Scan())
		require.NoError(t, lines.Err())

		hooks, err := srv.Inspect().Webhooks.List(nil).Collect(t.Context())
		require.NoError(t, err)
		require.Len(t, hooks, 1)
		_, err = srv.Inspect().Webhooks.Update(t.Context(), hooks[0].ID, ptaas.WebhookUpdateParams{Active: new(false)})
		require.NoError(t, err)
	}
}

func TestRegisteringWithNoSecretRemovesTheOldOne(t *testing.T) {
	const url = "https://hooks.example.com/in"
	srv := ptaastest.NewServer(t)
	var secrets []string
	srv.Receive(url, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { secrets = append(secrets, r.Header.Get("X-Secret")) }))
	for _, secret := range []ptaas.Secret{"old", ""} {
		_, err := register(t.Context(), srv.Client(), url, secret)
		require.NoError(t, err)
	}
	srv.DeleteFinding(srv.AddFinding(ptaas.Finding{}).ID)
	assert.Equal(t, []string{"old", ""}, secrets)

	stdout, _, err := programtest.Run(t, run, "-insecure-no-secret")
	require.NoError(t, err)
	assert.Contains(t, stdout, "XSS in search")
}
