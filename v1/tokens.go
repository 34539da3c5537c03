package v1

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/errs"
	"github.com/ptaas/ptaas/internal/route"
)

// TokensService lists and refreshes the user's API tokens, which work in both versions.
type TokensService struct{ core *ptaas.Client }

// Token is an API token.
type Token struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// LastCharacters are the token's last four, and only a list has them. A deployment may
	// send the word "redacted" instead, so select a token by its ID or Name.
	LastCharacters string `json:"last_characters"`
	// ExpireAt is zero: the service does not let tokens expire.
	ExpireAt time.Time `json:"expire_at,omitzero"`
	// Secret is the token itself. Only [TokensService.Refresh] returns it.
	Secret ptaas.Secret `json:"secret,omitempty"`
}

// LogValue keeps the secret out of logs.
func (t Token) LogValue() slog.Value {
	type plain Token
	t.Secret = ptaas.Secret(t.Secret.String())
	return slog.AnyValue(plain(t))
}

// List returns a pager over the tokens. It sends no organization token. The options may
// be nil.
//
// Route: GET /tokens.
func (s *TokensService) List(options *ListOptions, opts ...ptaas.CallOption) *ptaas.Pager[Token] {
	return list[Token](s.core, "/tokens", options, opts)
}

// Refresh revokes a token and returns its replacement, whose Secret is shown only this
// once. The error is nil whenever the secret was read, even if another field was unreadable.
//
// If the token is the one in use, a client made with [ptaas.WithToken] stops working;
// one made with [ptaas.WithTokenSource] goes on once its source has the new secret.
//
// The request is never resent after it may have arrived.
// [ptaas.ErrMaybeApplied] means that the old token may be revoked and the new one lost:
// if the old one no longer works, make another in the web application.
//
// Route: POST /tokens/{token_id}/refresh.
func (s *TokensService) Refresh(ctx context.Context, id string, opts ...ptaas.CallOption) (*Token, error) {
	path, err := route.Path("/tokens/{token_id}/refresh", id)
	if err != nil {
		return nil, fmt.Errorf("ptaas: POST %s: %w", path, errs.Invalid(err))
	}
	var body struct {
		tokenEnvelope
		Data tokenEnvelope `json:"data"`
	}
	err = s.core.Do(ctx, http.MethodPost, path, nil, &body, opts...)
	for _, token := range []Token{body.Token, body.Resource, body.Data.Token, body.Data.Resource} {
		if token.Secret != "" {
			return &token, nil // An error about another field must not make the caller discard the secret.
		}
	}
	if err == nil || errors.As(err, new(*ptaas.DecodeError)) {
		cause := fmt.Errorf("ptaas: POST %s: the response holds no readable secret", path)
		err = &ptaas.MaybeAppliedError{ID: id, Err: cause}
	}
	return nil, err
}

// tokenEnvelope holds a token either bare, as documented, or under "resource".
type tokenEnvelope struct {
	Token
	Resource Token `json:"resource"`
}
