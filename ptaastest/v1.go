package ptaastest

import (
	"net/http"
	"slices"

	"github.com/ptaas/ptaas"
)

type v1AssetJSON struct {
	assetCoreJSON
	Attachments []v1AttachmentJSON `json:"attachments"`
}

type v1AttachmentJSON struct {
	Token       string `json:"token"`
	DownloadURL string `json:"download_url"`
}

func listAssetsV1(c *call) *reply {
	return newListing[*asset](c, 10).page(tableOf[*asset](c.org), func(a *asset) itemJSON {
		attachments := mapped(a.Attachments, func(x ptaas.Attachment) v1AttachmentJSON {
			return v1AttachmentJSON{c.s.files[x.ID].v1ID("att_"), c.downloadURL(x)}
		})
		return item(v1AssetJSON{c.assetCore(a, a.v1ID("as_")), attachments}, webURL(c.base, a.WebURL, a.ID))
	})
}

func listPentestsV1(c *call) *reply {
	l := newListing[*pentest](c, 1000)
	id := l.query.Get("asset")
	if id != "" && !slices.ContainsFunc(tableOf[*asset](c.org).rows(), func(a *asset) bool { return a.v1ID("as_") == id }) {
		return problem(http.StatusNotFound, "no such asset")
	}
	l.equal("asset", func(p *pentest) string { return p.asset.v1ID("as_") })
	return l.page(tableOf[*pentest](c.org), c.showPentest)
}

func listFindingsV1(c *call) *reply {
	l := newListing[*finding](c, 1000)
	l.equal("pentest", func(f *finding) string { return f.pentest.v1ID("pt_") })
	l.equal("asset", func(f *finding) string { return f.pentest.asset.v1ID("as_") })
	return l.page(tableOf[*finding](c.org), func(f *finding) itemJSON {
		shown := c.findingCore(f, false)
		shown.ID = f.v1ID("vu_")
		shown.PentestID = f.pentest.v1ID("pt_")
		shown.AssetID = f.pentest.asset.v1ID("as_")
		if slices.Contains([]string{"not_applicable", "duplicate", "stale", "out_of_scope"}, shown.State) {
			shown.State = "invalid" // Version 1 lacks these.
		}
		return item(shown, webURL(c.base, f.WebURL, f.ID))
	})
}

type v1Event struct {
	record
	shown v1EventJSON
}

type v1EventJSON struct {
	ID      string `json:"id"`
	Action  string `json:"action"`
	Subject struct {
		ID   string `json:"id"`
		Type string `json:"type"`
	} `json:"subject"`
	Timestamp nullable `json:"timestamp"`
}

// addEvent adds an event to version 1's event list, which uses numeric ids.
func (s *Server) addEvent(action, subjectType string, subject record) {
	e := &v1Event{record: s.ids.newRecord()}
	e.shown = v1EventJSON{ID: e.v1Number(), Action: action, Timestamp: timestamp(s.clock.instant())}
	e.shown.Subject.ID = subject.v1Number()
	e.shown.Subject.Type = subjectType
	s.events.add(e)
}

func listEvents(c *call) *reply {
	return newListing[*v1Event](c, 10).page(&c.s.events, func(e *v1Event) itemJSON { return item(e.shown, "") })
}
