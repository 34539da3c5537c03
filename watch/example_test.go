package watch_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
)

func Example() {
	srv := ptaastest.New()
	defer srv.Close()
	srv.AddFinding(ptaas.Finding{ID: "vl_1", Title: "XSS"})

	w, err := watch.New(srv.Client(), watch.NewMemoryStore(), func(_ context.Context, c watch.Change) error {
		switch {
		case c.Superseded:
		case c.Kind == watch.Deleted:
			fmt.Println("close the ticket of", c.RootID)
		default:
			fmt.Println("the ticket of", c.RootID, "is", c.Finding.Title, "in", c.Pentest.Title)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	sync := func() {
		if err := w.Sync(context.Background()); err != nil {
			log.Fatal(err)
		}
	}

	sync()
	copied := srv.CarryOver("vl_1", srv.AddPentest(ptaas.Pentest{Title: "the retest"}).ID)
	sync()
	srv.DeleteFinding(copied.ID)
	srv.Advance(24 * time.Hour)
	sync()
	// Output:
	// the ticket of vl_1 is XSS in Pentest 1
	// the ticket of vl_1 is XSS in the retest
	// close the ticket of vl_1
}
