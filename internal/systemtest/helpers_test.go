package systemtest

import (
	"flag"
	"net/http"
	"os"
	"runtime/debug"
	"testing"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/wiretest"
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

// Short names for what nearly every test uses.
var (
	serve, bubble                = wiretest.New, wiretest.Bubble
	reply, cut, drop, hang, drip = wiretest.Reply, wiretest.Cut, wiretest.Drop, wiretest.Hang, wiretest.Drip
	pageOf, attached             = wiretest.PageOf, wiretest.Attached
	shop, shopJSON, brief, hook  = wiretest.Shop, wiretest.ShopJSON, wiretest.Brief, wiretest.Hook
	walkIDs, instant, once       = wiretest.WalkIDs, wiretest.Instant, wiretest.Once
)

type (
	script  = []http.HandlerFunc
	options = []ptaas.Option
)

// changed returns a copy of v after edit.
func changed[T any](v T, edit func(*T)) T {
	edit(&v)
	return v
}

// errOf drops a call's value.
func errOf[T any](_ T, err error) error { return err }
