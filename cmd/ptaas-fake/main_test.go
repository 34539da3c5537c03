package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/demo"
)

// startProcess runs the command until interrupt is called, and sets the variables that it prints.
func startProcess(t *testing.T, args ...string) (interrupt func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	printed, stdout := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		defer stdout.Close()
		ended <- run(ctx, args, stdout, io.Discard)
	}()
	interrupt = sync.OnceFunc(func() {
		cancel()
		require.NoError(t, <-ended)
	})
	t.Cleanup(interrupt)
	variables := 0
	for lines := bufio.NewScanner(printed); lines.Scan() && !strings.HasPrefix(lines.Text(), "#"); variables++ {
		name, value, _ := strings.Cut(strings.TrimPrefix(lines.Text(), "export "), "=")
		t.Setenv(name, strings.Trim(value, "'"))
	}
	require.Equal(t, 7, variables)
	return interrupt
}

func TestThePrintedVariablesWork(t *testing.T) {
	ctx, interrupt := t.Context(), startProcess(t, "-vendor", "acme", "-host", "localhost", "-rate-limit")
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

	assert.Equal(t, "20", resp.Header.Get("X-Rate-Limit-Mutate-Limit"))

	interrupt()
	_, err = client.Orgs.List(nil).Page(t.Context())
	require.Error(t, err)
}

func TestBadArguments(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		"goes after -seed":           {"seed.json"},
		"missing.json":               {"-seed", "missing.json"},
		"main.go: line 1":            {"-seed", "main.go"},
		"is not a valid vendor name": {"-vendor", "a'b"},
		"invalid port":               {"-port", "70000"},
		"provided but not define":    {"-hostname", "x"},
		"want READS,WRITES":          {"-rate-limit=5"},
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

func TestThePrintedAddressIsOneThatCanBeDialled(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "http://127.0.0.1:80", baseURL(&net.TCPAddr{IP: net.IPv6unspecified, Port: 80}))
	assert.Equal(t, "http://[::1]:80", baseURL(&net.TCPAddr{IP: net.IPv6loopback, Port: 80}))
}

func TestTheScriptInTheDocs(t *testing.T) {
	for _, program := range []string{"sh", "curl"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	doc, err := os.ReadFile("../../docs/fake-process.md")
	require.NoError(t, err)
	script := regexp.MustCompile("(?s)```sh\n(#!/bin/sh.*?)```").FindSubmatch(doc)[1]
	deliveries := make(chan string, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		deliveries <- string(body)
	}))
	defer receiver.Close()
	startProcess(t, "-seed", "testdata/seed-1.json")
	t.Setenv("RECEIVER", receiver.URL)
	t.Setenv("no_proxy", "*")

	out, err := exec.CommandContext(t.Context(), "sh", "-c", string(script)).CombinedOutput()

	require.NoError(t, err, "%s", out)
	assert.Regexp(t, `(?s)"id":"vl_1".*injected fault.*"state":"valid_fix".*"now":`, string(out))
	now, err := time.Parse(time.RFC3339, regexp.MustCompile(`"now":"(.*?)"`).FindStringSubmatch(string(out))[1])
	require.NoError(t, err)
	assert.WithinDuration(t, time.Now().Add(48*time.Hour), now, time.Hour)
	assert.Contains(t, <-deliveries, "TEST_EVENT")
	assert.Regexp(t, `FINDING_STATE_UPDATED.*"vl_1".*"current_state":"valid_fix"`, <-deliveries)
}
