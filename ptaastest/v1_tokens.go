package ptaastest

import (
	"errors"
	"net/http"
	"slices"

	"github.com/ptaas/ptaas"
	v1 "github.com/ptaas/ptaas/v1"
)

type token struct {
	record
	id, name, secret string
}

func (t *token) lastCharacters() string { return t.secret[len(t.secret)-4:] }

// APIToken returns the secret of the user's first API token. If that token has been refreshed, it returns the new
// secret.
func (s *Server) APIToken() (secret string) {
	s.update(func() { secret = s.allTokens[0].secret })
	return secret
}

// AddToken gives the user another API token, and returns it with its Secret.
func (s *Server) AddToken(name string) (added *v1.Token) {
	s.update(func() {
		t := s.addToken(name)
		added = &v1.Token{ID: t.id, Name: t.name, LastCharacters: t.lastCharacters(), Secret: ptaas.Secret(t.secret)}
	})
	return added
}

func (s *Server) addToken(name string) *token {
	t := &token{s.ids.newRecord(), s.ids.next("api_"), name, s.ids.next("fake-")}
	s.allTokens = append(s.allTokens, t)
	s.tokens.add(t)
	return t
}

// RevokeToken makes the fake respond with 401 to the API token with this secret, and stop listing it. To revoke
// the token that [Org.Client] uses, pass [Server.APIToken]. [Org.Inspect] keeps working.
func (s *Server) RevokeToken(secret string) {
	s.test.Helper()
	s.do("RevokeToken", func() error {
		i := slices.IndexFunc(s.allTokens, func(t *token) bool { return t.secret == secret })
		if i < 0 {
			return errors.New("no API token has that secret")
		}
		if s.knowsToken(secret) {
			s.tokens.remove(s.allTokens[i])
		}
		return nil
	})
}

func (s *Server) knowsToken(secret string) bool {
	return slices.ContainsFunc(s.tokens.rows(), func(t *token) bool { return t.secret == secret })
}

type tokenJSON struct {
	ID             string   `json:"id"`
	LastCharacters string   `json:"last_characters,omitzero"`
	Secret         string   `json:"secret,omitzero"`
	Name           string   `json:"name"`
	ExpireAt       nullable `json:"expire_at"`
}

func listTokens(c *call) *reply {
	return newListing[*token](c, 10).page(&c.s.tokens, func(t *token) itemJSON {
		return item(tokenJSON{ID: t.id, LastCharacters: t.lastCharacters(), Name: t.name}, "")
	})
}

func refreshToken(c *call) *reply {
	for _, t := range c.s.tokens.rows() {
		if t.id == c.req.PathValue("id") {
			t.secret = c.s.ids.next("fake-")
			return newReply(http.StatusCreated, tokenJSON{ID: t.id, Secret: t.secret, Name: t.name})
		}
	}
	return problem(http.StatusNotFound, "no such token")
}
