package send

import (
	"context"
	"log/slog"
	"time"

	"github.com/ptaas/ptaas/internal/settings"
)

// log reports an attempt. It names no query, header or body.
func (c *call) log(ctx context.Context, a *attemptState, again bool) {
	level, message := slog.LevelDebug, "ptaas: request"
	if again {
		level, message = slog.LevelWarn, "ptaas: retrying request"
	}
	if !c.cfg.Logger.Enabled(ctx, level) {
		return
	}
	attrs := []slog.Attr{
		slog.String("method", c.req.Method),
		slog.String("path", c.req.Name),
		slog.Int("attempt", c.res.Attempts),
		slog.Duration("took", c.elapsed()-a.began),
	}
	if a.status != 0 {
		attrs = append(attrs, slog.Int("status", a.status), slog.String("request_id", c.res.RequestID()))
	}
	if c.res.Err != nil {
		attrs = append(attrs, slog.String("error", c.res.Redact(c.res.Err.Error())))
	}
	if again {
		attrs = append(attrs, slog.Duration("wait", c.expectedWait()))
	}
	c.cfg.Logger.LogAttrs(ctx, level, message, attrs...)
}

// expectedWait returns about how long it is until the next attempt.
func (c *call) expectedWait() time.Duration {
	if c.wait > 0 {
		return c.wait
	}
	return c.queue.expectedWait(&c.ticket)
}

// observe tells the user's observer of an attempt.
func (c *call) observe(ctx context.Context, a *attemptState, turn *turn) {
	if c.cfg.Observer == nil {
		return
	}
	c.cfg.Observer(ctx, settings.Attempt{
		Method:     c.req.Method,
		Route:      c.req.Route,
		Number:     c.res.Attempts,
		StatusCode: a.status,
		Err:        c.res.Err,
		Duration:   c.elapsed() - a.began,
		Waited:     turn.waited,
		Remaining:  turn.remaining,
	})
}
