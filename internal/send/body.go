package send

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/ptaas/ptaas/internal/decode"
)

const (
	maxErrorBody = 64 << 10
	// maxPresized limits the size of a buffer that is allocated before its bytes have arrived.
	maxPresized = 16 << 20
	// maxValues limits memory use in a way that the limit on bytes cannot, because "{}" can decode to a struct of
	// hundreds of bytes. A page of 1000 findings has about 70,000 values.
	maxValues = 1_000_000
)

var errTooLarge = errors.New("the response is too large")

// readResponse stores a response in the result. It reads the body too, so that a truncated body counts as a failed
// attempt.
func (c *call) readResponse(a *attempt, resp *http.Response) error {
	a.status = resp.StatusCode
	c.res.Status = resp.StatusCode
	c.res.Header = resp.Header
	c.res.Body = nil
	c.res.IsWebPage = false
	c.res.RetryAfter = retryAfter(resp.Header, time.Now())

	switch {
	case c.job.Download != nil:
		return c.readDownload(a, resp)
	case resp.StatusCode < http.StatusOK:
		return nil // The body of a 101 is the raw connection, which a context cannot interrupt.
	case !c.res.Accepted():
		c.res.Body, _ = readBody(resp, 0, maxErrorBody) // The status is enough, even if the body is incomplete.
		c.res.IsWebPage = decode.IsWebPage(resp.Header, c.res.Body)
		return nil
	}
	var err error
	c.res.Body, err = readBody(resp, c.job.SizeHint, c.cfg.MaxResponseBytes)
	switch {
	case errors.Is(err, errTooLarge):
		return finalError{fmt.Errorf("%w: over %d bytes (WithMaxResponseBytes)", err, c.cfg.MaxResponseBytes)}
	case err != nil:
		return fmt.Errorf("the body is truncated: %w", err)
	}
	if decode.HasMoreValuesThan(c.res.Body, maxValues) {
		return finalError{fmt.Errorf("%w: over %d JSON values", errTooLarge, maxValues)}
	}
	return c.checkContent()
}

// checkContent returns an error if the body is JSON that ends in the middle. For a [ListPage], it also reads the links.
func (c *call) checkContent() error {
	switch c.job.Expect {
	case JSON:
		return decode.Complete(c.res.Body)
	case ListPage:
		c.res.Links, c.res.LinksErr = decode.Links(c.res.Body)
		if errors.Is(c.res.LinksErr, decode.ErrTruncated) {
			return c.res.LinksErr
		}
	case Anything:
	}
	return nil
}

// readBody reads at most limit bytes, counted after decompression. Even on failure it returns the bytes that it has
// read, except for a 2xx body that is too large, which is of no use.
func readBody(resp *http.Response, sizeHint int, limit int64) ([]byte, error) {
	var body io.Reader = resp.Body
	if body == http.NoBody {
		return nil, nil
	}
	if resp.StatusCode/100 == 2 && resp.ContentLength > limit {
		return nil, errTooLarge
	}
	// The transport decompresses a body only if it asked for compression, but a proxy may compress without being asked.
	if strings.EqualFold(resp.Header.Get("Content-Encoding"), "gzip") && resp.ContentLength != 0 {
		unzipped, err := gzip.NewReader(body)
		if err != nil {
			return nil, err
		}
		body = unzipped
	}
	size := resp.ContentLength
	if size < 0 { // With a good guess, the body needs one chunk, and is not copied.
		size = int64(sizeHint + sizeHint/8)
	}
	limited := http.MaxBytesReader(nil, io.NopCloser(body), limit)
	chunks, err := readChunks(limited, int(min(size, limit, maxPresized))+bytes.MinRead)
	if errors.As(err, new(*http.MaxBytesError)) {
		err = errTooLarge
	}
	if errors.Is(err, errTooLarge) && resp.StatusCode/100 == 2 {
		return nil, err
	}
	if len(chunks) == 1 {
		return chunks[0], err
	}
	return bytes.Join(chunks, nil), err
}

// readChunks reads all of r, into a first chunk of the given size and as many more chunks as it needs. A single growing
// buffer would be copied each time it grew, and would use several times the size of a large body.
func readChunks(r io.Reader, size int) ([][]byte, error) {
	var full [][]byte
	chunk := make([]byte, 0, size)
	for {
		n, err := r.Read(chunk[len(chunk):cap(chunk)])
		chunk = chunk[:len(chunk)+n]
		if err == io.EOF {
			return append(full, chunk), nil
		}
		if err != nil {
			return append(full, chunk), err
		}
		if len(chunk) == cap(chunk) {
			full = append(full, chunk)
			chunk = make([]byte, 0, min(2*cap(chunk), maxPresized))
		}
	}
}
