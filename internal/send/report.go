package send

import (
	"log/slog"
	"time"

	"github.com/ptaas/ptaas/internal/settings"
)

func (c *call) logLastAttempt() { c.log(slog.LevelDebug, "ptaas: request") }

// logRetry logs an attempt that will be retried. The logged wait is the backoff or, if there is no backoff, the
// expected wait for the rate limit.
func (c *call) logRetry(backoff time.Duration) {
	wait := backoff
	if wait == 0 {
		wait = c.ticket.ExpectedWait()
	}
	c.log(slog.LevelWarn, "ptaas: retrying request", slog.Duration("wait", wait))
}

// log logs the attempt that has just ended. It does not log the request's query, headers or body.
func (c *call) log(level slog.Level, message string, more ...slog.Attr) {
	if !c.cfg.Logger.Enabled(c.ctx, level) {
		return
	}
	attrs := []slog.Attr{
		slog.String("method", c.job.Method),
		slog.String("path", c.job.Name),
		slog.Int("attempt", c.res.Attempts),
		slog.Duration("took", c.last.took),
	}
	if c.last.status != 0 {
		attrs = append(attrs, slog.Int("status", c.last.status), slog.String("request_id", c.res.RequestID()))
	}
	if c.res.Err != nil {
		attrs = append(attrs, slog.String("error", c.res.Redact(c.res.Err.Error())))
	}
	c.cfg.Logger.LogAttrs(c.ctx, level, message, append(attrs, more...)...)
}

// observe reports an attempt to the user's observer.
func (c *call) observe(a *attempt) {
	if c.cfg.Observer == nil {
		return
	}
	c.cfg.Observer(c.ctx, settings.Attempt{
		Method:     c.job.Method,
		Route:      c.job.Route,
		Number:     c.res.Attempts,
		StatusCode: a.status,
		Err:        c.res.Err,
		Duration:   a.took,
		Waited:     a.waited,
		Remaining:  a.remaining,
	})
}
