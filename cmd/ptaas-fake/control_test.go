package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas/ptaastest"
)

// caller sends literal HTTP to a process that started from the seed fixture.
type caller struct {
	*process
	t               testing.TB
	token, orgToken string
}

func newCaller(t testing.TB) caller {
	t.Helper()
	p, err := newProcess("testdata/seed-1.json")
	require.NoError(t, err)
	t.Cleanup(p.close)
	return caller{p, t, p.token, p.current().OrgToken()}
}

func (c caller) send(line, body string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(line, " ")
	req := httptest.NewRequestWithContext(c.t.Context(), method, target, strings.NewReader(body))
	const mediaType = "application/vnd.service.v2+json"
	req.Header = http.Header{"Authorization": {"Bearer " + c.token}, "X-Org-Token": {c.orgToken}, "Accept": {mediaType}, "Content-Type": {mediaType}}
	if strings.HasPrefix(target, "/tokens") {
		req.Header.Set("Accept", "application/vnd.service.v1+json")
	}
	w := httptest.NewRecorder()
	c.ServeHTTP(w, req)
	return w
}

func (c caller) want(status int, line string, body ...string) string {
	c.t.Helper()
	w := c.send(line, strings.Join(body, ""))
	require.Equal(c.t, status, w.Code, "%s: %s", line, w.Body)
	return w.Body.String()
}

func TestControlRoutes(t *testing.T) {
	t.Parallel()
	c := newCaller(t)
	c.want(204, "POST /_fake/reset", `{"version":1,"orgs":[{"pentests":[{"id":"pt_1"},{"id":"pt_2"}]},{"name":"Two"}]}`)
	var actions []string
	c.current().Receive("https://in.test", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		actions = append(actions, regexp.MustCompile(`"action":"(\w+)"`).FindStringSubmatch(string(body))[1])
	}))
	c.want(201, "POST /webhooks", `{"name":"in","url":"https://in.test","subscribed_event_types":
		["FINDING_UPDATED","FINDING_STATE_UPDATED","FINDING_PUBLISHED","FINDING_DELETED","PENTEST_STATE_UPDATED"]}`)

	assert.Contains(t, c.want(201, "POST /_fake/findings", `{"id":"vl_1","title":"XSS","labels":[{"name":"a"},{"name":"b"}]}`), `"state":"need_fix"`)
	c.want(204, "PATCH /_fake/findings/vl_1", `{"labels":[{"name":"c"}],"state":"check_fix"}`)
	assert.Regexp(t, `"title":"XSS".*"labels":\[\{"name":"c"\}\].*"state":"check_fix"`, c.want(200, "GET /findings/vl_1"))
	assert.Contains(t, c.want(201, "POST /_fake/findings/vl_1/carry-over", `{"pentest_id":"pt_2"}`), `"predecessor_id":"vl_1"`)
	c.want(204, "DELETE /_fake/findings/vl_1")
	c.want(204, "PATCH /_fake/pentests/pt_1", `{"state":"closed"}`)
	c.want(204, "POST /_fake/events", `{"action":"NEVER_SEEN"}`)
	assert.Equal(t, "TEST_EVENT FINDING_UPDATED FINDING_STATE_UPDATED FINDING_STATE_UPDATED FINDING_PUBLISHED FINDING_DELETED PENTEST_STATE_UPDATED NEVER_SEEN",
		strings.Join(actions, " "))

	second := c
	second.orgToken = c.current().orgs[1].OrgToken()
	second.want(201, "POST /_fake/findings", `{"id":"vl_2"}`)
	c.want(403, "GET /findings/vl_2")

	c.want(204, "POST /_fake/faults", `{"status":503,"body":"down","header":{"retry-after":"7"},"org_id":"`+c.current().OrgID()+`"}`)
	assert.Equal(t, "7", c.send("GET /assets", "").Header().Get("Retry-After"))
	second.want(200, "GET /assets")
	c.want(204, "DELETE /_fake/faults")
	c.want(200, "GET /assets?limit=1")
	assert.Contains(t, c.want(200, "POST /_fake/advance", `{"duration":"48h"}`), `{"now":"2026-01-03T00:00:00`)

	log := c.want(200, "GET /_fake/requests")
	assert.Regexp(t, `"method":"POST","path":"/webhooks".*"status":201,"faulted":false.*"status":503,"faulted":true.*"query":\{"limit":\["1"\]\}`, log)
	assert.NotContains(t, log, c.token)
	assert.NotContains(t, log, c.orgToken)

	c.want(204, "POST /_fake/reset")
	assert.Equal(t, "[]", c.want(200, "GET /_fake/requests"))
	c.want(200, "GET /findings/vl_old")
}

