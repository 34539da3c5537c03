package settings

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
)

// InEU reports whether the region selected so far is the EU.
func (c *Client) InEU() bool {
	return strings.EqualFold(trimPasted(c.Region.Value), "eu")
}

// base validates every address that was set, and returns the address that the client will use.
func (c *Client) base() (*url.URL, error) {
	us, usErr := c.address(c.US)
	eu, euErr := c.address(c.EU)
	v1, v1Err := c.address(c.V1)
	var regionErr error
	if region := trimPasted(c.Region.Value); region != "" && !strings.EqualFold(region, "us") && !c.InEU() {
		regionErr = fmt.Errorf(`%s: unknown region: use "us" or "eu"`, c.Region.From)
	}
	err := errors.Join(usErr, euErr, v1Err, regionErr)
	if err != nil {
		return nil, err
	}
	switch {
	case c.Version == 1 && v1 != nil:
		return v1, nil
	case c.InEU() && eu == nil:
		return nil, fmt.Errorf("no address for region eu: set Endpoints.EU or %s, or put WithBaseURL after WithRegion", EnvURLEU)
	case c.InEU():
		return eu, nil
	case us == nil:
		return nil, fmt.Errorf("no address for region us: use WithBaseURL or WithEndpoints, or FromEnv with %s set", EnvURL)
	}
	return us, nil
}

// address parses and validates an address. It returns nil if the address was not set.
func (c *Client) address(t Text) (*url.URL, error) {
	raw := strings.TrimRight(trimPasted(t.Value), "/")
	if raw == "" {
		return nil, nil
	}
	u, err := url.Parse(raw)
	switch {
	case err != nil || u.Hostname() == "" || !IsHTTP(u):
		return nil, fmt.Errorf("%s: invalid address: use an http or https URL such as https://api.example.com", t.From)
	case u.User != nil || strings.ContainsAny(raw, "?#"):
		return nil, fmt.Errorf("%s: the address must not contain a user name, query or fragment", t.From)
	case IsExposed(u) && !c.InsecureHTTP:
		return nil, fmt.Errorf("%s: plain http would expose the token: use https, or WithInsecureHTTP", t.From)
	}
	return u, nil
}

// IsHTTP reports whether an address is http or https.
func IsHTTP(u *url.URL) bool { return u.Scheme == "https" || u.Scheme == "http" }

// IsExposed reports whether a request to the address would leave this machine unencrypted.
func IsExposed(u *url.URL) bool { return u.Scheme == "http" && !IsLoopback(u.Hostname()) }

// IsLoopback reports whether host names this machine, without a DNS lookup.
func IsLoopback(host string) bool {
	if strings.EqualFold(host, "localhost") {
		return true
	}
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback()
}
