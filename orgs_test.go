package ptaas_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func orgEndpoints(ctx context.Context, c *ptaas.Client) []wiretest.Endpoint {
	return []wiretest.Endpoint{{
		Name:    "Orgs.List",
		Call:    func() (any, error) { return c.Orgs.List(&ptaas.OrgListOptions{PageSize: 5, Cursor: "c1"}).Collect(ctx) },
		Request: "GET /orgs?cursor=c1&limit=5", NoOrg: true,
		Response: wiretest.ListOf(wiretest.OrgJSON), Want: []*ptaas.Org{wiretest.WantOrg},
	}}
}

func TestOrgEndpoints(t *testing.T) {
	t.Parallel()
	wiretest.CheckEndpoints(t, ptaas.NewClient, orgEndpoints)
}

var twoPagesOfOrgs = []http.HandlerFunc{
	wiretest.Reply(200, wiretest.PageOf("/orgs?cursor=c",
		`{"id":"or_1","name":"or_2"}`, `{"id":"or_3","name":" Café ","token":"t3"}`, `{"id":"or_4","name":"Twin"}`)),
	wiretest.Reply(200, wiretest.PageOf("",
		`{"id":"or_3","name":" Café ","token":"t3"}`, `{"id":"or_2"}`, `{"id":"or_5","name":"twin"}`, `{"id":"or_6","token":{}}`)),
}

func TestFindMatchesAnIDAndThenAName(t *testing.T) {
	t.Parallel()
	for given, want := range map[string]string{"or_2": "or_2", " or_5\n": "or_5", "CAFÉ": "or_3"} {
		t.Run(given, func(t *testing.T) {
			srv := wiretest.New(t, twoPagesOfOrgs...)
			client := srv.Client(ptaas.WithDecodeErrorHandler(func(e *ptaas.DecodeError) { t.Error(e) }))
			org, err := client.Orgs.Find(t.Context(), given, ptaas.WithHeader("X-Trace", "1"))
			require.NoError(t, err)
			assert.Equal(t, want, org.ID)
			assert.Equal(t, "1", srv.Requests()[1].Header.Get("X-Trace"))
		})
	}
}

func TestFindReturnsItsMatchBesideAnUnreadableField(t *testing.T) {
	t.Parallel()
	org, err := wiretest.New(t, twoPagesOfOrgs...).Client().Orgs.Find(t.Context(), "or_6")
	require.ErrorAs(t, err, new(*ptaas.DecodeError))
	assert.Equal(t, "or_6", org.ID)
}

func TestOnlyACompleteListMakesAnOrganizationNotFound(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		script      []http.HandlerFunc
		given, says string
		is          error
		isAPIError  bool
	}{
		"no match":           {script: twoPagesOfOrgs, given: "OR_3", says: `"OR_3": not found`, is: ptaas.ErrNotFound},
		"two matches":        {script: twoPagesOfOrgs, given: "twin", says: `["or_4" "or_5"]`},
		"a blank":            {script: twoPagesOfOrgs, given: " ", says: "the id or name is required"},
		"a 404":              {script: []http.HandlerFunc{wiretest.Reply(404, "<html>")}, given: "Acme", says: "404", is: ptaas.ErrGateway, isAPIError: true},
		"a later page's 404": {script: []http.HandlerFunc{twoPagesOfOrgs[0], wiretest.Reply(404, "")}, given: "twin", says: "404", isAPIError: true},
		"a 401":              {script: []http.HandlerFunc{wiretest.Reply(401, "")}, given: "Acme", says: "401", is: ptaas.ErrUnauthorized, isAPIError: true},
		"an unreadable name": {script: []http.HandlerFunc{wiretest.Reply(200, wiretest.PageOf("", `{"id":"or_1","name":{}}`))}, given: "Acme", says: "unreadable"},
		"an unreadable id":   {script: []http.HandlerFunc{wiretest.Reply(200, wiretest.PageOf("", `{"id":{}}`))}, given: "or_1", says: "unreadable"},
		"an empty item":      {script: []http.HandlerFunc{wiretest.Reply(200, wiretest.PageOf("", `null`))}, given: "or_1", says: "unreadable"},
	} {
		t.Run(name, func(t *testing.T) {
			org, err := wiretest.New(t, tt.script...).Client().Orgs.Find(t.Context(), tt.given)
			assert.Nil(t, org)
			require.ErrorContains(t, err, tt.says)
			if tt.is != nil {
				require.ErrorIs(t, err, tt.is)
			}
			assert.Equal(t, errors.Is(tt.is, ptaas.ErrNotFound), errors.Is(err, ptaas.ErrNotFound))
			assert.Equal(t, tt.isAPIError, errors.As(err, new(*ptaas.APIError)))
		})
	}
}