func TestLostAccess(t *testing.T) {
	t.Parallel()
	c := newCaller(t)
	c.want(404, "DELETE /_fake/orgs/or_unknown")
	c.want(204, "DELETE /_fake/orgs/"+c.current().OrgID())
	c.want(403, "GET /findings")

	c.want(422, "POST /_fake/tokens/revoke", `{"secret":"unknown"}`)
	c.want(204, "POST /_fake/tokens/revoke", `{"secret":"`+c.token+`"}`)
	c.want(401, "GET /orgs")

	c.want(204, "POST /_fake/reset")
	c.want(200, "GET /findings")
}

func TestTheLogHoldsNoWebhookSecret(t *testing.T) {
	t.Parallel()
	c := newCaller(t)
	c.send("POST /webhooks", `{"secret" : "hush\"hush","name":"Kept"}`)
	log := c.want(200, "GET /_fake/requests")
	assert.NotContains(t, log, "hush")
	assert.Contains(t, log, "Kept")
}

func TestThePrintedTokenOutlivesARefresh(t *testing.T) {
	t.Parallel()
	c := newCaller(t)
	c.want(201, "POST /tokens/"+regexp.MustCompile(`api_\w+`).FindString(c.want(200, "GET /tokens"))+"/refresh")
	c.want(401, "GET /assets")
	c.want(204, "POST /_fake/reset")
	c.want(200, "GET /assets")
}

func TestABadControlRequestIsNamedAndChangesNothing(t *testing.T) {
	t.Parallel()
	c := newCaller(t)
	everything := func() string {
		return c.want(200, "GET /findings") + c.want(200, "GET /pentests") + c.current().Now().String()
	}
	before := everything()
	for _, tt := range []struct {
		status           int
		line, body, says string
	}{
		{400, "POST /_fake/reset", `{"version":1,"orgs":[{"findings":[{"impact":9}]}]}`, "Impact is 9"},
		{400, "POST /_fake/findings", `{"title":`, "line 1"},
		{404, "POST /_fake/finding", `{}`, "no control route"},
		{400, "POST /_fake/findings", `null`, "not a JSON object"},
		{400, "PATCH /_fake/findings/vl_new", `{"title":"x","titel":"x"}`, "/titel"},
		{422, "POST /_fake/findings", `{"id":"vl_new"}`, "vl_new"},
		{422, "POST /_fake/findings", `{"pentest_id":"pt_0"}`, "pt_0"},
		{422, "PATCH /_fake/findings/vl_new", `{"title":"x","impact":6}`, "Impact is 6"},
		{404, "PATCH /_fake/findings/vl_0", `{}`, "vl_0"},
		{404, "DELETE /_fake/findings/vl_0", ``, "vl_0"},
		{422, "POST /_fake/findings/vl_new/carry-over", `{"pentest_id":"pt_0"}`, "pt_0"},
		{404, "PATCH /_fake/pentests/pt_0", `{"state":"live"}`, "pt_0"},
		{422, "PATCH /_fake/pentests/pt_q1", `{}`, "state is empty"},
		{422, "POST /_fake/events", `{}`, "no Action"},
		{422, "POST /_fake/faults", `{"route":"GET /findngs","status":503}`, "/findngs"},
		{422, "POST /_fake/faults", `{"route":" ","status":503}`, "invalid Route"},
		{422, "POST /_fake/faults", `{"org_id":"or_0","status":503}`, "or_0"},
		{422, "POST /_fake/advance", `{"duration":"2d"}`, "48h"},
		{422, "POST /_fake/advance", `{"duration":"-1h"}`, "cannot go back"},
		{422, "POST /_fake/advance", `{"duration":"2562047h"}`, "290 years"},
		{413, "POST /_fake/findings", `{"log":[` + strings.Repeat("{},", maxControlValues) + `{}]}`, "JSON values"},
	} {
		assert.Contains(t, c.want(tt.status, tt.line, tt.body), tt.says)
	}
	for _, wrong := range []caller{{c.process, t, "other", c.orgToken}, {c.process, t, c.token, "other"}} {
		wrong.want(401, "DELETE /_fake/findings/vl_new")
	}
	assert.Equal(t, before, everything())
}

