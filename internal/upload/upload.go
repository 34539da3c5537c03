// Package upload turns a file into a multipart body that can be sent any number of times.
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
	"path"
	"strings"
	"unicode"

	"github.com/ptaas/ptaas/internal/errs"
)

// Form is a multipart form with a single file. It consists of a fixed head and tail around the file's content.
type Form struct {
	ContentType string

	head, tail []byte
	content    *io.SectionReader
}

// New prepares a form whose file is the remaining content of r.
func New(ctx context.Context, field, fileName string, r io.Reader) (*Form, error) {
	name := baseName(fileName)
	switch {
	case name == "":
		return nil, errs.Invalid(errors.New("the file name is empty or names a directory"))
	case r == nil:
		return nil, errs.Invalid(errors.New("the file's reader is nil"))
	}
	content, err := rereadable(ctx, r)
	if err != nil {
		return nil, fmt.Errorf("reading the file: %w", err)
	}
	f := &Form{content: content}
	start := make([]byte, min(512, f.content.Size()))
	n, err := f.content.ReadAt(start, 0)
	if n < len(start) {
		return nil, fmt.Errorf("reading the file: %w", err)
	}

	// CreateFormFile would label every file as application/octet-stream. The errors are ignored because writes to a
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

// Open returns a new reader of the whole form. Each reader has its own position, because a failed attempt may still be
// reading when the next attempt starts.
func (f *Form) Open() io.Reader {
	return io.MultiReader(bytes.NewReader(f.head), io.NewSectionReader(f.content, 0, f.content.Size()), bytes.NewReader(f.tail))
}

// Len returns the length of the whole form.
func (f *Form) Len() int64 { return int64(len(f.head)+len(f.tail)) + f.content.Size() }

// baseName removes the directories from a Unix or Windows path, and replaces double quotes and unprintable characters
// with underscores. It keeps the letters of every script.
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

// contentType detects an image or a PDF from its content, and otherwise prefers the file's extension. Sniffing is not
// reliable for other types: it reports a .docx file as a zip, and an .svg file as text.
func contentType(name string, start []byte) string {
	sniffed := http.DetectContentType(start)
	byName := mime.TypeByExtension(path.Ext(name))
	if byName == "" || strings.HasPrefix(sniffed, "image/") || sniffed == "application/pdf" {
		return sniffed
	}
	return byName
}
