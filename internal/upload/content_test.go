package upload_test

import (
	"bytes"
	"context"
	"errors"
	"io"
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
