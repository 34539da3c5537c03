package upload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"

	"github.com/ptaas/ptaas/internal/errs"
)

// maxInMemory bounds the copy of a reader that cannot be read in place. The service takes only 10 MB.
const maxInMemory = 64 << 20

// rereadable returns what is left to read in r, in a form that every attempt can read from its start.
func rereadable(ctx context.Context, r io.Reader) (*io.SectionReader, error) {
	if content := inPlace(r); content != nil {
		return content, nil
	}
	pipe, stop := interruptible(ctx, r)
	defer stop()
	data, err := io.ReadAll(pipe)
	if err != nil {
		return nil, err
	}
	if len(data) > maxInMemory {
		const format = "it is over %d MiB, which is too much to hold in memory: pass an *os.File"
		return nil, errs.Invalid(fmt.Errorf(format, maxInMemory>>20))
	}
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), nil
}

// inPlace returns the rest of r without copying it, or nil. It accepts only the standard types whose ReadAt
// certainly gives the same bytes as Read. A type that embeds one of them may filter the bytes in its own Read.
func inPlace(r io.Reader) *io.SectionReader {
	var size int64
	switch r := r.(type) {
	case *bytes.Reader, *strings.Reader, *io.SectionReader:
		if !reflect.ValueOf(r).IsNil() {
			size = r.(interface{ Size() int64 }).Size()
		}
	case *os.File:
		if info, err := r.Stat(); err == nil && info.Mode().IsRegular() {
			size = info.Size()
		}
	}
	if size == 0 { // That includes the files in /proc, which claim to be empty.
		return nil
	}
	position, err := r.(io.Seeker).Seek(0, io.SeekCurrent)
	if err != nil || position >= size {
		return nil
	}
	return io.NewSectionReader(r.(io.ReaderAt), position, size-position)
}

// interruptible returns a reader of r that fails as soon as ctx ends, even if r is stuck. It ends one byte
// past maxInMemory.
func interruptible(ctx context.Context, r io.Reader) (reader io.Reader, stop func()) {
	pr, pw := io.Pipe()
	detach := context.AfterFunc(ctx, func() { pw.CloseWithError(errs.OfContext(ctx)) })
	go func() {
		err := errors.New("the reader called runtime.Goexit, as t.Fatal does")
		defer func() {
			if p := recover(); p != nil { // On this goroutine, it would end the process.
				err = fmt.Errorf("the reader panicked: %v", p)
			}
			pw.CloseWithError(err)
		}()
		err = copyRest(pw, r)
	}()
	return pr, func() {
		detach()
		_ = pr.Close()
	}
}

// copyRest copies what r's Read returns. It fails for a file that was written and then not rewound.
func copyRest(w io.Writer, r io.Reader) error {
	n, err := io.Copy(w, io.LimitReader(r, maxInMemory+1)) // The limit also hides r's WriteTo, which may bypass Read.
	seeker, canSeek := r.(io.Seeker)
	if err != nil || n > 0 || !canSeek {
		return err
	}
	if position, _ := seeker.Seek(0, io.SeekCurrent); position > 0 {
		return errs.Invalid(fmt.Errorf("it has %d bytes, and the reader is at its end: seek to its start first", position))
	}
	return nil
}
