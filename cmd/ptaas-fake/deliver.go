package main

import (
	"context"
	"errors"
	"net"
	"net/http"

	"github.com/ptaas/ptaas/internal/settings"
)

// deliveryClient returns the client for webhook deliveries. It uses no proxy, because a proxy could send a delivery to
// another machine.
func deliveryClient(remote bool) *http.Client {
	dial := new(net.Dialer).DialContext
	if !remote {
		dial = loopbackOnly(dial)
	}
	return &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// loopbackOnly rejects any host that is not loopback. It checks the host name itself, before any DNS lookup.
func loopbackOnly(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if host, _, err := net.SplitHostPort(address); err != nil || !settings.IsLoopback(host) {
			return nil, errors.New("not a loopback address: start ptaas-fake with -remote-webhooks to allow it")
		}
		return dial(ctx, network, address)
	}
}
