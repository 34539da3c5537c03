package ptaas_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func assetFileEndpoints(ctx context.Context, c *ptaas.Client) []wiretest.Endpoint {
	return []wiretest.Endpoint{{
		Name: "Assets.UploadAttachment",
		Call: func() (any, error) {
			return c.Assets.UploadAttachment(ctx, "as_1", "scope.pdf", strings.NewReader("%PDF-1.7"))
		},
		Request: "POST /assets/as_1/attachments", Body: wiretest.Form("scope.pdf", "application/pdf", "%PDF-1.7"),
		Response: wiretest.Reply(201, "", "Location", "https://api.test/assets/as_1/attachments/at_9"), Want: "at_9",
	}, {
		Name:    "Assets.DeleteAttachment",
		Call:    func() (any, error) { return nil, c.Assets.DeleteAttachment(ctx, "as_1", "at_9") },
		Request: "DELETE /assets/as_1/attachments/at_9", Response: wiretest.Reply(204, ""),
	}, {
		Name:    "Assets.UploadLogo",
		Call:    func() (any, error) { return nil, c.Assets.UploadLogo(ctx, "as_1", "logo", strings.NewReader("GIF89a")) },
		Request: "POST /assets/as_1/logo", Body: wiretest.Form("logo", "image/gif", "GIF89a"), Response: wiretest.Reply(201, ""),
	}}
}

func TestAssetFileEndpoints(t *testing.T) {
	t.Parallel()
	wiretest.CheckEndpoints(t, ptaas.NewClient, assetFileEndpoints)
}

func TestAQuickFailureAfterASlowUploadIsRetried(t *testing.T) {
	t.Parallel()
	for silence, wantErr := range map[time.Duration]error{time.Second: nil, 6 * time.Second: ptaas.ErrMaybeApplied} {
		wiretest.Bubble(t, silence.String(), func(t *testing.T) {
			srv := wiretest.New(t, wiretest.Reply(502, ""), wiretest.Attached)
			slowLink := wiretest.Transport(func(r *http.Request) (*http.Response, error) {
				time.Sleep(8 * time.Second)
				body, _ := io.ReadAll(r.Body)
				r.Body = io.NopCloser(bytes.NewReader(body))
				time.Sleep(silence)
				return srv.HTTP.Transport.RoundTrip(r)
			})
			client := srv.Client(ptaas.WithHTTPClient(&http.Client{Transport: slowLink}))
			_, err := client.Assets.UploadAttachment(t.Context(), "as_1", "f", strings.NewReader("x"))
			require.ErrorIs(t, err, wantErr)
		})
	}
}

func TestUploadFailures(t *testing.T) {
	t.Parallel()
	srv, broken := wiretest.New(t, wiretest.Reply(201, "")), errors.New("disk on fire")

	_, err := srv.Client().Assets.UploadAttachment(t.Context(), "as_1", "f", io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken)))
	require.ErrorIs(t, err, broken)
	assert.Empty(t, srv.Lines(), "half a file is never sent")

	_, err = srv.Client().Assets.UploadAttachment(t.Context(), "as_1", "f", strings.NewReader("x"))
	require.ErrorIs(t, err, ptaas.ErrMaybeApplied)
	require.ErrorContains(t, err, "no Location")
}

const renewed = `{"resource":{"id":"vl_1","impact":{},"attachments":[{"id":"at_1","download_url":"https://f.test/1?sig=fresh"}]}}`

