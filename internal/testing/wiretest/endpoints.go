package wiretest

import (
	"context"
	"mime"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
)

// Endpoint is one route's literal request and response, and the value that the call should return.
type Endpoint struct {
	Name     string
	Call     func() (any, error)
	Request  string
	Body     string // A form's boundary is written as BOUNDARY.
	NoOrg    bool   // The request carries no organization token.
	Response http.HandlerFunc
	Want     any
}

// CheckEndpoints calls each endpoint of a table on a server of its own, and checks what was sent and returned.
func CheckEndpoints[C any](t *testing.T, newClient func(...ptaas.Option) (*C, error), table func(context.Context, *C) []Endpoint) {
	for i, e := range table(t.Context(), nil) {
		Bubble(t, e.Name, func(t *testing.T) {
			srv := New(t, e.Response)
			client, err := newClient(srv.Options()...)
			require.NoError(t, err)

			value, err := table(t.Context(), client)[i].Call()

			require.NoError(t, err)
			assert.Equal(t, e.Want, value)
			require.Equal(t, []string{e.Request}, srv.Lines())
			e.checkRequest(t, srv.Requests()[0])
		})
	}
}

// checkRequest checks every header of a request, and its body.
func (e Endpoint) checkRequest(t *testing.T, got Request) {
	isV1, mediaType := strings.HasPrefix(e.Name, "v1."), "application/vnd.service.v2+json"
	if isV1 {
		mediaType = "application/vnd.service.v1+json"
	}
	want := http.Header{"Authorization": {"Bearer the-api-token"}, "Accept": {mediaType}}
	if !e.NoOrg {
		want.Set("X-Org-Token", "the-org-token")
	}
	if !strings.HasPrefix(e.Request, "GET") {
		want.Set("Content-Type", mediaType)
	}
	if e.Name == "Tickets.Create" {
		want.Set("Content-Type", "application/json")
	}
	if _, params, _ := mime.ParseMediaType(got.Header.Get("Content-Type")); strings.Contains(e.Body, "BOUNDARY") {
		want.Set("Content-Type", "multipart/form-data; boundary="+params["boundary"])
		got.Body = strings.ReplaceAll(got.Body, params["boundary"], "BOUNDARY")
	}
	if strings.HasPrefix(e.Request, "P") && !isV1 && e.Name != "Tickets.Search" {
		assert.Len(t, got.Header.Get("Idempotency-Key"), 36)
		got.Header.Del("Idempotency-Key")
	}
	if strings.HasPrefix(e.Name, "DAST") {
		assert.Len(t, got.Header.Get("X-Request-Id"), 36)
		got.Header.Del("X-Request-Id")
	}
	for _, name := range []string{"User-Agent", "Accept-Encoding", "Content-Length"} {
		got.Header.Del(name)
	}
	assert.Equal(t, want, got.Header)
	assert.Equal(t, e.Body, got.Body)
}

// CheckDocumented checks that the table of routes in a page of the manual has exactly these endpoints, among
// those whose names start with the regular expression namePrefix.
func CheckDocumented(t *testing.T, page, namePrefix string, all []Endpoint) {
	doc, err := os.ReadFile(page) //nolint:gosec // The test names the file.
	require.NoError(t, err)
	table := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(string(doc), "ID")
	assert.Len(t, regexp.MustCompile("(?m)^\\| `[A-Z]+ /\\S*` \\| `"+namePrefix).FindAllString(table, -1), len(all))
	for _, e := range all {
		route, _, _ := strings.Cut(regexp.MustCompile(`/[a-z]+_\w*\d\w*`).ReplaceAllString(e.Request, "/ID"), "?")
		assert.Contains(t, table, "| `"+route+"` | `"+e.Name+"` |")
	}
}

// Wrapped responds with a resource inside "data".
func Wrapped(status int, resource string) http.HandlerFunc {
	return Reply(status, `{"data":{"resource":`+resource+`,`+LinksJSON+`}}`)
}

// Bare responds with a resource that is not inside "data".
func Bare(status int, resource string) http.HandlerFunc {
	return Reply(status, `{"resource":`+resource+`,`+LinksJSON+`}`)
}

// ListOf responds with a list of one resource.
func ListOf(resource string) http.HandlerFunc {
	return Reply(http.StatusOK, `{"data":[{"resource":`+resource+`,`+LinksJSON+`}],"pagination":{"next_page":null,"prev_page":null}}`)
}

// Form returns the body of an upload.
func Form(name, contentType, content string) string {
	return "--BOUNDARY\r\nContent-Disposition: form-data; name=\"attachment\"; filename=\"" + name + "\"\r\n" +
		"Content-Type: " + contentType + "\r\n\r\n" + content + "\r\n--BOUNDARY--\r\n"
}

// March returns a day in March 2024, the month of the fixtures.
func March(day int) ptaas.Date { return ptaas.Date{Year: 2024, Month: time.March, Day: day} }
