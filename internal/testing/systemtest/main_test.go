package systemtest

import (
	"flag"
	"os"
	"runtime/debug"
	"testing"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line can override: the same cases on every run.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	if flag.Parse(); flag.Lookup("test.bench").Value.String() == "" {
		debug.SetGCPercent(800) // The tests make much short-lived garbage. Benchmarks keep the default.
	}
	os.Exit(m.Run())
}
