package webhook

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/ptaas/ptaas/internal/settings"
)

// Option configures a handler.
type Option func(*config)

type config struct {
	secrets  []string
	noSecret bool
	maxBody  int64
	logger   *slog.Logger
	timeout  time.Duration
}

// WithExtraSecrets accepts more secrets, as during a rotation: add the new one here,
// update the webhook, and then drop the old one.
func WithExtraSecrets[S ~string](secrets ...S) Option {
	return func(c *config) {
		for _, secret := range secrets {
			c.secrets = append(c.secrets, string(secret))
		}
	}
}

// WithInsecureNoSecret allows the secret to be empty. If it is, and there is no extra
// one, anyone who can reach the handler can forge events.
func WithInsecureNoSecret() Option {
	return func(c *config) { c.noSecret = true }
}

// WithMaxBodyBytes caps a delivery. The default is 1 MiB.
func WithMaxBodyBytes(limit int64) Option {
	return func(c *config) { c.maxBody = limit }
}

// WithTimeout ends the context of the handler after timeout. The default is 5 minutes.
func WithTimeout(timeout time.Duration) Option {
	return func(c *config) { c.timeout = timeout }
}

// WithLogger logs why any delivery was not accepted. Without it, [slog.Default] gets the handler's errors
// and panics, the events that were dropped, and any delivery that has the right secret and cannot be read. To silence those, pass
// slog.New(slog.DiscardHandler).
func WithLogger(logger *slog.Logger) Option {
	return func(c *config) { c.logger = logger }
}

// digests returns a hash of each secret, so that comparing reveals no length. Space
// around a secret is dropped, as HTTP drops it from a header.
func (c *config) digests() ([][sha256.Size]byte, error) {
	var digests [][sha256.Size]byte
	for i, secret := range c.secrets {
		secret = settings.TrimSecret(secret)
		switch {
		case settings.IsMask(secret):
			return nil, fmt.Errorf("a secret %w", settings.ErrMask)
		case secret != "":
			digests = append(digests, sha256.Sum256([]byte(secret)))
		case i > 0:
			return nil, errors.New("WithExtraSecrets: a secret is empty")
		case !c.noSecret:
			return nil, errors.New("the secret is empty: set one, or use WithInsecureNoSecret")
		}
	}
	return digests, nil
}
