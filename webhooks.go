package ptaas

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/ptaas/ptaas/internal/settings"
)

// WebhooksService manages the endpoints that the service pushes events to. Package
// [github.com/ptaas/ptaas/webhook] receives them.
type WebhooksService struct{ client *Client }

// Webhook is an endpoint that receives events. Its secret cannot be read back.
type Webhook struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	URL  string `json:"url"`
	// Active turns false after 48 hours of failed deliveries.
	Active bool `json:"active"`
	// UnhealthySince is when deliveries began to fail. It is zero while they succeed.
	UnhealthySince time.Time `json:"unhealthy_since,omitzero"`
	// User is the id of the user who made the webhook.
	User                 string        `json:"user"`
	SubscribedEventTypes []EventAction `json:"subscribed_event_types"`
}

// WebhookListOptions are the options of [WebhooksService.List].
type WebhookListOptions struct {
	// PageSize is the number of items to ask for at a time. The default is 1000.
	PageSize int `url:"limit,omitempty"`
	// Cursor resumes at a [Page.NextCursor] or [Page.PrevCursor].
	Cursor string `url:"cursor,omitempty"`
}

// WebhookCreateParams describe a new webhook.
type WebhookCreateParams struct {
	// Name and URL are required, and each must be unique in the organization. A URL with plain http is
	// refused, unless it is on loopback or the client has [WithInsecureHTTP].
	Name string
	URL  string
	// Secret, if set, comes with each delivery as X-Secret. Space around it is removed.
	Secret Secret
	// Active is true if nil.
	Active *bool
	// SubscribedEventTypes must not be empty.
	SubscribedEventTypes []EventAction
}

// LogValue keeps the secret out of logs.
func (p WebhookCreateParams) LogValue() slog.Value {
	type plain WebhookCreateParams
	p.Secret = Secret(p.Secret.String())
	return slog.AnyValue(plain(p))
}

// WebhookUpdateParams describe a change to a webhook. What is empty or nil is left alone.
type WebhookUpdateParams struct {
	Name string
	// URL and Secret are checked as in [WebhookCreateParams]. An empty Secret is refused, because it is
	// what a variable that is not set gives.
	URL    string
	Secret *Secret
	// RemoveSecret makes the service send events with no secret.
	RemoveSecret bool
	// Active is new(false) to deactivate the webhook, and new(true) to re-activate it.
	Active *bool
	// SubscribedEventTypes replaces all subscriptions. Unless nil, it must not be empty.
	SubscribedEventTypes []EventAction
}

// LogValue keeps the secret out of logs.
func (p WebhookUpdateParams) LogValue() slog.Value {
	type plain WebhookUpdateParams
	if p.Secret != nil {
		p.Secret = new(Secret(p.Secret.String()))
	}
	return slog.AnyValue(plain(p))
}

type webhookBody struct {
	Name                 string        `json:"name,omitzero"`
	URL                  string        `json:"url,omitzero"`
	Secret               *Secret       `json:"secret,omitzero"`
	Active               *bool         `json:"active,omitzero"`
	SubscribedEventTypes []EventAction `json:"subscribed_event_types,omitzero"`
}

// asUpdate returns the update that makes a webhook match p.
func (p WebhookCreateParams) asUpdate() WebhookUpdateParams {
	update := WebhookUpdateParams{
		Name:                 p.Name,
		URL:                  p.URL,
		Active:               new(p.Active == nil || *p.Active),
		SubscribedEventTypes: append([]EventAction{}, p.SubscribedEventTypes...), // Not nil, because none is an error here.
	}
	if p.Secret != "" {
		update.Secret = &p.Secret
	}
	return update
}

func (p WebhookCreateParams) validatedBody(allowsHTTP bool) (webhookBody, error) {
	body, err := p.asUpdate().validatedBody(allowsHTTP)
	return body, errors.Join(required("Name", p.Name), required("URL", p.URL), err)
}

func (p WebhookUpdateParams) validatedBody(allowsHTTP bool) (webhookBody, error) {
	secret, secretErr := p.secret()
	body := webhookBody{Name: p.Name, URL: p.URL, Secret: secret, Active: p.Active, SubscribedEventTypes: p.SubscribedEventTypes}
	errs := []error{secretErr, checkWebhookURL(p.URL, allowsHTTP), noBlanks("SubscribedEventTypes", p.SubscribedEventTypes)}
	if p.SubscribedEventTypes != nil && len(p.SubscribedEventTypes) == 0 {
		errs = append(errs, errors.New("SubscribedEventTypes must name at least one action"))
	}
	return body, errors.Join(errs...)
}

