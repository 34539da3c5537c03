// Package send sends one request, including all its retries and the waits between them. It reports what happened in a
// [Result], and leaves it to the caller to turn that into an error.
//
// go-retryablehttp runs the retry loop, and calls three hooks in this package:
//
//	Transport   makes one attempt: waits for the rate limit, sends, and reads the response (attempt.go)
//	CheckRetry  decides whether to retry (policy.go)
//	Backoff     returns how long to wait before the retry (waits.go)
package send

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/errs"
	"github.com/ptaas/ptaas/internal/ratelimit"
	"github.com/ptaas/ptaas/internal/redact"
	"github.com/ptaas/ptaas/internal/settings"
)

// Job describes the request to send, and how to retry it. This package never modifies a Job.
type Job struct {
	Method string
	URL    string
	Header http.Header
	// Name is logged in place of the URL.
	Name string
	// Route is what metrics show in place of the URL. It contains no ids.
	Route string
	// Write is true if the request can change something.
	Write bool
	// Key is the idempotency key of a write. Without a key, a write other than DELETE is never resent once it may have
	// reached the service.
	Key string
	// NewKey, if set, marks an update that is safe to apply twice. If the service rejects a resend because it has
	// already seen Key, the update is sent again with a new key from NewKey.
	NewKey func() string
	// JSON is the body, unless it is nil.
	JSON []byte
	// Upload, if set, is the body. The timeout then limits the time without progress, rather than the whole attempt.
	Upload Upload
	// Download, if set, receives the body. The request then carries no token, and
	// follows redirects.
	Download *Sink
	// SmallerPage, if set, is called before a retry when the response was too large or too slow. It returns the query
	// to use for all later attempts.
	SmallerPage func() (rawQuery string)
	// SizeHint is the expected size of the response in bytes. It is used when the response has no Content-Length.
	SizeHint int
	// Expect says what the body of a 2xx response must contain.
	Expect Content
	// Secrets are masked in errors and logs, along with the API token.
	Secrets []string
}

// Upload is a request body that is streamed, because it may be too large to keep in memory.
type Upload interface {
	// Open returns a new reader of Len bytes for each attempt.
	Open() io.Reader
	Len() int64
}

func (r *Job) isTransfer() bool { return r.Upload != nil || r.Download != nil }

var keySeed = maphash.MakeSeed()

// limiterKey returns a key that is equal for identical requests to the same organization.
func (r *Job) limiterKey() ratelimit.RequestKey {
	parts := [...]string{r.Method, r.URL, r.Header.Get("X-Org-Token"), string(r.JSON)}
	return ratelimit.RequestKey(maphash.Comparable(keySeed, parts))
}

// retryable converts the job into a request for the retry loop.
func (r *Job) retryable(ctx context.Context) (*retryablehttp.Request, error) {
	req, err := retryablehttp.NewRequestWithContext(ctx, r.Method, r.URL, nil)
	if err != nil {
		return nil, err
	}
	req.Header = r.Header
	switch {
	case r.Upload != nil:
		err = req.SetBody(func() (io.Reader, error) { return r.Upload.Open(), nil })
		req.ContentLength = r.Upload.Len()
	case r.JSON != nil:
		err = req.SetBody(r.JSON)
	}
	req.GetBody = nil // If it were set, net/http could resend a write without telling us.
	return req, err
}

// Content is the kind of body that a response should have. JSON that ends in the middle counts as a failed attempt,
// even if there was no error at the HTTP level.
type Content int

// The kinds of body.
const (
	Anything Content = iota
	JSON
	ListPage // JSON whose links are read into the result
)

// Result describes how a request ended.
type Result struct {
	// Status, Header, Body and RetryAfter come from the last response. If the last attempt got no response, they are
	// from an earlier attempt. Status is 0 if no attempt got a response.
	Status     int
	Header     http.Header
	Body       []byte
	RetryAfter time.Duration
	// IsWebPage is true if the last response was an error with an HTML body.
	IsWebPage bool
	// Links contains the links of a [ListPage]. LinksErr is set if they could not be read.
	Links    decode.Pagination
	LinksErr error
	// Err is set if the last attempt did not get a complete response, or if the call ended during a wait.
	Err error
	// Throttled is true if the call ended while it waited for its turn under the rate limit.
	Throttled bool
	// TooLargeOrSlow is true if the last attempt failed in a way that a smaller page might avoid.
	TooLargeOrSlow bool
	Attempts       int
	// Arrivals counts the attempts that may have reached the service.
	Arrivals int
	// Key is the last idempotency key that was sent.
	Key string

	secrets []string
}

