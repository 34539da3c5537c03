package systemtest

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func TestAResponsePastTheCapIsRefused(t *testing.T) {
	t.Parallel()
	const limit = 1 << 20
	const drained = 256 << 10 // From Go 1.27, the transport reads this much more after Close.
	var bomb bytes.Buffer
	zw := gzip.NewWriter(&bomb)
	_, _ = zw.Write(bytes.Repeat([]byte(" "), 4*limit))
	require.NoError(t, zw.Close())

	endless := func(status int, sent *atomic.Int64) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			for chunk := bytes.Repeat([]byte(" "), 4096); wiretest.ErrOf(w.Write(chunk)) == nil; {
				sent.Add(4096)
			}
		}
	}
	var sent atomic.Int64
	for name, answer := range map[string]http.HandlerFunc{
		"that never ends":     endless(200, &sent),
		"that says so":        wiretest.Reply(200, "", "Content-Length", "99999999999"),
		"that unzips past it": wiretest.Reply(200, bomb.String(), "Content-Encoding", "gzip"),
	} {
		wiretest.Bubble(t, name, func(t *testing.T) {
			srv := wiretest.New(t, answer)
			_, err := srv.Client(ptaas.WithMaxResponseBytes(limit)).Findings.List(&ptaas.FindingListOptions{PageSize: 1000}).Collect(t.Context())
			require.ErrorContains(t, err, "over 1048576 bytes (WithMaxResponseBytes)")
			assert.Len(t, srv.Lines(), 1)
			assert.Less(t, sent.Load(), int64(limit+limit/8+drained))
		})
	}
	wiretest.Bubble(t, "an error body is cut off sooner", func(t *testing.T) {
		var sent atomic.Int64
		require.ErrorIs(t, wiretest.ErrOf(wiretest.New(t, endless(404, &sent)).Client().Assets.Get(t.Context(), "as_1")), ptaas.ErrNotFound)
		assert.Less(t, sent.Load(), int64(128<<10+drained))
	})
	wiretest.Bubble(t, "one at the cap is read", func(t *testing.T) {
		client := wiretest.New(t, wiretest.Reply(200, wiretest.AssetResponse)).Client(ptaas.WithMaxResponseBytes(int64(len(wiretest.AssetResponse))))
		require.NoError(t, wiretest.ErrOf(client.Assets.Get(t.Context(), "as_1")))
	})
}

func TestADrippingResponseTimesOut(t *testing.T) {
	t.Parallel()
	wiretest.Bubble(t, "in one attempt", func(t *testing.T) {
		_, took, err := timedGet(t.Context(), wiretest.New(t, wiretest.NeverEndingBody(7*time.Second)).Client(wiretest.NoRetries))
		require.ErrorContains(t, err, "no complete response within 1m0s (WithTimeout)")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, time.Minute, took)
	})
	wiretest.Bubble(t, "and over all", func(t *testing.T) {
		_, took, err := timedGet(t.Context(), wiretest.New(t, wiretest.NeverEndingBody(7*time.Second)).Client())
		require.ErrorContains(t, err, "MaxElapsed")
		assert.Equal(t, 3*time.Minute, took)
	})
}

func TestAbsurdNestingIsRefused(t *testing.T) {
	t.Parallel()
	deep := `{"id":"1","x":` + strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000) + `}`
	srv := wiretest.New(t, wiretest.Reply(200, wiretest.PageOf("", deep)), wiretest.Reply(200, `{"resource":`+deep+`}`), wiretest.Reply(400, deep))
	require.ErrorContains(t, wiretest.ErrOf(srv.Client().Findings.List(nil).Collect(t.Context())), "nested too deep")
	require.ErrorContains(t, wiretest.ErrOf(srv.Client().Findings.Get(t.Context(), "1", nil)), "nested too deep")
	require.ErrorIs(t, wiretest.ErrOf(srv.Client().Findings.Get(t.Context(), "1", nil)), ptaas.ErrBadRequest)
	assert.Len(t, srv.Lines(), 3)
}

func TestAPageOfTooManyItemsIsRefused(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Reply(200, `{"data":[`+strings.Repeat(`{"resource":{}},`, 100_000)+`0]}`))
	require.ErrorContains(t, wiretest.ErrOf(srv.Client().Orgs.List(nil).Page(t.Context())), "more than 100000 items")
}

func TestASwitchOfProtocolsIsAnError(t *testing.T) {
	t.Parallel()
	wiretest.Bubble(t, "and no wait", func(t *testing.T) {
		srv := wiretest.New(t, func(w http.ResponseWriter, _ *http.Request) {
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				defer conn.Close()
				_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
				_, _ = io.Copy(io.Discard, conn)
			}
		})
		require.ErrorContains(t, wiretest.ErrOf(srv.Client().Assets.Get(t.Context(), "as_1")), "101 Switching Protocols")
	})
}
