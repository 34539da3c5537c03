package send

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhichFailuresAreTemporary(t *testing.T) {
	t.Parallel()
	for cause, want := range map[error]bool{
		errors.New("connection reset"):      true,
		&tls.CertificateVerificationError{}: false,
		http.ErrSchemeMismatch:              false,
		finalError{errors.New("no token")}:  false,
	} {
		assert.Equal(t, want, isTemporary(0, &url.Error{Err: cause}), "%T", cause)
	}
}

func TestAnUploadThatWasCountedAsUnsentNeverEnds(t *testing.T) {
	t.Parallel()
	upload, half := &uploadReader{r: strings.NewReader("abcd"), left: 4}, make([]byte, 2)
	_, err := upload.Read(half)
	require.NoError(t, err)
	unsent, _ := upload.stop()
	assert.Equal(t, int64(2), unsent)
	n, err := upload.Read(half)
	assert.Zero(t, n)
	require.ErrorIs(t, err, context.Canceled)
}

func TestAKeyExpiresWhileTheMachineIsSuspended(t *testing.T) {
	t.Parallel()
	now := time.Now() // A suspension moves the wall clock, and not the monotonic one.
	c := &call{job: &Job{Key: "k"}, res: Result{Arrivals: 1}, start: now, wallStart: now.Round(0).Add(-time.Hour)}
	assert.Negative(t, c.keyLifeLeft())
}