// secret returns the secret to send. The service keeps its own for nil, and removes it for "".
func (p WebhookUpdateParams) secret() (*Secret, error) {
	if p.RemoveSecret && p.Secret != nil {
		return nil, errors.New("set either Secret or RemoveSecret, and not both")
	}
	if p.RemoveSecret {
		return new(Secret("")), nil
	}
	if p.Secret == nil {
		return nil, nil
	}
	secret := settings.TrimSecret(string(*p.Secret))
	if secret == "" {
		return nil, errors.New("the Secret is empty: set one, or use RemoveSecret in an update")
	}
	if !settings.ValidHeaderValue(secret) {
		return nil, errors.New("the Secret holds a control character, which no header can carry")
	}
	return new(Secret(secret)), nil
}

// checkWebhookURL does not quote the URL, which can hold a credential.
func checkWebhookURL(address string, allowsHTTP bool) error {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return errors.New("the URL is malformed")
	}
	if settings.IsExposed(u) && !allowsHTTP {
		return errors.New("the URL is plain http, which would expose the secret and the events: use https, or WithInsecureHTTP")
	}
	return nil
}

// List returns a pager over the organization's webhooks. The options may be nil.
//
// Route: GET /webhooks.
func (s *WebhooksService) List(options *WebhookListOptions, opts ...CallOption) *Pager[Webhook] {
	return list[Webhook](s.client, options, opts, "/webhooks")
}

// Get returns one webhook.
//
// Route: GET /webhooks/{webhook_id}.
func (s *WebhooksService) Get(ctx context.Context, id string, opts ...CallOption) (*Webhook, error) {
	return get[Webhook](ctx, s.client.newRequest(opts, http.MethodGet, "/webhooks/{webhook_id}", id))
}

// Create registers a webhook, at most once. The receiver must be serving already: the
// service sends it a test event first, and the error matches [ErrUnprocessable] if that fails.
// A name or URL that is taken gives [ErrConflict].
//
// Route: POST /webhooks.
func (s *WebhooksService) Create(ctx context.Context, params WebhookCreateParams, opts ...CallOption) (*Webhook, error) {
	r := s.client.newRequest(opts, http.MethodPost, "/webhooks")
	body, invalid := params.validatedBody(s.client.cfg.InsecureHTTP)
	return writeWebhook(ctx, r.invalidIf(invalid).withJSON(body), body.Active)
}

// Update changes the given fields of a webhook, and returns it. If the service accepts the update but
// leaves the webhook's Active other than you asked, Update returns both the webhook and an error. That error
// matches [ErrMaybeApplied], because the other fields were changed.
//
// Route: PATCH /webhooks/{webhook_id}.
func (s *WebhooksService) Update(
	ctx context.Context,
	id string,
	params WebhookUpdateParams,
	opts ...CallOption,
) (*Webhook, error) {
	r := s.client.newRequest(opts, http.MethodPatch, "/webhooks/{webhook_id}", id)
	body, invalid := params.validatedBody(s.client.cfg.InsecureHTTP)
	return writeWebhook(ctx, r.invalidIf(invalid).withJSON(body), body.Active)
}

// writtenWebhook tells a response that says "active":false from one that does not say.
type writtenWebhook struct {
	Webhook
	Active *bool `json:"active"`
}

// writeWebhook sends a create or an update. It fails if the webhook then is not as active as wanted, which is
// nil if either will do.
func writeWebhook(ctx context.Context, r request, wanted *bool) (*Webhook, error) {
	r.options.Response = cmp.Or(r.options.Response, new(settings.CallReport))
	written, err := write[writtenWebhook](ctx, r, fetchedFrom("/webhooks/{webhook_id}"))
	if written == nil {
		return nil, err
	}
	hook := &written.Webhook
	hook.Active = valueOf(written.Active)
	_, isOverridden := r.options.BodyFields["active"]
	if wanted == nil || isOverridden || written.Active == nil || hook.Active == *wanted {
		return hook, err
	}
	cause := errors.New("the webhook is still inactive: check that its receiver is up, and try again")
	if hook.Active {
		cause = errors.New("the webhook is still active")
	}
	return hook, &MaybeAppliedError{IdempotencyKey: r.options.Response.IdempotencyKey, ID: hook.ID, Err: r.wrap(cause)}
}

// Delete removes a webhook.
//
// Route: DELETE /webhooks/{webhook_id}.
func (s *WebhooksService) Delete(ctx context.Context, id string, opts ...CallOption) error {
	return s.client.newRequest(opts, http.MethodDelete, "/webhooks/{webhook_id}", id).run(ctx)
}

func (w *Webhook) resourceID() string { return w.ID }
