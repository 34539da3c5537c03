package watch_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/watch"
)

func TestTheDefaultLog(t *testing.T) {
	revokeToken := func(s *service) { s.fail("", 401, ownError) }
	for name, tt := range map[string]struct {
		option  watch.Option
		trouble func(*service)
		want    string
	}{
		"of a healthy watcher":  {trouble: func(s *service) { s.remove("a", "a-0") }, want: `^$`},
		"with a revoked token":  {trouble: revokeToken, want: `level=ERROR.*401 Unauthorized`},
		"with an error handler": {option: watch.WithErrorHandler(func(error) {}), trouble: revokeToken, want: `^$`},
		"that is silenced":      {option: watch.WithLogger(slog.New(slog.DiscardHandler)), trouble: revokeToken, want: `^$`},
		"when a pentest is lost": {
			trouble: func(s *service) { s.locked(func() { delete(s.org("a").pentests, "pt_1") }) },
			want:    `^[^\n]*level=WARN[^\n]*no longer visible[^\n]*org=a findings=30 roots="\[a-0 a-1 [^\n]*$`,
		},
		"while the assets may not be listed": {
			trouble: func(s *service) {
				s.fail("/assets", 403, ownError)
				for range 3 {
					s.put("a", row{id: "edited"})
					wait(2 * time.Hour)
				}
			},
			want: `^[^\n]*level=WARN[^\n]*some or all of the assets cannot be read[^\n]*$`,
		},
		"when a list is lost": {trouble: func(s *service) { s.fail(scanner, 403, ownError) }, want: `level=WARN.*org=a findings=2 roots="\[d-0 d-1]"\n`},
	} {
		t.Run(name, func(t *testing.T) {
			logged := wiretest.DefaultLog(t)
			synctest.Test(t, func(t *testing.T) {
				s := newService(t)
				s.seed("a", 30)
				s.seedOthers("a", scanner, "d", 2)
				s.run(watch.WithEngagementFindings(), watch.WithDASTFindings(), watch.WithInterval(time.Hour), tt.option)
				wait(time.Minute)
				tt.trouble(s)
				wait(3 * day)
			})
			assert.Regexp(t, tt.want, strings.TrimSpace(logged()))
		})
	}
}

func TestAnErrorMatchesTheCauseOfItsContext(t *testing.T) {
	t.Parallel()
	for name, call := range map[string]func(*watch.Watcher, context.Context) error{
		"Sync": (*watch.Watcher).Sync, "Run": (*watch.Watcher).Run, "Resend": (*watch.Watcher).Resend,
		"SetState": func(w *watch.Watcher, ctx context.Context) error { return w.SetState(ctx, "a", "a-0", "check_fix") },
	} {
		scenario(t, name, func(t *testing.T, s *service) {
			s.seed("a", 1)
			_, unlock, err := s.store.(watch.Locker).Lock(t.Context(), "a")
			require.NoError(t, err)
			defer unlock()
			ctx, cancel := context.WithCancelCause(t.Context())
			time.AfterFunc(time.Second, func() { cancel(errInjected) })
			err = call(s.watcher(), ctx)
			require.ErrorIs(t, err, errInjected)
			require.ErrorIs(t, err, context.Canceled)
		})
	}
}
