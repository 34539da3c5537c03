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

// maxInMemory limits how much we buffer from a reader that cannot be read in place. The service accepts only 10 MB.
const maxInMemory = 64 << 20

// rereadable returns the remaining content of r, in a form that every attempt can read from the start.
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
		const format = "the content is over %d MiB, which is too large to buffer in memory: pass an *os.File instead"
		return nil, errs.Invalid(fmt.Errorf(format, maxInMemory>>20))
	}
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), nil
}

// inPlace returns the remaining content of r without copying it, or nil if it cannot. It accepts only the standard
// types whose ReadAt is known to return the same bytes as Read. A type that embeds one of them is not accepted, because
// it may filter the bytes in its own Read.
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

// interruptible returns a reader of r that fails as soon as ctx is done, even if r is blocked. It reads at most one
// byte more than maxInMemory.
func interruptible(ctx context.Context, r io.Reader) (reader io.Reader, stop func()) {
	pr, pw := io.Pipe()
	detach := context.AfterFunc(ctx, func() { pw.CloseWithError(errs.OfContext(ctx)) })
	go func() {
		err := errors.New("the reader called runtime.Goexit (for example, through t.Fatal)")
		defer func() {
			if p := recover(); p != nil { // An unrecovered panic on this goroutine would crash the process.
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

// copyRest copies the remaining content of r to w, using only r's Read method. It returns an error if r is seekable and
// already at its end, which happens when a file was written and then not rewound.
func copyRest(w io.Writer, r io.Reader) error {
	n, err := io.Copy(w, io.LimitReader(r, maxInMemory+1)) // The limit also hides r's WriteTo, which may bypass Read.
	seeker, canSeek := r.(io.Seeker)
	if err != nil || n > 0 || !canSeek {
		return err
	}
	if position, _ := seeker.Seek(0, io.SeekCurrent); position > 0 {
		return errs.Invalid(fmt.Errorf("the reader is already at its end (offset %d): seek to the start first", position))
	}
	return nil
}
