package ptaas_test

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	v1 "github.com/ptaas/ptaas/v1"
)

func TestWhatIsCertainlyWrongIsNotSent(t *testing.T) {
	t.Parallel()
	srv, ctx := wiretest.New(t, wiretest.Drop), t.Context()
	c := srv.Client()
	old, err := v1.NewClient(srv.Options()...)
	require.NoError(t, err)
	asset := func(edit func(*ptaas.AssetParams)) error {
		return wiretest.ErrOf(c.Assets.Create(ctx, wiretest.Changed(wiretest.AssetParams, edit)))
	}
	pentest := func(edit func(*ptaas.PentestParams)) error {
		return wiretest.ErrOf(c.Pentests.Update(ctx, "pt_1", wiretest.Changed(wiretest.PentestParams, edit)))
	}
	webhook := func(edit func(*ptaas.WebhookCreateParams)) error {
		return wiretest.ErrOf(c.Webhooks.Create(ctx, wiretest.Changed(wiretest.WebhookParams, edit)))
	}
	with := func(opt ptaas.CallOption) error {
		return wiretest.ErrOf(c.Assets.Create(ctx, wiretest.AssetParams, opt))
	}
	unread := strings.NewReader("content")

	for want, err := range map[string]error{
		"POST /assets: Title is required":     asset(func(p *ptaas.AssetParams) { p.Title = " " }),
		"AssetType is required":               asset(func(p *ptaas.AssetParams) { p.AssetType = "" }),
		"Tags[1] is empty":                    asset(func(p *ptaas.AssetParams) { p.Tags = []string{"a", ""} }),
		`invalid UTF-8 within "/title"`:       asset(func(p *ptaas.AssetParams) { p.Title = "caf\xe9" }),
		"AssetID is required":                 pentest(func(p *ptaas.PentestParams) { p.AssetID = "" }),
		"pt_1: Title is required":             pentest(func(p *ptaas.PentestParams) { p.Title = "" }),
		"Description is required":             pentest(func(p *ptaas.PentestParams) { p.Description = "" }),
		"TechnologyStack is required":         pentest(func(p *ptaas.PentestParams) { p.TechnologyStack = []string{} }),
		"TechnologyStack[0] contains a comma": pentest(func(p *ptaas.PentestParams) { p.TechnologyStack = []string{"go,rust"} }),
		"Targets[1] contains a comma":         pentest(func(p *ptaas.PentestParams) { p.Targets = []string{"a", "https://b/?c=1,2"} }),
		"Name is required":                    webhook(func(p *ptaas.WebhookCreateParams) { p.Name = "" }),
		"URL is required":                     webhook(func(p *ptaas.WebhookCreateParams) { p.URL = "" }),
		"Secret contains a control character": webhook(func(p *ptaas.WebhookCreateParams) { p.Secret = "s\ns" }),
		"SubscribedEventTypes must name":      webhook(func(p *ptaas.WebhookCreateParams) { p.SubscribedEventTypes = nil }),
		"wb_1: SubscribedEventTypes must":     wiretest.ErrOf(c.Webhooks.Update(ctx, "wb_1", ptaas.WebhookUpdateParams{SubscribedEventTypes: []ptaas.EventAction{}})),

		"the state is required":              c.Findings.SetState(ctx, "vl_1", ""),
		"ExternalURL is required":            wiretest.ErrOf(c.Tickets.Create(ctx, ptaas.TicketParams{})),
		"FindingIDs[0] is empty":             wiretest.ErrOf(c.Tickets.Search(ctx, ptaas.TicketSearch{FindingIDs: []string{""}})),
		"finding_id is empty":                wiretest.ErrOf(c.Findings.Get(ctx, "", nil)),
		`asset_id "." is not an id`:          c.Assets.Delete(ctx, "."),
		`attachment_id ".." is not an id`:    c.Assets.DeleteAttachment(ctx, "as_1", ".."),
		`pentest_id "x/../y" is not an id`:   c.Pentests.Delete(ctx, "x/../y"),
		`token_id ".." is not an id`:         wiretest.ErrOf(old.Tokens.Refresh(ctx, "..")),
		"asset_id is empty":                  wiretest.ErrOf(c.Assets.UploadAttachment(ctx, "", "a.txt", unread)),
		"logo: no organization token":        c.ForOrg(nil).Assets.UploadLogo(ctx, "as_1", "a.gif", io.MultiReader(unread)),
		"GET /assets: no organization token": wiretest.ErrOf(old.ForOrg(nil).Assets.List(nil).Page(ctx)),
		"the file name is empty":             wiretest.ErrOf(c.Assets.UploadAttachment(ctx, "as_1", "dir/", unread)),
		"reader is nil":                      wiretest.ErrOf(c.Assets.UploadAttachment(ctx, "as_1", "a.txt", nil)),
		"the finding or asset is nil":        c.Findings.DownloadAttachment(ctx, nil, "at_1", io.Discard),
		"attachment_id is empty":             c.Assets.DownloadAttachment(ctx, wiretest.WantAsset, "", io.Discard),
		"the writer is nil":                  c.Assets.DownloadAttachment(ctx, wiretest.WantAsset, "at_1", nil),

		"PageSize (limit) must be": wiretest.ErrOf(c.Findings.List(&ptaas.FindingListOptions{PageSize: -1}).Page(ctx)),
		"end_date_lte: 2024-02-30 is not a calendar day": wiretest.ErrOf(c.Pentests.List(&ptaas.PentestListOptions{
			EndDateLTE: ptaas.Date{Year: 2024, Month: time.February, Day: 30},
		}).Page(ctx)),

		"the value of X-A contains a control": with(ptaas.WithHeader("X-A", "1\r\nX-B: 2")),
		"is not a valid header name":          with(ptaas.WithHeader("X-A: 1\r\nX-B", "2")),
		"cannot set authorization":            with(ptaas.WithHeader("authorization", "Bearer x")),
		"cannot set Mutation-Check":           with(ptaas.WithHeader("Mutation-Check", "k")),
		"the key is empty":                    with(ptaas.WithIdempotencyKey("")),
		"or contains a control character":     with(ptaas.WithIdempotencyKey("k\r\nX-B: 2")),
	} {
		t.Run(want, func(t *testing.T) {
			require.ErrorContains(t, err, want)
			require.ErrorIs(t, err, ptaas.ErrInvalid)
			require.NotErrorIs(t, err, ptaas.ErrMaybeApplied)
		})
	}
	assert.Empty(t, srv.Lines())
	assert.Equal(t, len("content"), unread.Len(), "a refused upload leaves its reader unread")
}

