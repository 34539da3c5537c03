package ptaas_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/wiretest"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line can override: the same cases on every run.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

var (
	serve = wiretest.New
	reply = wiretest.Reply
	cut   = wiretest.Cut
	drop  = wiretest.Drop
	hang  = wiretest.Hang
)

type script = []http.HandlerFunc

// bubble runs a parallel subtest in which waits take no real time, and which fails if it
// leaves a goroutine behind.
func bubble(t *testing.T, name string, test func(t *testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, test)
	})
}

// pageOf returns a page of the given resources. The empty link is null.
func pageOf(next string, resources ...string) string {
	link := "null"
	if next != "" {
		link = strconv.Quote(next)
	}
	var items []string
	for _, r := range resources {
		items = append(items, `{"resource":`+r+`}`)
	}
	return `{"data":[` + strings.Join(items, ",") + `],"pagination":{"next_page":` + link + `,"prev_page":null}}`
}

// page answers with a page of objects that have only an id.
func page(next string, ids ...string) http.HandlerFunc {
	var resources []string
	for _, id := range ids {
		resources = append(resources, fmt.Sprintf(`{"id":%q}`, id))
	}
	return reply(200, pageOf(next, resources...))
}

// walkIDs ranges over every finding, and goes on past errors as a careless caller would.
func walkIDs(ctx context.Context, pager *ptaas.Pager[ptaas.Finding]) (ids []string, errs []error) {
	for f, err := range pager.All(ctx) {
		if f != nil {
			ids = append(ids, f.ID)
		}
		if err != nil {
			errs = append(errs, err)
		}
	}
	return ids, errs
}

func idsOf(findings []*ptaas.Finding) (ids []string) {
	for _, f := range findings {
		ids = append(ids, f.ID)
	}
	return ids
}

func instant(text string) time.Time {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return t
}

// errOf drops a call's value.
func errOf[T any](_ T, err error) error { return err }

var (
	shop  = ptaas.AssetParams{Title: "Shop", AssetType: ptaas.AssetTypeWeb}
	brief = ptaas.PentestParams{AssetID: "as_1", Title: "Q1", Description: "All of it", TechnologyStack: []string{"go"}}
	hook  = ptaas.WebhookCreateParams{Name: "in", URL: "https://hooks.test/in", SubscribedEventTypes: []ptaas.EventAction{ptaas.EventFindingPublished}}
)

const shopJSON = `{"data":{"resource":{"id":"as_1","title":"Shop"}}}`
