// Package send makes one request, with all its attempts and waits. It reports what
// happened in a [Result], and leaves it to the caller to turn that into an error.
package send

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/redact"
	"github.com/ptaas/ptaas/internal/settings"
)

// Request is what to send. This package never changes it.
type Request struct {
	Method string
	URL    string
	Header http.Header
	// Name stands for the URL in logs.
	Name string
	// Route stands for it in metrics, and holds no id.
	Route string
	// Write is true if the request can change something.
	Write bool
	// Key is the idempotency key of a write. Without one, a write other than
	// DELETE is never resent after it may have arrived.
	Key string
	// Body returns a new reader of Length bytes for each attempt. Nil is no body.
	Body   func() io.Reader
	Length int64
	// Upload makes the timeout count time without progress.
	Upload bool
	// Download, if set, receives the body. The request then carries no token, and
	// follows redirects.
	Download *Sink
	// Lighter are the queries to use in turn, if the response is too heavy to arrive.
	Lighter []string
	// SizeHint is about how long the response will be, for when it does not say.
	SizeHint int
	// Expect says what the body of a 2xx response must hold.
	Expect Content
	// Secrets are masked, along with the API token, in whatever is reported.
	Secrets []string
}

func (r *Request) isTransfer() bool { return r.Upload || r.Download != nil }

// Content is a kind of response body. JSON that stops in the middle is a failed attempt,
// even if HTTP saw nothing wrong.
type Content int

// The kinds of body.
const (
	Anything Content = iota
	JSON
	Page // JSON whose links are read into the result
)

// Result is how a request ended.
type Result struct {
	// Status, Header, Body and RetryAfter are those of the last response, which can
	// be from an attempt before the last. Status is 0 if there was none.
	Status     int
	Header     http.Header
	Body       []byte
	RetryAfter time.Duration
	// Links are those of a [Page]. LinksErr says why they could not be read.
	Links    decode.Pagination
	LinksErr error
	// Err is set if the last attempt got no whole response, or a wait was cut off.
	Err error
	// Throttled is true if the call ended while it waited for its turn under the rate limit.
	Throttled bool
	// TooHeavy is true if the last attempt failed in a way that a smaller page might not.
	TooHeavy bool
	// StepsDown is how many of the request's Lighter queries were reached.
	StepsDown int
	Attempts  int
	// Arrivals counts the attempts that may have reached the service.
	Arrivals int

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

// call is the state of one request, from its first attempt to its last.
type call struct {
	cfg *settings.Resolved
	req *Request
	res Result

	queue  *queue // nil for a download
	ticket ticket

	start        time.Time
	skipped      time.Duration // waits that took no real time on the client's clock
	excused      time.Duration // time that the default MaxElapsed does not count
	firstArrival time.Duration // the elapsed time when the first attempt that may have arrived began
	failures     int           // attempts that count against MaxAttempts
	throttles    int           // rate-limited attempts that could not wait in the queue
	wait         time.Duration // before the next attempt
	retriedToken bool
}

// Do sends req until it succeeds or the retry policy gives up.
//
// The loop is retryablehttp's, but the policy is ours. The loop's hooks are told neither the method nor what happened
// before, so all the work is in [call.attempt], which stands in for its transport. The
// loop sees no body, for which it would let net/http resend a write unseen. It sees no
// end of ctx either, because it would then drop the last response.
func Do(ctx context.Context, cfg *settings.Resolved, queues *Queues, req *Request) *Result {
	c := &call{cfg: cfg, req: req, queue: queues.of(req), start: time.Now(), res: Result{secrets: req.Secrets}}
	httpReq, err := http.NewRequestWithContext(context.WithoutCancel(ctx), req.Method, req.URL, nil)
	if err != nil {
		return &Result{Err: redact.Error(err, req.Secrets)}
	}
	var again bool
	loop := &retryablehttp.Client{
		HTTPClient: &http.Client{Transport: loopBody(func() { again = c.attempt(ctx, httpReq) })},
		RetryMax:   math.MaxInt,
		CheckRetry: func(context.Context, *http.Response, error) (bool, error) { return again, nil },
		Backoff:    func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return 0 }, // An attempt does its own waiting.
	}
	_, _ = loop.Do(&retryablehttp.Request{Request: httpReq}) //nolint:bodyclose // The response is a placeholder.
	return &c.res
}

// loopBody is a function as a transport, which returns a placeholder response.
type loopBody func()

func (run loopBody) RoundTrip(*http.Request) (*http.Response, error) {
	run()
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

// contextError matches ctx.Err, and the cause too if one was given.
func contextError(ctx context.Context) error {
	if cause := context.Cause(ctx); cause != ctx.Err() { //nolint:errorlint // Identity is the question.
		return fmt.Errorf("%w: %w", ctx.Err(), cause)
	}
	return ctx.Err()
}