func TestDownloads(t *testing.T) {
	t.Parallel()
	const first, second, fetch = "GET /1?sig=x", "GET /1?sig=fresh", "GET /findings/vl_1"
	whole := wiretest.Reply(200, "0123456789")
	for name, tt := range map[string]struct {
		script  []http.HandlerFunc
		lines   []string
		written string
		err     string
	}{
		"plain":      {[]http.HandlerFunc{whole}, []string{first}, "0123456789", ""},
		"expired":    {[]http.HandlerFunc{wiretest.Reply(403, "<Error/>"), wiretest.Reply(200, renewed), whole}, []string{first, fetch, second}, "0123456789", ""},
		"redirected": {[]http.HandlerFunc{wiretest.Reply(302, "", "Location", "https://cdn.test/2"), whole}, []string{first, "GET /2"}, "0123456789", ""},
		"cut":        {[]http.HandlerFunc{wiretest.Cut(200, "0123456789"), whole}, []string{first, first}, "0123456789", ""},
		"cut, then expired": {
			[]http.HandlerFunc{wiretest.Cut(200, "0123456789"), wiretest.Reply(400, ""), wiretest.Reply(200, renewed), whole}, []string{first, first, fetch, second}, "0123456789", "",
		},
		"expired again and again": {
			[]http.HandlerFunc{
				wiretest.Cut(200, "0123456789"), wiretest.Reply(403, ""), wiretest.Reply(200, renewed), wiretest.Cut(200, "01234567890123"), wiretest.Reply(403, ""),
				wiretest.Reply(200, renewed), whole,
			},
			[]string{first, first, fetch, second, second, fetch, second}, "0123456789", "",
		},
		"expired with no more progress": {
			[]http.HandlerFunc{wiretest.Cut(200, "0123456789"), wiretest.Reply(403, ""), wiretest.Reply(200, renewed), wiretest.Cut(200, "0123456789"), wiretest.Reply(403, "")},
			[]string{first, first, fetch, second, second}, "01234", "403 Forbidden",
		},
		"cut, then a sign-in page": {[]http.HandlerFunc{wiretest.Cut(200, "0123456789"), wiretest.Reply(200, "<html>")}, []string{first, first}, "01234", "web page"},
		"cut, then changed":        {[]http.HandlerFunc{wiretest.Cut(200, "0123456789"), wiretest.Reply(200, "abcdefghij")}, []string{first, first}, "01234", "the file changed"},
		"refused twice":            {[]http.HandlerFunc{wiretest.Reply(403, ""), wiretest.Reply(200, renewed), wiretest.Reply(403, "")}, []string{first, fetch, second}, "", "403 Forbidden"},
		"deleted":                  {[]http.HandlerFunc{wiretest.Reply(404, ""), wiretest.Reply(200, `{"id":"vl_1"}`)}, []string{first, fetch}, "", `not found among the attachments of "vl_1"`},
		"only a part":              {[]http.HandlerFunc{wiretest.Reply(206, "012")}, []string{first}, "", "not the whole file"},
		"to plain http":            {[]http.HandlerFunc{wiretest.Reply(302, "", "Location", "http://cdn.test/2")}, []string{first}, "", "plain http"},
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			srv := wiretest.New(t, tt.script...)
			var file bytes.Buffer

			err := srv.Client().Findings.DownloadAttachment(t.Context(), wiretest.WantFinding, "at_1", &file, ptaas.WithHeader("X-Gateway-Key", "k"))

			if tt.err == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, tt.err)
			}
			assert.Equal(t, tt.written, file.String())
			assert.Equal(t, tt.lines, srv.Lines())
			for _, r := range srv.Requests() {
				if r.Host != "api.test" {
					r.Header.Del("User-Agent")
					r.Header.Del("Accept-Encoding")
					assert.Empty(t, r.Header, "no token, Referer or header of the caller's")
				}
			}
		})
	}
}

func TestAWebPageIsNotSavedAsAFileThatCannotBeOne(t *testing.T) {
	t.Parallel()
	for _, signIn := range []string{"\n<!DOCTYPE html><title>Sign in</title>" + strings.Repeat(" ", 1000), `<?xml version="1.0"?><html>`} {
		for name, isRefused := range map[string]bool{
			"proof.png": true, "Report.PDF": true, "logs.tar.gz": true, "poc.html": false, "response.txt": false, "capture": false, "poc.svg": false,
		} {
			srv := wiretest.New(t, wiretest.Reply(200, `{"resource":{"id":"vl_1","attachments":[{"id":"at_1","file_name":"`+name+`","download_url":"https://f.test/1"}]}}`),
				wiretest.Reply(200, signIn))
			var file bytes.Buffer
			err := srv.Client().Findings.DownloadAttachment(t.Context(), &ptaas.Finding{ID: "vl_1"}, "at_1", &file)
			if isRefused {
				require.ErrorContains(t, err, "is a web page", name)
				assert.Zero(t, file.Len(), name)
			} else {
				require.NoError(t, err, name)
				assert.Equal(t, signIn, file.String())
			}
		}
	}
}

