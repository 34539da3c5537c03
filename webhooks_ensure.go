package ptaas

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/ptaas/ptaas/internal/decode"
	"github.com/ptaas/ptaas/internal/settings"
)

// Ensure creates the webhook, or updates the one with the same name to match params. Call it each time your program
// starts, once your receiver is running. Several replicas can call it at the same time.
//
// It re-activates the webhook, unless Active is false. An empty Secret never removes an existing secret; use
// [WebhooksService.Update] for that. If a webhook with another name has the URL, the error matches [ErrConflict].
// Ensure is safe to repeat after any error, so it ignores [WithIdempotencyKey].
//
// Routes: GET /webhooks, and then POST /webhooks or PATCH /webhooks/{webhook_id}.
func (s *WebhooksService) Ensure(ctx context.Context, params WebhookCreateParams, opts ...CallOption) (*Webhook, error) {
	opts = append(slices.Clip(opts), func(c *settings.Call) { c.IdempotencyKey = "" })
	body, invalid := params.validatedBody(s.client.cfg.InsecureHTTP)
	create := s.client.newRequest(opts, http.MethodPost, "/webhooks").invalidIf(invalid).withJSON(body)
	if err := create.validate(); err != nil {
		return nil, create.reject(err)
	}

	id, err := s.idOf(ctx, params.Name, create)
	if err != nil {
		return nil, err
	}
	if id == "" {
		hook, createErr := s.Create(ctx, params, opts...)
		if !errors.Is(createErr, ErrConflict) {
			return hook, createErr
		}
		id, err = s.idOf(ctx, params.Name, create) // Another replica may have just created it.
		if err != nil {
			return nil, err
		}
		if id == "" {
			return nil, createErr
		}
	}
	return s.Update(ctx, id, params.asUpdate(), opts...)
}

// idOf returns the id of the webhook with the given name, or "". It lists the webhooks on behalf of the given request.
func (s *WebhooksService) idOf(ctx context.Context, name string, onBehalfOf request) (string, error) {
	hooks, err := s.List(nil).collectItems(ctx, onBehalfOf.optionsForRead())
	i := slices.IndexFunc(hooks, func(hook decode.Item[Webhook]) bool { return hook.Value.Name == name })
	if i < 0 {
		return "", err
	}
	return hooks[i].Value.ID, nil
}
