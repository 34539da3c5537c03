package watch

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"github.com/ptaas/ptaas"
)

// Option configures a [Watcher].
type Option func(*config)

const defaultInterval = 5 * time.Minute

type config struct {
	orgs                    func(*ptaas.Org) bool
	interval, fullPassEvery time.Duration
	handlerTimeout          time.Duration
	concurrentOrgs          int
	sources                 [len(refusedKeys)]bool
	massDeletions           bool
	logger                  *slog.Logger // nil unless the user gave one
	onError                 func(error)
}

// WithOrgs watches only the organizations for which include returns true. By default, it is
// every one that the API token sees.
func WithOrgs(include func(*ptaas.Org) bool) Option { return func(c *config) { c.orgs = include } }

// WithEngagementFindings also watches the findings of code reviews and risk assessments. They have no
// updated_at, so each pass reads their whole list. If an organization can no longer read it, its
// findings of that kind are hidden, and [Watcher.CheckHealth] says so. Taking the option away deletes none.
func WithEngagementFindings() Option { return func(c *config) { c.sources[SourceEngagement] = true } }

// WithDASTFindings also watches the scanner's findings, in the manner of [WithEngagementFindings]. A scan
// that only finds the same flaw again is no change.
func WithDASTFindings() Option { return func(c *config) { c.sources[SourceDAST] = true } }

// WithInterval sets how long [Watcher.Run] waits between two passes over an organization. The
// default is 5 minutes. A longer interval does not delay retries: while something is failing, the default
// applies. With an interval under a minute, Run no longer paces its requests.
func WithInterval(interval time.Duration) Option { return func(c *config) { c.interval = interval } }

// WithFullPassEvery sets how often an audit reads every finding, by the service's clock. The
// default is 24 hours. [Watcher.Sync] audits after 90% of the period, so that a nightly job which
// starts a little early still audits every night.
func WithFullPassEvery(period time.Duration) Option {
	return func(c *config) { c.fullPassEvery = period }
}

// WithHandlerTimeout ends the context of each call of the handler after timeout. The default is
// 10 minutes. A handler that ignores its context blocks other changes, and [Watcher.CheckHealth] says so.
func WithHandlerTimeout(timeout time.Duration) Option {
	return func(c *config) { c.handlerTimeout = timeout }
}

// WithConcurrentOrgs lets the handler be called for up to n organizations at once, so that one
// customer's tracker cannot hold up another's. The changes of one organization still come one at a time,
// and in order. The default is 1. Above 1, the error handler may run beside the handler. At most 16
// organizations have a pass at once, so a higher n acts as 16.
func WithConcurrentOrgs(n int) Option { return func(c *config) { c.concurrentOrgs = n } }

// WithMassDeletions delivers deletions however many they are. See [ErrMassDeletion].
func WithMassDeletions() Option { return func(c *config) { c.massDeletions = true } }

// WithLogger sets where the errors of [Watcher.Run] go, and warnings of findings and lists that cannot be
// read. The default is [slog.Default], which gets no errors if there is an error handler. A healthy watcher
// logs nothing. To silence one, pass slog.New(slog.DiscardHandler).
func WithLogger(logger *slog.Logger) Option { return func(c *config) { c.logger = logger } }

// WithErrorHandler passes the errors of each pass of [Watcher.Run] to handle, joined. Its calls
// never overlap each other or, unless you use [WithConcurrentOrgs], a call of the handler. So it must
// not block. The errors that come while it waits are joined too.
func WithErrorHandler(handle func(error)) Option { return func(c *config) { c.onError = handle } }

func newConfig(opts []Option) (config, error) {
	c := config{interval: defaultInterval, fullPassEvery: 24 * time.Hour, handlerTimeout: 10 * time.Minute, concurrentOrgs: 1}
	c.sources[SourcePentest] = true
	for _, opt := range opts {
		if opt != nil {
			opt(&c)
		}
	}
	switch {
	case c.interval <= 0:
		return c, errors.New("WithInterval: must be positive")
	case c.handlerTimeout <= 0:
		return c, errors.New("WithHandlerTimeout: must be positive")
	case c.fullPassEvery <= 0:
		return c, errors.New("WithFullPassEvery: must be positive")
	case c.concurrentOrgs < 1:
		return c, errors.New("WithConcurrentOrgs: must be at least 1")
	}
	return c, nil
}

func (c *config) log() *slog.Logger { return cmp.Or(c.logger, slog.Default()) }

func (c *config) includes(org *ptaas.Org) bool { return c.orgs == nil || c.orgs(org) }

// retryInterval is the interval that applies after a failure. A user who relies on webhooks may set a very long
// interval, and should not have to wait that long for a retry.
func (c *config) retryInterval() time.Duration { return min(c.interval, defaultInterval) }

// watches reports whether the options include the findings of a source.
func (c *config) watches(source Source) bool {
	return source >= 0 && int(source) < len(c.sources) && c.sources[source]
}