func TestAWebPageIsKnownByItsContentType(t *testing.T) {
	t.Parallel()
	for body, isPage := range map[string]bool{
		`<meta http-equiv="refresh" content="0;url=/sso">`: true,
		"<html\n lang=en>": true,
		strings.Repeat("\r\n", 300) + "<!DOCTYPE html>": true,
		"\x89PNG\r\n\x1a\n":                             false,
		"":                                              false,
	} {
		download := wiretest.New(t, wiretest.Reply(200, body, "Content-Type", "text/html; charset=utf-8")).Client()
		err := download.Findings.DownloadAttachment(t.Context(), wiretest.WantFinding, "at_1", io.Discard)
		assert.Equal(t, isPage, err != nil, "%q: %v", body, err)

		_, err = wiretest.New(t, wiretest.Reply(404, body, "Content-Type", "text/html")).Client().Findings.Get(t.Context(), "vl_1", nil)
		assert.Equal(t, !isPage, errors.Is(err, ptaas.ErrNotFound), "%q", body)
	}
}

func TestABadDownloadURLIsNotTheCallersMistake(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Reply(200, `{"resource":{"id":"vl_1","attachments":[{"id":"at_1","download_url":null}]}}`))
	err := srv.Client().Findings.DownloadAttachment(t.Context(), &ptaas.Finding{ID: "vl_1"}, "at_1", io.Discard)
	require.ErrorContains(t, err, "the download URL")
	require.NotErrorIs(t, err, ptaas.ErrInvalid)
}

func TestDownloadFromAnAssetKnownOnlyByID(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Reply(200, `{"data":{"resource":`+wiretest.AssetJSON+`}}`), wiretest.Reply(200, "png"))
	var file bytes.Buffer
	require.NoError(t, srv.Client().Assets.DownloadAttachment(t.Context(), &ptaas.Asset{ID: "as_1"}, "at_1", &file))
	assert.Equal(t, "png", file.String())
	assert.Equal(t, []string{"GET /assets/as_1", "GET /1?sig=x"}, srv.Lines())
}

func TestAWritersFailureIsNotRetried(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Reply(200, "data"))
	r, w := io.Pipe()
	require.NoError(t, r.Close())
	require.ErrorIs(t, srv.Client().Findings.DownloadAttachment(t.Context(), wiretest.WantFinding, "at_1", w), io.ErrClosedPipe)
	assert.Len(t, srv.Lines(), 1)
}

func TestATransferTimesOutOnlyWithoutProgress(t *testing.T) {
	t.Parallel()
	wiretest.Bubble(t, "slow", func(t *testing.T) {
		srv := wiretest.New(t, wiretest.NeverEndingBody(7*time.Second))
		srv.HTTP.Timeout = time.Second
		var file bytes.Buffer
		err := srv.Client(ptaas.WithTimeout(10*time.Second), ptaas.WithRetry(ptaas.RetryPolicy{MaxElapsed: 3 * time.Minute})).Findings.DownloadAttachment(t.Context(), wiretest.WantFinding, "at_1", &file)
		require.ErrorContains(t, err, "MaxElapsed")
		assert.Equal(t, 1+180/7, file.Len())
		assert.Len(t, srv.Lines(), 1)
	})
	wiretest.Bubble(t, "stalled", func(t *testing.T) {
		err := wiretest.New(t, wiretest.NeverEndingBody(time.Hour)).Client(wiretest.NoRetries).Findings.DownloadAttachment(t.Context(), wiretest.WantFinding, "at_1", io.Discard)
		require.ErrorContains(t, err, "no progress for 1m0s")
	})
}

func TestDownloadsPrintNothingWithoutALogger(t *testing.T) {
	t.Parallel()
	wiretest.AssertQuiet(t, "^TestDownloads$")
}
