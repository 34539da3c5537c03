package ptaastest

import (
	"net/http"
	"sync"
)

// handler answers a request that has passed every general check. It runs under the lock.
type handler func(*call) *reply

type route struct {
	version int
	pattern string
	scoped  bool // to the organization in X-Org-Token
	handle  handler
}

var routes = []route{
	{2, "GET /orgs", false, listOrgs},

	{2, "GET /assets", true, listAssets},
	{2, "POST /assets", true, createAsset},
	{2, "GET /assets/{id}", true, onAsset(getAsset)},
	{2, "PUT /assets/{id}", true, onAsset(updateAsset)},
	{2, "DELETE /assets/{id}", true, onAsset(deleteAsset)},
	{2, "POST /assets/{id}/attachments", true, onAsset(uploadAttachment)},
	{2, "DELETE /assets/{id}/attachments/{attachment}", true, onAsset(deleteAttachment)},
	{2, "POST /assets/{id}/logo", true, onAsset(uploadLogo)},

	{2, "GET /pentests", true, listPentests},
	{2, "POST /pentests", true, createPentest},
	{2, "GET /pentests/{id}", true, onPentest(getPentest)},
	{2, "PUT /pentests/{id}", true, onPentest(updatePentest)},
	{2, "DELETE /pentests/{id}", true, onPentest(deletePentest)},
	{2, "GET /pentests/{id}/report", true, onPentest(getReport)},
	{2, "POST /pentests/{id}/duplicate", true, onPentest(duplicatePentest)},

	{2, "GET /findings", true, listFindings},
	{2, "GET /findings/{id}", true, onFinding(getFinding)},

	{2, "GET /webhooks", true, listWebhooks},
	{2, "POST /webhooks", true, createWebhook},
	{2, "GET /webhooks/{id}", true, onWebhook(getWebhook)},
	{2, "PATCH /webhooks/{id}", true, onWebhook(updateWebhook)},
	{2, "DELETE /webhooks/{id}", true, onWebhook(deleteWebhook)},

	// These come from later documentation than the specification.
	{2, "PATCH /findings/{id}", true, onFinding(moveFinding)},
	{2, "GET /findings/{id}/possible_states", true, onFinding(getPossibleStates)},
	{2, "POST /external_ticket_references/search", true, searchTickets},
	{2, "POST /external_ticket_references", true, createTicket},
	{2, "PATCH /external_ticket_references/{id}", true, onTicket(updateTicket)},
	{2, "DELETE /external_ticket_references/{id}", true, onTicket(deleteTicket)},
	{2, "GET /engagements", true, listEngagements},
	{2, "GET /engagements/{id}", true, onEngagement(getEngagement)},
	{2, "GET /engagement_findings", true, listEngagementFindings},
	{2, "GET /engagement_findings/{id}", true, onEngagementFinding(getEngagementFinding)},
	{2, "PATCH /engagement_findings/{id}", true, onEngagementFinding(moveEngagementFinding)},

	{1, "GET /orgs", false, listOrgs},
	{1, "GET /assets", true, listAssetsV1},
	{1, "GET /pentests", true, listPentestsV1},
	{1, "GET /findings", true, listFindingsV1},
	{1, "GET /events", false, listEvents},
	{1, "GET /tokens", false, listTokens},
	{1, "POST /tokens/{id}/refresh", false, refreshToken},

	{0, "GET /files/{id}", false, downloadFile}, // The file store, which has no version.
}

var (
	onAsset   = on("asset", func(s *Server) map[string]*asset { return s.assets })
	onPentest = on("pentest", func(s *Server) map[string]*pentest { return s.pentests })
	onFinding = on("finding", func(s *Server) map[string]*finding { return s.findings })
	onWebhook = on("webhook", func(s *Server) map[string]*webhook { return s.webhooks })

	onTicket            = on("reference", func(s *Server) map[string]*ticket { return s.tickets })
	onEngagement        = on("engagement", func(s *Server) map[string]*engagement { return s.engagements })
	onEngagementFinding = on("engagement finding", func(s *Server) map[string]*engagementFinding { return s.engagementFindings })
)

// on adapts handlers of the object that a path's {id} names.
func on[T property](kind string, all func(*Server) map[string]T) func(func(*call, T) *reply) handler {
	return func(handle func(*call, T) *reply) handler {
		return func(c *call) *reply {
			switch object, ok := all(c.s)[c.req.PathValue("id")]; {
			case !ok:
				return problem(http.StatusNotFound, "no such %s", kind)
			case object.owner() != c.org:
				return problem(http.StatusForbidden, "the %s belongs to another organization", kind)
			default:
				return handle(c, object)
			}
		}
	}
}

// muxes are shared by every fake, since building one costs more than a short test.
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

// match is what a mux made of a request: a route, or the mux's own 404 or 405.
type match struct {
	route  *route
	header http.Header
}

// lookUp also sets req's path values.
func lookUp(mux *http.ServeMux, req *http.Request) *match {
	m := &match{header: http.Header{}}
	mux.ServeHTTP(m, req)
	return m
}

func (m *match) Header() http.Header         { return m.header }
func (m *match) Write(p []byte) (int, error) { return len(p), nil }
func (m *match) WriteHeader(int)             {}
