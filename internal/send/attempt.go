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

	"github.com/ptaas/ptaas/internal/errs"
	"github.com/ptaas/ptaas/internal/ratelimit"
	"github.com/ptaas/ptaas/internal/redact"
)

// RoundTrip is the retry loop's transport. It makes one attempt, and stores the outcome in the result. It reads the
// response body before it returns, so that a truncated body counts as a failed attempt.
func (c *call) RoundTrip(req *http.Request) (*http.Response, error) {
	waited, err := c.waitForTurn()
	if err != nil {
		c.turnErr = err
		return nil, err
	}
	a := c.begin(waited)
	defer a.end()

	resp, err := c.transmit(a, req)
	if err == nil {
		err = c.readResponse(a, resp)
		_ = resp.Body.Close()
		resp.Body = http.NoBody
	}
	c.record(a, err)
	c.observe(a)
	if err != nil {
		return nil, err
	}
	return resp, nil
}

// record updates the call's state at the end of an attempt. The order of the steps matters.
func (c *call) record(a *attempt, err error) {
	c.noteOutcome(a, err)
	// An attempt that may have arrived starts the idempotency key's lifetime, which limits how long the call can wait
	// in the queue.
	c.countArrival(a)
	a.queued = c.canWaitInQueue(a)
	// An attempt that goes back to the queue uses up neither MaxAttempts nor the default MaxElapsed.
	c.countFailure(a)
	c.exemptTime(a)
	// A second failure is a reason for a smaller page, so this attempt must have been counted.
	c.shrinkPage = c.needsSmallerPage()
}

// noteOutcome records a as the call's last attempt, and err as the call's error.
func (c *call) noteOutcome(a *attempt, err error) {
	a.took = c.elapsed() - a.began
	a.silence = a.took
	if a.upload != nil {
		var lastRead time.Time
		a.unsent, lastRead = a.upload.stop()
		a.silence = min(a.took, time.Since(lastRead))
	}
	c.last = a
	c.res.Err = c.explain(a, err)
	c.res.TooLargeOrSlow = c.ctx.Err() == nil && tooLargeOrSlow(a.status, c.res.Err)
}

// attempt is the state of a single attempt.
type attempt struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	waited  time.Duration // time spent in backoff and waiting for the rate limit before the attempt
	began   time.Duration // the call's elapsed time when the attempt began
	took    time.Duration
	silence time.Duration // the part of took that came after the request's body was sent
	timeout time.Duration
	stall   *time.Timer // cancels ctx after WithTimeout
	cutOff  *time.Timer // cancels ctx when the whole call's time is up

	token  string        // the API token that it carried
	upload *uploadReader // nil unless the body is a file
	unsent int64         // how many bytes of that file the transport never got
	sent   bool          // the request was handed to the transport
	status int           // the status of this attempt's response, or 0

	remaining int  // see [ratelimit.Ticket.Done]
	queued    bool // it was rate limited, and the call can wait in the queue for its next turn

	// The transport sets these, from other goroutines.
	askedConn, gotConn, wroteStream, movedBytes atomic.Bool
}

// begin starts an attempt's timers.
func (c *call) begin(waited time.Duration) *attempt {
	a := &attempt{waited: waited, began: c.elapsed(), timeout: c.cfg.Timeout, remaining: -1}
	a.ctx, a.cancel = context.WithCancelCause(c.ctx)
	a.stall = time.AfterFunc(a.timeout, func() {
		what := "no complete response within"
		if c.job.isTransfer() {
			what = "no progress for"
		}
		a.cancel(timeoutError(fmt.Sprintf("timed out: %s %v (WithTimeout)", what, a.timeout)))
	})
	left, outOfTime := c.longestAttempt()
	a.cutOff = time.AfterFunc(left, func() { a.cancel(outOfTime) })
	c.res.Attempts++
	return a
}

func (a *attempt) end() {
	a.cancel(nil)
	a.stall.Stop()
	a.cutOff.Stop()
}

