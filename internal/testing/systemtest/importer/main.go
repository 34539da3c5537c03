// Command importer refers to each entry point of the SDK, so that a test can see what the linker keeps in a user's
// program. It is never run.
package main

import (
	"fmt"

	"github.com/ptaas/ptaas"
	v1 "github.com/ptaas/ptaas/v1"
	"github.com/ptaas/ptaas/watch"
	"github.com/ptaas/ptaas/webhook"
)

func main() {
	for _, entry := range []any{
		ptaas.NewClient, ptaas.FromEnv, (*ptaas.Client).Do, (*ptaas.Pager[ptaas.Finding]).All,
		(*ptaas.FindingsService).List, (*ptaas.FindingsService).Changes, (*ptaas.FindingsService).DownloadAttachment,
		(*ptaas.AssetsService).Create, (*ptaas.AssetsService).UploadAttachment, (*ptaas.TicketsService).Search,
		v1.NewClient, (*v1.FindingsService).List, (*v1.TokensService).Refresh,
		webhook.NewHandler[string],
		watch.New, (*watch.Watcher).Run, (*watch.Watcher).Sync,
	} {
		fmt.Printf("%T\n", entry)
	}
}
