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
	// PageSize is the number of items to request in each page. The default is 1000.
	PageSize int `url:"limit,omitempty"`
	// Cursor resumes an earlier listing. Set it to a [Page.NextCursor] or [Page.PrevCursor].
	Cursor string `url:"cursor,omitempty"`
}

// WebhookCreateParams describe a new webhook.
type WebhookCreateParams struct {
	// Name and URL are required, and each must be unique in the organization. A plain http URL is invalid, unless its
	// host is loopback or the client was created with [WithInsecureHTTP].
	Name string
	URL  string
	// Secret, if set, is sent with each delivery in the X-Secret header. Surrounding whitespace is removed.
	Secret Secret
	// Active defaults to true if it is nil.
	Active *bool
	// SubscribedEventTypes must not be empty.
	SubscribedEventTypes []EventAction
}

// LogValue redacts the secret when the value is logged directly with slog.
func (p WebhookCreateParams) LogValue() slog.Value {
	type plain WebhookCreateParams
	p.Secret = Secret(p.Secret.String())
	return slog.AnyValue(plain(p))
}

// WebhookUpdateParams describe a change to a webhook. Fields that are empty or nil are left unchanged.
type WebhookUpdateParams struct {
	Name string
	// URL and Secret are validated as in [WebhookCreateParams]. A pointer to an empty Secret is invalid, because it
	// could come from an unset environment variable. To remove the secret, use RemoveSecret.
	URL    string
	Secret *Secret
	// RemoveSecret makes the service send events with no secret.
	RemoveSecret bool
	// Active is new(false) to deactivate the webhook, and new(true) to re-activate it.
	Active *bool
	// SubscribedEventTypes replaces all subscriptions. It may be nil, but must not be an empty slice.
	SubscribedEventTypes []EventAction
}

// LogValue redacts the secret when the value is logged directly with slog.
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
		SubscribedEventTypes: append([]EventAction{}, p.SubscribedEventTypes...), // Never nil, so that an empty list is invalid.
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

// secret returns the secret to send. The service keeps the current secret for nil, and removes it for "".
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
		return nil, errors.New("the Secret contains a control character, which is not allowed in an HTTP header")
	}
	return new(Secret(secret)), nil
}

// checkWebhookURL validates a webhook's URL. Its errors do not quote the URL, which can contain a credential.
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

// Create registers a webhook. The client's own retries never create a duplicate. Your receiver must already be running,
// because the service first sends it a test event. If that delivery fails, the error matches [ErrUnprocessable]. If the
// name or the URL is already in use, the error matches [ErrConflict].
//
// Route: POST /webhooks.
func (s *WebhooksService) Create(ctx context.Context, params WebhookCreateParams, opts ...CallOption) (*Webhook, error) {
	r := s.client.newRequest(opts, http.MethodPost, "/webhooks")
	body, invalid := params.validatedBody(s.client.cfg.InsecureHTTP)
	return writeWebhook(ctx, r.invalidIf(invalid).withJSON(body), body.Active)
}

// Update changes the given fields of a webhook, and returns it. If the service accepts the update but does not set
// Active to the value that you asked for, Update returns both the webhook and an error. That error matches
// [ErrMaybeApplied], because the other fields were changed.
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

// writtenWebhook distinguishes a response with "active":false from a response that has no "active" field.
type writtenWebhook struct {
	Webhook
	Active *bool `json:"active"`
}

// writeWebhook sends a create or an update. It fails if the webhook's Active then differs from wanted. If wanted is
// nil, either value is accepted.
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
