package systemtest

import (
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/pipenet"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	v1 "github.com/ptaas/ptaas/v1"
)

// resetStreams speaks just enough HTTP/2 to answer each request with RST_STREAM and
// PROTOCOL_ERROR, which net/http takes as leave to send it again.
func resetStreams(conn net.Conn, requests *atomic.Int32) {
	defer conn.Close()
	const headers, reset, settings, protocolError = 1, 3, 4, 1
	frames := make(chan []byte, 100) // A pipe has no buffer, and both ends write at once.
	defer close(frames)
	go func() {
		for frame := range frames {
			_, _ = conn.Write(frame)
		}
	}()
	frames <- []byte{0, 0, 0, settings, 0, 0, 0, 0, 0}
	for skip := int64(len("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")); ; {
		var h [9]byte
		if wiretest.ErrOf(io.CopyN(io.Discard, conn, skip)) != nil || wiretest.ErrOf(io.ReadFull(conn, h[:])) != nil {
			return
		}
		skip = int64(h[0])<<16 | int64(h[1])<<8 | int64(h[2])
		if h[3] == headers {
			if requests.Add(1) > 3 {
				return // Or net/http would go on for ever.
			}
			frames <- []byte{0, 0, 4, reset, 0, h[5], h[6], h[7], h[8], 0, 0, 0, protocolError}
		}
	}
}

func TestHTTP2NeverResendsARefresh(t *testing.T) {
	t.Parallel()
	wiretest.Bubble(t, "after a reset", func(t *testing.T) {
		var requests atomic.Int32
		listener := pipenet.Listen()
		defer listener.Close()
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				go resetStreams(conn, &requests)
			}
		}()
		transport := listener.Transport()
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetUnencryptedHTTP2(true)
		defer transport.CloseIdleConnections()
		client, err := v1.NewClient(ptaas.WithToken("t"), ptaas.WithBaseURL("http://localhost"), ptaas.WithHTTPClient(&http.Client{Transport: transport}))
		require.NoError(t, err)

		_, err = client.Tokens.Refresh(t.Context(), "api_1")

		require.ErrorIs(t, err, ptaas.ErrMaybeApplied)
		synctest.Wait()
		assert.Equal(t, int32(1), requests.Load())
	})
}
