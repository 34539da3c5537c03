package paging_test

import (
	"context"
	"net/http"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/listmodel"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func TestReadAhead(t *testing.T) {
	t.Parallel()
	sorted := &ptaas.FindingListOptions{Sort: ptaas.FindingSortState}
	pages := []http.HandlerFunc{wiretest.Page("/findings?cursor=c1", "1", "2"), wiretest.Page("/findings?cursor=c2", "3"), wiretest.Page("", "4")}
	wiretest.Bubble(t, "All is one page ahead", func(t *testing.T) {
		srv := wiretest.New(t, pages...)
		var asked []int
		for _, err := range srv.Client().Findings.List(sorted).All(t.Context()) {
			require.NoError(t, err)
			synctest.Wait()
			asked = append(asked, len(srv.Lines()))
		}
		assert.Equal(t, []int{2, 2, 3, 3}, asked)
	})
	wiretest.Bubble(t, "also by time", func(t *testing.T) {
		l := listmodel.NewShifting(1, 7, 1)
		var asked []int
		for _, err := range l.Client().Findings.List(&ptaas.FindingListOptions{PageSize: 3}).All(t.Context()) {
			require.NoError(t, err)
			synctest.Wait()
			asked = append(asked, len(l.Queries))
		}
		assert.Equal(t, []int{3, 3, 3, 4, 4, 4, 4}, asked)
	})
	wiretest.Bubble(t, "Pages is not", func(t *testing.T) {
		srv := wiretest.New(t, pages...)
		var asked []int
		for _, err := range srv.Client().Findings.List(sorted).Pages(t.Context()) {
			require.NoError(t, err)
			synctest.Wait()
			asked = append(asked, len(srv.Lines()))
		}
		assert.Equal(t, []int{1, 2, 3}, asked)
	})
	wiretest.Bubble(t, "break ends the request that is ahead", func(t *testing.T) {
		ended := false
		srv := wiretest.New(t, pages[0], func(w http.ResponseWriter, r *http.Request) {
			wiretest.Hang(w, r)
			ended = true
		})
		for _, err := range srv.Client().Findings.List(sorted).All(t.Context()) {
			require.NoError(t, err)
			synctest.Wait()
			break
		}
		synctest.Wait()
		assert.True(t, ended)
	})
	wiretest.Bubble(t, "a cancelled context ends the loop with its error", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var errs []error
		for _, err := range wiretest.New(t, pages...).Client().Findings.List(sorted).All(ctx) {
			cancel()
			errs = append(errs, err)
		}
		require.Len(t, errs, 2)
		require.ErrorIs(t, errs[1], context.Canceled)
	})
	wiretest.Bubble(t, "WithResponse describes the page in hand", func(t *testing.T) {
		srv := wiretest.New(t, wiretest.Reply(200, wiretest.PageOf("/findings?cursor=c1", `{}`), "X-Request-Id", "r1"), wiretest.Reply(200, wiretest.PageOf("", `{}`), "X-Request-Id", "r2"))
		var (
			resp ptaas.Response
			got  []string
		)
		for _, err := range srv.Client().Findings.List(sorted).All(t.Context(), ptaas.WithResponse(&resp)) {
			require.NoError(t, err)
			synctest.Wait()
			got = append(got, resp.RequestID)
		}
		assert.Equal(t, []string{"r1", "r2"}, got)
	})
	wiretest.Bubble(t, "a goroutine that exits, as in t.Fatal, is an error", func(t *testing.T) {
		client := wiretest.New(t, pages...).Client(ptaas.WithTokenSource(func(context.Context) (string, error) {
			runtime.Goexit()
			return "", nil
		}))
		require.ErrorContains(t, wiretest.ErrOf(client.Findings.List(sorted).Collect(t.Context())), "runtime.Goexit")
	})
	wiretest.Bubble(t, "a panic in the caller's code reaches the caller", func(t *testing.T) {
		client := wiretest.New(t, pages...).Client(ptaas.WithTokenSource(func(context.Context) (string, error) { panic("boom") }))
		assert.PanicsWithValue(t, "boom", func() { _, _ = client.Findings.List(sorted).Collect(t.Context()) })
	})
}