// transmit passes the request to the user's HTTP client, and reports the outcome to the rate limiter. It reports the
// outcome even if the user's token source or transport panics.
func (c *call) transmit(a *attempt, template *http.Request) (resp *http.Response, err error) {
	if c.ticket != nil {
		defer func() { a.remaining = c.ticket.Done(forLimiter(resp)) }()
	}
	req := c.newHTTPRequest(a, template)
	if err := c.authorize(a, req); err != nil {
		return nil, finalError{err}
	}
	left, outOfTime := c.longestAttempt()
	if left <= 0 { // A wait can overrun, and so can a token source.
		return nil, finalError{outOfTime}
	}
	if err := a.ctx.Err(); err != nil {
		return nil, err
	}
	a.sent = true
	c.res.Key = c.key
	return c.httpClient().Do(req) //nolint:gosec // The address is the one that the user configured, or a checked download URL.
}

func forLimiter(resp *http.Response) *ratelimit.Feedback {
	if resp == nil {
		return nil
	}
	return &ratelimit.Feedback{
		Refused:    rateLimited(resp.StatusCode),
		RetryAfter: retryAfter(resp.Header, time.Now()),
		Header:     resp.Header,
	}
}

// newHTTPRequest gives an attempt its own copy of the loop's request.
func (c *call) newHTTPRequest(a *attempt, template *http.Request) *http.Request {
	ctx := a.ctx
	if c.job.Write {
		ctx = httptrace.WithClientTrace(ctx, a.trace(template.URL.RequestURI()))
	}
	req := template.Clone(ctx)
	if c.shrinkPage {
		c.smallerQuery = c.job.SmallerPage()
	}
	if c.smallerQuery != "" {
		req.URL.RawQuery = c.smallerQuery
	}
	if c.job.Upload != nil {
		a.upload = &uploadReader{r: &progressReader{req.Body, a}, left: req.ContentLength}
		req.Body = io.NopCloser(a.upload)
	}
	if c.job.Download != nil {
		c.job.Download.askForRest(req.Header)
	}
	if c.key != "" {
		// The HTTP/1 transport resends a request that has this header and no body when a reused connection drops. It
		// looks only for the canonical spelling, so the lower-case spelling prevents that.
		name := "Idempotency-Key"
		if req.Body == nil {
			name = "idempotency-key"
		}
		req.Header[name] = []string{c.key}
	}
	return req
}

// authorize adds the API token. A download does not get the token, because its signed URL is its credential.
func (c *call) authorize(a *attempt, req *http.Request) error {
	if c.job.Download != nil {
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
	client.CheckRedirect = refuseRedirect
	if c.job.Download != nil {
		client.CheckRedirect = c.followDownload
		client.Jar = nil
	}
	if c.job.isTransfer() {
		client.Timeout = 0
	}
	return &client
}

// explain returns an attempt's error with its secrets masked. It replaces the transport's "context canceled" with the
// reason for the cancellation.
func (c *call) explain(a *attempt, err error) error {
	final, isFinal := errors.AsType[finalError](err)
	switch {
	case err == nil:
		return nil
	case c.ctx.Err() != nil:
		return errs.OfContext(c.ctx)
	case isFinal:
		return final
	case a.ctx.Err() != nil:
		return context.Cause(a.ctx)
	}
	return redact.Error(err, c.res.secrets)
}

// timeoutError reports that one of the SDK's own time limits ran out.
type timeoutError string

func (e timeoutError) Error() string      { return string(e) }
func (timeoutError) Timeout() bool        { return true }
func (timeoutError) Is(target error) bool { return target == context.DeadlineExceeded }

// finalError marks a failure that a retry would not fix.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// progressReader restarts the attempt's timeout whenever bytes are transferred.
type progressReader struct {
	r io.Reader
	a *attempt
}

func (p *progressReader) Read(b []byte) (int, error) {
	n, err := p.r.Read(b)
	if n > 0 && p.a.ctx.Err() == nil {
		p.a.movedBytes.Store(true)
		p.a.stall.Reset(p.a.timeout)
	}
	return n, err
}
