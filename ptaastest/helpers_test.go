package ptaastest_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
)

const (
	base   = "https://api.test"
	typeV2 = "application/vnd.service.v2+json"
	typeV1 = "application/vnd.service.v1+json"
)

// api talks plain HTTP to a fake. No code of the SDK's client is in its path.
type api struct {
	*ptaastest.Server
	t      *testing.T
	header []string // pairs of name and value; an empty value removes
}

func start(t *testing.T, opts ...ptaastest.Option) api {
	t.Helper()
	t.Parallel()
	srv := ptaastest.NewServer(t, opts...)
	return api{srv, t, []string{"Authorization", "Bearer " + srv.APIToken(), "X-Org-Token", srv.OrgToken(), "Accept", typeV2, "Content-Type", typeV2}}
}

func (a api) with(header ...string) api {
	a.header = slices.Concat(a.header, header)
	return a
}

func (a api) v1() api { return a.with("Accept", typeV1, "X-Org-Token", a.V1OrgToken()) }

func (a api) anonymous() api { return a.with("Authorization", "", "X-Org-Token", "") }

type answer struct {
	t      *testing.T
	header http.Header
	body   string
}

func (a api) try(line, body string) (status int, got answer, err error) {
	a.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	if strings.HasPrefix(target, "/") {
		target = base + target
	}
	req, err := http.NewRequestWithContext(a.t.Context(), method, target, strings.NewReader(body))
	require.NoError(a.t, err)
	for pair := range slices.Chunk(a.header, 2) {
		if req.Header.Set(pair[0], pair[1]); pair[1] == "" {
			req.Header.Del(pair[0])
		}
	}
	resp, err := a.HTTPClient().Do(req)
	if err != nil {
		return 0, answer{}, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return resp.StatusCode, answer{a.t, resp.Header, string(data)}, err
}

// want sends a request such as "GET /assets", and requires a status.
func (a api) want(status int, line string, body ...string) answer {
	a.t.Helper()
	got, answer, err := a.try(line, strings.Join(body, ""))
	require.NoError(a.t, err)
	require.Equal(a.t, status, got, "%s: %s", line, answer.body)
	return answer
}

func (a api) upload(status int, path, field, name, content string) answer {
	a.t.Helper()
	return a.with("Content-Type", "multipart/form-data; boundary=B").want(status, "POST "+path,
		"--B\r\nContent-Disposition: form-data; name=\""+field+"\"; filename=\""+name+"\"\r\n\r\n"+content+"\r\n--B--\r\n")
}

// ids returns the ids on the first page of a list, joined by spaces.
func (a api) ids(target string) string {
	a.t.Helper()
	return a.want(200, "GET "+target).ids()
}

// at returns the value at a path such as "/data/resource/id", or "" for null or none.
func (r answer) at(path string) string {
	r.t.Helper()
	if v := wiretest.Leaves(r.t, r.body)[path]; v != nil {
		return fmt.Sprint(v)
	}
	return ""
}

func (r answer) ids() string {
	r.t.Helper()
	leaves := wiretest.Leaves(r.t, r.body)
	var ids []string
	for i := 0; ; i++ {
		id, ok := leaves[fmt.Sprintf("/data/%d/resource/id", i)].(string)
		if !ok {
			return strings.Join(ids, " ")
		}
		ids = append(ids, id)
	}
}

func (r answer) next() string { return r.at("/pagination/next_page") }
func (r answer) prev() string { return r.at("/pagination/prev_page") }

const (
	assetBody   = `{"title":"Shop","asset_type":"web"}`
	hookURL     = "https://hooks.test/in"
	webhookBody = `{"name":"in","url":"` + hookURL + `","active":true,"secret":"s3","subscribed_event_types":["FINDING_STATE_UPDATED"]}`
)

// pentestBody returns the body of a pentest for the asset as_1, with more fields.
func pentestBody(more string) string {
	return `{"asset_id":"as_1","title":"Q1","description":"All","technology_stack":"go, rust"` + more + `}`
}

// inbox is a receiver that records what it gets, and when on the fake's clock.
type inbox struct {
	status  int
	bodies  []string
	headers []http.Header
	times   []string
}

func (a api) inbox(url string) *inbox {
	in := &inbox{status: http.StatusNoContent}
	a.Receive(url, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		in.bodies, in.headers = append(in.bodies, string(body)), append(in.headers, r.Header)
		in.times = append(in.times, a.Now().Format("02 15:04:05"))
		w.WriteHeader(in.status)
	}))
	return in
}
