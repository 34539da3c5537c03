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
	sources                 [len(massDeletionKeys)]bool
	massDeletions           bool
	logger                  *slog.Logger // nil unless WithLogger set it
	onError                 func(error)
}

// WithOrgs watches only the organizations for which include returns true. By default, the watcher watches every
// organization that the API token can see.
func WithOrgs(include func(*ptaas.Org) bool) Option { return func(c *config) { c.orgs = include } }

// WithEngagementFindings also watches the findings of engagements, which are code reviews and risk assessments. These
// findings have no updated_at, so each pass reads the whole list.
//
// If the token loses access to an organization's list, its engagement findings become hidden: their tickets are no
// longer updated, and [Watcher.CheckHealth] reports the problem. Removing this option later does not cause any finding
// to be delivered as deleted.
func WithEngagementFindings() Option { return func(c *config) { c.sources[SourceEngagement] = true } }

// WithDASTFindings also watches the findings of the DAST scanner. It works the same way as [WithEngagementFindings]. A
// scan that only finds the same flaw again does not count as a change.
func WithDASTFindings() Option { return func(c *config) { c.sources[SourceDAST] = true } }

// WithInterval sets how long [Watcher.Run] waits between two passes over an organization. The default is 5 minutes.
//
// A longer interval does not delay retries, because Run uses the default interval while something is failing. An
// interval of less than a minute turns off the throttling of idle passes that [Watcher.Run] describes.
func WithInterval(interval time.Duration) Option { return func(c *config) { c.interval = interval } }

// WithFullPassEvery sets how often the watcher runs an audit, which reads every pentest finding to detect deletions and
// other changes that updated_at does not show. The default is 24 hours, measured by the service's clock.
//
// [Watcher.Sync] runs the audit once 90% of the period has passed, so that a nightly job that starts a little early
// still audits every night.
func WithFullPassEvery(period time.Duration) Option {
	return func(c *config) { c.fullPassEvery = period }
}

// WithHandlerTimeout sets how long a call of the handler may run before its context is canceled. The default is 10
// minutes. A handler that ignores its context blocks other changes, and [Watcher.CheckHealth] reports that.
func WithHandlerTimeout(timeout time.Duration) Option {
	return func(c *config) { c.handlerTimeout = timeout }
}

// WithConcurrentOrgs lets the watcher call the handler for up to n organizations at once, so that one customer's slow
// tracker cannot hold up the other customers. The changes of each organization are still delivered one at a time, in
// order.
//
// The default is 1. If n is greater than 1, the error handler may run at the same time as the handler. The watcher runs
// at most 16 passes at once, so a value above 16 has the same effect as 16.
func WithConcurrentOrgs(n int) Option { return func(c *config) { c.concurrentOrgs = n } }

// WithMassDeletions turns off the safety check that [ErrMassDeletion] describes, so that deletions are delivered no
// matter how many there are.
func WithMassDeletions() Option { return func(c *config) { c.massDeletions = true } }

// WithLogger sets the logger for the errors of [Watcher.Run], and for warnings about findings and lists that cannot be
// read. A healthy watcher logs nothing. To silence a watcher completely, pass slog.New(slog.DiscardHandler).
//
// Without this option, warnings go to [slog.Default]. Errors go there too, unless you use [WithErrorHandler].
func WithLogger(logger *slog.Logger) Option { return func(c *config) { c.logger = logger } }

// WithErrorHandler sets the error handler: a callback that [Watcher.Run] calls with the errors of each pass, joined
// into one error. Errors that occur while a call is waiting for its turn are joined into that call.
//
// Calls of the error handler never overlap each other. Unless you use [WithConcurrentOrgs], they never overlap a call
// of the change handler either. So the error handler must not block, or it holds up those calls.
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
		return c, errors.New("WithInterval: the interval must be positive")
	case c.handlerTimeout <= 0:
		return c, errors.New("WithHandlerTimeout: the timeout must be positive")
	case c.fullPassEvery <= 0:
		return c, errors.New("WithFullPassEvery: the period must be positive")
	case c.concurrentOrgs < 1:
		return c, errors.New("WithConcurrentOrgs: the number of organizations must be at least 1")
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
