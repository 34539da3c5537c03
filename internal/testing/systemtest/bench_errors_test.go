package systemtest

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

// allocatedByGet returns how many bytes a Get allocates, whose response has no Content-Length and is an error.
func allocatedByGet(b *testing.B, status int, body io.Reader) float64 {
	b.Helper()
	transport := wiretest.Transport(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: status, ContentLength: -1, Body: io.NopCloser(body)}, nil
	})
	client, err := ptaas.NewClient((&wiretest.Server{HTTP: &http.Client{Transport: transport}}).Options()...)
	require.NoError(b, err)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err = client.Assets.Get(b.Context(), "as_1")
	runtime.ReadMemStats(&after)
	require.Error(b, err)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

// refusalOfOneField has one field with a long name and many texts. It takes 8 bytes for each text.
func refusalOfOneField(texts int) string {
	return fmt.Sprintf(`{"errors":{%q:[%s"x"]}}`, strings.Repeat("n", 4*texts), strings.Repeat(`"x",`, texts-1))
}

func TestTheMessageOfARefusalIsNoLongerThanItsBody(t *testing.T) {
	t.Parallel()
	body := refusalOfOneField(5000)
	message, _ := decode.Problem([]byte(body), true)
	assert.Contains(t, message, "n: x")
	assert.Less(t, len(message), len(body))
}

// BenchmarkBadResponse422 compares a body of 40 KB with one a tenth as long.
func BenchmarkBadResponse422(b *testing.B) {
	b.ReportAllocs()
	var small, large float64
	for b.Loop() {
		small += allocatedByGet(b, 422, strings.NewReader(refusalOfOneField(500)))
		large += allocatedByGet(b, 422, strings.NewReader(refusalOfOneField(5000)))
	}
	b.ReportMetric(large/float64(b.N)/1e6, "MB")
	b.ReportMetric(large/small, "x-tenth-bytes")
}

// endless is a body that never ends.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func BenchmarkBadResponseOverTheLimit(b *testing.B) {
	b.ReportAllocs()
	var allocated float64
	for b.Loop() {
		allocated += allocatedByGet(b, 200, endless{})
	}
	b.ReportMetric(allocated/float64(b.N)/(256<<20), "x-limit")
}
