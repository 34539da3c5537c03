package send

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"strings"
)

// Sink gives a writer each byte of one version of a file once, over any number of attempts
// and URLs.
//
// If the store names the file's version, a later attempt asks for the rest of that version.
// Otherwise it reads from the top, and checks that the start is what was written before.
type Sink struct {
	// FileName is the name of the file, if it is known. It shows whether a web page could be the file.
	FileName string

	w       io.Writer
	written int64
	sum     uint32 // of the bytes written
	version string // a strong ETag or a date; empty if the download cannot resume
}

// NewSink returns a sink for one file.
func NewSink(w io.Writer) *Sink { return &Sink{w: w} }

// Written returns how many bytes the writer has received.
func (s *Sink) Written() int64 { return s.written }

var errFileChanged = finalError{errors.New("the file changed between attempts")}

func (s *Sink) canResume() bool { return s.written > 0 && s.version != "" }

// askForRest adds the headers that resume the download, if it can be.
func (s *Sink) askForRest(header http.Header) {
	if s.canResume() {
		header.Set("Range", fmt.Sprintf("bytes=%d-", s.written))
		header.Set("If-Range", s.version)
	}
}

// startOver makes the next attempt read from the top, and returns the error of this one.
func (s *Sink) startOver() error {
	s.version = ""
	return errors.New("the file store did not send the rest of the same file")
}

// fill writes what is new in the body of a 2xx response.
func (s *Sink) fill(resp *http.Response, body io.Reader) error {
	switch {
	case resp.StatusCode == http.StatusOK:
		return s.fillFromTop(resp, body)
	case resp.StatusCode == http.StatusPartialContent && s.canResume():
		return s.fillRest(resp, body)
	}
	return finalError{fmt.Errorf("status %d is not the whole file", resp.StatusCode)}
}

func (s *Sink) fillFromTop(resp *http.Response, body io.Reader) error {
	body, err := refuseWebPage(resp.Header, body, s.FileName)
	if err != nil {
		return err
	}
	prefix := crc32.NewIEEE()
	_, err = io.CopyN(prefix, body, s.written)
	if errors.Is(err, io.EOF) { // The file is now shorter than what was written.
		return errFileChanged
	}
	if err != nil {
		return err
	}
	if prefix.Sum32() != s.sum {
		return errFileChanged
	}
	s.version = versionOf(resp)
	_, err = io.Copy(s, body)
	return err
}

func (s *Sink) fillRest(resp *http.Response, body io.Reader) error {
	var first, last, size int64
	_, err := fmt.Sscanf(resp.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &size)
	if err != nil || first != s.written || versionOf(resp) != s.version { // Some stores ignore If-Range.
		return s.startOver()
	}
	_, err = io.Copy(s, body)
	if err == nil && s.written < size {
		return io.ErrUnexpectedEOF
	}
	return err
}

// versionOf returns what If-Range may name a response's file by, or "".
func versionOf(resp *http.Response) string {
	etag := resp.Header.Get("ETag")
	switch {
	case resp.Uncompressed, strings.HasPrefix(etag, "W/"): // The bytes may differ from those of a range.
		return ""
	case etag != "":
		return etag
	}
	// A date tells versions apart only if the second that it names was over.
	modified := resp.Header.Get("Last-Modified")
	if modified != resp.Header.Get("Date") {
		return modified
	}
	return ""
}

func (s *Sink) Write(p []byte) (int, error) {
	n, err := s.w.Write(p)
	if err == nil && n != len(p) {
		err = io.ErrShortWrite
	}
	if err != nil {
		return n, finalError{fmt.Errorf("writing the file: %w", err)}
	}
	s.written += int64(n)
	s.sum = crc32.Update(s.sum, crc32.IEEETable, p)
	return n, nil
}
