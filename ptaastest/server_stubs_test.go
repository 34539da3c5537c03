package ptaastest_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas/ptaastest"
)

func TestAStubIsARouteLikeAnyOther(t *testing.T) {
	a := start(t)
	a.Handle("/credits/{id}", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("X-Mine", r.Method)
		fmt.Fprintf(w, `{"id":%q,"body":%q,"year":%d}`, r.PathValue("id"), body, a.Now().Year())
	}))
	a.Inject(ptaastest.Fault{Route: "POST /credits/{id}", Times: 1, Status: 503})
	a.want(503, "POST /credits/7", "text")
	got := a.want(200, "POST /credits/7", "text")
	assert.JSONEq(t, `{"id":"7","body":"text","year":2026}`, got.body)
	assert.Equal(t, "POST", got.header.Get("X-Mine"))
	a.with("Authorization", "").want(401, "GET /credits/7")
	a.with("X-Org-Token", "").want(401, "GET /credits/7")
	a.v1().want(404, "GET /credits/7")
	assert.Len(t, a.Requests(), 5)

	var credit struct{ ID string }
	require.NoError(t, a.Client().Do(t.Context(), http.MethodGet, "/credits/8", nil, &credit))
	assert.Equal(t, "8", credit.ID)
}

func TestAStubThatCouldNeverBeReachedIsMisuse(t *testing.T) {
	t.Parallel()
	srv := ptaastest.New()
	defer srv.Close()
	assert.PanicsWithError(t, `ptaastest: Handle: the fake already has the route "GET /findings/{x}": use Inject to change its response`,
		func() { srv.Handle("GET /findings/{x}", http.NotFoundHandler()) })
	assert.PanicsWithError(t, "ptaastest: Handle: the handler is nil", func() { srv.Handle("GET /credits", nil) })
	assert.Panics(t, func() { srv.Handle("GET credits", http.NotFoundHandler()) })
}
