package ptaastest_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

var pathValue = regexp.MustCompile(`\{\w+\}`)

// The client's tests compare its methods with the same page, so all three have the same routes.
func TestTheDocsListTheRoutesOfTheFake(t *testing.T) {
	doc, err := os.ReadFile("../docs/endpoints.md")
	require.NoError(t, err)
	var documented, served []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([A-Z]+ /[^`]*)` \\|").FindAllStringSubmatch(string(doc), -1) {
		documented = append(documented, pathValue.ReplaceAllString(row[1], "x"))
	}
	for _, route := range ptaastest.Routes() {
		served = append(served, pathValue.ReplaceAllString(route.Pattern, "x"))
	}
	assert.ElementsMatch(t, served, documented)
}

func TestEveryRouteChecksItsHeaders(t *testing.T) {
	a := start(t)
	for _, route := range ptaastest.Routes() {
		a, line, otherVersionsToken := a, pathValue.ReplaceAllString(route.Pattern, "x"), a.V1OrgToken()
		if route.Version == 1 {
			a, otherVersionsToken = a.v1(), a.OrgToken()
		}
		a.with("Authorization", "").want(401, line)
		a.with("Authorization", "Bearer wrong").want(401, line)
		a.with("Authorization", a.APIToken()).want(401, line)
		for _, accept := range []string{"", "*/*", "text/html", "application/vnd.other.v2+json"} {
			a.with("Accept", accept).want(406, line)
		}
		switch {
		case !regexp.MustCompile("/orgs|/events|/tokens").MatchString(line):
			a.with("X-Org-Token", "").want(401, line)
			a.with("X-Org-Token", otherVersionsToken).want(401, line)
		case strings.HasPrefix(line, "GET"):
			a.with("X-Org-Token", "").want(200, line)
		}
		if strings.Contains(line, "/x") {
			a.want(404, line)
		}
	}
	a.with("X-Org-Token", "", "Accept", "text/html, "+typeV2+"; q=0.9").want(200, "GET /orgs")
}

func TestErrors(t *testing.T) {
	a := start(t)
	got := a.want(404, "GET /findings/vl_0")
	id := got.header.Get("X-Request-Id")
	assert.NotEmpty(t, id)
	assert.JSONEq(t, `{"error":{"message":"no such finding","type":"NOT_FOUND","request_id":"`+id+`"}}`, got.body)
	assert.Equal(t, "Thu, 01 Jan 2026 00:00:00 GMT", got.header.Get("Date"))

	assert.Equal(t, "GET, HEAD", a.want(405, "POST /findings").header.Get("Allow"))
	a.v1().want(405, "POST /assets", assetBody)
	a.want(404, "GET /events")
	a.v1().want(404, "GET /webhooks")
	a.want(404, "GET //assets")
	a.want(400, "GET /assets?a=%zz")
	a.with("Content-Type", "application/json").want(406, "POST /assets", assetBody)
	a.want(413, "POST /assets", strings.Repeat(" ", 1<<20), assetBody)
	for _, body := range []string{"", "{", "null", "[]", assetBody + "x", `{"title":7,"asset_type":"web"}`} {
		a.want(400, "POST /assets", body)
	}
}

func TestOrganizationsAreApart(t *testing.T) {
	a := start(t)
	other := a.AddOrg("Other")
	f := other.AddFinding(ptaas.Finding{})
	a.inbox(hookURL)
	theirs := a.with("X-Org-Token", other.OrgToken())
	hookID := theirs.want(201, "POST /webhooks", webhookBody).at("/resource/id")

	for _, path := range []string{"/assets/" + f.AssetID, "/pentests/" + f.PentestID, "/findings/" + f.ID, "/webhooks/" + hookID} {
		theirs.want(200, "GET "+path)
		a.want(403, "GET "+path)
		assert.Empty(t, a.ids(path[:strings.LastIndex(path, "/")]))
	}
	a.want(403, "DELETE /assets/"+f.AssetID)
	a.want(404, "GET /pentests?asset="+f.AssetID)
	a.want(422, "POST /pentests", strings.Replace(pentestBody(""), "as_1", f.AssetID, 1))
	a.want(201, "POST /webhooks", webhookBody)

	orgs := a.want(200, "GET /orgs")
	assert.Equal(t, a.OrgID()+" "+other.OrgID(), orgs.ids())
	assert.Regexp(t, `^or_\w{22}$`, other.OrgID())
	assert.Equal(t, "Other", orgs.at("/data/1/resource/name"))
	assert.Equal(t, other.OrgToken(), orgs.at("/data/1/resource/token"))
}

func TestIdempotencyKeys(t *testing.T) {
	a := start(t)
	keyed := a.with("Idempotency-Key", "k")
	keyed.want(422, "POST /assets", "{}") // A refusal does not use the key up.
	id := keyed.want(201, "POST /assets", assetBody).at("/data/resource/id")

	a.Advance(5*time.Minute - time.Millisecond)
	keyed.want(409, "POST /assets", assetBody)
	keyed.want(409, "PUT /assets/"+id, assetBody)
	a.with("Mutation-Check", "k").want(409, "POST /assets", assetBody)
	keyed.with("X-Org-Token", a.AddOrg("Other").OrgToken()).want(201, "POST /assets", assetBody)
	assert.Equal(t, id, keyed.ids("/assets"))

	a.Advance(time.Millisecond)
	a.with("Mutation-Check", "k").want(201, "POST /assets", assetBody)
	keyed.want(409, "POST /assets", assetBody)
}

func TestRateLimit(t *testing.T) {
	a := start(t, ptaastest.WithRateLimit(2, 1))
	assert.Equal(t, "1", a.want(200, "GET /assets").header.Get("X-Rate-Limit-Remaining"))
	a.v1().want(200, "GET /orgs")
	a.want(201, "POST /assets", assetBody)
	a.want(429, "POST /assets", assetBody)

	a.Advance(59 * time.Second)
	header := a.want(429, "GET /assets").header
	assert.Equal(t, []string{"2", "", "0", ""}, []string{
		header.Get("X-Rate-Limit-Get-Limit"), header.Get("X-Rate-Limit-Mutate-Limit"), header.Get("X-Rate-Limit-Remaining"), header.Get("Retry-After"),
	})
	a.Advance(time.Second)
	a.want(200, "GET /assets")
}

func TestVendor(t *testing.T) {
	a := start(t, ptaastest.WithVendor("acme"))
	a.want(406, "GET /orgs")
	const mediaType = "application/vnd.acme.v2+json"
	assert.Equal(t, mediaType, a.with("Accept", mediaType).want(200, "GET /orgs").header.Get("Content-Type"))
}