func TestWhatElseIsInvalid(t *testing.T) {
	t.Parallel()
	upload := func(content io.Reader) error {
		return wiretest.ErrOf(wiretest.New(t, wiretest.Attached).Client().Assets.UploadAttachment(t.Context(), "as_1", "f", content))
	}
	atItsEnd := strings.NewReader("content")
	require.NoError(t, wiretest.ErrOf(atItsEnd.Seek(0, io.SeekEnd)))
	tickets := wiretest.New(t, wiretest.Reply(200, wiretest.PageOf("", wiretest.TicketJSON))).Client().Tickets

	require.ErrorIs(t, upload(atItsEnd), ptaas.ErrInvalid)
	require.ErrorIs(t, wiretest.ErrOf(ptaas.NewClient()), ptaas.ErrInvalid)
	require.ErrorIs(t, wiretest.ErrOf(tickets.Update(t.Context(), "efr_1", ptaas.TicketParams{TicketingSystem: "github"})), ptaas.ErrInvalid)

	require.NotErrorIs(t, upload(iotest.ErrReader(io.ErrUnexpectedEOF)), ptaas.ErrInvalid, "a reader that fails may work next time")
	for _, status := range []int{400, 422, 503} {
		require.NotErrorIs(t, wiretest.ErrOf(wiretest.New(t, wiretest.Reply(status, "")).Client(wiretest.NoRetries).Assets.Create(t.Context(), wiretest.AssetParams)), ptaas.ErrInvalid)
	}
}

func TestAnIDStaysInItsSegment(t *testing.T) {
	t.Parallel()
	srv := wiretest.New(t, wiretest.Reply(204, ""))
	for _, id := range []string{"a/b", "a?x=1#y", "%2e%2e", "é \r\n", "{asset_id}"} {
		require.NoError(t, srv.Client().Assets.Delete(t.Context(), id))
	}
	assert.Equal(t, []string{
		"DELETE /assets/a%2Fb", "DELETE /assets/a%3Fx=1%23y", "DELETE /assets/%252e%252e", "DELETE /assets/%C3%A9%20%0D%0A", "DELETE /assets/%7Basset_id%7D",
	}, srv.Lines())
}

func TestAMalformedMethodMatchesErrInvalid(t *testing.T) {
	t.Parallel()
	require.ErrorIs(t, wiretest.New(t).Client().Do(t.Context(), "GE T", "/findings", nil, nil), ptaas.ErrInvalid)
}
