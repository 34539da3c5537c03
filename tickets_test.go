package ptaas_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func ticketEndpoints(ctx context.Context, c *ptaas.Client) []wiretest.Endpoint {
	return []wiretest.Endpoint{{
		Name: "Tickets.Search",
		Call: func() (any, error) {
			return c.Tickets.Search(ctx, ptaas.TicketSearch{FindingIDs: []string{"vl_1"}, TicketingSystem: "jira", ExternalID: "10214"})
		},
		Request: "POST /external_ticket_references/search", Body: `{"findings":[{"id":"vl_1"}],"ticketing_system":"jira","reference_type":"jira","external_id":"10214"}`,
		Response: wiretest.Reply(200, `{"data":[{"resource":`+strings.Replace(wiretest.TicketJSON, "ticketing_system", "reference_type", 1)+`}]}`), Want: []*ptaas.Ticket{wiretest.WantTicket},
	}, {
		Name:     "Tickets.Create",
		Call:     func() (any, error) { return c.Tickets.Create(ctx, wiretest.TicketParams) },
		Request:  "POST /external_ticket_references",
		Body:     `{"finding_id":"vl_1","title":"SEC-1","ticketing_system":"jira","reference_type":"jira","external_id":"10214","external_url":"https://jira.test/SEC-1"}`,
		Response: wiretest.Reply(201, `{"resource":`+wiretest.TicketJSON+`}`), Want: wiretest.WantTicket,
	}, {
		Name: "Tickets.Update",
		Call: func() (any, error) {
			return c.Tickets.Update(ctx, "efr_1", ptaas.TicketParams{Title: "SEC-1"})
		},
		Request: "PATCH /external_ticket_references/efr_1", Body: `{"title":"SEC-1"}`,
		Response: wiretest.Reply(200, `{"resource":`+wiretest.TicketJSON+`}`), Want: wiretest.WantTicket,
	}, {
		Name:    "Tickets.Delete",
		Call:    func() (any, error) { return nil, c.Tickets.Delete(ctx, "efr_1") },
		Request: "DELETE /external_ticket_references/efr_1", Response: wiretest.Reply(204, ""),
	}}
}

func TestTicketEndpoints(t *testing.T) {
	t.Parallel()
	wiretest.CheckEndpoints(t, ptaas.NewClient, ticketEndpoints)
}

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

func TestATicketUpdateSearchesNarrowly(t *testing.T) {
	t.Parallel()
	found, none := wiretest.Reply(200, wiretest.PageOf("", wiretest.TicketJSON)), wiretest.Page("")
	const byExternalID, byFinding = `{"external_id":"10214"}`, `{"findings":[{"id":"vl_1"}]}`
	for _, tt := range []struct {
		params   ptaas.TicketParams
		script   []http.HandlerFunc
		searches []string
	}{
		{wiretest.TicketParams, []http.HandlerFunc{found}, []string{byExternalID}},
		{wiretest.TicketParams, []http.HandlerFunc{none, found}, []string{byExternalID, byFinding}},
		{wiretest.TicketParams, []http.HandlerFunc{none, none, found}, []string{byExternalID, byFinding, `{}`}},
		{ptaas.TicketParams{FindingID: "vl_1", TicketingSystem: "jira"}, []http.HandlerFunc{found}, []string{byFinding}},
	} {
		srv := wiretest.New(t, append(tt.script, wiretest.Reply(200, `{"resource":`+wiretest.TicketJSON+`}`))...)
		require.NoError(t, wiretest.ErrOf(srv.Client().Tickets.Update(t.Context(), "efr_1", tt.params)))
		require.Len(t, srv.Requests(), len(tt.searches)+1)
		for i, want := range tt.searches {
			assert.JSONEq(t, want, srv.Requests()[i].Body)
		}
	}
}

func TestATicketKeepsItsSystem(t *testing.T) {
	t.Parallel()
	const search, patch = "POST /external_ticket_references/search", "PATCH /external_ticket_references/efr_1"
	found := wiretest.Reply(200, wiretest.PageOf("", `{"id":"efr_0","ticketing_system":"github"}`, `{"id":"efr_1","reference_type":"jira"}`))
	for _, tt := range []struct {
		system, refusal string
		search          http.HandlerFunc
	}{
		{"Jira", "", found},
		{"github", `cannot be changed from "jira" to "github"`, found},
		{"jira", "not found in a search", wiretest.Page("")},
		{"jira", "403", wiretest.Reply(403, "")},
	} {
		srv := wiretest.New(t, tt.search, wiretest.Reply(200, `{"resource":`+wiretest.TicketJSON+`}`))
		_, err := srv.Client().Tickets.Update(t.Context(), "efr_1", ptaas.TicketParams{Title: "SEC-2", TicketingSystem: tt.system})
		if tt.refusal == "" {
			require.NoError(t, err)
			assert.Equal(t, []string{search, patch}, srv.Lines())
			continue
		}
		require.ErrorContains(t, err, tt.refusal)
		require.NotErrorIs(t, err, ptaas.ErrMaybeApplied)
		assert.Equal(t, []string{search}, srv.Lines())
	}
}
