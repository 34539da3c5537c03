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

// FromEnv configures the client from these environment variables. It skips any variable that is unset or blank.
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

// WithToken sets the API token. Surrounding whitespace and quotes are removed, and so is a leading "Bearer ".
func WithToken[S ~string](token S) Option {
	return func(c *settings.Client) {
		c.Token = settings.Text{Value: string(token), From: "WithToken"}
		c.TokenSource = nil
	}
}

// WithTokenSource calls source for the API token before each attempt, so that you can rotate the token without creating
// a new client. The function must be safe for concurrent use. If it returns an error, the call fails. After a 401, the
// client retries once if source now returns a different token.
func WithTokenSource(source func(context.Context) (string, error)) Option {
	return func(c *settings.Client) {
		c.Token = settings.Text{}
		c.TokenSource = source
	}
}

// WithOrgToken sets the [Org.Token] of the organization that calls work on. Every service except [OrgsService] needs an
// organization token. See also [Client.ForOrg].
func WithOrgToken[S ~string](token S) Option {
	return func(c *settings.Client) { c.OrgToken = settings.Text{Value: string(token), From: "WithOrgToken"} }
}

// WithVendor sets the vendor's name in the media type application/vnd.<vendor>.v2+json. The default is "service".
func WithVendor(vendor string) Option {
	return func(c *settings.Client) { c.Vendor = settings.Text{Value: vendor, From: "WithVendor"} }
}

// WithHTTPClient sends all requests through client, including downloads. Use it to configure a proxy, TLS or tracing.
// The SDK never modifies client. It ignores the client's redirect policy, and for file transfers it also ignores the
// client's Timeout. The client's transport must not retry writes, because they could be applied twice.
//
// By default the SDK uses a transport of its own, not http.DefaultTransport. So a test stub that replaces
// http.DefaultTransport is used only if you pass http.DefaultClient here, or another client whose Transport is nil.
//
// Under GOOS=js, net/http sends requests with fetch, which follows redirects before the SDK can stop it. That is true
// with or without this option.
func WithHTTPClient(client *http.Client) Option {
	return func(c *settings.Client) { c.HTTP = client }
}

// RetryPolicy limits how often and for how long a request is retried. A field that is zero uses its default.
type RetryPolicy struct {
	// MaxAttempts is the maximum number of attempts, including the first. Attempts that were rate limited do not count.
	// The default is 5. A value of 1 turns off all retries and waiting.
	MaxAttempts int
	// MinWait is the shortest wait between attempts. The wait doubles after each attempt, with jitter. The default is
	// 500 ms.
	MinWait time.Duration
	// MaxWait is the longest wait between attempts, unless a Retry-After header asks for longer. The default is 30 s.
	MaxWait time.Duration
	// MaxElapsed limits the total time for one request, including all its attempts and waits. If a wait is expected to
	// run past this limit or past the context's deadline, the call fails without waiting.
	//
	// The default is 3 minutes, and is a soft limit. It does not count time spent waiting for the rate limit, as long
	// as the queue keeps moving. It also never interrupts a write, or a file transfer that is making progress. If you
	// set MaxElapsed yourself, it is a hard limit with none of these exceptions.
	MaxElapsed time.Duration
}

// WithRetry sets the retry policy.
func WithRetry(policy RetryPolicy) Option {
	return func(c *settings.Client) { c.Retry = settings.Retry(policy) }
}

// WithRateLimit limits the client to the given number of reads (GET) and writes (other methods) in any one minute. Use
// it to divide a user's rate limit among several replicas or programs. A call that does not have time to wait for its
// turn fails with [ErrRateLimited]. Both numbers must be positive. The service may see a few more reads than you allow,
// because net/http resends a GET by itself when a connection has dropped.
//
// You do not need this option to stay within the service's own limit. The client learns that limit from the responses,
// and queues its calls accordingly.
func WithRateLimit(reads, writes int) Option {
	return func(c *settings.Client) { c.RateLimit = &settings.RateLimit{Reads: reads, Writes: writes} }
}

// Attempt describes one attempt at a request, for [WithObserver]. It contains no IDs or secrets.
type Attempt struct {
	Method string
	// Route is a pattern such as "/findings/{finding_id}", or "{download_url}" for a download. For [Client.Do] and
	// [NewPager], it is the path with a placeholder for each segment that looks like an ID.
	Route string
	// Number is 1 for a request's first attempt.
	Number int
	// StatusCode is 0 if there was no response.
	StatusCode int
	// Err is the reason why no complete response arrived. It is nil after a complete response, even if the status is an
	// error.
	Err error
	// Duration is how long the attempt took.
	Duration time.Duration
	// Waited is the time spent before this attempt, in backoff and waiting for the rate limit.
	Waited time.Duration
	// Remaining is how many more requests of the same kind (reads or writes) the rate limit currently allows. At 0, the
	// next request has to wait. It is -1 if the number is unknown.
	Remaining int
}

// WithObserver calls observe after each attempt, for metrics or progress reports. The callback receives the call's
// context. It must return quickly and be safe for concurrent use.
func WithObserver(observe func(context.Context, Attempt)) Option {
	return func(c *settings.Client) {
		c.Observer = nil
		if observe != nil {
			c.Observer = func(ctx context.Context, a settings.Attempt) { observe(ctx, Attempt(a)) }
		}
	}
}

// WithTimeout limits how long one attempt may take. For a file transfer, it limits how long the transfer may go without
// progress. The default is one minute.
func WithTimeout(timeout time.Duration) Option {
	return func(c *settings.Client) { c.Timeout = timeout }
}

// WithLogger logs each attempt at debug level, and logs a warning for each attempt that will be retried. Tokens,
// queries and bodies are never logged. By default the client logs nothing.
func WithLogger(logger *slog.Logger) Option {
	return func(c *settings.Client) { c.Logger = logger }
}

// WithDecodeErrorHandler passes each [*DecodeError] to handle instead of returning it. The call then returns a nil
// error, and the resource with the unreadable field at its zero value. Use it so that one bad date does not stop a loop
// that returns on any error.
//
// The handler runs on the goroutine that made the call, so it must be safe for concurrent use if you make concurrent
// calls.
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

// WithMaxResponseBytes limits the size of a JSON response after decompression. The default is 256 MiB. The limit does
// not apply to downloads.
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

// WithRegion selects a region, in any letter case. The default is [RegionUS]. It is an error to select a region that
// has no address, because the client never falls back to the other region.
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

// WithBaseURL is a shorthand for [WithEndpoints] when you need only one address. It sets the address of the currently
// selected region, for both versions of the API, and clears the other addresses. So put it after [WithRegion].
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

// WithInsecureHTTP allows plain http for hosts other than loopback. It applies to the service's address, to download
// URLs and to a webhook's URL. Anyone on the network path can then read the tokens and the webhook's secret.
func WithInsecureHTTP() Option {
	return func(c *settings.Client) { c.InsecureHTTP = true }
}
