package send

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func FuzzRetryAfter(f *testing.F) {
	for _, seed := range []string{"120", "0.5", "-1", "9223372037", "1e400", "Fri, 31 Dec 9999 23:59:59 GMT"} {
		f.Add(seed, "Mon, 01 Jan 0001 00:00:00 GMT")
	}
	f.Fuzz(func(t *testing.T, value, date string) {
		wait := retryAfter(http.Header{"Retry-After": {value}, "Date": {date}}, time.Unix(0, 0))
		assert.GreaterOrEqual(t, wait, time.Duration(0))
		if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
			assert.InDelta(t, float64(seconds), wait.Seconds(), 0.001)
		}
	})
}
