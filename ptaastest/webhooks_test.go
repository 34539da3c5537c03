package ptaastest_test

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

const allActions = `"PENTEST_CREATED","PENTEST_STATE_UPDATED","FINDING_DELETED","FINDING_PUBLISHED","FINDING_STATE_UPDATED",` +
	`"FINDING_UPDATED","ENGAGEMENT_FINDING_STATE_UPDATED","TEST_EVENT"`

func (a api) subscribeToAll() *inbox {
	a.t.Helper()
	in := a.inbox(hookURL)
	a.want(201, "POST /webhooks", strings.Replace(webhookBody, `"FINDING_STATE_UPDATED"`, allActions, 1))
	return in
}

func TestWebhookLife(t *testing.T) {
	a := start(t)
	assert.Contains(t, a.want(422, "POST /webhooks", webhookBody).at("/0/message"), "the test event was not delivered")
	in := a.inbox(hookURL)
	in.status = 302
	a.want(422, "POST /webhooks", webhookBody)
	in.status = 200

	created := a.want(201, "POST /webhooks", webhookBody)
	id, user := created.at("/resource/id"), created.at("/resource/user")
	item := func(members string) string {
		return `{"resource":{"id":"` + id + `","url":"` + hookURL + `","unhealthy_since":null,"user":"` + user + `",` + members + `}}`
	}
	assert.Regexp(t, `^wb_\w{22} us_\w{22}$`, id+" "+user)
	assert.Equal(t, base+"/webhooks/"+id, created.header.Get("Location"))
	assert.JSONEq(t, item(`"name":"in","active":true,"subscribed_event_types":["FINDING_STATE_UPDATED"]`), created.body)
	assert.JSONEq(t, `{"data":[`+created.body+`],"pagination":{"next_page":null,"prev_page":null}}`, a.want(200, "GET /webhooks").body)
	assert.Equal(t, http.Header{"Content-Type": {"application/json"}, "Date": {"Thu, 01 Jan 2026 00:00:00 GMT"}, "X-Secret": {"s3"}}, in.headers[1])

	a.inbox(hookURL + "2")
	a.want(409, "POST /webhooks", strings.Replace(webhookBody, hookURL, hookURL+"2", 1))
	a.want(409, "POST /webhooks", strings.Replace(webhookBody, `"in"`, `"other"`, 1))
	a.want(201, "POST /webhooks", `{"name":"two","url":"`+hookURL+`2","active":false,"subscribed_event_types":["FINDING_DELETED"]}`)
	assert.Equal(t, "CONFLICT", a.want(409, "PATCH /webhooks/"+id, `{"name":"two"}`).at("/0/type"))
	for _, body := range []string{`{"name":""}`, `{"url":"hooks.test"}`, `{"subscribed_event_types":[]}`, `{"subscribed_event_types":["X"]}`} {
		a.want(422, "PATCH /webhooks/"+id, body)
		a.want(422, "POST /webhooks", body)
	}
	assert.JSONEq(t, created.body, a.want(200, "GET /webhooks/"+id).body)

	patched := a.want(200, "PATCH /webhooks/"+id, `{"name":"one","secret":"","subscribed_event_types":["FINDING_DELETED"]}`)
	assert.JSONEq(t, item(`"name":"one","active":true,"subscribed_event_types":["FINDING_DELETED"]`), patched.body)
	a.numbered(3)
	a.SetFindingState("0", "valid_fix")
	a.DeleteFinding("0")
	require.Len(t, in.headers, 3, "only what is subscribed to")
	assert.NotContains(t, in.headers[2], "X-Secret")

	a.want(200, "PATCH /webhooks/"+id, `{"active":false}`)
	a.DeleteFinding("1")
	a.want(204, "DELETE /webhooks/"+id)
	a.want(404, "GET /webhooks/"+id)
	assert.Len(t, in.headers, 3)
}

