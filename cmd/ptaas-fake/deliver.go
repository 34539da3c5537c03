package main

import (
	"context"
	"errors"
	"net"
	"net/http"

	"github.com/ptaas/ptaas/internal/settings"
)

// deliveryClient uses no proxy, which would take a delivery off this machine.
func deliveryClient(remote bool) *http.Client {
	dial := new(net.Dialer).DialContext
	if !remote {
		dial = loopbackOnly(dial)
	}
	return &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// loopbackOnly refuses other hosts by name, before any lookup.
func loopbackOnly(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if host, _, err := net.SplitHostPort(address); err != nil || !settings.IsLoopback(host) {
			return nil, errors.New("not a loopback address: start ptaas-fake with -remote-webhooks to allow it")
		}
		return dial(ctx, network, address)
	}
}
