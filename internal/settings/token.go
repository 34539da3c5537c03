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

// CleanToken strips what gets pasted along with a token, and refuses what no
// token holds.
func CleanToken(t Text) (string, error) {
	token := trimPasted(t.Value)
	if words := strings.Fields(token); len(words) > 0 && strings.EqualFold(words[0], "Bearer") {
		token = trimPasted(token[len(words[0]):])
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s: the token holds a space, a control character or a non-ASCII character", t.From)
	}
	if IsMask(token) {
		return "", fmt.Errorf("%s: the token %w", t.From, ErrMask)
	}
	return token, nil
}

// ErrMask says why a token or a secret that [IsMask] reports is refused. Its text needs a subject before
// it, such as "the token".
var ErrMask = errors.New("is " + redact.Mask + ", which is what printing a Secret gives: use string(secret) to get its text")

// IsMask reports whether a secret is what a printed secret shows in its place, which anyone can guess.
func IsMask(secret string) bool { return trimPasted(secret) == redact.Mask }

// TrimSecret removes what a file adds around a webhook's secret: space, and a byte order mark.
func TrimSecret(secret string) string { return strings.TrimSpace(strings.TrimPrefix(secret, "\ufeff")) }

// trimPasted removes surrounding space, quotes and invisible marks such as a
// byte order mark.
func trimPasted(s string) string {
	return strings.TrimFunc(s, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.In(r, unicode.Cf, unicode.Quotation_Mark)
	})
}

// ErrNoOrgToken is why a call that needs an organization token is not sent.
var ErrNoOrgToken = errors.New("no organization token: set " + EnvOrgToken +
	", or get one from Orgs.List for WithOrgToken or ForOrg. " +
	`The command "ptaas-check -env" prints one for version 2`)
