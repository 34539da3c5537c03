package upload_test

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

// formFile returns the file name as it was sent, with any directory, and the content.
func formFile(t *testing.T, r wiretest.Request) (name, content string) {
	t.Helper()
	_, params, err := mime.ParseMediaType(r.Header.Get("Content-Type"))
	require.NoError(t, err)
	part, err := multipart.NewReader(strings.NewReader(r.Body), params["boundary"]).NextPart()
	require.NoError(t, err)
	_, params, err = mime.ParseMediaType(part.Header.Get("Content-Disposition"))
	require.NoError(t, err)
	data, err := io.ReadAll(part)
	require.NoError(t, err)
	assert.Len(t, part.Header, 2)
	assert.Equal(t, fmt.Sprint(len(r.Body)), r.Header.Get("Content-Length"))
	return params["filename"], string(data)
}

func TestAnAttemptThatIsStillReadingDoesNotSpoilTheNext(t *testing.T) {
	t.Parallel()
	wiretest.Bubble(t, "", func(t *testing.T) {
		srv := wiretest.New(t, wiretest.Attached)
		var stale io.Reader
		transport := wiretest.Transport(func(r *http.Request) (*http.Response, error) {
			if stale == nil {
				stale = r.Body
				return nil, errors.New("broken pipe")
			}
			_, _ = io.Copy(io.Discard, stale)
			return srv.HTTP.Transport.RoundTrip(r)
		})
		client := srv.Client(ptaas.WithHTTPClient(&http.Client{Transport: transport}))
		require.NoError(t, wiretest.ErrOf(client.Assets.UploadAttachment(t.Context(), "as_1", "f", strings.NewReader("whole"))))
		_, content := formFile(t, srv.Requests()[0])
		assert.Equal(t, "whole", content)
	})
}

func TestFileNamesArriveSafe(t *testing.T) {
	t.Parallel()
	for given, want := range map[string]string{
		"/home/me/scope.pdf": "scope.pdf", `C:\Users\me\scope.pdf`: "scope.pdf", "../../x": "x", `say "hi".txt`: "say _hi_.txt",
		"résumé 日本.txt": "résumé 日本.txt", "a\r\nX-Evil: 1": "a__X-Evil: 1", "caf\xe9": "caf_", "gpj.\u202eexe": "gpj._exe",
	} {
		t.Run(given, func(t *testing.T) {
			srv := wiretest.New(t, wiretest.Attached)
			require.NoError(t, wiretest.ErrOf(srv.Client().Assets.UploadAttachment(t.Context(), "as_1", given, strings.NewReader("x"))))
			name, _ := formFile(t, srv.Requests()[0])
			assert.Equal(t, want, name)
		})
	}
}
