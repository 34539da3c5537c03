package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ptaas/ptaas"
)

const day = 24 * time.Hour

// parseSLA reads a list such as "critical=7d,high=30d".
func parseSLA(text string) (map[ptaas.Severity]time.Duration, error) {
	allowed := map[ptaas.Severity]time.Duration{}
	for pair := range strings.SplitSeq(strings.TrimRight(text, ", "), ",") {
		name, value, _ := strings.Cut(pair, "=")
		severity, err := ptaas.ParseSeverity(name)
		if err != nil {
			return nil, err
		}
		if _, twice := allowed[severity]; twice {
			return nil, fmt.Errorf("%s is given twice", severity)
		}
		allowed[severity], err = parseTime(strings.ToLower(strings.TrimSpace(value)))
		if err != nil {
			return nil, fmt.Errorf("%s: %q is not a duration such as 7d or 12h", severity, value)
		}
	}
	return allowed, nil
}

// parseTime parses a whole number of days or hours. It does not accept "m", which could mean minutes or months.
func parseTime(text string) (time.Duration, error) {
	for suffix, unit := range map[string]time.Duration{"d": day, "h": time.Hour} {
		if number, ok := strings.CutSuffix(text, suffix); ok {
			n, err := strconv.ParseUint(strings.TrimSpace(number), 10, 16)
			return time.Duration(n) * unit, err
		}
	}
	return 0, errors.New("no unit")
}
