package send

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/url"

	"github.com/ptaas/ptaas/internal/settings"
)

// Sink gives a writer each byte of a download once, over any number of attempts
// and URLs. An attempt starts from the top, and skips what was written already.
type Sink struct {
	w       io.Writer
	written int64
	sum     uint32 // of the bytes written
}

// NewSink returns a sink for one file.
func NewSink(w io.Writer) *Sink { return &Sink{w: w} }

var errFileChanged = finalError{errors.New("the file changed between attempts")}

func (s *Sink) fill(r io.Reader) error {
	prefix := crc32.NewIEEE()
	_, err := io.CopyN(prefix, r, s.written)
	switch {
	case errors.Is(err, io.EOF), err == nil && prefix.Sum32() != s.sum:
		return errFileChanged
	case err != nil:
		return err
	}
	_, err = io.Copy(s, r)
	return err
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

// readDownload keeps no error body: a file store quotes the signature in it.
func (c *call) readDownload(a *attemptState, resp *http.Response) error {
	switch {
	case !c.res.Accepted():
		return nil
	case resp.StatusCode != http.StatusOK:
		return finalError{fmt.Errorf("status %d is not the whole file", resp.StatusCode)}
	}
	return c.req.Download.fill(&progressReader{resp.Body, a})
}

func (c *call) followDownload(req *http.Request, via []*http.Request) error {
	if len(via) > 5 {
		return finalError{errors.New("too many redirects")}
	}
	c.res.addSecret(req.URL.RawQuery)
	req.Header.Del("Referer") // It would carry the signed query.
	if err := CheckDownloadURL(c.cfg, req.URL.String()); err != nil {
		return finalError{err}
	}
	return nil
}

// CheckDownloadURL refuses to fetch a file over plain http, unless the client
// allows that or both the file and the service are on this machine.
func CheckDownloadURL(cfg *settings.Resolved, raw string) error {
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" || (u.Scheme != "https" && u.Scheme != "http") {
		return errors.New("the download URL is not an http or https address")
	}
	local := settings.IsLoopback(u.Hostname()) && settings.IsLoopback(cfg.Base.Hostname())
	if u.Scheme == "http" && !cfg.InsecureHTTP && !local {
		return errors.New("the download URL is plain http: use WithInsecureHTTP to allow it")
	}
	return nil
}
