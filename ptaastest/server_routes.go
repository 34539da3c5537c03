package ptaastest

import (
	"net/http"
	"sync"
)

// handler responds to a request that has passed the checks that all routes share. It runs under the lock.
type handler func(*call) *reply

type route struct {
	version int
	pattern string
	scoped  bool // the route acts on the organization in X-Org-Token
	handle  handler
}

var routes = []route{
	{2, "GET /orgs", false, listOrgs},

	{2, "GET /assets", true, listAssets},
	{2, "POST /assets", true, createAsset},
	{2, "GET /assets/{id}", true, on(getAsset)},
	{2, "PUT /assets/{id}", true, on(updateAsset)},
	{2, "DELETE /assets/{id}", true, on(deleteAsset)},
	{2, "POST /assets/{id}/attachments", true, on(uploadAttachment)},
	{2, "DELETE /assets/{id}/attachments/{attachment}", true, on(deleteAttachment)},
	{2, "POST /assets/{id}/logo", true, on(uploadLogo)},

	{2, "GET /pentests", true, listPentests},
	{2, "POST /pentests", true, createPentest},
	{2, "GET /pentests/{id}", true, on(getPentest)},
	{2, "PUT /pentests/{id}", true, on(updatePentest)},
	{2, "DELETE /pentests/{id}", true, on(deletePentest)},
	{2, "GET /pentests/{id}/report", true, on(getReport)},
	{2, "POST /pentests/{id}/duplicate", true, on(duplicatePentest)},

	{2, "GET /findings", true, listFindings},
	{2, "GET /findings/{id}", true, on(getFinding)},

	{2, "GET /webhooks", true, listWebhooks},
	{2, "POST /webhooks", true, createWebhook},
	{2, "GET /webhooks/{id}", true, on(getWebhook)},
	{2, "PATCH /webhooks/{id}", true, on(updateWebhook)},
	{2, "DELETE /webhooks/{id}", true, on(deleteWebhook)},

	// These are not in the specification, and a deployment may lack them.
	{2, "PATCH /findings/{id}", true, on(moveFinding)},
	{2, "GET /findings/{id}/possible_states", true, on(getPossibleStates)},
	{2, "POST /external_ticket_references/search", true, searchTickets},
	{2, "POST /external_ticket_references", true, createTicket},
	{2, "PATCH /external_ticket_references/{id}", true, on(updateTicket)},
	{2, "DELETE /external_ticket_references/{id}", true, on(deleteTicket)},
	{2, "GET /engagements", true, listEngagements},
	{2, "GET /engagements/{id}", true, on(getEngagement)},
	{2, "GET /engagement_findings", true, listEngagementFindings},
	{2, "GET /engagement_findings/{id}", true, on(getEngagementFinding)},
	{2, "PATCH /engagement_findings/{id}", true, on(moveEngagementFinding)},
	{2, "GET /dast/targets", true, listDASTTargets},
	{2, "GET /dast/targets/{id}", true, on(getDASTTarget)},
	{2, "POST /dast/targets/{id}/scans", true, on(startDASTScan)},
	{2, "POST /dast/targets/{id}/scheduled_scans", true, on(scheduleDASTScan)},
	{2, "GET /dast/scans", true, listDASTScans},
	{2, "GET /dast/scans/{id}", true, on(getDASTScan)},
	{2, "GET /dast/findings", true, listDASTFindings},
	{2, "GET /dast/findings/{id}", true, on(getDASTFinding)},
	{2, "PATCH /dast/findings/{id}", true, on(moveDASTFinding)},
	{2, "POST /dast/findings/{id}/retest", true, on(retestDASTFinding)},
	{2, "GET /findings/{id}/comments", true, on(listComments)},
	{2, "POST /findings/{id}/comments", true, on(createComment)},
	{2, "GET /findings/{id}/comments/{token}", true, onComment(getComment)},
	{2, "PATCH /findings/{id}/comments/{token}", true, onComment(updateComment)},
	{2, "DELETE /findings/{id}/comments/{token}", true, onComment(deleteComment)},

	{1, "GET /orgs", false, listOrgs},
	{1, "GET /assets", true, listAssetsV1},
	{1, "GET /pentests", true, listPentestsV1},
	{1, "GET /findings", true, listFindingsV1},
	{1, "GET /events", false, listEvents},
	{1, "GET /tokens", false, listTokens},
	{1, "POST /tokens/{id}/refresh", false, refreshToken},

	{0, "GET /files/{id}", false, downloadFile}, // The file store, which has no version.
}

// muxes are shared by every fake, because building a mux takes longer than a short test does.
var muxes = sync.OnceValue(func() (byVersion [3]*http.ServeMux) {
	for version := range byVersion {
		byVersion[version] = http.NewServeMux()
	}
	for _, r := range routes {
		register(byVersion[r.version], r)
	}
	return byVersion
})

func register(mux *http.ServeMux, r route) {
	mux.HandleFunc(r.pattern, func(w http.ResponseWriter, _ *http.Request) {
		if m, ok := w.(*match); ok {
			m.route = &r
		}
	})
}

// match is the result of looking a request up in a mux: either a route, or the mux's own 404 or 405.
type match struct {
	route  *route
	header http.Header
}

// lookUp finds the route for req in mux. It also sets req's path values.
func lookUp(mux *http.ServeMux, req *http.Request) *match {
	m := &match{header: http.Header{}}
	mux.ServeHTTP(m, req)
	return m
}

func (m *match) Header() http.Header         { return m.header }
func (m *match) Write(p []byte) (int, error) { return len(p), nil }
func (m *match) WriteHeader(int)             {}
