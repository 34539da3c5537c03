// Package send makes one request, with all its attempts and waits. It reports what
// happened in a [Result], and leaves it to the caller to turn that into an error.
//
// go-retryablehttp runs the loop, and calls three hooks of ours:
//
//	Transport   makes one attempt: waits for the rate limit, sends, and reads the response (attempt.go)
//	CheckRetry  decides whether to make another (policy.go)
//	Backoff     says how long to wait before it (waits.go)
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

// Job is the request to send, and how to retry it. This package never changes it.
type Job struct {
	Method string
	URL    string
	Header http.Header
	// Name is logged in place of the URL.
	Name string
	// Route is what metrics show in place of the URL. It holds no id.
	Route string
	// Write is true if the request can change something.
	Write bool
	// Key is the idempotency key of a write. Without one, a write other than
	// DELETE is never resent after it may have arrived.
	Key string
	// NewKey, if set, marks an update that does no harm if it is applied twice. If the service
	// refuses a resend because it knows Key, the update is sent again with a key from NewKey.
	NewKey func() string
	// JSON is the body, unless it is nil.
	JSON []byte
	// Upload, if set, is the body. The timeout then counts time without progress.
	Upload Upload
	// Download, if set, receives the body. The request then carries no token, and
	// follows redirects.
	Download *Sink
	// SmallerPage, if set, is called before a retry when the response was too large or slow.
	// It returns the query to use from then on.
	SmallerPage func() (rawQuery string)
	// SizeHint is about how long the response will be, for when it does not say.
	SizeHint int
	// Expect says what the body of a 2xx response must hold.
	Expect Content
	// Secrets are masked, along with the API token, in whatever is reported.
	Secrets []string
}

// Upload is a body that is too large to hold in memory.
type Upload interface {
	// Open returns a new reader of Len bytes for each attempt.
	Open() io.Reader
	Len() int64
}

func (r *Job) isTransfer() bool { return r.Upload != nil || r.Download != nil }

var keySeed = maphash.MakeSeed()

// limiterKey is the same for requests that ask one organization for the same thing.
func (r *Job) limiterKey() ratelimit.RequestKey {
	parts := [...]string{r.Method, r.URL, r.Header.Get("X-Org-Token"), string(r.JSON)}
	return ratelimit.RequestKey(maphash.Comparable(keySeed, parts))
}

// retryable returns the request in the form that the retry loop takes.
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
	req.GetBody = nil // With it, net/http could resend a write without our knowing.
	return req, err
}

// Content is a kind of response body. JSON that stops in the middle is a failed attempt,
// even if HTTP saw nothing wrong.
type Content int

// The kinds of body.
const (
	Anything Content = iota
	JSON
	ListPage // JSON whose links are read into the result
)

// Result is how a request ended.
type Result struct {
	// Status, Header, Body and RetryAfter are those of the last response, which can
	// be from an attempt before the last. Status is 0 if there was none.
	Status     int
	Header     http.Header
	Body       []byte
	RetryAfter time.Duration
	// IsWebPage is true if the last response was an error with an HTML body.
	IsWebPage bool
	// Links are those of a [ListPage]. LinksErr says why they could not be read.
	Links    decode.Pagination
	LinksErr error
	// Err is set if the last attempt got no whole response, or a wait was cut off.
	Err error
	// Throttled is true if the call ended while it waited for its turn under the rate limit.
	Throttled bool
	// TooLargeOrSlow is true if the last attempt failed in a way that a smaller page might not.
	TooLargeOrSlow bool
	Attempts       int
	// Arrivals counts the attempts that may have reached the service.
	Arrivals int
	// Key is the last idempotency key that was sent.
	Key string

	secrets []string
}

// Accepted reports whether the last response was 2xx. Its body may be cut short.
func (r *Result) Accepted() bool { return r.Status/100 == 2 }

// Complete reports whether the request ended with a whole 2xx response.
func (r *Result) Complete() bool { return r.Accepted() && r.Err == nil }

// TooLarge reports whether the response was past a limit on its size.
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

// call is the state of one request, from its first attempt to its last. The retry loop tells
// its hooks neither the method nor what happened before, so they are methods of this.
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
	backedOff    time.Duration // before the next attempt
	shrinkPage   bool          // the next attempt should ask for a smaller page
	smallerQuery string        // from SmallerPage
	retriedToken bool          // a 401 has been retried with a new API token
	key          string        // the idempotency key of the next attempt
}

// Do sends req until it succeeds or the retry policy gives up.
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
		RetryMax:     math.MaxInt, // checkRetry counts, because a rate-limited attempt is free.
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	// The result is in c.res, which keeps the last response even where the loop drops it.
	_, _ = loop.Do(httpReq) //nolint:bodyclose // RoundTrip has closed it.
	c.conclude()
	return &c.res
}

// conclude ends a call, which has stopped either with an attempt or in a wait before one.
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
