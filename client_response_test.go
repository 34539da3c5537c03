package ptaas

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// scripted is a transport that records each request, and gives each response in turn.
type scripted struct {
	responses []response
	lines     []string
}

func (s *scripted) RoundTrip(r *http.Request) (*http.Response, error) {
	s.lines = append(s.lines, r.Method+" "+r.URL.RequestURI())
	next := s.responses[len(s.lines)-1]
	return &http.Response{StatusCode: next.status, Header: http.Header{"Location": {next.location}}, Body: io.NopCloser(strings.NewReader(next.body))}, nil
}

func (s *scripted) client(t *testing.T) *Client {
	t.Helper()
	client, err := NewClient(WithBaseURL("https://api.test"), WithToken("t"), WithOrgToken("o"), WithHTTPClient(&http.Client{Transport: s}))
	require.NoError(t, err)
	return client
}

type response struct {
	status         int
	location, body string
}

func TestAWriteFetchesItsObjectFromTheRouteThatItNames(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		method, pattern string
		ids             []string
		first           response
		from            objectRoute
		want            string
	}{
		{"PATCH", "/a/{a_id}/b/{b_id}", []string{"1", "2"}, response{204, "", ""}, fetchedFrom("/a/{a_id}/b/{b_id}", "1"), "GET /a/1/b/2"},
		{"POST", "/a/{a_id}/b", []string{"1"}, response{201, "/a/1/b/2", ""}, fetchedFrom("/a/{a_id}/b/{b_id}", "1"), "GET /a/1/b/2"},
		{"POST", "/x/a/{a_id}/start", []string{"1"}, response{201, "/x/b/2", ""}, fetchedFrom("/x/b/{b_id}"), "GET /x/b/2"},
	} {
		srv := &scripted{responses: []response{tt.first, response{200, "", `{"resource":{"id":"2"}}`}}}
		got, err := write[Asset](t.Context(), srv.client(t).newRequest(nil, tt.method, tt.pattern, tt.ids...), tt.from)
		require.NoError(t, err)
		assert.Equal(t, "2", got.ID)
		assert.Equal(t, tt.want, srv.lines[1])
	}
}

func TestAListCanBeNestedAndKeepsTheCaseOfItsFilters(t *testing.T) {
	t.Parallel()
	srv := &scripted{responses: []response{response{200, "", `{"data":[]}`}}}
	filters := struct {
		State string `url:"state"`
	}{"WEEKLY"}
	_, err := list[Asset](srv.client(t), filters, nil, "/a/{a_id}/b", "x y").Collect(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"GET /a/x%20y/b?limit=1000&state=WEEKLY"}, srv.lines)
}
