package ptaas_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func TestASearchIsARead(t *testing.T) {
	t.Parallel()
	found := wiretest.Reply(200, `{"data":[]}`)
	wiretest.Bubble(t, "that is retried", func(t *testing.T) {
		srv := wiretest.New(t, wiretest.Reply(500, ""), wiretest.Hang, wiretest.Cut(200, `{"data":[]}`), wiretest.Drop, found)
		require.NoError(t, wiretest.ErrOf(srv.Client().Tickets.Search(t.Context(), ptaas.TicketSearch{})))
		assert.JSONEq(t, `{}`, srv.Requests()[4].Body)
	})
	for want, answer := range map[string]http.HandlerFunc{"504": wiretest.Reply(504, ""), "HTML": wiretest.Reply(200, "<html>"), "next_page": wiretest.Page("?cursor=c", "efr_1")} {
		wiretest.Bubble(t, "and is never maybe applied after "+want, func(t *testing.T) {
			tickets, err := wiretest.New(t, answer).Client().Tickets.Search(t.Context(), ptaas.TicketSearch{})
			require.ErrorContains(t, err, want)
			require.NotErrorIs(t, err, ptaas.ErrMaybeApplied)
			assert.Nil(t, tickets)
		})
	}
	wiretest.Bubble(t, "but spends the budget for writes", func(t *testing.T) {
		client, start := wiretest.New(t, found).Client(ptaas.WithRateLimit(100, 1)), time.Now()
		for range 2 {
			require.NoError(t, wiretest.ErrOf(client.Tickets.Search(t.Context(), ptaas.TicketSearch{})))
		}
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

func TestASearchForNoFindings(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Reply(200, `{"data":[]}`))
	require.NoError(t, wiretest.ErrOf(srv.Client().Tickets.Search(t.Context(), ptaas.TicketSearch{FindingIDs: []string{}})))
	assert.JSONEq(t, `{"findings":[]}`, srv.Requests()[0].Body)
}

func TestATicketThatItsResponseLacksIsNotFetched(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Reply(201, "", "Location", "/external_ticket_references/efr_1"))
	var maybe *ptaas.MaybeAppliedError
	require.ErrorAs(t, wiretest.ErrOf(srv.Client().Tickets.Create(t.Context(), wiretest.TicketParams)), &maybe)
	assert.Equal(t, "efr_1", maybe.ID)
	assert.Len(t, srv.Lines(), 1)
}
