package decode_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func TestErrorBodies(t *testing.T) {
	t.Parallel()
	for body, want := range map[string]string{
		`{"error":{"message":"No\r\n\u001b[2Jway","type":"X","request_id":"r1"}}`: ": No [2Jway (request r1)",
		`[{"message":"name taken","request_id":"r2"},{"message":"url taken"}]`:    ": name taken; url taken (request r2)",
		`{"message":"from a gateway"}`:                                            ": from a gateway",
		"store is\x1b offline\n":                                                  ": store is offline",
		strings.Repeat("x", 600):                                                  ": " + strings.Repeat("x", 500) + "…",
		"\x00\x01binary":                                                          "",
		`{"error":{"message":7}}`:                                                 "",
		`<html>` + strings.Repeat("x", 100_000):                                   "",
		``:                                                                        "",
	} {
		_, err := wiretest.New(t, wiretest.Reply(422, body)).Client().Assets.Get(t.Context(), "as_1", ptaas.WithQuery("private", "1"))
		require.EqualError(t, err, "ptaas: GET /assets/as_1: 422 Unprocessable Entity"+want)
		var apiErr *ptaas.APIError
		require.ErrorAs(t, err, &apiErr)
		assert.Equal(t, body[:min(len(body), 4096)], string(apiErr.Body))
	}
}

func TestTheFieldsOfARefusal(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		status     int
		body, want string
	}{
		{422, `{"errors":{"title":["is too long"]}}`, "title: is too long"},
		{400, `{"errors":{"title":["is too long","is rude"],"url":"is taken","tags":[]}}`, "title: is too long; title: is rude; url: is taken"},
		{422, `{"errors":{"title":["is too long"]},"message":"Invalid"}`, "Invalid; title: is too long"},
		{422, `{"error":{"message":"Invalid","errors":{"title":["is too long"]}}}`, "Invalid; title: is too long"},
		{422, `{"errors":{"message":["is blank"]}}`, "message: is blank"},
		{422, `{"errors":{"message":"Invalid","request_id":"r1"}}`, "Invalid"},
		{422, `{"errors":{"secret":[{"message":"is weak","value":"hunter2"}]},"sent":{"secret":"hunter2"}}`, "secret: is weak"},
		{422, `{"errors":{"token":["the-api-token is wrong"]}}`, "token: [redacted] is wrong"},
		{403, `{"errors":{"title":["is too long"]}}`, ""},
	} {
		t.Run(tt.body, func(t *testing.T) {
			_, err := wiretest.New(t, wiretest.Reply(tt.status, tt.body)).Client().Assets.Create(t.Context(), wiretest.AssetParams)
			var apiErr *ptaas.APIError
			require.ErrorAs(t, err, &apiErr)
			assert.Equal(t, tt.want, apiErr.Message)
		})
	}
}
