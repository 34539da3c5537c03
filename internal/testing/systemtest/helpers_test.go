package systemtest

import (
	"flag"
	"net/http"
	"os"
	"runtime/debug"
	"testing"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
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
	serve             = wiretest.New
	bubble            = wiretest.Bubble
	reply             = wiretest.Reply
	cutShort          = wiretest.Cut
	dropConnection    = wiretest.Drop
	hang              = wiretest.Hang
	neverEndingBody   = wiretest.NeverEndingBody
	pageOf            = wiretest.PageOf
	attachmentCreated = wiretest.Attached
	assetParams       = wiretest.AssetParams
	assetResponse     = wiretest.AssetResponse
	pentestParams     = wiretest.PentestParams
	webhookParams     = wiretest.WebhookParams
	walkIDs           = wiretest.WalkIDs
	instant           = wiretest.Instant
	noRetries         = wiretest.NoRetries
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
