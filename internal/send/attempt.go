package send

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync/atomic"
	"time"
)

// attempt is one try. The transport sets its flags from other goroutines.
type attempt struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	began   time.Duration
	timeout time.Duration
	stall   *time.Timer
	budget  *time.Timer

	status int  // of this attempt's answer, or 0
	read   bool // the response handler has run
	sent   bool // the request was handed to the transport

	askedConn, gotConn, wroteStream atomic.Bool
}

// timeoutError is a limit of ours that ran out.
type timeoutError string

func (e timeoutError) Error() string      { return string(e) }
func (timeoutError) Timeout() bool        { return true }
func (timeoutError) Is(target error) bool { return target == context.DeadlineExceeded }

// finalError is a failure that another attempt would not cure.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

var errStreamReset = errors.New("the server reset the HTTP/2 stream")

// RoundTrip begins an attempt. It ends in checkRetry.
func (c *call) RoundTrip(outer *http.Request) (*http.Response, error) {
	a := c.begin(outer.Context())
	if err := outer.Context().Err(); err != nil {
		return nil, err
	}
	req := outer.WithContext(a.ctx)
	req.Header = c.req.Header.Clone()
	if c.req.Download != nil {
		c.res.mask(req.URL.RawQuery)
	} else {
		token, err := c.cfg.Token(a.ctx)
		if err != nil {
			return nil, finalError{err}
		}
		c.res.mask(token)
		req.Header.Set("Authorization", "Bearer "+token)
	}
	if c.req.Body != nil {
		body := c.req.Body()
		if c.req.Upload {
			body = &progressReader{body, a}
		}
		req.Body, req.ContentLength = io.NopCloser(body), c.req.Length
	}
	if c.req.Key != "" {
		// HTTP/1 resends a request that has this header and no body when a reused
		// connection drops. It looks only for the canonical spelling.
		name := "Idempotency-Key"
		if req.Body == nil {
			name = "idempotency-key"
		}
		req.Header[name] = []string{c.req.Key}
	}
	if IsWrite(c.req.Method) {
		req = req.WithContext(httptrace.WithClientTrace(a.ctx, a.trace(req.URL.RequestURI())))
	}
	if left, limit := c.remaining(); left <= 0 { // A wait can overrun, and so can a token source.
		return nil, finalError{timeoutError("timed out: reached " + limit)}
	}
	if err := a.ctx.Err(); err != nil {
		return nil, err
	}
	a.sent = true
	resp, err := c.httpClient().Do(req) //nolint:gosec // Under the base address, or a download URL that was checked.
	if err != nil {
		return nil, err // A refused redirect gives both, and net/http would log that.
	}
	return resp, nil
}

// httpClient returns a copy of the caller's client with our redirect policy.
func (c *call) httpClient() *http.Client {
	client := *c.cfg.HTTP
	client.CheckRedirect = refuseRedirect
	if c.req.Download != nil {
		client.CheckRedirect, client.Jar = c.followDownload, nil
	}
	if c.isTransfer() {
		client.Timeout = 0
	}
	return &client
}

func (c *call) isTransfer() bool { return c.req.Upload || c.req.Download != nil }

func (c *call) begin(parent context.Context) *attempt {
	a := &attempt{began: c.elapsed(), timeout: c.cfg.Timeout}
	a.ctx, a.cancel = context.WithCancelCause(parent)
	a.stall = time.AfterFunc(a.timeout, func() {
		what := "no whole answer in"
		if c.isTransfer() {
			what = "no progress for"
		}
		a.cancel(timeoutError(fmt.Sprintf("timed out: %s %v (WithTimeout)", what, a.timeout)))
	})
	left, limit := c.remaining()
	a.budget = time.AfterFunc(left, func() { a.cancel(timeoutError("timed out: reached " + limit)) })
	c.attempt, c.wait = a, 0
	c.res.Attempts++
	return a
}

func (a *attempt) end() {
	a.cancel(nil)
	a.stall.Stop()
	a.budget.Stop()
}

// trace learns whether a write got a connection. It also stops HTTP/2 from
// resending a write with no body, as it does when the stream is reset.
func (a *attempt) trace(uri string) *httptrace.ClientTrace {
	return &httptrace.ClientTrace{
		GetConn: func(string) {
			a.askedConn.Store(true)
			if a.wroteStream.Load() {
				a.cancel(errStreamReset)
			}
		},
		GotConn: func(httptrace.GotConnInfo) { a.gotConn.Store(true) },
		WroteHeaderField: func(name string, values []string) {
			if name == ":path" && slices.Contains(values, uri) {
				a.wroteStream.Store(true)
			}
		},
	}
}

// mayHaveArrived is true unless the service refused the attempt or it provably
// got no connection. Silence proves nothing: a transport can drop the trace.
func (a *attempt) mayHaveArrived() bool {
	if a.status != 0 {
		return a.status/100 != 4 && a.status != StatusBandwidthExceeded
	}
	return a.sent && (!a.askedConn.Load() || a.gotConn.Load())
}

// progressReader restarts the attempt's timeout whenever bytes move.
type progressReader struct {
	r io.Reader
	a *attempt
}

func (p *progressReader) Read(b []byte) (int, error) {
	n, err := p.r.Read(b)
	if n > 0 && p.a.ctx.Err() == nil {
		p.a.stall.Reset(p.a.timeout)
	}
	return n, err
}
