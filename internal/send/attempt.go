package send

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/ptaas/ptaas/internal/redact"
)

// attempt waits, sends the request once, reads the response, and decides whether to go again.
func (c *call) attempt(ctx context.Context, template *http.Request) (again bool) {
	turn, err := c.waitForTurn(ctx)
	if err != nil {
		c.abandon(err)
		return false
	}
	defer turn.end(nil) // The user's token source or transport may panic.
	a := c.begin(ctx)
	defer a.end()

	resp, err := c.transmit(a, template)
	turn.end(resp)
	if err == nil {
		err = c.readResponse(a, resp)
		_ = resp.Body.Close()
	}
	c.res.Err = c.explain(ctx, a, err)
	c.res.TooHeavy = ctx.Err() == nil && tooHeavy(a.status, c.res.Err)
	c.countArrival(a)

	again = ctx.Err() == nil && c.worthRetrying(a) && c.planRetry(ctx, a)
	c.log(ctx, a, again)
	c.observe(ctx, a, turn)
	return again
}

// attemptState is what is known of one attempt.
type attemptState struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	began   time.Duration // the call's elapsed time
	timeout time.Duration
	stall   *time.Timer // cancels ctx after WithTimeout
	cutOff  *time.Timer // cancels ctx when the whole call's time is up

	token  string        // the API token that it carried
	upload *uploadReader // nil unless the body is a file
	sent   bool          // the request was handed to the transport
	status int           // of this attempt's response, or 0

	// The transport sets these, from other goroutines.
	askedConn, gotConn, wroteStream, movedBytes atomic.Bool
}

// begin starts an attempt's timers.
func (c *call) begin(ctx context.Context) *attemptState {
	a := &attemptState{began: c.elapsed(), timeout: c.cfg.Timeout}
	a.ctx, a.cancel = context.WithCancelCause(ctx)
	a.stall = time.AfterFunc(a.timeout, func() {
		what := "no whole answer in"
		if c.req.isTransfer() {
			what = "no progress for"
		}
		a.cancel(timeoutError(fmt.Sprintf("timed out: %s %v (WithTimeout)", what, a.timeout)))
	})
	left, outOfTime := c.timeToFinish()
	a.cutOff = time.AfterFunc(left, func() { a.cancel(outOfTime) })
	c.res.Attempts++
	return a
}

func (a *attemptState) end() {
	a.cancel(nil)
	a.stall.Stop()
	a.cutOff.Stop()
}

// transmit hands the request to the user's HTTP client.
func (c *call) transmit(a *attemptState, template *http.Request) (*http.Response, error) {
	req := c.newHTTPRequest(a, template)
	if err := c.authorize(a, req); err != nil {
		return nil, finalError{err}
	}
	if left, outOfTime := c.timeToFinish(); left <= 0 { // A wait can overrun, and so can a token source.
		return nil, finalError{outOfTime}
	}
	if err := a.ctx.Err(); err != nil {
		return nil, err
	}
	a.sent = true
	return c.httpClient().Do(req)
}

// newHTTPRequest gives an attempt its own headers and its own reader of the body. It leaves
// GetBody nil, so that net/http cannot resend a write on its own.
func (c *call) newHTTPRequest(a *attemptState, template *http.Request) *http.Request {
	ctx := a.ctx
	if c.req.Write {
		ctx = httptrace.WithClientTrace(ctx, a.trace(template.URL.RequestURI()))
	}
	req := template.WithContext(ctx)
	req.Header = c.req.Header.Clone()
	if c.res.StepsDown > 0 {
		req.URL = new(*req.URL)
		req.URL.RawQuery = c.req.Lighter[c.res.StepsDown-1]
	}
	if c.req.Body != nil {
		body := c.req.Body()
		if c.req.Upload {
			a.upload = &uploadReader{r: &progressReader{body, a}, left: c.req.Length}
			body = a.upload
		}
		req.Body, req.ContentLength = io.NopCloser(body), c.req.Length
	}
	if c.req.Download != nil {
		c.req.Download.askForRest(req.Header)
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
	return req
}

// authorize adds the API token. A download gets none: its URL is its credential.
func (c *call) authorize(a *attemptState, req *http.Request) error {
	if c.req.Download != nil {
		c.res.addSignature(req.URL)
		return nil
	}
	token, err := c.cfg.Token(a.ctx)
	if err != nil {
		return err
	}
	a.token = token
	c.res.addSecret(token)
	req.Header.Set("Authorization", "Bearer "+token)
	return nil
}

// httpClient returns a copy of the user's client with our redirect policy.
func (c *call) httpClient() *http.Client {
	client := *c.cfg.HTTP
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if c.req.Download != nil {
		client.CheckRedirect, client.Jar = c.followDownload, nil
	}
	if c.req.isTransfer() {
		client.Timeout = 0
	}
	return &client
}

// explain returns an attempt's error with its secrets masked, and with the transport's
// "context canceled" replaced by the reason for it.
func (c *call) explain(ctx context.Context, a *attemptState, err error) error {
	switch final, isFinal := errors.AsType[finalError](err); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return contextError(ctx)
	case isFinal:
		return final
	case a.ctx.Err() != nil:
		return context.Cause(a.ctx)
	}
	return redact.Error(err, c.res.secrets)
}

// abandon ends the call between two attempts, and keeps the last attempt's error too.
func (c *call) abandon(err error) {
	if c.res.Err != nil {
		err = fmt.Errorf("%w, after %w", err, c.res.Err)
	}
	c.res.Err = err
}

// timeoutError is a limit of ours that ran out.
type timeoutError string

func (e timeoutError) Error() string      { return string(e) }
func (timeoutError) Timeout() bool        { return true }
func (timeoutError) Is(target error) bool { return target == context.DeadlineExceeded }

// finalError is a failure that another attempt would not cure.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// progressReader restarts the attempt's timeout whenever bytes move.
type progressReader struct {
	r io.Reader
	a *attemptState
}

func (p *progressReader) Read(b []byte) (int, error) {
	n, err := p.r.Read(b)
	if n > 0 && p.a.ctx.Err() == nil {
		p.a.movedBytes.Store(true)
		p.a.stall.Reset(p.a.timeout)
	}
	return n, err
}