// Accepted reports whether the last response was 2xx. Its body may still be truncated.
func (r *Result) Accepted() bool { return r.Status/100 == 2 }

// Complete reports whether the request ended with a complete 2xx response.
func (r *Result) Complete() bool { return r.Accepted() && r.Err == nil }

// TooLarge reports whether the response exceeded a size limit.
func (r *Result) TooLarge() bool { return errors.Is(r.Err, errTooLarge) }

// Redact masks the request's secrets in text.
func (r *Result) Redact(text string) string { return redact.Text(text, r.secrets) }

func (r *Result) addSecret(secret string) {
	if !slices.Contains(r.secrets, secret) {
		r.secrets = append(slices.Clip(r.secrets), secret)
	}
}

// RequestID returns the last response's X-Request-Id.
func (r *Result) RequestID() string {
	return redact.Line(r.Redact(r.Header.Get("X-Request-Id")), 200)
}

// call is the state of one request, from its first attempt to its last. The retry loop does not tell its hooks the HTTP
// method or what happened in earlier attempts, so the hooks are methods of call.
type call struct {
	ctx    context.Context
	cfg    *settings.Resolved
	job    *Job
	ticket *ratelimit.Ticket // nil for a download, which the service does not count
	res    Result

	// last is the attempt that has just ended. It is nil while the call waits for the next one.
	last *attempt
	// turnErr is why the call ended while it waited for its turn under the rate limit.
	turnErr error

	start        time.Time
	wallStart    time.Time     // start with no monotonic reading
	skipped      time.Duration // waits that took no real time on the client's clock
	notCounted   time.Duration // time that the default MaxElapsed does not count
	firstArrival time.Duration // the elapsed time when the first attempt that may have arrived began
	failures     int           // attempts that count against MaxAttempts
	refusals     int           // rate-limited attempts that could not wait in the queue
	backedOff    time.Duration // the backoff before the next attempt
	shrinkPage   bool          // the next attempt should ask for a smaller page
	smallerQuery string        // from SmallerPage
	retriedToken bool          // a 401 has been retried with a new API token
	key          string        // the idempotency key of the next attempt
}

// Do sends the job's request, and retries until it succeeds or the retry policy gives up.
func Do(ctx context.Context, cfg *settings.Resolved, limiter *ratelimit.Limiter, job *Job) *Result {
	httpReq, err := job.retryable(ctx)
	if err != nil {
		return &Result{Err: errs.Invalid(redact.Error(err, job.Secrets))}
	}
	now := time.Now()
	c := &call{
		ctx:       ctx,
		cfg:       cfg,
		job:       job,
		res:       Result{secrets: job.Secrets},
		key:       job.Key,
		start:     now,
		wallStart: now.Round(0),
	}
	if job.Download == nil {
		c.ticket = limiter.Join(job.Method, job.limiterKey())
	}
	loop := &retryablehttp.Client{
		HTTPClient:   &http.Client{Transport: c, CheckRedirect: refuseRedirect},
		CheckRetry:   c.checkRetry,
		Backoff:      c.backoff,
		RetryMax:     math.MaxInt, // checkRetry enforces MaxAttempts, which excludes rate-limited attempts.
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	// The result is in c.res, which keeps the last response even when the loop drops it.
	_, _ = loop.Do(httpReq) //nolint:bodyclose // RoundTrip has closed it.
	c.conclude()
	return &c.res
}

// conclude finishes a call. If the call ended with an attempt, conclude logs that attempt. If it ended while waiting
// for an attempt, conclude records why.
func (c *call) conclude() {
	if c.last != nil {
		c.logLastAttempt()
		return
	}
	err := c.turnErr
	if err == nil { // It did not reach the queue, so the context ended during a backoff.
		err = errs.OfContext(c.ctx)
	}
	if c.res.Err != nil {
		err = fmt.Errorf("%w, after %w", err, c.res.Err)
	}
	c.res.Err = err
}

func refuseRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
