package wiretest

import (
	"log"
	"log/slog"
	"strings"
	"sync"
	"testing"
)

// DefaultLog replaces [slog.Default] until the test ends. The function that it returns reports what has been logged so
// far. The test must not be parallel.
func DefaultLog(t *testing.T) (logged func() string) {
	t.Helper()
	logger, output, flags := slog.Default(), log.Writer(), log.Flags()
	t.Cleanup(func() {
		slog.SetDefault(logger)
		log.SetOutput(output) // SetDefault has redirected package log too.
		log.SetFlags(flags)
	})
	text := new(lockedText)
	slog.SetDefault(slog.New(slog.NewTextHandler(text, nil)))
	return text.String
}

type lockedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *lockedText) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
