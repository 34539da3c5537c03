package send

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/redact"
	"github.com/ptaas/ptaas/internal/settings"
)

// readDownload streams a file to the sink. It keeps the body of an error response only if it is plain text, because a
// file store's XML errors quote the signed request in encodings that we cannot mask.
func (c *call) readDownload(a *attempt, resp *http.Response) error {
	sink := c.job.Download
	switch {
	case resp.StatusCode == http.StatusRequestedRangeNotSatisfiable && sink.canResume():
		return sink.startOver()
	case c.res.Accepted():
		before := sink.written
		err := sink.fill(resp, &progressReader{resp.Body, a})
		if sink.written > before {
			c.failures = 0 // A connection may keep dropping, as long as each attempt makes progress.
		}
		return err
	case resp.StatusCode >= http.StatusBadRequest:
		body, _ := readBody(resp, 0, maxErrorBody)
		c.res.IsWebPage = decode.IsWebPage(resp.Header, body)
		if decode.IsPlainText(body) {
			c.res.Body = body
		}
	}
	return nil
}

// binaryExtensions lists the extensions of common files that cannot be a web page. A file with any other name may
// really be a web page, such as a proof of concept, a captured response, or an HTML export named .doc or .xls.
var binaryExtensions = strings.Fields(`.png .jpg .jpeg .gif .webp .bmp .tif .tiff .heic .heif .avif .jfif .ico
	.mp3 .mp4 .m4v .mov .webm .mkv .avi .wmv .pdf .docx .xlsx .pptx .odt .ods .pcap .pcapng
	.zip .gz .tgz .bz2 .xz .tar .7z .rar .jar .war .apk .aab .ipa .exe .msi .dmg`)

// rejectWebPage returns an error if the body is a web page although the file's extension rules that out. This happens
// when a web filter sends its sign-in page with status 200. Otherwise it returns a reader of the whole body.
func rejectWebPage(header http.Header, body io.Reader, fileName string) (io.Reader, error) {
	if !slices.Contains(binaryExtensions, strings.ToLower(path.Ext(fileName))) {
		return body, nil
	}
	start, err := io.ReadAll(io.LimitReader(body, 4<<10))
	if decode.IsWebPage(header, start) {
		const format = "the response is a web page instead of the file %q: a proxy or web filter may be blocking the download"
		return nil, finalError{fmt.Errorf(format, fileName)}
	}
	if err != nil { // A response body reports a read error only once, so we have to replay it.
		body = failingReader{err}
	}
	return io.MultiReader(bytes.NewReader(start), body), nil
}

type failingReader struct{ err error }

func (r failingReader) Read([]byte) (int, error) { return 0, r.err }

// addSignature treats the query of a download URL as a secret, both as a whole and value by value. It skips a short
// word such as "host", which is not a signature, because masking it would garble the error.
func (r *Result) addSignature(u *url.URL) {
	r.addSecret(u.RawQuery)
	for _, values := range u.Query() {
		for _, value := range values {
			if !redact.IsShortWord(value) {
				r.addSecret(value)
			}
		}
	}
}

func (c *call) followDownload(req *http.Request, via []*http.Request) error {
	if len(via) > 5 {
		return finalError{errors.New("too many redirects")}
	}
	c.res.addSignature(req.URL)
	req.Header.Del("Referer") // It would carry the signed query.
	if err := CheckDownloadURL(c.cfg, req.URL.String()); err != nil {
		return finalError{err}
	}
	return nil
}

// CheckDownloadURL validates a download URL. It rejects plain http, unless the client allows that or both the file and
// the service are on this machine.
func CheckDownloadURL(cfg *settings.Resolved, raw string) error {
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" || !settings.IsHTTP(u) {
		return errors.New("the download URL is not an http or https address")
	}
	local := settings.IsLoopback(u.Hostname()) && settings.IsLoopback(cfg.Base.Hostname())
	if u.Scheme == "http" && !cfg.InsecureHTTP && !local {
		return errors.New("the download URL is plain http: use WithInsecureHTTP to allow it")
	}
	return nil
}
