package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas/examples/internal/programtest"
	"github.com/ptaas/ptaas/ptaastest"
)

func TestMain(m *testing.M) { programtest.Main(m) }

func TestOnTheEmbeddedFake(t *testing.T) {
	stdout, _, err := programtest.Run(t, run)
	require.NoError(t, err)
	assert.Contains(t, stdout, `The token "Default" was replaced`)
}

func TestTheNewSecretIsStored(t *testing.T) {
	srv, path := ptaastest.NewServer(t), filepath.Join(t.TempDir(), "token")
	srv.AddToken("Another")
	srv.Setenv(t)
	old := srv.APIToken()

	for want, args := range map[string][]string{
		"pass -write":    {"-out", path},
		"set -out":       {"-write"},
		"is a directory": {"-write", "-out", filepath.Dir(path)},
		"token.new-":     {"-write", "-out", filepath.Join(path, "missing", "token")},
	} {
		_, _, err := programtest.Run(t, run, args...)
		require.ErrorContains(t, err, want)
		require.Equal(t, old, srv.APIToken(), "nothing is revoked that could not be stored")
	}

	stdout, stderr, err := programtest.Run(t, run, "-write", "-out", path)
	require.NoError(t, err)
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.NotEqual(t, old, srv.APIToken())
	assert.Equal(t, srv.APIToken()+"\n", string(stored))
	assert.NotContains(t, stdout+stderr, srv.APIToken())

	srv.Setenv(t)
	srv.Inject(ptaastest.Fault{Route: "POST /tokens/{id}/refresh", DropResponse: true})
	_, _, err = programtest.Run(t, run, "-write", "-out", path)
	require.ErrorContains(t, err, "create a new token in the web application")
}

func TestOnAServiceThatRedactsLastCharacters(t *testing.T) {
	var refreshed []string
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			refreshed = append(refreshed, r.URL.Path)
			fmt.Fprint(w, `{"id":"api_2","secret":"new-one"}`)
			return
		}
		fmt.Fprint(w, `{"data":[{"resource":{"id":"api_1","name":"Laptop","last_characters":"redacted"}},
			{"resource":{"id":"api_2","name":"CI","last_characters":"redacted"}}]}`)
	}))
	defer srv.Close()
	t.Setenv("PTAAS_BASE_URL", srv.URL)
	t.Setenv("PTAAS_API_TOKEN", "t")

	for which, want := range map[string]bool{"CI": true, "api_2": true, "": false, "Desktop": false} {
		_, _, err := programtest.Run(t, run, "-write", "-out", filepath.Join(t.TempDir(), "token"), "-token", which)
		if want {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, `set -token to one of "api_1" ("Laptop"), "api_2" ("CI")`)
		}
	}
	assert.Equal(t, []string{"/tokens/api_2/refresh", "/tokens/api_2/refresh"}, refreshed)
}
