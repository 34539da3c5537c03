package settings

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/ptaas/ptaas/internal/redact"
)

func (c *Client) token() (func(context.Context) (string, error), error) {
	if source := c.TokenSource; source != nil {
		return func(ctx context.Context) (string, error) {
			token, err := source(ctx)
			if err != nil {
				return "", fmt.Errorf("WithTokenSource: %w", err)
			}
			token, err = CleanToken(Text{token, "WithTokenSource"})
			if err == nil && token == "" {
				err = errors.New("WithTokenSource: returned an empty token")
			}
			return token, err
		}, nil
	}
	token, err := CleanToken(c.Token)
	if err == nil && token == "" {
		err = errors.New("no API token: use WithToken, or FromEnv with " + EnvToken + " set")
	}
	return func(context.Context) (string, error) { return token, nil }, err
}

// CleanToken removes what is often pasted along with a token, such as white space, quotes and a "Bearer" prefix. It
// returns an error if the rest cannot be a real token.
func CleanToken(t Text) (string, error) {
	token := trimPasted(t.Value)
	if words := strings.Fields(token); len(words) > 0 && strings.EqualFold(words[0], "Bearer") {
		token = trimPasted(token[len(words[0]):])
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s: the token contains a space, a control character or a non-ASCII character", t.From)
	}
	if IsMask(token) {
		return "", fmt.Errorf("%s: the token %w", t.From, ErrMask)
	}
	return token, nil
}

// ErrMask is the error for a token or a secret for which [IsMask] returns true. Its message is not a full sentence, so
// wrap it with a subject such as "the token".
var ErrMask = errors.New("is " + redact.Mask +
	", which is the placeholder for a printed Secret: use string(secret) to get the real value")

// IsMask reports whether secret is the placeholder that is printed in place of a Secret. Anyone could guess that value.
func IsMask(secret string) bool { return trimPasted(secret) == redact.Mask }

// TrimSecret removes the white space and the byte order mark that a webhook's secret may have if it was read from a
// file.
func TrimSecret(secret string) string { return strings.TrimSpace(strings.TrimPrefix(secret, "\ufeff")) }

// trimPasted removes surrounding space, quotes and invisible marks such as a
// byte order mark.
func trimPasted(s string) string {
	return strings.TrimFunc(s, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.In(r, unicode.Cf, unicode.Quotation_Mark)
	})
}

// ErrNoOrgToken is the error for a call that needs an organization token when the client has none. The call is not
// sent.
var ErrNoOrgToken = errors.New("no organization token: set " + EnvOrgToken +
	", or call Orgs.List and pass an organization to ForOrg or its token to WithOrgToken. " +
	`The command "ptaas-check -env" prints a token for API version 2`)
