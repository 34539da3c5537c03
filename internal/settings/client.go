// Package settings stores and validates the values that options set. It lets the v1 client and the fake define options
// that the root package does not export.
package settings

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/wait"
)

// The environment variables that configure a client.
const (
	EnvToken    = "PTAAS_API_TOKEN" //nolint:gosec // A variable's name, not a credential.
	EnvOrgToken = "PTAAS_ORG_TOKEN" //nolint:gosec // Likewise.
	EnvRegion   = "PTAAS_REGION"
	EnvURL      = "PTAAS_BASE_URL"
	EnvURLEU    = "PTAAS_BASE_URL_EU"
	EnvURLV1    = "PTAAS_BASE_URL_V1"
	EnvVendor   = "PTAAS_VENDOR"
)

// Text is the value of a setting, together with the option or environment variable that it came from. Errors name the
// source and never quote the value, because the value may be a token that was put in the wrong place.
type Text struct {
	Value, From string
}

// Retry is the root package's RetryPolicy.
type Retry struct {
	MaxAttempts                  int
	MinWait, MaxWait, MaxElapsed time.Duration
}

// RateLimit is the maximum number of reads and writes that the user wants to send in any minute.
type RateLimit struct{ Reads, Writes int }

// Attempt is the root package's Attempt.
type Attempt struct {
	Method, Route      string
	Number, StatusCode int
	Err                error
	Duration, Waited   time.Duration
	Remaining          int
}

// Client contains the settings that client options change. Nothing is validated until [Client.Resolve], so a later
// option can replace an invalid value.
type Client struct {
	Version          int
	Token, OrgToken  Text
	TokenSource      func(context.Context) (string, error)
	Region, Vendor   Text
	US, EU, V1       Text
	InsecureHTTP     bool
	HTTP             *http.Client
	Retry            Retry
	Timeout          time.Duration
	MaxResponseBytes int64
	Logger           *slog.Logger
	UserAgent        string
	Clock            wait.Clock
	RateLimit        *RateLimit
	Observer         func(context.Context, Attempt)
	OnDecodeError    func(decode.Fault)
}

// Defaults returns the settings before any option has been applied.
func Defaults() *Client {
	return &Client{Version: 2, Timeout: time.Minute, MaxResponseBytes: 256 << 20, Clock: wait.SystemClock{}}
}

// Resolved is a validated, immutable configuration. Its tokens are kept in closures, because that is the only place
// from which fmt cannot print them.
type Resolved struct {
	Version          int
	Token            func(context.Context) (string, error)
	OrgToken         func() string
	Base             *url.URL
	MediaType        string
	UserAgent        string
	InsecureHTTP     bool
	HTTP             *http.Client
	Retry            Retry
	Timeout          time.Duration
	MaxResponseBytes int64
	Logger           *slog.Logger
	Clock            wait.Clock
	MaxElapsedIsSet  bool      // the user set MaxElapsed, so it is not the default
	RateLimit        RateLimit // zero if the user set no limit
	Observer         func(context.Context, Attempt)
	OnDecodeError    func(decode.Fault)
}

// Resolve fills in the defaults, and returns an error that lists every invalid setting.
func (c *Client) Resolve() (*Resolved, error) {
	token, tokenErr := c.token()
	orgToken, orgErr := CleanToken(c.OrgToken)
	base, baseErr := c.base()
	mediaType, vendorErr := c.mediaType()
	retry, retryErr := c.Retry.resolve()
	if err := errors.Join(tokenErr, orgErr, baseErr, vendorErr, retryErr, c.checkLimits()); err != nil {
		return nil, err
	}
	var rateLimit RateLimit
	if c.RateLimit != nil {
		rateLimit = *c.RateLimit
	}
	return &Resolved{
		Version:          c.Version,
		Token:            token,
		OrgToken:         func() string { return orgToken },
		Base:             base,
		MediaType:        mediaType,
		UserAgent:        strings.TrimSpace(c.UserAgent + " " + userAgent()),
		InsecureHTTP:     c.InsecureHTTP,
		HTTP:             cmp.Or(c.HTTP, defaultHTTPClient()),
		Retry:            retry,
		Timeout:          c.Timeout,
		MaxResponseBytes: c.MaxResponseBytes,
		Logger:           cmp.Or(c.Logger, slog.New(slog.DiscardHandler)),
		Clock:            c.Clock,
		MaxElapsedIsSet:  c.Retry.MaxElapsed > 0,
		RateLimit:        rateLimit,
		Observer:         c.Observer,
		OnDecodeError:    c.OnDecodeError,
	}, nil
}

var vendorWord = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)

// ValidVendor reports whether word is valid as the <vendor> in application/vnd.<vendor>.v2+json.
func ValidVendor(word string) bool { return vendorWord.MatchString(word) }

func (c *Client) mediaType() (string, error) {
	vendor := cmp.Or(strings.ToLower(trimPasted(c.Vendor.Value)), "service")
	if !ValidVendor(vendor) {
		return "", fmt.Errorf("%s: invalid vendor: use only the <vendor> part of application/vnd.<vendor>.v2+json", c.Vendor.From)
	}
	return fmt.Sprintf("application/vnd.%s.v%d+json", vendor, c.Version), nil
}

func (c *Client) checkLimits() error {
	var errs []error
	if c.Timeout <= 0 {
		errs = append(errs, errors.New("WithTimeout: must be positive"))
	}
	if c.MaxResponseBytes <= 0 {
		errs = append(errs, errors.New("WithMaxResponseBytes: must be positive"))
	}
	if c.RateLimit != nil && min(c.RateLimit.Reads, c.RateLimit.Writes) <= 0 {
		errs = append(errs, errors.New("WithRateLimit: both limits must be positive"))
	}
	if !ValidHeaderValue(c.UserAgent) {
		errs = append(errs, errors.New("WithUserAgent: the value contains a control character"))
	}
	return errors.Join(errs...)
}

func (r Retry) resolve() (Retry, error) {
	const minWait, maxWait = 500 * time.Millisecond, 30 * time.Second
	switch {
	case r.MaxAttempts < 0:
		return r, errors.New("WithRetry: MaxAttempts is negative")
	case r.MinWait < 0:
		return r, errors.New("WithRetry: MinWait is negative")
	case r.MaxWait < 0:
		return r, errors.New("WithRetry: MaxWait is negative")
	case r.MaxElapsed < 0:
		return r, errors.New("WithRetry: MaxElapsed is negative")
	case r.MaxWait > 0 && r.MinWait > r.MaxWait:
		return r, errors.New("WithRetry: MinWait exceeds MaxWait")
	}
	// If the caller set only one of the two bounds, the default for the other is adjusted so that they do not conflict.
	r.MaxWait = cmp.Or(r.MaxWait, max(maxWait, r.MinWait))
	r.MinWait = cmp.Or(r.MinWait, min(minWait, r.MaxWait))
	r.MaxAttempts = cmp.Or(r.MaxAttempts, 5)
	r.MaxElapsed = cmp.Or(r.MaxElapsed, 3*time.Minute)
	return r, nil
}
