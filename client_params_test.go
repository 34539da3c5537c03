package ptaas_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/webhook"
)

// These tests are of writes that would lose or expose what the caller did not ask to.

func TestAPentestUpdateClearsOnlyOnRequest(t *testing.T) {
	t.Parallel()
	type params = ptaas.PentestParams
	whole := wiretest.Changed(wiretest.PentestParams, func(p *params) {
		p.Targets, p.Instructions, p.AdditionalRequests = []string{"a"}, "b", "c"
		p.TestCredentials, p.TestCredentialsOption = "d", ptaas.TestCredentialsProvided
		p.Scoping = &ptaas.Scoping{Network: &ptaas.NetworkScoping{NumOfIPs: new(1)}}
	})
	for field, empty := range map[string]func(*params){
		"Targets":               func(p *params) { p.Targets = []string{} },
		"Instructions":          func(p *params) { p.Instructions = "" },
		"AdditionalRequests":    func(p *params) { p.AdditionalRequests = " \n" },
		"TestCredentials":       func(p *params) { p.TestCredentials = "" },
		"TestCredentialsOption": func(p *params) { p.TestCredentialsOption = "" },
		"Scoping":               func(p *params) { p.Scoping = &ptaas.Scoping{} },
		"Targets, Instructions, AdditionalRequests, TestCredentials, TestCredentialsOption, Scoping": func(p *params) { *p = wiretest.PentestParams },
	} {
		srv := wiretest.New(t, wiretest.Reply(200, `{"resource":{"id":"pt_1"}}`))
		pentests, partial := srv.Client().Pentests, wiretest.Changed(whole, empty)
		require.ErrorContains(t, wiretest.ErrOf(pentests.Update(t.Context(), "pt_1", partial)), "set "+field+", or else ClearOmitted")
		assert.Empty(t, srv.Lines())

		require.NoError(t, wiretest.ErrOf(pentests.Create(t.Context(), partial)))
		require.NoError(t, wiretest.ErrOf(pentests.Update(t.Context(), "pt_1", whole)))
		partial.ClearOmitted = true
		require.NoError(t, wiretest.ErrOf(pentests.Update(t.Context(), "pt_1", partial)))
		assert.Equal(t, srv.Requests()[0].Body, srv.Requests()[4].Body)
	}
	for _, option := range []ptaas.TestCredentialsOption{ptaas.TestCredentialsNotRequired, ptaas.TestCredentialsDistributed} {
		without := wiretest.Changed(whole, func(p *params) { p.TestCredentials, p.TestCredentialsOption = "", option })
		require.NoError(t, wiretest.ErrOf(wiretest.New(t, wiretest.Reply(200, `{"resource":{"id":"pt_1"}}`)).Client().Pentests.Update(t.Context(), "pt_1", without)))
	}
}

func TestAPentestUpdateKeepsTheImage(t *testing.T) {
	t.Parallel()
	const brief, get, put = `{"asset_id":"as_1","title":"Q1","description":"All of it","technology_stack":"go"`, "GET /pentests/pt_1", "PUT /pentests/pt_1"
	params := wiretest.Changed(wiretest.PentestParams, func(p *ptaas.PentestParams) { p.ClearOmitted = true })
	for _, tt := range []struct {
		stored, sent string
		option       ptaas.CallOption
		lines        []string
	}{
		{stored: `,"image":"https://f.test/i.png","end_date":"never"`, sent: `,"image":"https://f.test/i.png"`, lines: []string{get, put}},
		{stored: `,"image":null`, lines: []string{get, put}},
		{lines: []string{get, put}},
		{stored: `,"image":"old"`, option: ptaas.WithBodyField("image", nil), sent: `,"image":null`, lines: []string{put}},
	} {
		srv := wiretest.New(t, func(w http.ResponseWriter, r *http.Request) {
			wiretest.Reply(200, `{"resource":{"id":"pt_1"`+map[string]string{"GET": tt.stored}[r.Method]+`}}`)(w, r)
		})
		require.NoError(t, wiretest.ErrOf(srv.Client().Pentests.Update(t.Context(), "pt_1", params, tt.option)))
		require.Equal(t, tt.lines, srv.Lines())
		assert.JSONEq(t, brief+tt.sent+"}", srv.Requests()[len(tt.lines)-1].Body)
	}

	srv := wiretest.New(t, wiretest.Reply(403, ""))
	_, err := srv.Client().Pentests.Update(t.Context(), "pt_1", params)
	require.ErrorIs(t, err, ptaas.ErrForbidden)
	require.NotErrorIs(t, err, ptaas.ErrMaybeApplied)
	assert.Equal(t, []string{get}, srv.Lines())
}

