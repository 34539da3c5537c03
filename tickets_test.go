package ptaas_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
)

func TestASearchIsARead(t *testing.T) {
	t.Parallel()
	found := reply(200, `{"data":[]}`)
	bubble(t, "that is retried", func(t *testing.T) {
		srv := serve(t, reply(500, ""), hang, cutShort(200, `{"data":[]}`), dropConnection, found)
		require.NoError(t, errOf(srv.Client().Tickets.Search(t.Context(), ptaas.TicketSearch{})))
		assert.JSONEq(t, `{}`, srv.Requests()[4].Body)
	})
	for want, answer := range map[string]http.HandlerFunc{"504": reply(504, ""), "HTML": reply(200, "<html>"), "next_page": page("?cursor=c", "efr_1")} {
		bubble(t, "and is never maybe applied after "+want, func(t *testing.T) {
			tickets, err := serve(t, answer).Client().Tickets.Search(t.Context(), ptaas.TicketSearch{})
			require.ErrorContains(t, err, want)
			require.NotErrorIs(t, err, ptaas.ErrMaybeApplied)
			assert.Nil(t, tickets)
		})
	}
	bubble(t, "but spends the budget for writes", func(t *testing.T) {
		client, start := serve(t, found).Client(ptaas.WithRateLimit(100, 1)), time.Now()
		for range 2 {
			require.NoError(t, errOf(client.Tickets.Search(t.Context(), ptaas.TicketSearch{})))
		}
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

func TestASearchForNoFindings(t *testing.T) {
	t.Parallel()
	srv := serve(t, reply(200, `{"data":[]}`))
	require.NoError(t, errOf(srv.Client().Tickets.Search(t.Context(), ptaas.TicketSearch{FindingIDs: []string{}})))
	assert.JSONEq(t, `{"findings":[]}`, srv.Requests()[0].Body)
}

func TestATicketThatItsResponseLacksIsNotFetched(t *testing.T) {
	t.Parallel()
	srv := serve(t, reply(201, "", "Location", "/external_ticket_references/efr_1"))
	var maybe *ptaas.MaybeAppliedError
	require.ErrorAs(t, errOf(srv.Client().Tickets.Create(t.Context(), link)), &maybe)
	assert.Equal(t, "efr_1", maybe.ID)
	assert.Len(t, srv.Lines(), 1)
}
