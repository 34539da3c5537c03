package ptaas_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"time"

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

// forwardOnly can seek only by dropping bytes, as a stream that is being unpacked can.
type forwardOnly struct{ io.ReadSeeker }

func (f forwardOnly) Seek(offset int64, whence int) (int64, error) {
	if whence == io.SeekStart || offset < 0 {
		return 0, errors.New("cannot seek back")
	}
	return f.ReadSeeker.Seek(offset, whence)
}

// upperCaseFile filters a file in Read. It also has the file's ReadAt, Seek and WriteTo, which do not filter.
type upperCaseFile struct{ *os.File }

func (f upperCaseFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	copy(p, bytes.ToUpper(p[:n]))
	return n, err
}

func TestAnUploadNeedsNoTemporaryDirectory(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	content := bytes.NewBuffer(make([]byte, 70<<10))
	require.NoError(t, wiretest.ErrOf(wiretest.New(t, wiretest.Attached).Client().Assets.UploadAttachment(t.Context(), "as_1", "f", content)))
}

func TestAReaderThatIsTooLargeForMemoryIsRefused(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Attached)
	_, err := srv.Client().Assets.UploadAttachment(t.Context(), "as_1", "f", bytes.NewBuffer(make([]byte, 64<<20+1)))
	require.ErrorContains(t, err, "pass an *os.File")
	assert.Empty(t, srv.Lines())
}

func TestAStandardReaderIsReadInPlace(t *testing.T) {
	t.Parallel()
	section := io.NewSectionReader(strings.NewReader("0123456789"), 2, 6)
	for _, reader := range []io.ReadSeeker{section, strings.NewReader("234567"), bytes.NewReader([]byte("234567"))} {
		require.NoError(t, wiretest.ErrOf(reader.Seek(1, io.SeekStart)))
		srv := wiretest.New(t, wiretest.Attached)
		for i := range 2 {
			require.NoError(t, wiretest.ErrOf(srv.Client().Assets.UploadAttachment(t.Context(), "as_1", "f", reader)))
			_, content := formFile(t, srv.Requests()[i])
			assert.Equal(t, "34567", content)
		}
	}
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

func TestARetrySendsTheWholeFile(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("0123456789abcdef", 40_000)
	path := filepath.Join(t.TempDir(), "f")
	require.NoError(t, os.WriteFile(path, []byte("skipped"+large), 0o600))
	file, err := os.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { _ = file.Close() })
	require.NoError(t, wiretest.ErrOf(file.Seek(int64(len("skipped")), io.SeekStart)))
	second, err := os.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { _ = second.Close() })

	for name, tt := range map[string]struct {
		reader io.Reader
		want   string
	}{
		"the rest of a file":               {file, large},
		"a large one-shot reader":          {io.MultiReader(strings.NewReader(large)), large},
		"a small one-shot reader":          {iotest.OneByteReader(strings.NewReader("abc")), "abc"},
		"a reader that only seeks":         {struct{ io.ReadSeeker }{strings.NewReader(large)}, large},
		"a reader that seeks only forward": {forwardOnly{strings.NewReader(large)}, large},
		"one that can also ReadAt": {struct {
			forwardOnly
			io.ReaderAt
		}{forwardOnly{strings.NewReader(large)}, strings.NewReader(large)}, large},
		"a nil Seeker": {struct {
			io.Reader
			io.Seeker
		}{Reader: strings.NewReader(large)}, large},
		"a buffer":                     {bytes.NewBufferString(large), large},
		"a reader that filters a file": {upperCaseFile{second}, strings.ToUpper("skipped" + large)},
		"nothing":                      {strings.NewReader(""), ""},
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			srv := wiretest.New(t, wiretest.Reply(503, ""), wiretest.Drop, wiretest.Attached)
			id, err := srv.Client().Assets.UploadAttachment(t.Context(), "as_1", "f.txt", tt.reader)
			require.NoError(t, err)
			assert.Equal(t, "at_1", id)
			require.Len(t, srv.Requests(), 3)
			for _, r := range srv.Requests() {
				_, content := formFile(t, r)
				assert.Equal(t, tt.want, content)
			}
		})
	}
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

func TestAFileThatWasNotRewoundIsRefused(t *testing.T) {
	t.Parallel()
	file, err := os.Create(filepath.Join(t.TempDir(), "scope.txt"))
	require.NoError(t, err)
	defer file.Close()
	srv := wiretest.New(t, wiretest.Attached)
	upload := func(r io.Reader) error {
		return wiretest.ErrOf(srv.Client().Assets.UploadAttachment(t.Context(), "as_1", "f", r))
	}
	require.NoError(t, upload(file), "an empty file goes")

	_, err = file.WriteString("In scope")
	require.NoError(t, err)
	onlySeeks := struct{ io.ReadSeeker }{file}
	require.ErrorContains(t, upload(file), "at its end")
	require.ErrorContains(t, upload(onlySeeks), "at its end")
	require.Len(t, srv.Lines(), 1)

	_, err = file.Seek(3, io.SeekStart)
	require.NoError(t, err)
	require.NoError(t, upload(onlySeeks))
	_, content := formFile(t, srv.Requests()[1])
	assert.Equal(t, "scope", content)
}

type panickingReader struct{}

func (panickingReader) Read([]byte) (int, error) { panic("disk on fire") }

type exitingReader struct{}

func (exitingReader) Read([]byte) (int, error) {
	runtime.Goexit()
	return 0, nil
}

func TestAReaderThatPanicsGivesAnError(t *testing.T) {
	t.Parallel()
	for want, content := range map[string]io.Reader{
		"nil pointer":  (*bytes.Buffer)(nil),
		"panicked":     (*bytes.Reader)(nil),
		"dereference":  (*strings.Reader)(nil),
		"disk on fire": panickingReader{},
		"Goexit":       exitingReader{},
	} {
		wiretest.Bubble(t, want, func(t *testing.T) {
			err := wiretest.New(t, wiretest.Attached).Client().Assets.UploadLogo(t.Context(), "as_1", "f", content)
			require.ErrorContains(t, err, want)
			require.NotErrorIs(t, err, ptaas.ErrMaybeApplied)
		})
	}
}

func TestCancellingEndsAnUploadWhoseReaderIsStuck(t *testing.T) {
	t.Parallel()
	wiretest.Bubble(t, "at once", func(t *testing.T) {
		stuck, _ := io.Pipe()
		defer stuck.Close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, wiretest.New(t).Client().Assets.UploadLogo(ctx, "as_1", "f", stuck), context.DeadlineExceeded)
	})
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
		"deleted":                  {[]http.HandlerFunc{wiretest.Reply(404, ""), wiretest.Reply(200, `{"id":"vl_1"}`)}, []string{first, fetch}, "", `not found among those of "vl_1"`},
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
