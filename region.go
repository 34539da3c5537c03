package ptaas

import "github.com/ptaas/ptaas/internal/settings"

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
		c.US, c.EU, c.V1 = settings.Text{Value: address, From: "WithBaseURL"}, settings.Text{}, settings.Text{}
		if c.InEU() {
			c.US, c.EU = c.EU, c.US
		}
	}
}

// WithInsecureHTTP allows plain http to hosts other than loopback, where anyone on
// the path can read the tokens.
func WithInsecureHTTP() Option {
	return func(c *settings.Client) { c.InsecureHTTP = true }
}
