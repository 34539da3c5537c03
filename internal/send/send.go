// Package send makes one request, with all its attempts and waits. It knows no
// resource, and leaves it to the caller to word the outcome.
package send

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/ptaas/ptaas/internal/redact"
	"github.com/ptaas/ptaas/internal/settings"
)

// Request is what to send.
type Request struct {
	Method string
	URL    string
	Header http.Header
	// Name stands for the URL in logs.
	Name string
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
	// Check inspects a whole 2xx body. An error makes it count as cut short.
	Check func(body []byte) error
	// Secrets are masked, along with the API token, in whatever is reported.
	Secrets []string
}

// IsWrite reports whether a request with this method can change anything.
func IsWrite(method string) bool {
	return method != http.MethodGet && method != http.MethodHead && method != http.MethodOptions
}

// Result is how a request ended.
type Result struct {
	// Status, Header, Body and RetryAfter are those of the last answer, which can
	// be from an attempt before the last. Status is 0 if there was none.
	Status     int
	Header     http.Header
	Body       []byte
	RetryAfter time.Duration
	// Err is set if the last attempt got no whole answer, or a wait was cut off.
	Err      error
	Attempts int
	// Arrivals counts the attempts that may have reached the service.
	Arrivals int

	secrets []string
}

// Accepted reports whether the last answer was 2xx. Its body may be unread.
func (r *Result) Accepted() bool { return r.Status/100 == 2 }

// Redact masks the request's secrets in text.
func (r *Result) Redact(text string) string { return redact.Text(text, r.secrets) }

func (r *Result) mask(secret string) {
	if !slices.Contains(r.secrets, secret) {
		r.secrets = append(slices.Clip(r.secrets), secret)
	}
}

// RequestID returns the last answer's X-Request-Id.
func (r *Result) RequestID() string {
	return redact.Line(r.Redact(r.Header.Get("X-Request-Id")), 200)
}

// Release lets a later request reuse the memory of Body.
func (r *Result) Release() {
	putBuffer(r.Body)
	r.Body = nil
}

// call is the state of one request. retryablehttp's hooks are told neither the
// method nor the history, so each request has a client of its own whose hooks
// are this struct's methods.
type call struct {
	cfg *settings.Resolved
	req *Request
	res Result

	start        time.Time
	skipped      time.Duration // waits that SkipWait stood in for
	firstArrival time.Duration // when, after start, the first possible arrival began
	failures     int           // attempts that count against MaxAttempts
	throttles    int           // rate-limited attempts, which do not
	wait         time.Duration // before the next attempt
	attempt      *attempt
}

// Do sends req until it is answered or the retry policy gives up.
func Do(ctx context.Context, cfg *settings.Resolved, req *Request) *Result {
	c := &call{cfg: cfg, req: req, start: time.Now(), res: Result{secrets: req.Secrets}}
	httpReq, err := http.NewRequestWithContext(ctx, req.Method, req.URL, nil)
	if err != nil {
		return &Result{Err: redact.Error(err, req.Secrets)}
	}
	// The body is left to RoundTrip: retryablehttp would set GetBody, with which
	// net/http resends a write unseen.
	retryReq := &retryablehttp.Request{Request: httpReq}
	retryReq.SetResponseHandler(c.read)
	loop := &retryablehttp.Client{
		// As a Transport, c also hides CloseIdleConnections, which retryablehttp
		// calls on the shared pool whenever it gives up.
		HTTPClient:   &http.Client{Transport: c, CheckRedirect: refuseRedirect},
		RetryMax:     math.MaxInt,
		CheckRetry:   c.checkRetry,
		Backoff:      c.backoff,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	_, _ = loop.Do(retryReq) //nolint:bodyclose // read closes it, and c.res has the outcome.
	if c.wait > 0 {          // The context ended during a wait, which bypasses every hook.
		if c.res.Err != nil {
			c.res.Err = fmt.Errorf("%w, after %w", contextError(ctx), c.res.Err)
		} else {
			c.res.Err = contextError(ctx)
		}
	}
	return &c.res
}

// elapsed also reads the wall clock. The monotonic one stops while a machine is suspended,
// and the service goes on forgetting keys.
func (c *call) elapsed() time.Duration {
	return max(time.Since(c.start), time.Since(c.start.Round(0))) + c.skipped
}

func refuseRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// contextError matches ctx.Err, and the cause too if one was given.
func contextError(ctx context.Context) error {
	if cause := context.Cause(ctx); cause != ctx.Err() { //nolint:errorlint // Identity is the question.
		return fmt.Errorf("%w: %w", ctx.Err(), cause)
	}
	return ctx.Err()
}
