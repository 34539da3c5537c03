package settings

import (
	"net"
	"net/http"
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

// defaultHTTPClient is shared, so that a program that creates a client for each job reuses connections and has nothing
// to close. It has no Timeout, because that would interrupt long file transfers. Instead, package send cancels an
// attempt that takes too long.
var defaultHTTPClient = sync.OnceValue(func() *http.Client { return &http.Client{Transport: newTransport(runtime.GOOS)} })

func newTransport(goos string) *http.Transport {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		ForceAttemptHTTP2:   true,
		MaxIdleConns:        256,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     90 * time.Second,
		TLSHandshakeTimeout: 10 * time.Second,
		// Without pings, every retry would reuse a connection that died silently.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 20 * time.Second},
	}
	if goos != "js" { // There, net/http uses fetch only if the transport has no dialer.
		transport.DialContext = (&net.Dialer{Timeout: 30 * time.Second}).DialContext
	}
	return transport
}

const modulePath = "github.com/ptaas/ptaas"

var userAgent = sync.OnceValue(func() string {
	info, _ := debug.ReadBuildInfo()
	return "ptaas-go/" + moduleVersion(info)
})

func moduleVersion(info *debug.BuildInfo) string {
	if info == nil {
		return "devel"
	}
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if m.Path != modulePath {
			continue
		}
		if m.Replace != nil {
			m = m.Replace
		}
		if m.Version != "" && m.Version != "(devel)" {
			return m.Version
		}
	}
	return "devel"
}
