package ptaas

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/settings"
)

// Option configures a client.
type Option func(*settings.Client)

// FromEnv reads these variables, and skips those that are unset or blank:
//
//	PTAAS_API_TOKEN    see WithToken
//	PTAAS_ORG_TOKEN    see WithOrgToken
//	PTAAS_REGION       us or eu
//	PTAAS_BASE_URL     Endpoints.US
//	PTAAS_BASE_URL_EU  Endpoints.EU
//	PTAAS_BASE_URL_V1  Endpoints.V1
//	PTAAS_VENDOR       see WithVendor
func FromEnv() Option {
	return func(c *settings.Client) {
		for name, setting := range map[string]*settings.Text{
			settings.EnvToken:    &c.Token,
			settings.EnvOrgToken: &c.OrgToken,
			settings.EnvRegion:   &c.Region,
			settings.EnvURL:      &c.US,
			settings.EnvURLEU:    &c.EU,
			settings.EnvURLV1:    &c.V1,
			settings.EnvVendor:   &c.Vendor,
		} {
			if value := os.Getenv(name); !isBlank(value) {
				*setting = settings.Text{Value: value, From: name}
				if setting == &c.Token {
					c.TokenSource = nil
				}
			}
		}
	}
}

// WithToken sets the API token. Space or quotes around it, and a leading "Bearer ",
// are removed.
func WithToken[S ~string](token S) Option {
	return func(c *settings.Client) {
		c.Token = settings.Text{Value: string(token), From: "WithToken"}
		c.TokenSource = nil
	}
}

// WithTokenSource asks source for the API token before each attempt, so a token can
// be rotated under a running client. It must be safe for concurrent use. An error
// from it ends the call. After a 401, there is one more attempt if source has a new token.
func WithTokenSource(source func(context.Context) (string, error)) Option {
	return func(c *settings.Client) {
		c.Token = settings.Text{}
		c.TokenSource = source
	}
}

// WithOrgToken sets the organization that calls are scoped to, by its [Org.Token].
// Only [OrgsService.List] works without one. See also [Client.ForOrg].
func WithOrgToken[S ~string](token S) Option {
	return func(c *settings.Client) { c.OrgToken = settings.Text{Value: string(token), From: "WithOrgToken"} }
}

// WithVendor sets the word in the media type application/vnd.<vendor>.v2+json. The
// default is "service".
func WithVendor(vendor string) Option {
	return func(c *settings.Client) { c.Vendor = settings.Text{Value: vendor, From: "WithVendor"} }
}

// WithHTTPClient sends requests through client, for a proxy, TLS settings or
// tracing. The client is never changed. Its redirect policy is not used,
// nor is its Timeout for file transfers. Its transport must not retry writes.
func WithHTTPClient(client *http.Client) Option {
	return func(c *settings.Client) { c.HTTP = client }
}

// RetryPolicy bounds the attempts at one request. A zero field takes its default.
type RetryPolicy struct {
	// MaxAttempts counts the first attempt, and not those that were rate limited.
	// The default is 5. A value of 1 turns off every retry and wait.
	MaxAttempts int
	// MinWait is the shortest wait between attempts. Waits double, with jitter. The
	// default is 500 ms.
	MinWait time.Duration
	// MaxWait is the longest wait, unless Retry-After asks for more. The default is 30 s.
	MaxWait time.Duration
	// MaxElapsed bounds one request with all its attempts and waits. A wait that is
	// expected to pass it, or the context's deadline, is not begun.
	//
	// The default is 3 minutes. It does not count time spent waiting for the rate limit, as long as
	// the queue keeps moving. It also never interrupts a write, or a file transfer that is making
	// progress. A value that you set yourself has none of these exceptions.
	MaxElapsed time.Duration
}

// WithRetry sets the retry policy.
func WithRetry(policy RetryPolicy) Option {
	return func(c *settings.Client) { c.Retry = settings.Retry(policy) }
}

// WithRateLimit holds the client to so many reads (GET) and writes (other methods) in any minute,
// to divide the user's budget among replicas or programs. A call that cannot wait for its
// turn then fails with [ErrRateLimited]. Both numbers must be positive. The service can see a few more
// reads, because net/http resends a GET by itself when a connection has dropped.
//
// No option is needed to stay within the service's own limit. A client learns that from the
// responses, and its calls take turns.
func WithRateLimit(reads, writes int) Option {
	return func(c *settings.Client) { c.RateLimit = &settings.RateLimit{Reads: reads, Writes: writes} }
}

