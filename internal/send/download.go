package send

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/redact"
	"github.com/ptaas/ptaas/internal/settings"
)

// readDownload streams a file to the sink. Of an error's body it keeps only plain text,
// because a file store's XML quotes the signed request in spellings that we cannot mask.
func (c *call) readDownload(a *attempt, resp *http.Response) error {
	sink := c.req.Download
	switch {
	case resp.StatusCode == http.StatusRequestedRangeNotSatisfiable && sink.canResume():
		return sink.startOver()
	case c.res.Accepted():
		before := sink.written
		err := sink.fill(resp, &progressReader{resp.Body, a})
		if sink.written > before {
			c.failures = 0 // A link that keeps dropping is fine while each attempt gets further.
		}
		return err
	case resp.StatusCode >= http.StatusBadRequest:
		body, _ := readBody(resp, 0, maxErrorBody)
		c.res.IsWebPage = decode.IsWebPage(body)
		if decode.IsPlainText(body) {
			c.res.Body = body
		}
	}
	return nil
}

// addSignature masks the query of a download URL, whole and value by value. A value such as "host"
// is no signature, and masking it would garble the error.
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

// CheckDownloadURL refuses to fetch a file over plain http, unless the client
// allows that or both the file and the service are on this machine.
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
