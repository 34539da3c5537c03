package send

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	maxErrorBody = 64 << 10
	// maxPooled bounds a buffer that is kept for reuse, and one that is allocated
	// on the word of Content-Length.
	maxPooled = 16 << 20
	// minPooled keeps small answers from evicting the buffers of large pages.
	minPooled = 64 << 10
)

var errTooLarge = errors.New("the response is too large")

// read consumes an answer inside the retry loop, so that a body cut short is a
// failed attempt.
func (c *call) read(resp *http.Response) error {
	body := resp.Body
	defer body.Close()
	resp.Body = http.NoBody // retryablehttp would drain it again.

	c.attempt.read, c.attempt.status = true, resp.StatusCode
	c.res.Release()
	c.res.Status, c.res.Header = resp.StatusCode, resp.Header
	c.res.RetryAfter = retryAfter(resp.Header, time.Now())

	if c.req.Download != nil {
		return c.download(resp, body)
	}
	if resp.StatusCode < http.StatusOK { // The body of a 101 is the raw connection, which no context ends.
		return nil
	}
	if !c.res.Accepted() {
		c.res.Body, _ = readBody(resp, body, maxErrorBody) // The status is the answer, whole body or not.
		return nil
	}
	var err error
	c.res.Body, err = readBody(resp, body, c.cfg.MaxResponseBytes)
	switch {
	case errors.Is(err, errTooLarge):
		return finalError{fmt.Errorf("%w: over %d bytes (WithMaxResponseBytes)", err, c.cfg.MaxResponseBytes)}
	case err != nil:
		return fmt.Errorf("the body is cut short: %w", err)
	case c.req.Check != nil:
		return c.req.Check(c.res.Body)
	}
	return nil
}

// readBody reads at most limit bytes, counted after unzipping. It returns what it
// got even on failure.
func readBody(resp *http.Response, body io.Reader, limit int64) ([]byte, error) {
	if resp.StatusCode/100 == 2 && resp.ContentLength > limit && body != http.NoBody {
		return nil, errTooLarge
	}
	// The transport unzips only what it asked for. A proxy may zip unasked.
	if strings.EqualFold(resp.Header.Get("Content-Encoding"), "gzip") && resp.ContentLength != 0 && body != http.NoBody {
		zr, err := gzip.NewReader(body)
		if err != nil {
			return nil, err
		}
		body = zr
	}
	buf := getBuffer(min(resp.ContentLength, limit))
	for {
		if len(buf) == cap(buf) {
			size := 2 * int64(cap(buf))
			if size >= limit {
				size = limit + 1 // Just enough to see the limit passed.
			}
			buf = append(make([]byte, 0, size), buf...)
		}
		room := min(int64(cap(buf))-1, limit) + 1 // A reused buffer can be larger than the limit.
		n, err := body.Read(buf[len(buf):room])
		buf = buf[:len(buf)+n]
		switch {
		case int64(len(buf)) > limit:
			return buf[:limit], errTooLarge
		case err == io.EOF:
			return buf, nil
		case err != nil:
			return buf, err
		}
	}
}

var buffers sync.Pool // of *[]byte

// getBuffer returns an empty buffer for a body of length bytes; -1 is unknown.
func getBuffer(length int64) []byte {
	size := min(max(length, 0), maxPooled) + 512 // The spare room is for reading EOF.
	if length >= 0 && size < minPooled {
		return make([]byte, 0, size)
	}
	if buf, ok := buffers.Get().(*[]byte); ok && int64(cap(*buf)) >= size {
		return (*buf)[:0]
	}
	return make([]byte, 0, size+size/16) // The next page may be a little longer.
}

func putBuffer(buf []byte) {
	if cap(buf) >= minPooled && cap(buf) <= maxPooled {
		buffers.Put(&buf)
	}
}
