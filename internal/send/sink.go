package send

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"strings"
)

// Sink writes a downloaded file to a writer. However many attempts and URLs the download takes, the writer receives
// each byte exactly once, and all the bytes come from the same version of the file.
//
// If the file store identifies the file's version, a retry requests only the rest of that version. Otherwise the retry
// reads the file from the start, and checks that it begins with the bytes that were already written.
type Sink struct {
	// FileName is the name of the file, if it is known. Its extension tells us whether the file could be a web page.
	FileName string

	w       io.Writer
	written int64
	sum     uint32 // the checksum of the bytes written
	version string // a strong ETag or a date; empty if the download cannot resume
}

// NewSink returns a sink for one file.
func NewSink(w io.Writer) *Sink { return &Sink{w: w} }

// Written returns how many bytes the writer has received.
func (s *Sink) Written() int64 { return s.written }

var errFileChanged = finalError{errors.New("the file changed between attempts")}

func (s *Sink) canResume() bool { return s.written > 0 && s.version != "" }

// askForRest adds the headers that resume the download, if it can be resumed.
func (s *Sink) askForRest(header http.Header) {
	if s.canResume() {
		header.Set("Range", fmt.Sprintf("bytes=%d-", s.written))
		header.Set("If-Range", s.version)
	}
}

// startOver makes the next attempt read the file from the start, and returns the error for the current attempt.
func (s *Sink) startOver() error {
	s.version = ""
	return errors.New("cannot resume the download: the file store did not send the rest of the same file")
}

// fill writes the bytes of a 2xx response's body that the writer has not received yet.
func (s *Sink) fill(resp *http.Response, body io.Reader) error {
	switch {
	case resp.StatusCode == http.StatusOK:
		return s.fillFromTop(resp, body)
	case resp.StatusCode == http.StatusPartialContent && s.canResume():
		return s.fillRest(resp, body)
	}
	return finalError{fmt.Errorf("a response with status %d is not the whole file", resp.StatusCode)}
}

func (s *Sink) fillFromTop(resp *http.Response, body io.Reader) error {
	body, err := rejectWebPage(resp.Header, body, s.FileName)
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

// versionOf returns the value that identifies the response's version of the file in an If-Range header, or "" if there
// is no reliable value.
func versionOf(resp *http.Response) string {
	etag := resp.Header.Get("ETag")
	switch {
	case resp.Uncompressed, strings.HasPrefix(etag, "W/"): // The bytes may differ from those of a range.
		return ""
	case etag != "":
		return etag
	}
	// Last-Modified identifies a version only if that second had ended when the response was sent. Otherwise the file
	// could change again within the same second.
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