func TestTheLibrarysFakeHasNoControlRoutes(t *testing.T) {
	t.Parallel()
	c := newCaller(t)
	c.control = ptaastest.NewServer(t)
	c.want(404, "POST /_fake/reset")
}

func FuzzControl(f *testing.F) {
	lines := []string{"POST /_fake/findings", "PATCH /_fake/findings/vl_new", "POST /_fake/events", "POST /_fake/advance", "POST /_fake/reset"}
	for i, body := range []string{`{"attachments":[{}],"log":[{"value":1}]}`, `{"state":"new","updated_at":null}`, `{"action":"X","details":{}}`, `{"duration":"1h"}`, `{"version":1}`} {
		f.Add(uint(i), body)
	}
	f.Fuzz(func(t *testing.T, route uint, body string) {
		c := newCaller(t)
		require.Less(t, c.send(lines[route%uint(len(lines))], body).Code, 500)
		c.want(200, "GET /findings")
	})
}

func TestControlOfTheOtherKinds(t *testing.T) {
	t.Parallel()
	c := newCaller(t)
	c.want(204, "POST /_fake/reset", `{"version":1,"orgs":[{"findings":[{"id":"vl_1"}],"comments":[{"finding_id":"vl_1","body":"Seeded"}],
		"dast_targets":[{"id":"dt_1"}],"dast_findings":[{"id":"dfi_1","severity":"30"}]}]}`)

	c.want(201, "POST /_fake/findings/vl_1/comments", `{"body":"Added"}`)
	c.want(404, "POST /_fake/findings/vl_0/comments", `{"body":"Added"}`)
	assert.Regexp(t, `"Seeded".*"Added"`, c.want(200, "GET /findings/vl_1/comments"))

	c.want(201, "POST /_fake/engagement_findings", `{"id":"scrf_1"}`)
	c.want(204, "PATCH /_fake/engagement_findings/scrf_1", `{"state":"valid_fix"}`)
	assert.Contains(t, c.want(200, "GET /engagement_findings/scrf_1"), `"state":"valid_fix"`)

	c.want(201, "POST /_fake/dast/targets", `{"id":"dt_2"}`)
	c.want(201, "POST /_fake/dast/findings", `{"target_id":"dt_2"}`)
	for _, body := range []string{"", `{"findings":[{"title":"Found"}]}`} {
		scan := regexp.MustCompile(`dsc_\w+`).FindString(c.want(200, "POST /dast/targets/dt_1/scans"))
		c.want(204, "POST /_fake/dast/scans/"+scan+"/finish", body)
		assert.Equal(t, body != "", strings.Contains(c.want(200, "GET /dast/findings?scan="+scan), "Found"))
	}
	c.want(204, "POST /dast/findings/dfi_1/retest")
	c.want(422, "POST /_fake/dast/findings/dfi_1/finish-retest", `{}`)
	c.want(204, "POST /_fake/dast/findings/dfi_1/finish-retest", `{"fixed":true}`)
	assert.Contains(t, c.want(200, "GET /dast/findings/dfi_1"), `"state":"valid_fix"`)

	c.token, c.orgToken = "", ""
	assert.JSONEq(t, `{"status":"ok"}`, c.want(200, "GET /_fake/health"))
}

func TestEditingAndDeletingTheOtherKinds(t *testing.T) {
	t.Parallel()
	c := newCaller(t)
	for list, parent := range map[string]string{"/engagement_findings": "engagement_id", "/dast/findings": "target_id"} {
		id := "of-" + parent
		c.want(201, "POST /_fake"+list, `{"id":"`+id+`"}`)
		for _, bad := range []string{`{"id":"other"}`, `{"` + parent + `":"other"}`, `{"state":""}`, `{"extra":{"title":1}}`} {
			c.want(422, "PATCH /_fake"+list+"/"+id, bad)
		}
		c.want(204, "PATCH /_fake"+list+"/"+id, `{"title":"Edited","state":"wont_fix"}`)
		assert.Regexp(t, `"title":"Edited".*"state":"wont_fix"`, c.want(200, "GET "+list+"/"+id))
		c.want(204, "DELETE /_fake/findings/"+id)
		c.want(404, "GET "+list+"/"+id)
		c.want(404, "PATCH /_fake"+list+"/"+id, `{}`)
	}
}
