package send

import (
	"context"
	"log/slog"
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
		attrs = append(attrs, slog.Duration("wait", c.wait))
	}
	c.cfg.Logger.LogAttrs(ctx, level, message, attrs...)
}
