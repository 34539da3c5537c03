package paging_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/listmodel"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func TestASortedListKeepsAPageSizeThatItNeeds(t *testing.T) {
	t.Parallel()
	l := listmodel.NewShifting(1, 40, 1)
	for i := 10; i < len(l.Rows); i++ {
		l.Rows[i].ID += strings.Repeat("x", 2000)
	}
	client := listmodel.NewUpdating().Client(ptaas.WithHTTPClient(&http.Client{Transport: l}), ptaas.WithMaxResponseBytes(10_000))
	assets, err := client.Assets.List(&ptaas.AssetListOptions{PageSize: 3, Sort: ptaas.AssetSortAssetType}).Collect(t.Context())
	require.NoError(t, err)
	assert.Len(t, assets, 40)
}

func TestItemsWithNoIDAreNoEmptyList(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Reply(200, wiretest.PageOf("?cursor=c1", dated("", 1, ""))), wiretest.Reply(200, wiretest.PageOf("", dated("z", 3, ""))),
		wiretest.Reply(200, wiretest.PageOf("", dated("", 1, ""), dated("", 2, ""))))
	all, err := srv.Client().Findings.List(nil).Collect(t.Context())
	require.NoError(t, err)
	assert.Len(t, all, 2)
}

func TestAListThatRepeatsOnePageUnderNewCursorsIsAnError(t *testing.T) {
	t.Parallel()
	requests := 0
	srv := wiretest.New(t, func(w http.ResponseWriter, r *http.Request) {
		requests++
		wiretest.Page(fmt.Sprint("?cursor=", requests), "a")(w, r)
	})
	_, err := srv.Client().Assets.List(nil).Collect(t.Context())
	require.ErrorContains(t, err, "the list has not ended")
}

func TestALongWayBackIsNoEndlessList(t *testing.T) {
	t.Parallel()
	l := listmodel.NewShifting(1, 1010, 1)
	all, err := l.Client().Assets.List(&ptaas.AssetListOptions{PageSize: 1}).Collect(t.Context())
	require.NoError(t, err)
	assert.Len(t, all, 1010)
}