// Attempt describes one attempt at a request, for [WithObserver]. It holds no id or secret.
type Attempt struct {
	Method string
	// Route is a pattern such as "/findings/{finding_id}", or "{download_url}" for a
	// download. For [Client.Do] and [NewPager], it is the path with a placeholder for what looks like an id.
	Route string
	// Number is 1 for a request's first attempt.
	Number int
	// StatusCode is 0 if there was no response.
	StatusCode int
	// Err says why there was no whole response. It is nil if a whole response arrived, whatever its status.
	Err error
	// Duration is how long the attempt took.
	Duration time.Duration
	// Waited is the time spent before it, in backoff and in the queue for the rate limit.
	Waited time.Duration
	// Remaining is how many more reads, or writes, the rate limit allows for now. At 0, the
	// next one has to wait. It is -1 if that is not known.
	Remaining int
}

// WithObserver calls observe after each attempt, for metrics and progress. It gets the
// call's context. It must be quick, and safe for concurrent use.
func WithObserver(observe func(context.Context, Attempt)) Option {
	return func(c *settings.Client) {
		c.Observer = nil
		if observe != nil {
			c.Observer = func(ctx context.Context, a settings.Attempt) { observe(ctx, Attempt(a)) }
		}
	}
}

// WithTimeout bounds one attempt or, for a file transfer, the time without progress.
// The default is one minute.
func WithTimeout(timeout time.Duration) Option {
	return func(c *settings.Client) { c.Timeout = timeout }
}

// WithLogger logs each attempt at debug level, and each one that will be retried as
// a warning. No token, query or body is logged. By default nothing is.
func WithLogger(logger *slog.Logger) Option {
	return func(c *settings.Client) { c.Logger = logger }
}

// WithDecodeErrorHandler passes each unreadable field to handle, on the goroutine that made
// the call, and the call's error is then nil. The resource is returned with that field at zero, so
// one bad date does not stop a loop that returns at any error. Calls that run at the same
// time call handle at the same time.
func WithDecodeErrorHandler(handle func(*DecodeError)) Option {
	return func(c *settings.Client) {
		c.OnDecodeError = nil
		if handle != nil {
			c.OnDecodeError = func(fault decode.Fault) { handle(new(DecodeError(fault))) }
		}
	}
}

// WithUserAgent puts your product, such as "importer/1.2", before this module's name
// and version in the User-Agent header.
func WithUserAgent(product string) Option {
	return func(c *settings.Client) { c.UserAgent = product }
}

// WithMaxResponseBytes caps a JSON response, as measured after unzipping. The
// default is 256 MiB. Downloads are not capped.
func WithMaxResponseBytes(limit int64) Option {
	return func(c *settings.Client) { c.MaxResponseBytes = limit }
}

// Region is a data center. Each has its own address, tokens and data.
type Region string

// The regions.
const (
	RegionUS Region = "us"
	RegionEU Region = "eu"
)

// Endpoints are the base addresses of a deployment. There are no defaults. An
// address may have a path prefix.
type Endpoints struct {
	US string
	EU string
	// V1 is used by the version 1 client, whatever the region. If it is empty, that
	// client uses the region's address.
	V1 string
}

// WithRegion selects a region, in any letter case. The default is [RegionUS]. A
// region without an address is an error: the client never falls back to the other.
func WithRegion(region Region) Option {
	return func(c *settings.Client) { c.Region = settings.Text{Value: string(region), From: "WithRegion"} }
}

// WithEndpoints sets all three addresses.
func WithEndpoints(endpoints Endpoints) Option {
	return func(c *settings.Client) {
		c.US = settings.Text{Value: endpoints.US, From: "WithEndpoints: US"}
		c.EU = settings.Text{Value: endpoints.EU, From: "WithEndpoints: EU"}
		c.V1 = settings.Text{Value: endpoints.V1, From: "WithEndpoints: V1"}
	}
}

// WithBaseURL is the short form of [WithEndpoints] for one address: that of the
// region selected so far, in both versions.
func WithBaseURL(address string) Option {
	return func(c *settings.Client) {
		c.US = settings.Text{Value: address, From: "WithBaseURL"}
		c.EU = settings.Text{}
		c.V1 = settings.Text{}
		if c.InEU() {
			c.US, c.EU = c.EU, c.US
		}
	}
}

// WithInsecureHTTP allows plain http to hosts other than loopback: for the service, for downloads, and
// as a webhook's URL. Anyone on the path can then read the tokens and the webhook's secret.
func WithInsecureHTTP() Option {
	return func(c *settings.Client) { c.InsecureHTTP = true }
}
