package ptaastest

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/settings"
)

type webhook struct {
	owned
	webhookSettings
	id             string
	unhealthySince time.Time
	failed         []*delivery
	// term counts activations and deactivations. A timer that was set in an earlier term does nothing when it fires.
	term int
}

func (*webhook) noun() string { return "webhook" }

// webhookSettings has the fields that a request can set.
type webhookSettings struct {
	name, url, secret string
	active            bool
	subscribed        []string
}

var actions = []string{
	"PENTEST_CREATED", "PENTEST_STATE_UPDATED", "FINDING_DELETED", "FINDING_PUBLISHED",
	"FINDING_STATE_UPDATED", "FINDING_UPDATED", "ENGAGEMENT_FINDING_STATE_UPDATED", "TEST_EVENT",
	"FINDING_COMMENT_CREATED", "FINDING_COMMENT_UPDATED", "FINDING_COMMENT_DELETED",
	"DAST_FINDING_DETECTED", "DAST_FINDING_FIXED",
	"ENGAGEMENT_CREATED", "ENGAGEMENT_STATE_UPDATED", "ENGAGEMENT_FINDING_PUBLISHED", "ENGAGEMENT_FINDING_UPDATED",
}

type webhookJSON struct {
	ID             string   `json:"id"`
	Name           string   `json:"name"`
	URL            string   `json:"url"`
	Active         bool     `json:"active"`
	UnhealthySince nullable `json:"unhealthy_since"`
	User           string   `json:"user"`
	Subscribed     []string `json:"subscribed_event_types"`
}

func showWebhook(w *webhook) itemJSON {
	user := "us_" + opaque(w.org.s.ids.tenant+"user")
	return item(webhookJSON{w.id, w.name, w.url, w.active, timestamp(w.unhealthySince), user, w.subscribed}, "")
}

func listWebhooks(c *call) *reply {
	return newListing[*webhook](c, 10).page(tableOf[*webhook](c.org), showWebhook)
}

func getWebhook(_ *call, w *webhook) *reply { return newReply(http.StatusOK, showWebhook(w)) }

// readWebhook copies the fields that are present in the request body to w, and validates the result.
func (c *call) readWebhook(w *webhookSettings) *reply {
	var body struct {
		Name       *string   `json:"name"`
		URL        *string   `json:"url"`
		Secret     *string   `json:"secret"`
		Active     *bool     `json:"active"`
		Subscribed *[]string `json:"subscribed_event_types"`
	}
	if rejection := c.readJSON(&body); rejection != nil {
		return rejection
	}
	setIfGiven(&w.name, body.Name)
	setIfGiven(&w.url, body.URL)
	setIfGiven(&w.secret, body.Secret)
	setIfGiven(&w.active, body.Active)
	setIfGiven(&w.subscribed, body.Subscribed)

	var v validation
	v.required("name", w.name)
	u, err := url.Parse(w.url)
	v.check(err == nil && u.Host != "" && settings.IsHTTP(u), "url must be an http or https address")
	v.check(!strings.ContainsFunc(w.secret, unicode.IsControl), "secret holds a control character")
	v.check(len(w.subscribed) > 0, "subscribed_event_types must not be empty")
	var distinct []string
	for _, action := range w.subscribed {
		if !slices.Contains(actions, action) {
			v.oneOf("each of subscribed_event_types", action, actions)
			break
		}
		if !slices.Contains(distinct, action) {
			distinct = append(distinct, action)
		}
	}
	w.subscribed = distinct
	return asArray(v.rejection())
}

// asArray makes an error's body a bare array, which is the format of the webhook routes' 409 and 422 responses.
func asArray(r *reply) *reply {
	if r != nil {
		r.bare = true
	}
	return r
}

// clash returns a 409 reply if a webhook other than self already has w's name or URL.
func (o *Org) clash(w webhookSettings, self *webhook) *reply {
	for _, other := range tableOf[*webhook](o).rows() {
		switch {
		case other == self:
		case other.name == w.name:
			return asArray(problem(http.StatusConflict, "another webhook has that name"))
		case other.url == w.url:
			return asArray(problem(http.StatusConflict, "another webhook has that url"))
		}
	}
	return nil
}

func createWebhook(c *call) *reply {
	settings := webhookSettings{active: true}
	if rejection := c.readWebhook(&settings); rejection != nil {
		return rejection
	}
	if rejection := c.org.clash(settings, nil); rejection != nil {
		return rejection
	}
	test := c.org.eventBody(ptaas.Event{Action: ptaas.EventTest})
	if err := c.s.post(settings, test); err != nil {
		return asArray(problem(http.StatusUnprocessableEntity, "the test event was not delivered: %v", err))
	}
	if rejection := c.org.clash(settings, nil); rejection != nil { // Check again, because post released the lock.
		return rejection
	}
	w := &webhook{owned: c.org.own(), webhookSettings: settings, id: c.s.ids.next("wb_")}
	insert(w.id, w)
	return newReply(http.StatusCreated, showWebhook(w)).at(c.base + "/webhooks/" + w.id)
}

func updateWebhook(c *call, w *webhook) *reply {
	settings := w.webhookSettings
	if rejection := c.readWebhook(&settings); rejection != nil {
		return rejection
	}
	if rejection := c.org.clash(settings, w); rejection != nil {
		return rejection
	}
	w.setActive(settings.active)
	w.webhookSettings = settings
	return getWebhook(c, w)
}

func deleteWebhook(_ *call, w *webhook) *reply {
	w.setActive(false)
	remove(w.id, w)
	return newReply(http.StatusNoContent, nil)
}

// setActive activates or deactivates the webhook, and drops the events that are waiting to be retried. A reactivated
// webhook starts out healthy.
func (w *webhook) setActive(active bool) {
	if active == w.active {
		return
	}
	w.active = active
	w.failed = nil
	w.term++
	if active {
		w.unhealthySince = time.Time{}
	}
}

func setIfGiven[T any](field, given *T) {
	if given != nil {
		*field = *given
	}
}
