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

// WithExtraSecrets makes the handler accept additional secrets. Use it to rotate a secret: add the new secret here,
// update the webhook, and then remove the old secret.
func WithExtraSecrets[S ~string](secrets ...S) Option {
	return func(c *config) {
		for _, secret := range secrets {
			c.secrets = append(c.secrets, string(secret))
		}
	}
}

// WithInsecureNoSecret allows the secret to be empty. If the secret is empty and there are no extra secrets, anyone who
// can reach the handler can forge events.
func WithInsecureNoSecret() Option {
	return func(c *config) { c.noSecret = true }
}

// WithMaxBodyBytes limits the size of a delivery's body. The default is 1 MiB.
func WithMaxBodyBytes(limit int64) Option {
	return func(c *config) { c.maxBody = limit }
}

// WithTimeout sets the timeout of the context that your handler receives. The default is 5 minutes.
func WithTimeout(timeout time.Duration) Option {
	return func(c *config) { c.timeout = timeout }
}

// WithLogger sets the logger, which receives the reason for every delivery that is not accepted.
//
// Without this option, only some problems are logged, to [slog.Default]: your handler's errors and panics, dropped
// events, and deliveries that have the right secret but cannot be read. To silence those too, pass
// slog.New(slog.DiscardHandler).
func WithLogger(logger *slog.Logger) Option {
	return func(c *config) { c.logger = logger }
}

// digests returns a hash of each secret, so that the comparison does not reveal a secret's length. Whitespace around a
// secret is removed, because HTTP removes it from a header.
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
