package ptaastest_test

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

func TestAFaultCountsItsRequests(t *testing.T) {
	a := start(t)
	a.Inject(ptaastest.Fault{Route: "POST /assets", After: 1, Times: 2, Status: 503, Header: http.Header{"retry-after": {"7"}}})
	remove := a.Inject(ptaastest.Fault{Route: "GET /findings/vl_1", Status: 418})

	a.want(201, "POST /assets", assetBody)
	assert.Equal(t, "7", a.want(503, "POST /assets", assetBody).header.Get("Retry-After"))
	a.want(503, "POST /assets", assetBody)
	assert.Len(t, strings.Fields(a.ids("/assets")), 1, "a Status changes nothing")
	a.want(201, "POST /assets", assetBody)

	a.want(404, "GET /findings/vl_2")
	for range 3 {
		a.want(418, "GET /findings/vl_1")
	}
	remove()
	remove()
	a.want(404, "GET /findings/vl_1")
}

func TestALostAnswerLeavesTheWriteApplied(t *testing.T) {
	a := start(t)
	a.Inject(ptaastest.Fault{Times: 1, DropResponse: true})
	a.Inject(ptaastest.Fault{Times: 1, CutBody: true})

	_, _, err := a.try("POST /assets", assetBody)
	require.ErrorIs(t, err, io.EOF)
	status, _, err := a.try("POST /assets", assetBody)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)

	assert.Equal(t, 201, status)
	assert.Len(t, strings.Fields(a.ids("/assets")), 2)
}

func TestUnderSynctest(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		srv := ptaastest.NewServer(t, ptaastest.WithRateLimit(1, 1))
		srv.AddFinding(ptaas.Finding{})
		srv.Inject(ptaastest.Fault{Times: 1, Delay: time.Hour})
		srv.Inject(ptaastest.Fault{Times: 1, Status: 503, Header: http.Header{"Retry-After": {"9"}}})
		began, clock := time.Now(), srv.Now()

		all, err := srv.Client(ptaas.WithTimeout(3 * time.Second)).Findings.List(nil).Collect(t.Context())

		require.NoError(t, err)
		assert.Len(t, all, 1)
		assert.Equal(t, 3*time.Second, time.Since(began), "the timeout is real, and the waits are not")
		assert.Equal(t, clock, srv.Now())
	})
}

func TestRequestLog(t *testing.T) {
	a := start(t, ptaastest.WithRequestLogLimit(2))
	a.want(200, "GET /orgs")
	a.with("X-Trace", "1").want(201, "POST /assets?a=b", assetBody)
	a.want(404, "GET /nowhere")
	scribbled := a.Requests()[0]
	scribbled.Body[0], scribbled.Query["a"][0], scribbled.Header["X-Trace"][0] = 'x', "x", "x"

	got := a.Requests()

	require.Len(t, got, 2)
	assert.Equal(t, "1", got[0].Header.Get("X-Trace"))
	got[0].Header = nil
	assert.Equal(t, ptaastest.Request{Method: "POST", Path: "/assets", Query: url.Values{"a": {"b"}}, Body: []byte(assetBody), Status: 201}, got[0])
	assert.Equal(t, 404, got[1].Status)
}

func TestAFaultIsAlwaysFelt(t *testing.T) {
	a := start(t)
	a.AddAsset(ptaas.Asset{ID: "as_1"})
	a.Inject(ptaastest.Fault{Route: "GET /assets", After: 1, Times: 1, DropResponse: true})
	a.Inject(ptaastest.Fault{Route: "DELETE /assets/{id}", CutBody: true})

	a.want(200, "GET /assets")
	_, _, err := a.try("GET /assets", "")
	require.Error(t, err, "on a reused connection")
	_, _, err = a.try("DELETE /assets/as_1", "")
	require.Error(t, err, "with no body to cut")
}

func TestAFaultOfOneOrganization(t *testing.T) {
	a := start(t)
	other := a.AddOrg("Other")
	a.Inject(ptaastest.Fault{OrgID: other.OrgID(), Times: 2, Status: 503})
	a.want(200, "GET /findings")
	a.anonymous().want(401, "GET /orgs")
	a.with("X-Org-Token", other.OrgToken()).want(503, "GET /findings")
	a.v1().with("X-Org-Token", other.V1OrgToken()).want(503, "GET /findings")
}

func TestAFaultForTheDownloadsOfOneOrganization(t *testing.T) {
	a := start(t)
	other := a.AddOrg("Other")
	urlIn := func(org *ptaastest.Org) string {
		org.AddAttachment(org.AddFinding(ptaas.Finding{}).ID, "a.txt", []byte("x"))
		return a.with("X-Org-Token", org.OrgToken()).want(200, "GET /findings").at("/data/0/resource/attachments/0/download_url")
	}
	ours, theirs := urlIn(a.Org), urlIn(other)
	a.Inject(ptaastest.Fault{Route: "GET /files/{id}", OrgID: other.OrgID(), Status: 503})
	a.anonymous().want(200, "GET "+ours)
	a.anonymous().want(503, "GET "+theirs)

	var faulted []bool
	for _, r := range a.Requests() {
		faulted = append(faulted, r.Faulted)
	}
	assert.Equal(t, []bool{false, false, false, true}, faulted)
}

func TestTheObserversNameForADownloadIsNoRoute(t *testing.T) {
	t.Parallel()
	srv := ptaastest.New()
	defer srv.Close()
	const want = `ptaastest: Inject: the Route "GET /{download_url}" is only WithObserver's name for a download: use "GET /files/{id}"`
	assert.PanicsWithError(t, want, func() { srv.Inject(ptaastest.Fault{Route: "GET /{download_url}", Status: 503}) })
}

func TestAFaultWithABody(t *testing.T) {
	a := start(t)
	a.Inject(ptaastest.Fault{Times: 1, Body: `{"data":7}`})
	a.Inject(ptaastest.Fault{Times: 1, Status: 403, Body: "store is offline"})
	assert.JSONEq(t, `{"data":7}`, a.want(200, "GET /findings").body)
	assert.Equal(t, "store is offline", a.want(403, "GET /findings").body)
}

func TestAppliedAndThen504(t *testing.T) {
	a := start(t)
	a.Inject(ptaastest.Fault{Times: 1, Status: 504, Applied: true})
	assert.Empty(t, a.want(504, "POST /assets", assetBody).header.Get("Location"))
	assert.Equal(t, "Shop", a.want(200, "GET /assets").at("/data/0/resource/title"))
}
