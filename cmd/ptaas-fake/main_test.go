package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/demo"
)

func TestThePrintedVariablesWork(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	printed, stdout := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		defer stdout.Close()
		ended <- run(ctx, []string{"-vendor", "acme"}, stdout, io.Discard)
	}()
	variables := 0
	for lines := bufio.NewScanner(printed); lines.Scan() && !strings.HasPrefix(lines.Text(), "#"); variables++ {
		name, value, _ := strings.Cut(strings.TrimPrefix(lines.Text(), "export "), "=")
		t.Setenv(name, strings.Trim(value, "'"))
	}
	require.Equal(t, 7, variables)
	client, err := ptaas.NewClient(ptaas.FromEnv(), ptaas.WithRetry(ptaas.RetryPolicy{MaxAttempts: 1}))
	require.NoError(t, err)

	findings, err := client.Findings.List(nil).Collect(ctx)
	require.NoError(t, err)
	assert.Len(t, findings, demo.FirstOrgFindings)

	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	var resp ptaas.Response
	_, err = client.Webhooks.Create(ctx, ptaas.WebhookCreateParams{
		Name: "in", URL: receiver.URL, SubscribedEventTypes: []ptaas.EventAction{ptaas.EventPentestCreated},
	}, ptaas.WithResponse(&resp))
	require.NoError(t, err)
	date, err := http.ParseTime(resp.Header.Get("Date"))
	require.NoError(t, err)
	assert.WithinDuration(t, time.Now(), date, time.Hour, "the real clock")

	interrupt()
	require.NoError(t, <-ended)
	_, err = client.Orgs.List(nil).Page(t.Context())
	require.Error(t, err)
}

func TestBadArguments(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		"goes after -seed":        {"seed.json"},
		"missing.json":            {"-seed", "missing.json"},
		"main.go: line 1":         {"-seed", "main.go"},
		"is not a vendor word":    {"-vendor", "a'b"},
		"invalid port":            {"-port", "70000"},
		"provided but not define": {"-host", "x"},
	} {
		require.ErrorContains(t, run(t.Context(), args, io.Discard, io.Discard), want)
	}
}

func TestOnlyLoopbackIsDialled(t *testing.T) {
	t.Parallel()
	reached := errors.New("reached the dialler")
	dial := loopbackOnly(func(context.Context, string, string) (net.Conn, error) { return nil, reached })
	for address, allowed := range map[string]bool{
		"127.0.0.1:80": true, "[::1]:80": true, "localhost:80": true, "localhost.test:80": false, "192.0.2.1:80": false, "0.0.0.0:80": false,
	} {
		_, err := dial(t.Context(), "tcp", address)
		assert.Equal(t, allowed, errors.Is(err, reached), address)
	}
}
