package main

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"sync"

	"github.com/ptaas/ptaas/internal/misuse"
)

const (
	loggedRequests = 1000
	loggedBody     = 16 << 10
)

// secretField matches a webhook's secret, even in a body that was truncated in the middle of the secret.
var secretField = regexp.MustCompile(`("secret"\s*:\s*)"(?:[^"\\]|\\.)*"?`)

// loggedRequest is a request to the API, as GET /_fake/requests shows it.
type loggedRequest struct {
	Method  string      `json:"method"`
	Path    string      `json:"path"`
	Query   url.Values  `json:"query"`
	Header  http.Header `json:"header"`
	Body    string      `json:"body"`    // truncated to loggedBody bytes
	Status  int         `json:"status"`  // 0 if a fault dropped the response
	Faulted bool        `json:"faulted"` // an injected fault was applied to it
}

// serveLogged passes a request to next, and logs the request before its response is sent.
func (p *process) serveLogged(next http.Handler, w http.ResponseWriter, r *http.Request) {
	// The fake gets the same error when it reads the rest of the body.
	head, _ := io.ReadAll(io.LimitReader(r.Body, loggedBody))
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(head), r.Body))
	entry := loggedRequest{
		Method: r.Method,
		Path:   r.URL.Path,
		Query:  r.URL.Query(),
		Header: r.Header.Clone(),
		Body:   secretField.ReplaceAllString(string(head), `$1"[redacted]"`),
	}
	entry.Header.Del("Authorization")
	entry.Header.Del("X-Org-Token")
	entry.Query.Del("signature")

	recorder := &statusRecorder{ResponseWriter: w}
	recorder.record = sync.OnceFunc(func() {
		entry.Status = recorder.status
		entry.Faulted = recorder.faulted
		p.mu.Lock()
		defer p.mu.Unlock()
		p.requests = append(p.requests[max(0, len(p.requests)-loggedRequests+1):], entry)
	})
	defer recorder.record()
	next.ServeHTTP(recorder, r)
}

type statusRecorder struct {
	http.ResponseWriter
	status  int
	faulted bool
	record  func()
}

var _ misuse.FaultObserver = (*statusRecorder)(nil)

func (r *statusRecorder) ObserveFault() { r.faulted = true }

func (r *statusRecorder) WriteHeader(status int) {
	r.status = status
	r.record()
	r.ResponseWriter.WriteHeader(status)
}

// Unwrap gives a fault access to the underlying connection, so that it can break it.
func (r *statusRecorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }
