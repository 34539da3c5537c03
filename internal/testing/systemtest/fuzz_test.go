package systemtest

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

// answering returns a client whose every request gets the same answer.
func answering(t *testing.T, status int, body string) *ptaas.Client {
	t.Helper()
	client, err := ptaas.NewClient(ptaas.WithToken(wiretest.Token), ptaas.WithOrgToken(wiretest.OrgToken), ptaas.WithBaseURL(wiretest.Base), wiretest.NoRetries,
		ptaas.WithHTTPClient(&http.Client{Transport: wiretest.Transport(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}, nil
		})}))
	require.NoError(t, err)
	return client
}

// FuzzEnvelopes holds the decoder against encoding/json: a page that is accepted is valid
// JSON, and has as many items and as much of a link.
func FuzzEnvelopes(f *testing.F) {
	var stored struct{ Finding, Report json.RawMessage }
	require.NoError(f, json.Unmarshal([]byte(readDoc(f, "testdata/resources-1.json")), &stored))
	for _, seed := range []string{
		wiretest.PageOf("/findings?cursor=a", string(stored.Finding), `{"impact":"x"}`), `{"data":{"resource":` + string(stored.Report) + `}}`, `{"error":{"message":"no"}}`,
		`{"pagination":{"next_page":"?cursor=a"},"data":[null,7,{"resource":{"pagination":{}}}]}`, `{"data":null,"pagination":{}}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		client := answering(t, 200, body)
		report, err := client.Pentests.Report(t.Context(), "pt_1")
		require.Equal(t, report != nil, err == nil || errors.As(err, new(*ptaas.DecodeError)))
		_, err = answering(t, 400, body).Assets.Get(t.Context(), "as_1")
		require.NotContains(t, err.Error(), "\x1b")

		page, err := client.Findings.List(nil).Page(t.Context())
		require.Equal(t, page != nil, err == nil || errors.As(err, new(*ptaas.DecodeError)))
		if page == nil {
			return
		}
		var members, links map[string]json.RawMessage
		var items []json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(strings.TrimSpace(strings.TrimPrefix(body, "\ufeff"))), &members))
		require.NoError(t, json.Unmarshal(members["data"], &items))
		assert.Len(t, page.Items, len(items))
		if json.Unmarshal(members["pagination"], &links) == nil && len(links["next_page"]) > len("null") {
			assert.NotEmpty(t, page.NextCursor)
		}
		require.NoError(t, wiretest.ErrOf(json.Marshal(page)), "what was read can be stored")
	})
}

func FuzzDates(f *testing.F) {
	for _, seed := range []string{"Feb 8 2021", "2021-02-08", "2021-02-08T10:00:00+01:00", "0000-01-01", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var date, again ptaas.Date
		if date.UnmarshalText([]byte(text)) != nil {
			return
		}
		stored, err := date.MarshalText()
		require.NoError(t, err)
		require.NoError(t, again.UnmarshalText(stored))
		assert.Equal(t, date, again)
	})
}

func FuzzCheckpoints(f *testing.F) {
	f.Add(readDoc(f, "testdata/checkpoint-1.txt"))
	f.Add(ptaas.Checkpoint{}.String())
	f.Add("cp2_")
	f.Fuzz(func(t *testing.T, text string) {
		var c ptaas.Checkpoint
		if err := c.UnmarshalText([]byte(text)); err != nil {
			assert.Zero(t, c)
		} else {
			assert.Contains(t, text, c.String())
		}
	})
}
