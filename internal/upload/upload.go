// Package upload turns a file into a multipart body that can be sent any number
// of times without being held in memory.
package upload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"os"
	"path"
	"strings"
	"unicode"

	"github.com/ptaas/ptaas/internal/settings"
)

// inMemory is the most that is read into memory from a source that cannot seek.
const inMemory = 64 << 10

// Form is a multipart form of one file: a fixed head and tail around its content.
type Form struct {
	ContentType string

	head, tail []byte
	content    *io.SectionReader
	spool      *os.File
}

// New prepares a form that holds the rest of r. The caller must close it.
func New(ctx context.Context, field, fileName string, r io.Reader) (*Form, error) {
	name := baseName(fileName)
	switch {
	case name == "":
		return nil, errors.New("the file name is empty or names a directory")
	case r == nil:
		return nil, errors.New("the file's reader is nil")
	}
	f := new(Form)
	if err := f.load(ctx, r); err != nil {
		f.Close()
		return nil, fmt.Errorf("reading the file: %w", err)
	}
	start := make([]byte, min(512, f.content.Size()))
	n, err := f.content.ReadAt(start, 0)
	if n < len(start) {
		f.Close()
		return nil, fmt.Errorf("reading the file: %w", err)
	}

	// CreateFormFile would call every file application/octet-stream. Writes to a
	// Buffer do not fail.
	var buf bytes.Buffer
	w := multipart.NewWriter(&buf)
	_, _ = w.CreatePart(textproto.MIMEHeader{
		"Content-Disposition": {multipart.FileContentDisposition(field, name)},
		"Content-Type":        {contentType(name, start)},
	})
	split := buf.Len()
	_ = w.Close()
	f.ContentType = w.FormDataContentType()
	f.head = buf.Bytes()[:split]
	f.tail = buf.Bytes()[split:]
	return f, nil
}

// Open returns a new reader of the whole form. Readers share no position, since
// a failed attempt may still be reading when the next one starts.
func (f *Form) Open() io.Reader {
	return io.MultiReader(bytes.NewReader(f.head), io.NewSectionReader(f.content, 0, f.content.Size()), bytes.NewReader(f.tail))
}

// Len returns the length of the whole form.
func (f *Form) Len() int64 { return int64(len(f.head)+len(f.tail)) + f.content.Size() }

// Close removes the temporary copy, if one was made.
func (f *Form) Close() {
	if f.spool != nil {
		_ = f.spool.Close()
		_ = os.Remove(f.spool.Name())
	}
}

// load uses r in place if it can be read at any offset, and copies it otherwise.
func (f *Form) load(ctx context.Context, r io.Reader) error {
	start, err := seek(r, 0, io.SeekCurrent)
	file, readsAnywhere := r.(io.ReaderAt)
	if err == nil && readsAnywhere {
		end, _ := seek(r, 0, io.SeekEnd)
		_, _ = seek(r, start, io.SeekStart) // ReadAt needs no position, so this may fail.
		if end > start {                    // A file such as those in /proc claims to be empty.
			f.content = io.NewSectionReader(recoveringFile{file}, start, end-start)
			return nil
		}
	}
	if err := f.copyFrom(ctx, r); err != nil {
		return err
	}
	if start > 0 && f.content.Size() == 0 {
		return fmt.Errorf("it has %d bytes, and the reader is at its end: seek to its start first", start)
	}
	return nil
}

// seek returns 0 and an error if r cannot seek. A reader that embeds a nil io.Seeker has the method, and panics.
func seek(r io.Reader, offset int64, whence int) (position int64, err error) {
	defer recoverInto(&err)
	seeker, ok := r.(io.Seeker)
	if !ok {
		return 0, errors.ErrUnsupported
	}
	position, err = seeker.Seek(offset, whence)
	if err != nil {
		return 0, err
	}
	return position, nil
}

// copyFrom copies the rest of r: to memory if that is short, and to a temporary file otherwise.
func (f *Form) copyFrom(ctx context.Context, r io.Reader) error {
	r, stop := interruptible(ctx, r)
	defer stop()
	var start bytes.Buffer
	_, err := io.CopyN(&start, r, inMemory)
	if err == io.EOF { //nolint:errorlint // A wrapped EOF is a failure of the source.
		f.content = io.NewSectionReader(bytes.NewReader(start.Bytes()), 0, int64(start.Len()))
		return nil
	}
	if err != nil {
		return err
	}
	f.spool, err = os.CreateTemp("", "ptaas-upload-*")
	if err != nil {
		return err
	}
	_ = os.Remove(f.spool.Name()) // Where this works, even a crash leaves no copy.
	size, err := io.Copy(f.spool, io.MultiReader(&start, r))
	f.content = io.NewSectionReader(f.spool, 0, size)
	return err
}

// recoveringFile turns a panic of the user's file into an error. The transport reads the file on a
// goroutine of its own, where a panic would end the process.
type recoveringFile struct{ io.ReaderAt }

func (f recoveringFile) ReadAt(p []byte, offset int64) (n int, err error) {
	defer recoverInto(&err)
	return f.ReaderAt.ReadAt(p, offset)
}

func recoverInto(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("the reader panicked: %v", p)
	}
}

// interruptible returns a reader of r that fails as soon as ctx ends, even if r is stuck.
func interruptible(ctx context.Context, r io.Reader) (reader io.Reader, stop func()) {
	pr, pw := io.Pipe()
	detach := context.AfterFunc(ctx, func() { pw.CloseWithError(settings.ContextError(ctx)) })
	go func() {
		err := errors.New("the reader ended its goroutine with runtime.Goexit, as t.Fatal does")
		defer func() { pw.CloseWithError(err) }()
		defer recoverInto(&err)
		_, err = io.Copy(pw, r)
	}()
	return pr, func() {
		detach()
		_ = pr.Close()
	}
}

// baseName drops directories of any system, and replaces quotes and unprintable
// characters. Letters of every script are kept.
func baseName(name string) string {
	name = strings.TrimSpace(name[strings.LastIndexAny(name, `/\`)+1:])
	if name == "." || name == ".." {
		return ""
	}
	return strings.Map(func(r rune) rune {
		if r == '"' || r == unicode.ReplacementChar || !unicode.IsGraphic(r) {
			return '_'
		}
		return r
	}, name)
}

// contentType trusts the content of an image or PDF over the name. Sniffing knows
// too little for the rest: it calls a .docx a zip, and an .svg text.
func contentType(name string, start []byte) string {
	sniffed := http.DetectContentType(start)
	byName := mime.TypeByExtension(path.Ext(name))
	if byName == "" || strings.HasPrefix(sniffed, "image/") || sniffed == "application/pdf" {
		return sniffed
	}
	return byName
}