func TestEveryAction(t *testing.T) {
	a := start(t)
	in := a.subscribeToAll()
	a.AddPentest(ptaas.Pentest{ID: "pt_1", AssetID: a.AddAsset(ptaas.Asset{ID: "as_1"}).ID})
	a.AddFinding(ptaas.Finding{ID: "vl_1", State: "new"})
	a.AddOrg("Other").Emit(ptaas.Event{Action: "FINDING_UPDATED"})

	a.want(201, "POST /pentests", pentestBody(""))
	a.SetPentestState("pt_1", "closed")
	a.SetPentestState("pt_1", "closed")
	a.SetFindingState("vl_1", "triaging")
	a.SetFindingState("vl_1", "triaging")
	a.UpdateFinding("vl_1", func(f *ptaas.Finding) { f.Title = "Edited" })
	a.DeleteFinding("vl_1")
	a.Emit(ptaas.Event{Action: "ENGAGEMENT_FINDING_STATE_UPDATED"})
	a.Emit(ptaas.Event{ID: "mine", Action: "NEW", Subject: ptaas.EventSubject{ID: "x", Type: "Y"}, Details: []byte("{}"), Timestamp: march(1)})

	const finding = `"subject":{"id":"vl_1","type":"FINDING","associations":{"pentest_id":"pt_1","asset_id":"as_1"}}`
	event := func(action, members, ms string) string {
		return `{"id":"eve_*","action":"` + action + `",` + members + `,"timestamp":"2026-01-01T00:00:00.00` + ms + `Z"}`
	}
	var got []string
	for _, body := range in.bodies {
		got = append(got, regexp.MustCompile(`_[0-9A-Za-z]{22}"`).ReplaceAllString(body, `_*"`))
	}
	assert.Equal(t, []string{
		event("TEST_EVENT", `"subject":{"id":"test_*","type":"TEST_EVENT"}`, "0"),
		event("PENTEST_CREATED", `"subject":{"id":"pt_*","type":"PENTEST","associations":{"asset_id":"as_1"}},"details":null`, "0"),
		event("PENTEST_STATE_UPDATED", `"subject":{"id":"pt_1","type":"PENTEST","associations":{"asset_id":"as_1"}},"details":null`, "0"),
		event("FINDING_PUBLISHED", finding+`,"details":null`, "1"),
		event("FINDING_STATE_UPDATED", finding+`,"details":{"previous_state":"new","current_state":"triaging"}`, "1"),
		event("FINDING_UPDATED", finding+`,"details":null`, "2"),
		event("FINDING_DELETED", finding+`,"details":null`, "2"),
		event("ENGAGEMENT_FINDING_STATE_UPDATED", `"subject":{"id":"scrf_*","type":"ENGAGEMENT_FINDING","associations":{"engagement_id":"scr_*"}},"details":null`, "2"),
		`{"id":"mine","action":"NEW","subject":{"id":"x","type":"Y"},"details":{},"timestamp":"2024-03-01T00:00:00.000Z"}`,
	}, got)
}

func TestWebhookHealth(t *testing.T) {
	a := start(t)
	in := a.subscribeToAll()
	path := "/webhooks/" + a.ids("/webhooks")
	health := func() string {
		got := a.want(200, "GET "+path)
		return got.at("/resource/active") + " " + got.at("/resource/unhealthy_since")
	}
	fail := func() {
		in.status, in.times, in.bodies = 500, nil, nil
		a.Emit(ptaas.Event{Action: "FINDING_UPDATED"})
	}

	fail()
	a.Advance(24 * time.Second)
	assert.Equal(t, "true ", health())
	a.Advance(time.Hour + time.Second)
	assert.Equal(t, "true 2026-01-01T00:00:25.000Z", health())
	in.status = 204
	a.Advance(3 * time.Hour)
	assert.Equal(t, "true ", health())
	assert.Equal(t, []string{"01 00:00:00", "01 00:00:05", "01 00:00:10", "01 00:00:15", "01 00:00:20", "01 00:00:25", "01 01:00:25", "01 02:00:25"}, in.times)
	assert.Equal(t, in.bodies[0], in.bodies[7])

	fail()
	a.Advance(48*time.Hour + 24*time.Second)
	assert.Equal(t, "true 2026-01-01T04:00:50.000Z", health())
	a.Advance(time.Second)
	assert.Equal(t, "false 2026-01-01T04:00:50.000Z", health())
	a.Emit(ptaas.Event{Action: "FINDING_UPDATED"})
	a.Advance(100 * time.Hour)
	assert.Len(t, in.times, 6+48)

	a.want(200, "PATCH "+path, `{"active":true}`)
	assert.Equal(t, "true ", health())
	fail()
	a.want(204, "DELETE "+path)
	a.Advance(time.Hour)
	assert.Len(t, in.times, 1, "a deleted webhook gets no retries")
}

func TestAReceiverMayUseTheFake(t *testing.T) {
	a := start(t)
	a.numbered(2)
	calls := 0
	a.Receive(hookURL, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		a.want(200, "GET /findings/0")
		switch calls++; calls {
		case 2:
			a.UpdateFinding("1", func(f *ptaas.Finding) { f.State = "invalid" })
			a.Advance(time.Second)
		case 4:
			panic("a failed delivery")
		}
	}))
	a.want(201, "POST /webhooks", webhookBody)
	a.UpdateFinding("0", func(f *ptaas.Finding) { f.State = "valid_fix" })
	assert.Equal(t, 3, calls)

	a.SetFindingState("0", "need_fix")
	a.Advance(time.Minute)
	assert.Equal(t, 5, calls)
}

func TestTheFakeDialsOutOnlyWhenAllowed(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	t.Cleanup(receiver.Close)
	t.Cleanup(func() { assert.Equal(t, int32(1), calls.Load()) })
	body := strings.Replace(webhookBody, hookURL, receiver.URL, 1)

	t.Run("by default", func(t *testing.T) { start(t).want(422, "POST /webhooks", body) })
	t.Run("with a client", func(t *testing.T) {
		start(t, ptaastest.WithDeliveryClient(receiver.Client())).want(201, "POST /webhooks", body)
	})
}

func TestBackgroundDeliveriesBlockNothing(t *testing.T) {
	a := start(t, ptaastest.WithBackgroundDeliveries())
	a.subscribeToAll()
	a.AddAsset(ptaas.Asset{ID: "as_1"})
	delivered := make(chan string)
	a.Receive(hookURL, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { delivered <- r.Header.Get("X-Secret") }))

	a.want(201, "POST /pentests", pentestBody(""))

	assert.Equal(t, "s3", <-delivered)
}
