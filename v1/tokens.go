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
	// LastCharacters are the last four characters of the token, and are set only in a list. A deployment may send the
	// word "redacted" instead, so select a token by its ID or Name.
	LastCharacters string `json:"last_characters"`
	// ExpireAt is zero, because tokens do not expire.
	ExpireAt time.Time `json:"expire_at,omitzero"`
	// Secret is the token itself. Only [TokensService.Refresh] returns it.
	Secret ptaas.Secret `json:"secret,omitempty"`
}

// LogValue redacts the secret when the value is logged directly with slog.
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

// Refresh revokes a token and returns its replacement. Save the new Secret, because the service shows it only this
// once. If the secret could be read, the error is nil, even if another field was unreadable.
//
// If you refresh the token that the client is using, a client created with [ptaas.WithToken] stops working. A client
// created with [ptaas.WithTokenSource] works again as soon as its source returns the new secret.
//
// The request is never resent once it may have reached the service. If the error matches [ptaas.ErrMaybeApplied], the
// old token may have been revoked and the new token lost. If the old token no longer works, create a new token in the
// web application.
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
		cause := fmt.Errorf("ptaas: POST %s: the response contains no readable secret", path)
		err = &ptaas.MaybeAppliedError{ID: id, Err: cause}
	}
	return nil, err
}

// tokenEnvelope decodes a token that is either at the top level, as documented, or under "resource".
type tokenEnvelope struct {
	Token
	Resource Token `json:"resource"`
}