func TestAWebhookThatIsNotAsActiveAsAskedIsAnError(t *testing.T) {
	t.Parallel()
	respond := func(active string) *ptaas.WebhooksService {
		return wiretest.New(t, wiretest.Reply(200, `{"resource":{"id":"wb_1"`+active+`}}`)).Client().Webhooks
	}
	hook, err := respond(`,"active":false`).Update(t.Context(), "wb_1", ptaas.WebhookUpdateParams{Active: new(true)})
	require.ErrorContains(t, err, "the webhook is still inactive")
	require.ErrorIs(t, err, ptaas.ErrMaybeApplied, "its other fields were changed")
	assert.Equal(t, &ptaas.Webhook{ID: "wb_1"}, hook)

	require.ErrorContains(t, wiretest.ErrOf(respond(`,"active":false`).Create(t.Context(), wiretest.WebhookParams)), "inactive")
	require.ErrorContains(t, wiretest.ErrOf(respond(`,"active":true`).Update(t.Context(), "wb_1", ptaas.WebhookUpdateParams{Active: new(false)})), "still active")
	require.NoError(t, wiretest.ErrOf(respond(`,"active":false`).Update(t.Context(), "wb_1", ptaas.WebhookUpdateParams{Name: "in"})))
	require.NoError(t, wiretest.ErrOf(respond(`,"active":false`).Create(t.Context(), wiretest.WebhookParams, ptaas.WithBodyField("active", false))))
	require.NoError(t, wiretest.ErrOf(respond(``).Update(t.Context(), "wb_1", ptaas.WebhookUpdateParams{Active: new(true)})))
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

func TestSlogHidesAFindingsHTTPRequest(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	finding := &ptaas.Finding{ID: "vl_1", HTTPRequest: "Cookie: session=hunter2"}
	slog.New(slog.NewJSONHandler(&log, nil)).Info("", "finding", finding, "chain", ptaas.Chain{finding})
	assert.Contains(t, log.String(), "vl_1")
	assert.NotContains(t, log.String(), "hunter2")
	assert.Contains(t, finding.HTTPRequest, "hunter2")
}

func TestAWebhooksSecretAndURL(t *testing.T) {
	t.Parallel()
	type params = ptaas.WebhookUpdateParams
	secret := func(text ptaas.Secret) *ptaas.Secret { return &text }
	for _, tt := range []struct {
		params        params
		option        ptaas.Option
		body, refusal string
	}{
		{params: params{Secret: secret("")}, refusal: "the Secret is empty"},
		{params: params{Secret: secret("\r\n")}, refusal: "the Secret is empty"},
		{params: params{Secret: secret("s"), RemoveSecret: true}, refusal: "not both"},
		{params: params{RemoveSecret: true}, body: `{"secret":""}`},
		{params: params{Secret: secret("\ufeff a b\r\n")}, body: `{"secret":"a b"}`},
		{params: params{URL: "http://hooks.test/in"}, refusal: "plain http"},
		{params: params{URL: " HTTP://hooks.test/in"}, refusal: "plain http"},
		{params: params{URL: "http://hooks.test/%"}, refusal: "malformed"},
		{params: params{URL: "http://localhost:8080/in"}, body: `{"url":"http://localhost:8080/in"}`},
		{params: params{URL: "http://hooks.test/in"}, option: ptaas.WithInsecureHTTP(), body: `{"url":"http://hooks.test/in"}`},
	} {
		srv := wiretest.New(t, wiretest.Reply(200, `{"resource":{"id":"wb_1"}}`))
		_, err := srv.Client(tt.option).Webhooks.Update(t.Context(), "wb_1", tt.params)
		if tt.refusal != "" {
			require.ErrorContains(t, err, tt.refusal)
			assert.Empty(t, srv.Lines())
			continue
		}
		require.NoError(t, err)
		assert.JSONEq(t, tt.body, srv.Requests()[0].Body)
	}

	srv := wiretest.New(t, wiretest.Reply(201, `{"resource":{"id":"wb_1"}}`))
	create := func(edit func(*ptaas.WebhookCreateParams)) error {
		return wiretest.ErrOf(srv.Client().Webhooks.Create(t.Context(), wiretest.Changed(wiretest.WebhookParams, edit)))
	}
	require.ErrorContains(t, create(func(p *ptaas.WebhookCreateParams) { p.URL = "http://hooks.test/in" }), "plain http")
	require.ErrorContains(t, create(func(p *ptaas.WebhookCreateParams) { p.Secret = "\n" }), "the Secret is empty")
	require.NoError(t, create(func(p *ptaas.WebhookCreateParams) { p.Secret = "from a file\n" }))
	assert.Contains(t, srv.Requests()[0].Body, `"secret":"from a file"`)
}

func TestAnAssetUpdateKeepsTheDescription(t *testing.T) {
	t.Parallel()
	const unchanged = `{"title":"Shop","asset_type":"web"}`
	params := ptaas.AssetParams{Title: "Shop", AssetType: ptaas.AssetTypeWeb}
	tolerant := ptaas.WithDecodeErrorHandler(func(*ptaas.DecodeError) {})
	for asset, want := range map[string]string{
		`{"id":"as_1","description":"Sells","tags":7}`: `{"title":"Shop","asset_type":"web","description":"Sells"}`,
		`{"id":"as_1","description":null}`:             unchanged,
	} {
		srv := wiretest.New(t, wiretest.Reply(200, `{"resource":`+asset+`}`), wiretest.Reply(200, wiretest.AssetResponse))
		require.NoError(t, wiretest.ErrOf(srv.Client().Assets.Update(t.Context(), "as_1", params, ptaas.WithHeader("X-Trace", "t"))))
		assert.Equal(t, []string{"GET /assets/as_1", "PUT /assets/as_1"}, srv.Lines())
		assert.Equal(t, "t", srv.Requests()[0].Header.Get("X-Trace"))
		assert.JSONEq(t, want, srv.Requests()[1].Body)
	}
	for status, body := range map[int]string{404: wiretest.NotFoundJSON, 200: `{"resource":{"id":"as_1","description":{"text":"Sells"}}}`} {
		srv := wiretest.New(t, wiretest.Reply(status, body))
		var response ptaas.Response
		_, err := srv.Client(tolerant).Assets.Update(t.Context(), "as_1", params, ptaas.WithResponse(&response))
		require.ErrorContains(t, err, "PUT /assets/as_1: reading the description to keep")
		require.NotErrorIs(t, err, ptaas.ErrMaybeApplied)
		require.NotErrorAs(t, err, new(*ptaas.DecodeError))
		assert.Equal(t, []string{"GET /assets/as_1"}, srv.Lines())
		assert.Equal(t, status, response.StatusCode)
	}
}

func TestTheParamsOfAnAssetLeaveItAsItIs(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Reply(200, wiretest.AssetResponse))
	params := wiretest.WantAsset.Params()
	require.NoError(t, wiretest.ErrOf(srv.Client().Assets.Update(t.Context(), "as_1", params)))
	params.Tags = slices.Delete(params.Tags, 0, 1)
	require.NoError(t, wiretest.ErrOf(srv.Client().Assets.Update(t.Context(), "as_1", params)))

	assert.JSONEq(t, `{"title":"Shop","description":"Sells","asset_type":"web","tags":[{"name":"pci"}]}`, srv.Requests()[0].Body)
	assert.JSONEq(t, `{"title":"Shop","description":"Sells","asset_type":"web","tags":[]}`, srv.Requests()[1].Body)
	assert.Equal(t, []string{}, new(ptaas.Asset).Params().Tags)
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

func TestAPrintedSecretIsRefused(t *testing.T) {
	for _, verb := range []string{"%v", "%q\n"} {
		printed := ptaas.Secret(fmt.Sprintf(verb, ptaas.Secret("real")))
		t.Setenv("PTAAS_API_TOKEN", string(printed))
		srv, ctx := wiretest.New(t, wiretest.Reply(200, wiretest.AssetResponse)), t.Context()
		source := ptaas.WithTokenSource(func(context.Context) (string, error) { return string(printed), nil })
		handle := func(context.Context, *ptaas.Event) error { return nil }
		for name, err := range map[string]error{
			"WithToken":        wiretest.ErrOf(ptaas.NewClient(srv.Options(ptaas.WithToken(printed))...)),
			"WithOrgToken":     wiretest.ErrOf(ptaas.NewClient(srv.Options(ptaas.WithOrgToken(printed))...)),
			"FromEnv":          wiretest.ErrOf(ptaas.NewClient(srv.Options(ptaas.FromEnv())...)),
			"WithTokenSource":  wiretest.ErrOf(srv.Client(source).Assets.Get(ctx, "as_1")),
			"ForOrg":           wiretest.ErrOf(srv.Client().ForOrg(&ptaas.Org{Token: ptaas.Secret(strings.TrimSpace(string(printed)))}).Assets.Get(ctx, "as_1")),
			"Webhooks.Create":  wiretest.ErrOf(srv.Client().Webhooks.Create(ctx, wiretest.Changed(wiretest.WebhookParams, func(p *ptaas.WebhookCreateParams) { p.Secret = printed }))),
			"Webhooks.Update":  wiretest.ErrOf(srv.Client().Webhooks.Update(ctx, "wb_1", ptaas.WebhookUpdateParams{Secret: &printed})),
			"Pentests.Create":  wiretest.ErrOf(srv.Client().Pentests.Create(ctx, wiretest.Changed(wiretest.PentestParams, func(p *ptaas.PentestParams) { p.TestCredentials = printed }))),
			"WithBodyField":    wiretest.ErrOf(srv.Client().Assets.Create(ctx, wiretest.AssetParams, ptaas.WithBodyField("key", printed))),
			"NewHandler":       wiretest.ErrOf(webhook.NewHandler(printed, handle)),
			"WithExtraSecrets": wiretest.ErrOf(webhook.NewHandler("real", handle, webhook.WithExtraSecrets(printed))),
		} {
			require.ErrorContains(t, err, "is [redacted], which is what printing a Secret gives", name)
		}
		assert.Empty(t, srv.Lines())
	}
}

func TestASecretThatHoldsAnotherIsMaskedWhole(t *testing.T) {
	t.Parallel()
	for _, inner := range []string{"kim@example.com", wiretest.OrgToken, wiretest.Token} {
		body := "The password of " + inner + " is hunter2"
		srv := wiretest.New(t, wiretest.Reply(422, `{"error":{"message":"bad body: `+body+`"}}`))
		_, err := srv.Client().Comments.Create(t.Context(), "vl_1", ptaas.CommentParams{Body: body, AuthorEmail: "kim@example.com"})
		var refusal *ptaas.APIError
		require.ErrorAs(t, err, &refusal)
		assert.Equal(t, "bad body: [redacted]", refusal.Message)
		assert.NotContains(t, string(refusal.Body), "hunter2")
	}
}
