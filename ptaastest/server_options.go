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

// WithTenant gives the fake tokens and ids that no fake with another name has. They are still the same in every
// run. Without it, all fakes have the same tokens and ids, so a test passes even if your code mixes up the
// credentials of two customers.
func WithTenant(name string) Option { return func(c *config) { c.tenant = name } }

// WithRegion puts the fake in a region. The other region's address then responds with 401.
func WithRegion(region ptaas.Region) Option {
	return func(c *config) { c.region = ptaas.Region(strings.ToLower(string(region))) }
}

// WithVendor sets the word in media types and image tokens. The default is "service".
func WithVendor(vendor string) Option { return func(c *config) { c.vendor = strings.ToLower(vendor) } }

// WithClock makes the fake's clock follow now, such as time.Now, plus whatever
// [Server.Advance] adds. What falls due still runs only in Advance, which can be given 0.
func WithClock(now func() time.Time) Option { return func(c *config) { c.clock = now } }

// WithOffsetCursors makes each cursor a count of rows, as some deployments' are. Rows
// then shift from one page to another when a list changes between two requests.
func WithOffsetCursors() Option { return func(c *config) { c.offsetCursors = true } }

// WithMaxPageSize makes every list serve at most n items in a page, whatever limit is asked for. The SDK asks
// for 1000, so without this option a test with a few rows never turns a page. Comments and the search for
// tickets have no pages, and are not affected.
func WithMaxPageSize(n int) Option { return func(c *config) { c.maxPageSize = n } }

// WithRateLimit responds with 429, with no Retry-After, to more than so many reads or writes in
// one minute of the fake's clock. The real limits are 100 and 20. A client from
// [Org.Client] takes its turn as any client does, with no real wait; see [Server.Waited]. For
// any other client, the minute passes only by [Server.Advance] or [WithClock].
func WithRateLimit(reads, writes int) Option {
	return func(c *config) {
		c.rateLimited = true
		c.reads = reads
		c.writes = writes
	}
}

// WithDeliveryClient lets the fake dial out: deliveries to a URL that has no handler from
// [Server.Receive] go through client. Without it, they fail.
func WithDeliveryClient(client *http.Client) Option {
	return func(c *config) { c.deliveryClient = client }
}

// WithBackgroundDeliveries makes each delivery but the test event on a goroutine of its
// own, as the service does, so that nothing waits for a slow receiver. Tests then lose
// their fixed order. [Server.Advance] gives each delivery up to a second before it moves the
// clock on. It is meant for a fake under [WithClock].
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
		return c, fmt.Errorf("WithVendor: %q is not a vendor's name", c.vendor)
	case c.reads < 0 || c.writes < 0:
		return c, errors.New("WithRateLimit: a limit is negative")
	case c.maxPageSize < 1:
		return c, errors.New("WithMaxPageSize: must be at least 1")
	case c.logLimit < 0:
		return c, errors.New("WithRequestLogLimit: the limit is negative")
	}
	return c, nil
}

// foreignPrefix is the path under which the other region is served.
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
