package pgtest

import (
	"bytes"
	"context"
	"net"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
)

// network stands between a pool and the server, on loopback, and can fail.
type network struct {
	down   atomic.Bool // it drops every connection
	silent atomic.Bool // it holds back what any connection sends
	slow   atomic.Bool // the server's bytes trickle in
	hangUp atomic.Bool // it closes the client's side of a connection whose request is held back

	mu       sync.Mutex
	links    []*link
	holdNext []byte // the next request that has these bytes is held back
	cutNext  []byte // the connection drops in place of the response to the next request that has these bytes
	sent     bytes.Buffer

	// release lets what was held back arrive late.
	released context.Context
	release  func()
	passing  sync.WaitGroup // the connections that were held back, until the server has closed them
}

type link struct{ isSilent, isCut atomic.Bool }

// behindNetwork returns the database at an address that leads through a new network.
func (d database) behindNetwork() (database, *network) {
	listener, err := new(net.ListenConfig).Listen(d.t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(d.t, err)
	d.t.Cleanup(func() { _ = listener.Close() })
	n, server := new(network), d.url.Host
	n.released, n.release = context.WithCancel(d.t.Context())
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go n.connect(client, server)
		}
	}()
	d.url.Host = listener.Addr().String()
	return d, n
}

// silenceOpenConnections leaves new ones working.
func (n *network) silenceOpenConnections() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range n.links {
		l.isSilent.Store(true)
	}
}

func (n *network) hold(requestWith string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.holdNext = []byte(requestWith)
}

func (n *network) loseResponse(toRequestWith string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cutNext = []byte(toRequestWith)
}

func (n *network) countSent(text string) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return bytes.Count(n.sent.Bytes(), []byte(text))
}

func (n *network) findSent(pattern *regexp.Regexp) []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return pattern.FindAllString(n.sent.String(), -1)
}

func (n *network) forgetSent() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sent.Reset()
}

func (n *network) connect(client net.Conn, address string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
	if err != nil {
		return
	}
	l, serverDone := new(link), make(chan struct{})
	n.mu.Lock()
	n.links = append(n.links, l)
	n.mu.Unlock()
	go func() {
		defer close(serverDone)
		defer client.Close()
		forward(server, client, func([]byte) bool {
			if n.slow.Load() {
				<-time.After(100 * time.Millisecond)
			}
			return !l.isCut.Load()
		})
	}()
	var isHeld bool
	forward(client, server, func(request []byte) bool {
		if isHeld = n.note(l, request); isHeld && n.hangUp.Load() {
			_ = client.Close()
		}
		if isHeld || l.isSilent.Load() || n.silent.Load() {
			<-n.released.Done()
		}
		if isHeld {
			_, _ = server.Write(request)
		}
		return !n.down.Load() && !isHeld
	})
	_ = server.(*net.TCPConn).CloseWrite()
	<-serverDone
	if _ = server.Close(); isHeld {
		n.passing.Done()
	}
}

// note records a request, and reports whether it is the one to hold back.
func (n *network) note(l *link, request []byte) (hold bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sent.Write(request)
	if n.cutNext != nil && bytes.Contains(request, n.cutNext) {
		n.cutNext = nil
		l.isCut.Store(true)
	}
	if hold = n.holdNext != nil && bytes.Contains(request, n.holdNext); hold {
		n.holdNext = nil
		n.passing.Add(1)
	}
	return hold
}

// forward copies until either side fails, or allow returns false.
func forward(from, to net.Conn, allow func([]byte) bool) {
	for buffer := make([]byte, 32<<10); ; {
		size, err := from.Read(buffer)
		if err != nil || !allow(buffer[:size]) {
			return
		}
		if _, err := to.Write(buffer[:size]); err != nil {
			return
		}
	}
}
