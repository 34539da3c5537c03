package ptaastest

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/settings"
)

// Option configures a fake.
type Option func(*config)

type config struct {
	orgName        string
	tenant         string
	region         ptaas.Region
	vendor         string
	clock          func() time.Time
	offsetCursors  bool
	maxPageSize    int
	rateLimited    bool
	reads, writes  int
	deliveryClient *http.Client
	background     bool
	logLimit       int
}

// WithOrgName names the first organization. The default is "Acme".
func WithOrgName(name string) Option { return func(c *config) { c.orgName = name } }

// WithTenant gives the fake tokens and ids that differ from those of any fake with another tenant name. They are still
// the same in every run. Without this option all fakes have the same tokens and ids, so a test would pass even if your
// code mixed up the credentials of two customers.
func WithTenant(name string) Option { return func(c *config) { c.tenant = name } }

// WithRegion sets the fake's region. The other region's address then responds with 401.
func WithRegion(region ptaas.Region) Option {
	return func(c *config) { c.region = ptaas.Region(strings.ToLower(string(region))) }
}

// WithVendor sets the vendor name that is used in media types and image tokens. The default is "service".
func WithVendor(vendor string) Option { return func(c *config) { c.vendor = strings.ToLower(vendor) } }

// WithClock makes the fake read the time from now, which is typically time.Now. [Server.Advance] adds an offset to that
// time. Webhook retries and redeliveries still run only during Advance, so call Advance(0) to run those that are due.
func WithClock(now func() time.Time) Option { return func(c *config) { c.clock = now } }

// WithOffsetCursors makes every cursor a row offset, as it is in some deployments. If a list changes between two
// requests, rows then shift from one page to another.
func WithOffsetCursors() Option { return func(c *config) { c.offsetCursors = true } }

// WithMaxPageSize limits every page to n items, whatever limit the request asks for. The SDK asks for 1000 items, so
// without this option a test with a few rows never reaches a second page. Comments and the ticket search are not
// paginated, so they are not affected.
func WithMaxPageSize(n int) Option { return func(c *config) { c.maxPageSize = n } }

// WithRateLimit limits the number of reads and writes in each minute of the fake's clock. A request over the limit gets
// a 429 with no Retry-After header. The real service allows 100 reads and 20 writes.
//
// A client from [Org.Client] obeys the limit as any client does, but without really waiting. [Server.Waited] reports
// how long it would have waited. For any other client, the minute ends only if you call [Server.Advance] or use
// [WithClock].
func WithRateLimit(reads, writes int) Option {
	return func(c *config) {
		c.rateLimited = true
		c.reads = reads
		c.writes = writes
	}
}

// WithDeliveryClient lets the fake deliver webhooks over the network. The fake uses client for any URL that has no
// handler registered with [Server.Receive]. Without this option, deliveries to such a URL fail.
func WithDeliveryClient(client *http.Client) Option {
	return func(c *config) { c.deliveryClient = client }
}

// WithBackgroundDeliveries makes the fake deliver webhooks in the background, as the real service does, so that a slow
// receiver blocks nothing. Each delivery runs on its own goroutine, except for the test event that is sent when a
// webhook is created. The order of deliveries is then no longer deterministic.
//
// Before [Server.Advance] moves the clock, it waits up to a second for the deliveries in flight. This option is meant
// to be used together with [WithClock].
func WithBackgroundDeliveries() Option { return func(c *config) { c.background = true } }

// WithRequestLogLimit keeps only the latest n requests for [Server.Requests]. By default
// all are kept.
func WithRequestLogLimit(n int) Option { return func(c *config) { c.logLimit = n } }

func newConfig(opts []Option) (config, error) {
	c := config{orgName: "Acme", region: ptaas.RegionUS, vendor: "service", maxPageSize: maxLimit, logLimit: math.MaxInt}
	for _, opt := range opts {
		if opt != nil {
			opt(&c)
		}
	}
	switch {
	case c.region != ptaas.RegionUS && c.region != ptaas.RegionEU:
		return c, fmt.Errorf("WithRegion: unknown region %q", c.region)
	case !settings.ValidVendor(c.vendor):
		return c, fmt.Errorf("WithVendor: %q is not a valid vendor name", c.vendor)
	case c.reads < 0 || c.writes < 0:
		return c, errors.New("WithRateLimit: the limits must not be negative")
	case c.maxPageSize < 1:
		return c, errors.New("WithMaxPageSize: must be at least 1")
	case c.logLimit < 0:
		return c, errors.New("WithRequestLogLimit: the limit must not be negative")
	}
	return c, nil
}

// foreignPrefix returns the path prefix under which the other region is served.
func (c config) foreignPrefix() string {
	if c.region == ptaas.RegionEU {
		return "/us"
	}
	return "/eu"
}

func (c config) endpoints(base string) ptaas.Endpoints {
	e := ptaas.Endpoints{US: base, EU: base + c.foreignPrefix(), V1: base}
	if c.region == ptaas.RegionEU {
		e.US, e.EU = e.EU, e.US
	}
	return e
}

func (c config) mediaType(version int) string {
	return fmt.Sprintf("application/vnd.%s.v%d+json", c.vendor, version)
}
