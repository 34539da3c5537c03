package watch_test

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ptaas/ptaas/internal/wiretest"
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
			want:    `^[^\n]*level=WARN[^\n]*no longer visible[^\n]*org=a findings=30$`,
		},
		"when a list is lost": {trouble: func(s *service) { s.fail(scanner, 403, ownError) }, want: `level=WARN.*org=a findings=2\n`},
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
